package sigv4

import (
	"crypto/hmac"
	"crypto/sha256"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

var (
	sendMessage = draft{
		target: "/123456789012/jobs?a=1%232&b=2",
		body:   `{"MessageBody":"hello"}`,
		header: http.Header{"X-Amz-Target": {"AmazonSQS.SendMessage"}, "X-Tag": {"one", "two"}},
	}
	link = draft{method: "GET", target: "/123456789012/jobs?Action=ReceiveMessage", expires: "60"}
)

func edited(t *testing.T, d draft, from, to string) string {
	t.Helper()
	wire := d.signed(t)
	require.Contains(t, wire, from)
	return strings.Replace(wire, from, to, 1)
}

func withHeader(t *testing.T, d draft, line string) string {
	return edited(t, d, "\r\n\r\n", "\r\n"+line+"\r\n\r\n")
}

func TestAcceptsWhatTheAWSSignerSigns(t *testing.T) {
	judge := serve(t)
	cases := map[string]string{
		"JSON":                  sendMessage.signed(t),
		"unsigned content type": withHeader(t, draft{body: "Action=ListQueues"}, "Content-Type: application/x-www-form-urlencoded"),
		"link and content type": withHeader(t, link, "Content-Type: application/x-www-form-urlencoded"),
		"link with signed body": draft{body: "Action=ListQueues", expires: "60"}.signed(t),
		"week-old link":         draft{expires: "604800", age: 7 * 24 * time.Hour}.signed(t),
		"slow clock":            draft{age: maxSkew}.signed(t),
		"fast clock":            draft{age: -maxSkew}.signed(t),
		"through a proxy":       edited(t, sendMessage, "POST /", "POST http://LocalHost:9324/"),
		"proxy and no path":     edited(t, draft{}, "POST /", "POST http://LocalHost:9324"),
		"padded value":          edited(t, sendMessage, "X-Tag: one", "X-Tag: \t one \t "),
		"plus for a space":      edited(t, draft{target: "/?a=b%20c"}, "%20", "+"),
		"query out of order":    edited(t, draft{target: "/?a=1&a=2&b="}, "a=1&a=2&b=", "b&a=2&a=1"),
		"odd headers": draft{header: http.Header{
			"X-Tag": {"b", "  a   c ", "b"}, "X-Empty": {""}, "X-Amz-Security-Token": {"token"}, "Content-Type": {"a/b;  c=d"},
		}}.signed(t),
	}
	for _, target := range []string{
		"", "/a%2Fb", "//a/../b/./", "/%2e%2e/x", "/caf%C3%A9/a%20b+c~:@*",
		"/?a.10=x&a.1=y&a=z&A=w", "/?k=b&k=a&empty=&bare", "/?v=%2B%26%3D%2F~*%C3%A9%3B",
	} {
		cases["header "+target] = draft{target: target, body: "x"}.signed(t)
		cases["link "+target] = draft{method: "GET", target: target, expires: "60"}.signed(t)
	}
	for name, wire := range cases {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, outcome{claimed: testKey, verified: testKey}, judge(t, wire))
		})
	}
}

