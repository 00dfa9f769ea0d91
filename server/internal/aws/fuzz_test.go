package aws

import (
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/fuzztest"
)

// everyKindOfField has what the inputs of the actions are made of.
type everyKindOfField struct {
	QueueURL   string            `json:"QueueUrl"`
	Wait       *int              `json:"WaitTimeSeconds"`
	Names      []string          `query:"AttributeName,MessageAttributeName"`
	Attributes map[string]string `query:"Attribute"`
	Entries    []struct {
		Body       Text                 `json:"MessageBody"`
		Attributes map[string]Attribute `query:"MessageAttribute"`
	} `query:"Entry"`
}

func FuzzQueryForm(f *testing.F) {
	f.Add("Action=ReceiveMessage&QueueUrl=http%3A%2F%2Fbobbin.test%2Fq&WaitTimeSeconds=5&AttributeName=All&MessageAttributeName.2=a")
	f.Add("Attribute.1.Name=DelaySeconds&Attribute.1.Value=1&Attribute.999999999.Key=k")
	f.Add("Entry.1.MessageBody=b&Entry.1.MessageAttribute.1.Name=k&Entry.1.MessageAttribute.1.Value.DataType=Binary&Entry.1.MessageAttribute.1.Value.BinaryValue=AA%3D%3D")
	f.Fuzz(func(t *testing.T, encoded string) {
		fuzztest.Bound(t, len(encoded), 0)
		var input everyKindOfField
		form, err := ParseForm(encoded)
		if err == nil {
			err = form.Read(&input)
		}
		if err != nil {
			require.Equal(t, fault.Invalid, fault.KindOf(err))
		}
		for _, entry := range input.Entries {
			_ = CheckAttributes(entry.Attributes)
		}
	})
}

func FuzzJSONText(f *testing.F) {
	f.Add([]byte(`"plain \u00e9 \ud83d\ude00"`))
	f.Add([]byte(`"\ud800"`))
	f.Fuzz(func(t *testing.T, value []byte) {
		fuzztest.Bound(t, len(value), 0)
		var ours Text
		var plain string
		if err := json.Unmarshal(value, &ours); json.Unmarshal(value, &plain) == nil {
			require.NoError(t, err)
			require.Equal(t, plain, string(ours))
		}
	})
}
