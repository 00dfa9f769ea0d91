package zaqar

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/fuzztest"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

func meaningOf(t *testing.T, text []byte) (value any) {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	require.NoError(t, d.Decode(&value))
	return value
}

func FuzzCompactJSON(f *testing.F) {
	f.Add([]byte(` { "a" : [ 1.50, -0, 1e3, null ], "a" : "\u00e9\/\n\ud83d\ude00<" } `))
	f.Add([]byte("\xff\xfe[\x001\x00]\x00"))
	f.Add([]byte(`[99999999999999999999]`))
	f.Fuzz(func(t *testing.T, body []byte) {
		fuzztest.Bound(t, len(body), 0)
		text, err := web.Text(body)
		if err != nil || checkJSON(text, 0) != nil {
			return
		}
		once := jsontext.Value(slices.Clone(text))
		require.NoError(t, compact(&once))
		require.Equal(t, meaningOf(t, text), meaningOf(t, once))
		require.LessOrEqual(t, len(once), len(text))

		var spaced bytes.Buffer
		require.NoError(t, json.Indent(&spaced, once, " ", ""))
		twice := jsontext.Value(spaced.Bytes())
		require.NoError(t, compact(&twice))
		require.Equal(t, once, twice, "the size depends on the spelling")
	})
}