func TestRefusals(t *testing.T) {
	const missing, partial, unknown, wrong = "MissingAuthenticationToken", "IncompleteSignature", "InvalidClientTokenId", "SignatureDoesNotMatch"
	statuses := map[string]int{missing: 403, partial: 400, unknown: 403, wrong: 403}
	const changed = "changed after signing"
	judge := serve(t)
	for name, c := range map[string]struct{ wire, code, cause string }{
		"no signature":      {"GET / HTTP/1.1\r\nHost: a\r\n\r\n", missing, "not signed"},
		"unknown key":       {draft{key: "other"}.signed(t), unknown, "access key"},
		"wrong secret":      {draft{secret: "other"}.signed(t), wrong, "secret key"},
		"changed body":      {edited(t, sendMessage, "hello", "jello"), wrong, changed},
		"changed method":    {edited(t, sendMessage, "POST", "PUT"), wrong, changed},
		"changed action":    {edited(t, sendMessage, "SendMessage", "PurgeQueue"), wrong, changed},
		"changed host":      {edited(t, sendMessage, ":9324", ":9325"), wrong, changed},
		"changed path":      {edited(t, sendMessage, "/jobs", "/./jobs"), wrong, changed},
		"changed query":     {edited(t, sendMessage, "b=2", "b=3"), wrong, changed},
		"one more value":    {withHeader(t, sendMessage, "X-Tag: three"), wrong, changed},
		"longer signature":  {edited(t, link, " HTTP/1.1", "0 HTTP/1.1"), wrong, changed},
		"link made longer":  {edited(t, link, "Expires=60", "Expires=61"), wrong, changed},
		"link given a body": {edited(t, draft{expires: "60"}, "Length: 0\r\n\r\n", "Length: 3\r\n\r\na=b"), wrong, changed},
		"stale":             {draft{age: maxSkew + time.Second}.signed(t), wrong, "Signature expired"},
		"future":            {draft{age: -maxSkew - time.Second}.signed(t), wrong, "not yet current"},
		"expired link":      {draft{expires: "60", age: 61 * time.Second}.signed(t), wrong, "Signature expired"},
		"future link":       {draft{expires: "60", age: -time.Hour}.signed(t), wrong, "not yet current"},
		"other service":     {draft{service: "s3"}.signed(t), wrong, "service sqs"},
		"other day":         {edited(t, sendMessage, "/20260304/", "/20260303/"), wrong, "day of X-Amz-Date"},
		"link over a week":  {draft{expires: "604801"}.signed(t), partial, "X-Amz-Expires"},
		"endless link":      {edited(t, link, "&X-Amz-Expires=60", ""), partial, "X-Amz-Expires"},
		"unsigned action":   {withHeader(t, draft{}, "X-Amz-Target: AmazonSQS.PurgeQueue"), partial, "x-amz-target"},
		"link given action": {withHeader(t, link, "X-Amz-Target: AmazonSQS.PurgeQueue"), partial, "x-amz-target"},
		"unsigned host":     {edited(t, sendMessage, "host;", ""), partial, "include host"},
		"repeated name":     {edited(t, sendMessage, "host;", "host;host;"), partial, "repeats"},
		"query cut short":   {edited(t, sendMessage, "%23", "#"), partial, "escaped"},
		"bad escape":        {edited(t, sendMessage, "b=2", "b=2&c=%zz"), partial, "escape"},
		"no date":           {edited(t, sendMessage, "X-Amz-Date:", "X-Date:"), partial, "X-Amz-Date"},
		"impossible date":   {edited(t, sendMessage, "T120000Z", "T250000Z"), partial, "X-Amz-Date"},
		"upper-case name":   {edited(t, sendMessage, "content-length;", "Content-Length;"), partial, "lower case"},
		"no credential":     {edited(t, sendMessage, "Credential=", "Key="), partial, "Credential"},
		"short scope":       {edited(t, sendMessage, "/aws4_request", ""), partial, "aws4_request"},
		"long region":       {draft{region: strings.Repeat("r", 65)}.signed(t), partial, "region"},
		"other algorithm":   {edited(t, sendMessage, "HMAC-SHA256", "ECDSA-P256-SHA256"), partial, "algorithm"},
	} {
		t.Run(name, func(t *testing.T) {
			got := judge(t, c.wire)
			var refusal *Error
			require.ErrorAs(t, got.err, &refusal)
			require.Empty(t, got.verified)
			require.Equal(t, c.code, refusal.Code)
			require.Equal(t, statuses[c.code], refusal.Status)
			require.Contains(t, refusal.Message, c.cause)
			require.NotContains(t, refusal.Error(), testSecret)
			require.NotRegexp(t, "[0-9a-f]{32}", refusal.Error())
		})
	}
}

func TestKeyIDIsEmptyWithoutAClaim(t *testing.T) {
	require.Empty(t, KeyID(&parse(t, "GET /?a=b HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer x\r\n\r\n").Header))
}

func TestAChangedSecretTakesEffectAtOnce(t *testing.T) {
	var v Verifier
	request := parse(t, sendMessage.signed(t))
	_, err := v.Verify(request, "sqs", noon, secretOf)
	require.NoError(t, err)
	_, err = v.Verify(request, "sqs", noon, func(string) (string, string) { return "rotated", "" })
	require.ErrorContains(t, err, "SignatureDoesNotMatch")
}

func TestOnlyProvenKeysAreCachedAndOnlySoMany(t *testing.T) {
	var v Verifier
	_, err := v.Verify(parse(t, draft{secret: "guess"}.signed(t)), "sqs", noon, secretOf)
	require.Error(t, err)
	require.Empty(t, v.cache.keys)

	var group errgroup.Group
	for i := range 2 * (maxCachedKeys + 50) {
		request := parse(t, draft{region: strconv.Itoa(i / 2)}.signed(t))
		group.Go(func() error {
			_, err := v.Verify(request, "sqs", noon, secretOf)
			return err
		})
	}
	require.NoError(t, group.Wait())
	require.InDelta(t, maxCachedKeys-1, len(v.cache.keys), 1)
}

func BenchmarkSendMessage(b *testing.B) {
	request := parse(b, draft{body: strings.Repeat("x", 400), header: http.Header{
		"Content-Type":          {"application/x-amz-json-1.0"},
		"X-Amz-Target":          {"AmazonSQS.SendMessage"},
		"X-Amzn-Query-Mode":     {"true"},
		"Amz-Sdk-Invocation-Id": {"0b0e3b5c-7f4e-4c0a-9d55-3f1f6f0c2a11"},
		"Amz-Sdk-Request":       {"attempt=1; max=3"},
	}}.signed(b))
	b.Run("Verify", func(b *testing.B) {
		var v Verifier
		b.ReportAllocs()
		for b.Loop() {
			if _, err := v.Verify(request, "sqs", noon, secretOf); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("HashingAlone", func(b *testing.B) {
		c, err := readAuthorization(&request.Header, nil)
		require.NoError(b, err)
		canonical := appendCanonicalRequest(nil, request, []byte("/"), nil, c.signedHeaders, sha256.Sum256(request.Body()))
		toSign := appendStringToSign(nil, &c, sha256.Sum256(canonical))
		mac, sum := hmac.New(sha256.New, []byte(testSecret)), make([]byte, 0, sha256.Size)
		for b.Loop() {
			sha256.Sum256(request.Body())
			sha256.Sum256(canonical)
			mac.Reset()
			mac.Write(toSign)
			mac.Sum(sum)
		}
	})
}
