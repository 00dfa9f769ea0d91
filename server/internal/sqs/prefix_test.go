package sqs_test

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// signsAtEpoch dates signatures by the server's clock.
type signsAtEpoch struct{ *v4.Signer }

func (s signsAtEpoch) SignHTTP(ctx context.Context, key aws.Credentials, request *http.Request, hash, service, region string, _ time.Time, options ...func(*v4.SignerOptions)) error {
	return s.Signer.SignHTTP(ctx, key, request, hash, service, region, servertest.Epoch, options...)
}

// behindProxy starts a server with a key, whose public URL is a proxy's with the prefix.
func behindProxy(t *testing.T, prefix string, strips bool) (r *rig, publicURL string, key aws.Credentials) {
	proxy := httptest.NewUnstartedServer(nil)
	publicURL = "http://" + proxy.Listener.Addr().String() + prefix
	r = newRigWith(t, servertest.Options{Server: server.Options{PublicURL: publicURL}})
	proxy.Config.Handler = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.Addr})
	if strips {
		proxy.Config.Handler = http.StripPrefix(prefix, proxy.Config.Handler)
	}
	proxy.Start()
	t.Cleanup(proxy.Close)

	made, secret, err := r.Node.Accounts()[0].CreateKey(engine.KeyInfo{Role: engine.RoleAdmin})
	require.NoError(t, err)
	key = aws.Credentials{AccessKeyID: made.ID, SecretAccessKey: secret}
	r.sdk = sqs.New(r.sdk.Options(), func(options *sqs.Options) {
		options.BaseEndpoint = &publicURL
		options.HTTPSignerV4 = signsAtEpoch{v4.NewSigner()}
		options.AuthSchemes = nil // They hold the old signer.
		options.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return key, nil })
	})
	return r, publicURL, key
}

// postForm signs a form for one URL, and posts it to another.
func (r *rig) postForm(key aws.Credentials, signedFor, sentTo, form string) (status int) {
	r.t.Helper()
	request, err := http.NewRequest(http.MethodPost, signedFor, strings.NewReader(form))
	require.NoError(r.t, err)
	hash := sha256.Sum256([]byte(form))
	require.NoError(r.t, v4.NewSigner().SignHTTP(r.t.Context(), key, request, hex.EncodeToString(hash[:]), "sqs", "eu-west-2", servertest.Epoch))
	request.URL, err = url.Parse(sentTo)
	require.NoError(r.t, err)
	response, err := r.pool.RoundTrip(request)
	require.NoError(r.t, err)
	require.NoError(r.t, response.Body.Close())
	return response.StatusCode
}

func TestQueueURLsCarryThePublicURLsPath(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"/mq", "/team/a", "/queue"} {
		for proxy, strips := range map[string]bool{"stripped": true, "kept": false} {
			t.Run(proxy+prefix, func(t *testing.T) {
				r, publicURL, key := behindProxy(t, prefix, strips)
				q := queue{rig: r, name: "q", url: do(r, r.sdk.CreateQueue, sqs.CreateQueueInput{QueueName: new("q")}).QueueUrl}
				require.Equal(t, publicURL+"/"+account+"/q", *q.url)
				require.Equal(t, []string{*q.url}, do(r, r.sdk.ListQueues, sqs.ListQueuesInput{}).QueueUrls)
				q.send("by the SDK")

				// Older clients post to the queue's URL, and sign that.
				require.Equal(t, 200, r.postForm(key, *q.url, *q.url, "Action=SendMessage&MessageBody=by+path"))
				require.Equal(t, 200, r.postForm(key, publicURL, publicURL, "Action=SendMessage&MessageBody=by+name&QueueUrl=q"))
				require.Equal(t, 400, r.postForm(key, *q.url, *q.url, "Action=ListQueues"))
				require.Equal(t, 403, r.postForm(key, *q.url+"2", *q.url, "Action=PurgeQueue"))

				// A URL from before the prefix was set still names the queue.
				r.queue("q").gives(10, "by the SDK", "by path", "by name")
			})
		}
	}
}

func TestAQueueMayBeNamedLikeThePathPrefix(t *testing.T) {
	r, _, _ := behindProxy(t, "/mq", false)
	q := queue{rig: r, name: "mq", url: do(r, r.sdk.CreateQueue, sqs.CreateQueueInput{QueueName: new("mq")}).QueueUrl}
	q.send("a")
	q.url = new("mq")
	q.gives(1, "a")
}
