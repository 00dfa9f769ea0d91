package sigv4

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
)

const (
	testKey    = "AKIDTEST"
	testSecret = "dummy/secret+for+tests"
)

var noon = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)

func secretOf(keyID string) (secret, oldSecret string) {
	return map[string]string{testKey: testSecret}[keyID], ""
}

// draft is a request for the AWS signer. Fields left empty get a good value.
type draft struct {
	method, target, body         string
	header                       http.Header
	key, secret, service, region string
	age                          time.Duration
	expires                      string // Makes it presigned.
}

// signed returns the request as it goes over the wire.
func (d draft) signed(t testing.TB) string {
	t.Helper()
	r, err := http.NewRequest(cmp.Or(d.method, "POST"), "http://LocalHost:9324"+d.target, strings.NewReader(d.body))
	require.NoError(t, err)
	if d.header != nil {
		r.Header = d.header.Clone()
	}
	credentials := aws.Credentials{AccessKeyID: cmp.Or(d.key, testKey), SecretAccessKey: cmp.Or(d.secret, testSecret)}
	sum := sha256.Sum256([]byte(d.body))
	bodyHash, scoped, region, at := hex.EncodeToString(sum[:]), cmp.Or(d.service, "sqs"), cmp.Or(d.region, "eu-west-1"), noon.Add(-d.age)
	if d.expires == "" {
		require.NoError(t, v4.NewSigner().SignHTTP(t.Context(), credentials, r, bodyHash, scoped, region, at))
	} else {
		r.URL.RawQuery += "&X-Amz-Expires=" + d.expires
		link, _, err := v4.NewSigner().PresignHTTP(t.Context(), credentials, r, bodyHash, scoped, region, at)
		require.NoError(t, err)
		r.URL, err = url.Parse(link)
		require.NoError(t, err)
	}
	var wire bytes.Buffer
	require.NoError(t, r.Write(&wire))
	return wire.String()
}

func parse(t testing.TB, wire string) *fasthttp.Request {
	t.Helper()
	request := new(fasthttp.Request)
	require.NoError(t, request.Read(bufio.NewReader(strings.NewReader(wire))))
	return request
}

type outcome struct {
	claimed, verified string
	err               error
}

// serve starts a loopback server, and returns a way to have it judge a request.
func serve(t *testing.T) func(t *testing.T, wire string) outcome {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var verifier Verifier
	outcomes := make(chan outcome, 1)
	server := &fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
		o := outcome{claimed: KeyID(&ctx.Request.Header)}
		o.verified, o.err = verifier.Verify(&ctx.Request, "sqs", noon, secretOf)
		outcomes <- o
		ctx.SetConnectionClose()
	}}
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		require.NoError(t, <-stopped)
	})
	return func(t *testing.T, wire string) outcome {
		conn, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = conn.Write([]byte(wire))
		require.NoError(t, err)
		var response fasthttp.Response
		require.NoError(t, response.Read(bufio.NewReader(conn)))
		require.Equal(t, fasthttp.StatusOK, response.StatusCode(), "the request did not reach the handler")
		return <-outcomes
	}
}
