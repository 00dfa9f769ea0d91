package server_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const (
	denied    = "403 AccessDenied"
	sendInput = acmeQueue + `,"MessageBody":"a"`
)

func policyOf(statements ...string) string {
	return `{"Version":"2012-10-17","Statement":[{` + strings.Join(statements, "},{") + `}]}`
}

func allowing(principal, action string) string {
	return fmt.Sprintf(`"Effect":"Allow","Principal":{"AWS":%q},"Action":"sqs:%s","Resource":"arn:aws:sqs:us-east-1:%s:q"`, principal, action, acmeNumber)
}

func denying(principal, action string) string {
	return strings.Replace(allowing(principal, action), "Allow", "Deny", 1)
}

// sharing is a server on which acme's queue has a policy.
type sharing struct {
	rig
	acme                  tenant
	admin, owner, visitor user
}

func newSharing(t *testing.T, options server.Options, statements ...string) sharing {
	r := newRigWith(t, servertest.Options{Server: options}, "")
	acme := r.tenant("acme", acmeNumber, "")
	r.tenant("rival", rivalNumber, "")
	s := sharing{r, acme, r.user("acme", engine.RoleAdmin, ""), r.user("acme", engine.RoleFull, ""), r.user("rival", engine.RoleAdmin, "")}
	if len(statements) > 0 {
		s.admin.setPolicy(policyOf(statements...)).Want(200)
	}
	return s
}

func (u user) setPolicy(text string) *reply {
	return u.sqs("SetQueueAttributes", acmeQueue+`,"Attributes":{"Policy":`+strconv.Quote(text)+`}`)
}

func TestPolicyDecidesWhoMaySend(t *testing.T) {
	t.Parallel()
	const (
		fromOffice = `,"Condition":{"IpAddress":{"aws:SourceIp":"192.0.2.0/24"}}`
		inTheClear = `,"Condition":{"Bool":{"aws:SecureTransport":"false"}}`
		unknowable = `,"Condition":{"PhaseOfMoon":{"aws:Moon":"full"}}`
		office     = "X-Forwarded-For: 192.0.2.7"
		https      = "X-Forwarded-Proto: https"
	)
	type list = []string
	allow, deny, loopback := allowing(rivalNumber, "SendMessage"), denying("*", "SendMessage"), list{"127.0.0.1"}
	for name, c := range map[string]struct {
		statements, proxies, headers list
		owner, visitor               string
	}{
		"no policy":                {nil, nil, nil, "ok", denied},
		"allowed":                  {list{allow}, nil, nil, "ok", "ok"},
		"everyone allowed":         {list{allowing("*", "*")}, nil, nil, "ok", "ok"},
		"another account allowed":  {list{allowing("333333333333", "*")}, nil, nil, "ok", denied},
		"another action allowed":   {list{allowing(rivalNumber, "ReceiveMessage")}, nil, nil, "ok", denied},
		"another queue allowed":    {list{strings.Replace(allow, ":q", ":other", 1)}, nil, nil, "ok", denied},
		"deny wins":                {list{allow, deny, allow}, nil, nil, denied, denied},
		"only the owner denied":    {list{allow, denying(acmeNumber, "Send*")}, nil, nil, denied, "ok"},
		"the peer's address":       {list{allow + strings.Replace(fromOffice, "192.0.2", "127.0.0", 1)}, nil, list{office}, "ok", "ok"},
		"forged address":           {list{allow + fromOffice}, nil, list{office}, "ok", denied},
		"untrusted proxy":          {list{allow + fromOffice}, list{"10.0.0.0/8"}, list{office}, "ok", denied},
		"trusted proxy":            {list{allow + fromOffice}, loopback, list{office}, "ok", "ok"},
		"two trusted proxies":      {list{allow + fromOffice}, list{"127.0.0.1", "10.0.0.0/8"}, list{office + ", 10.1.1.1"}, "ok", "ok"},
		"forged before a proxy":    {list{allow + fromOffice}, loopback, list{office + ", 198.51.100.1"}, "ok", denied},
		"forged on its own line":   {list{allow + fromOffice}, loopback, list{office, "X-Forwarded-For: 198.51.100.1"}, "ok", denied},
		"unreadable hop":           {list{allow + fromOffice}, loopback, list{office + ", unknown"}, "ok", denied},
		"unreadable hop, and deny": {list{allow, deny + fromOffice}, loopback, list{"X-Forwarded-For: unknown"}, denied, denied},
		"unreadable hop, negated":  {list{allow + strings.Replace(fromOffice, "IpAd", "NotIpAd", 1)}, loopback, list{"X-Forwarded-For: unknown"}, "ok", denied},
		"forged scheme":            {list{allow, deny + inTheClear}, nil, list{https}, denied, denied},
		"trusted scheme":           {list{allow, deny + inTheClear}, loopback, list{https}, "ok", "ok"},
		"scheme forged before":     {list{allow, deny + inTheClear}, loopback, list{https + ", http"}, denied, denied},
		"lapsed":                   {list{allow + `,"Condition":{"DateLessThan":{"aws:CurrentTime":"2029-12-31T00:00:00Z"}}`}, nil, nil, "ok", denied},
		"unknowable allow":         {list{allow + unknowable}, nil, nil, "ok", denied},
		"unknowable deny":          {list{allow, deny + unknowable}, nil, nil, denied, denied},
	} {
		t.Run(name, func(t *testing.T) {
			s, stored := newSharing(t, server.Options{TrustedProxies: c.proxies}, c.statements...), 0
			for u, want := range map[user]string{s.owner: c.owner, s.visitor: c.visitor} {
				requireOutcome(t, want, u.sqs("SendMessage", sendInput, c.headers...))
				requireOutcome(t, want, u.sqs("SendMessageBatch", acmeQueue+`,"Entries":[{"Id":"a","MessageBody":"a"}]`, c.headers...))
				stored += 2 * strings.Count(want, "ok")
			}
			require.EqualValues(t, stored, sure(s.acme.home.Describe(t.Context()))(t).Stats.Visible)
		})
	}
}

