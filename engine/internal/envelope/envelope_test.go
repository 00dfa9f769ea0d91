package envelope_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
)

func TestHeadersComeBackSortedAndTyped(t *testing.T) {
	stored := envelope.Envelope{Headers: []envelope.Header{{Name: "b", Value: "text"}, {Name: "a", Type: "Binary", Value: "\x00"}}}.Encode()
	require.Equal(t, []envelope.Header{{Name: "a", Type: "Binary", Value: "\x00"}, {Name: "b", Type: "String", Value: "text"}}, envelope.Decode(stored).Headers)
	require.Zero(t, envelope.Decode(stored[:len(stored)-1]))
}

func FuzzEnvelope(f *testing.F) {
	f.Add(envelope.Envelope{DedupID: "d", XRayTrace: "t", Headers: []envelope.Header{{Name: "k", Value: "v"}}}.Encode())
	f.Fuzz(func(t *testing.T, stored []byte) {
		once := envelope.Decode(stored).Encode()
		require.Equal(t, once, envelope.Decode(once).Encode())
	})
}
