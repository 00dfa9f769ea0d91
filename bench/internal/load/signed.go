package load

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/client"
)

// signed runs an SQS workload on a server that has a key, and so checks every signature.
func signed(run func(context.Context, *trial) ([]figure, error)) func(context.Context, *trial) ([]figure, error) {
	return func(ctx context.Context, t *trial) ([]figure, error) {
		q := t.queue.(sqsQueue)
		key, err := q.Admin().CreateKey(ctx, "default", client.KeyTerms{Role: "admin"})
		if err != nil {
			return nil, err
		}
		q.Client, err = client.New(q.url, client.Options{Key: key.Secret, Attempts: 1})
		if err != nil {
			return nil, err
		}
		defer q.Client.Close()
		q.sign = sigV4(key, time.Now())
		t.queue = q
		return run(ctx, t)
	}
}

// sigV4 signs each request as of one time, which a server accepts for longer than maxDuration.
func sigV4(key client.Key, at time.Time) func(*fasthttp.Request) {
	const algorithm, headers = "AWS4-HMAC-SHA256", "content-type;host;x-amz-date;x-amz-target"
	stamp, scope := at.UTC().Format("20060102T150405Z"), at.UTC().Format("20060102")+"/us-east-1/sqs/aws4_request"
	signingKey := []byte("AWS4" + key.Secret)
	for part := range strings.SplitSeq(scope, "/") {
		signingKey = hmacOf(signingKey, []byte(part))
	}
	return func(r *fasthttp.Request) {
		text := fmt.Appendf(make([]byte, 0, 512), "POST\n/\n\ncontent-type:%s\nhost:%s\nx-amz-date:%s\nx-amz-target:%s\n\n%s\n%x",
			r.Header.ContentType(), r.Host(), stamp, r.Header.Peek("X-Amz-Target"), headers, sha256.Sum256(r.Body()))
		text = fmt.Appendf(text[:0], "%s\n%s\n%s\n%x", algorithm, stamp, scope, sha256.Sum256(text))
		text = fmt.Appendf(text[:0], "%s Credential=%s/%s, SignedHeaders=%s, Signature=%x", algorithm, key.ID, scope, headers, hmacOf(signingKey, text))
		r.Header.Set("X-Amz-Date", stamp)
		r.Header.SetBytesV(fasthttp.HeaderAuthorization, text)
	}
}

func hmacOf(key, text []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(text)
	return mac.Sum(nil)
}