func TestVisitorIsNamedAndGetsOnlyWhatCanBeShared(t *testing.T) {
	s := newSharing(t, server.Options{}, allowing(rivalNumber, "*"))
	for sender, u := range map[string]user{rivalNumber: s.visitor, acmeNumber: s.owner} {
		u.sqs("SendMessage", sendInput).Want(200)
		got := s.visitor.sqs("ReceiveMessage", acmeQueue+`,"AttributeNames":["SenderId"]`).Has("Messages.0.Attributes.SenderId", quoted(sender))
		s.visitor.sqs("DeleteMessage", acmeQueue+`,"ReceiptHandle":`+quoted(got.Text("Messages.0.ReceiptHandle"))).Want(200)
	}
	lookingOnly := s.user("rival", engine.RoleReadOnly, "")
	before := s.holdings()
	requireOutcome(t, denied, lookingOnly.sqs("SendMessage", sendInput))
	requireOutcome(t, denied, s.visitor.setPolicy(""))
	requireOutcome(t, denied, s.visitor.sqs("DeleteQueue", acmeQueue))
	requireOutcome(t, denied, s.visitor.sqs("TagQueue", acmeQueue+`,"Tags":{"a":"b"}`))
	requireOutcome(t, "403 MissingAuthenticationToken", user{r: s.rig}.sqs("SendMessage", sendInput))
	require.Equal(t, before, s.holdings())

	refusal := s.visitor.sqs("DeleteQueue", acmeQueue).Body
	for _, absent := range []string{acmeNumber + "/absent", "999999999999/q"} {
		require.Equal(t, refusal, s.visitor.sqs("SendMessage", `"MessageBody":"a","QueueUrl":"/`+absent+`"`).Body, "a visitor learns what exists")
	}
}

func TestVisitorIsShutOutOfASuspendedAccount(t *testing.T) {
	s := newSharing(t, server.Options{}, allowing(rivalNumber, "*"))
	const input = acmeQueue + `,"WaitTimeSeconds":20`
	answer := s.Go("POST /", "{"+input+"}", s.visitor.signed("ReceiveMessage", input)...)
	s.Clock.AwaitTimers(1, longestWait)
	require.NoError(t, s.acme.Update(func(info *engine.AccountInfo) { info.Status = engine.AccountSuspended }))
	sure(s.acme.home.Send(t.Context(), "q", engine.Message{Payload: []byte("a")}))(t)
	answer().Want(200).Has("", "{}")
	requireOutcome(t, denied, s.visitor.sqs("ReceiveMessage", acmeQueue))
}

func TestAdminCanAlwaysRepairAPolicy(t *testing.T) {
	s := newSharing(t, server.Options{})
	for _, repair := range []func(user) *reply{
		func(u user) *reply { return u.setPolicy("") },
		func(u user) *reply { return u.sqs("RemovePermission", acmeQueue+`,"Label":"all"`) },
	} {
		s.owner.setPolicy(policyOf(`"Sid":"all",` + denying("*", "*"))).Want(200)
		s.admin.sendEverywhere("403 forbidden", "403", denied)
		requireOutcome(t, denied, repair(s.owner))
		s.admin.sqs("GetQueueUrl", `"QueueName":"q"`).Want(200)
		s.admin.sqs("GetQueueAttributes", acmeQueue+`,"AttributeNames":["Policy"]`).Want(200)
		repair(s.admin).Want(200)
		s.owner.sendEverywhere("ok", "ok", "ok")
	}
}

func TestSignatureCoversTheRequestAndItsTime(t *testing.T) {
	s := newSharing(t, server.Options{})
	const mismatch = "403 SignatureDoesNotMatch"
	signed, before := s.owner.signed("SendMessage", sendInput), s.holdings()
	requireOutcome(t, mismatch, s.Do("POST /", "{"+strings.Replace(sendInput, `"a"`, `"b"`, 1)+"}", signed...))
	requireOutcome(t, mismatch, user{s.rig, s.owner.id, s.admin.secret}.sqs("SendMessage", sendInput))
	require.Equal(t, before, s.holdings())
	s.Clock.Advance(14 * time.Minute)
	s.Do("POST /", "{"+sendInput+"}", signed...).Want(200)
	s.Clock.Advance(2 * time.Minute)
	requireOutcome(t, mismatch, s.Do("POST /", "{"+sendInput+"}", signed...))

	request := sure(http.NewRequest(http.MethodGet, s.URL+"/"+acmeNumber+"/q?Action=SendMessage&MessageBody=hello&X-Amz-Expires=60", nil))(t)
	url, _, err := v4.NewSigner().PresignHTTP(t.Context(), s.owner.credentials(), request, hexDigest(""), "sqs", "us-east-1", s.Clock.Wall())
	require.NoError(t, err)
	line := "GET " + strings.TrimPrefix(url, s.URL)
	require.Contains(t, s.Do(line, "", "User-Agent: Mozilla/5.0").Want(200).Body, "<MessageId>")
	require.Contains(t, s.Do(strings.Replace(line, "hello", "jello", 1), "").Want(403).Body, "SignatureDoesNotMatch")
	s.Clock.Advance(61 * time.Second)
	s.Do(line, "").Want(403)
	require.EqualValues(t, 2, sure(s.acme.home.Describe(t.Context()))(t).Stats.Visible)
}
