package sqs_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func (q queue) readsAsUnencrypted() {
	q.t.Helper()
	got := q.attributes()
	require.Equal(q.t, "false", got["SqsManagedSseEnabled"])
	require.NotContains(q.t, got, "KmsMasterKeyId")
	require.NotContains(q.t, got, "KmsDataKeyReusePeriodSeconds")
}

func TestEncryptionIsRefused(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	for _, given := range []attrs{
		{"SqsManagedSseEnabled": "true"}, {"SqsManagedSseEnabled": "True", "KmsMasterKeyId": ""},
		{"KmsMasterKeyId": "alias/aws/sqs"}, {"KmsMasterKeyId": "key", "SqsManagedSseEnabled": "false"},
	} {
		q.set(badValue, given)
		r.tryCreate(badValue, "new", given)
		r.tryCreate(badValue, "q", given)
		_, err := r.sdk.SetQueueAttributes(t.Context(), &sqs.SetQueueAttributesInput{QueueUrl: q.url, Attributes: given})
		require.ErrorContains(t, err, "does not encrypt")
		require.ErrorContains(t, err, "encrypted volume")
	}
	q.set(badName, attrs{"SqsManagedSseEnabled": "true", "KmsMasterKeyId": "key"})
}

func TestAskingForNoEncryptionIsAccepted(t *testing.T) {
	r := newRig(t)
	for _, given := range []attrs{
		{"SqsManagedSseEnabled": "false"}, {"SqsManagedSseEnabled": "False"}, {"SqsManagedSseEnabled": ""}, {"KmsMasterKeyId": ""},
		// Terraform and others give the period's default although they give no key.
		{"KmsMasterKeyId": "", "KmsDataKeyReusePeriodSeconds": "300"},
	} {
		q := r.create("q", given)
		q.set(accepted, given)
		q.readsAsUnencrypted()
	}
	for _, period := range []string{"59", "86401", "ten"} {
		r.queue("q").set(badValue, attrs{"KmsDataKeyReusePeriodSeconds": period})
	}
}

// The first release accepted these attributes, and stored them as properties.
func TestAQueueStoredAsEncryptedReadsAsUnencrypted(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	require.NoError(t, r.spool().Configure(t.Context(), "q", func(config *engine.Config) error {
		config.Properties = config.Properties.Edit(func(values map[string]string) {
			values["sqs.SqsManagedSseEnabled"] = "true"
			values["sqs.KmsMasterKeyId"] = "key"
			values["sqs.KmsDataKeyReusePeriodSeconds"] = "60"
		})
		return nil
	}))
	q.readsAsUnencrypted()
	r.tryCreate(badValue, "q", attrs{"SqsManagedSseEnabled": "true"})
	r.tryCreate(badValue, "q", attrs{"KmsMasterKeyId": "key"})
	q.set(accepted, attrs{"DelaySeconds": "1"})
}

func TestAServerWithAMasterKeyAcceptsEncryption(t *testing.T) {
	r := newRigWith(t, servertest.Options{MasterKey: strings.Repeat("ab", 32)})
	q := r.create("q", nil)
	for _, step := range []struct {
		given attrs
		// want is SqsManagedSseEnabled, KmsMasterKeyId and KmsDataKeyReusePeriodSeconds.
		want [3]string
	}{
		{attrs{"DelaySeconds": "1"}, [3]string{"true"}},
		{attrs{"KmsMasterKeyId": "alias/aws/sqs"}, [3]string{"false", "alias/aws/sqs", "300"}},
		{attrs{"KmsDataKeyReusePeriodSeconds": "60"}, [3]string{"false", "alias/aws/sqs", "60"}},
		{attrs{"SqsManagedSseEnabled": "true"}, [3]string{"true"}},
		{attrs{"SqsManagedSseEnabled": "false"}, [3]string{"false"}},
	} {
		q.set(accepted, step.given)
		r.tryCreate(accepted, "q", step.given)
		got := q.attributes()
		require.Equal(t, step.want, [3]string{got["SqsManagedSseEnabled"], got["KmsMasterKeyId"], got["KmsDataKeyReusePeriodSeconds"]}, step.given)
	}
}
