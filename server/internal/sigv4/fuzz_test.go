package sigv4

import (
	"bufio"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/fuzztest"
)

func FuzzSigV4(f *testing.F) {
	const body = "Action=ListQueues"
	f.Add(draft{target: "/a%20b/../q?z=1&a=2", body: body}.signed(f))
	f.Add(draft{target: "/q?z=1", body: body, expires: "60"}.signed(f))
	var verifier Verifier
	f.Fuzz(func(t *testing.T, wire string) {
		fuzztest.Bound(t, len(wire), 0)
		var request fasthttp.Request
		if request.ReadLimitBody(bufio.NewReader(strings.NewReader(wire)), 64<<10) != nil {
			return
		}
		keyID, err := verifier.Verify(&request, "sqs", noon, secretOf)
		if err != nil {
			require.ErrorAs(t, err, new(*Error))
			return
		}
		require.Equal(t, KeyID(&request.Header), keyID)
		require.Equal(t, "POST "+body, string(request.Header.Method())+" "+string(request.Body()), "a request that nobody signed has passed")
	})
}
