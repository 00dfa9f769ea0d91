package frames_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/frames"
	"github.com/bobbin-queue/bobbin/server/internal/fuzztest"
)

func FuzzFrames(f *testing.F) {
	f.Add(frames.Append(frames.Append(nil, []byte("one")), nil))
	f.Add([]byte("\xff\xff\xff\xffshort"))
	f.Fuzz(func(t *testing.T, body []byte) {
		fuzztest.Bound(t, len(body), 0)
		var again []byte
		for content, rest, whole := frames.Cut(body); whole; content, rest, whole = frames.Cut(rest) {
			again = frames.Append(again, content)
			require.Equal(t, len(body), len(again)+len(rest))
		}
		require.True(t, bytes.HasPrefix(body, again))
	})
}
