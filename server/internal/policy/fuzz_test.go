package policy

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/fuzztest"
)

func FuzzPolicy(f *testing.F) {
	f.Add(`{"Version":"2012-10-17","Statement":[{"Sid":"s","Effect":"Allow","Principal":{"AWS":["111122223333"]},"Action":"sqs:Send*","Resource":"arn:aws:sqs:*:*:q?"}]}`, "curl")
	f.Add(`{"Statement":{"Effect":"Deny","NotPrincipal":"*","NotAction":[],"Condition":{"NotIpAddress":{"aws:SourceIp":"127.0.0.0/8"},"Bool":{"aws:SecureTransport":false},`+
		`"DateLessThan":{"aws:CurrentTime":"2030-01-01T00:00:00Z"},"NumericEqualsIfExists":{"aws:EpochTime":1e9},"Null":{"aws:SourceArn":true}}}}`, "")
	f.Add(`{"Statement":{"Effect":"Allow","Principal":"*","Action":"*","Condition":{"ForAnyValue:StringLike":{"aws:UserAgent":"*a*a*a*a*a*a*a*a*b"},"ArnLike":{"aws:PrincipalArn":"arn:*"}}}}`, strings.Repeat("a", 99))
	f.Fuzz(func(t *testing.T, text, userAgent string) {
		fuzztest.Bound(t, len(text)+len(userAgent), 0)
		verdict := Parse(text).Evaluate(Request{
			Action: "SendMessage", Resource: "arn:aws:sqs:us-east-1:000000000000:q1", Account: "111122223333", KeyID: "KEY",
			SourceIP: netip.MustParseAddr("127.0.0.1"), Now: time.Unix(1e9, 0), UserAgent: userAgent,
		})
		if !jsontext.Value(text).IsValid() {
			require.Equal(t, Deny, verdict)
		} else if verdict == Allow && !strings.Contains(text, `\`) {
			require.Contains(t, text, `"Allow"`)
		}
	})
}
