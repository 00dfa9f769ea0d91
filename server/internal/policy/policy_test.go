package policy

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var send = Request{
	Action: "SendMessage", Resource: "arn:aws:sqs:us-east-1:000000000000:jobs",
	Account: "111122223333", KeyID: "alice", UserAgent: "Boto3/1.40",
	SourceIP: netip.MustParseAddr("::ffff:192.0.2.7"), Now: time.Unix(1772625600, 0), // 2026-03-04T12:00:00Z
}

const (
	anyone     = `"Principal":"*",`
	anything   = `"Action":"*",`
	everything = anyone + anything
)

// having takes members that each end in a comma.
func having(effect, members string) string { return `{` + members + `"Effect":"` + effect + `"}` }

func policyOf(statements ...string) *Policy {
	return Parse(`{"Version":"2012-10-17","Statement":[` + strings.Join(statements, ",") + `]}`)
}

func when(condition string) string { return everything + `"Condition":{` + condition + `},` }

func requireApplies(t *testing.T, members string, r Request, applies bool) {
	t.Helper()
	for effect, want := range map[string]Verdict{"Allow": Allow, "Deny": Deny} {
		if !applies {
			want = Silent
		}
		p := policyOf(having(effect, members))
		require.Empty(t, p.Unsupported(), members)
		require.Equal(t, want, p.Evaluate(r), members)
	}
}

func TestPrincipalsAndTheirNotForm(t *testing.T) {
	for value, matches := range map[string]bool{
		`"*"`:         true,
		`{"AWS":"*"}`: true,
		`{"AWS":["999999999999","111122223333"]}`:        true,
		`{"AWS":"arn:aws:iam::111122223333:root"}`:       true,
		`{"AWS":"arn:aws:iam::111122223333:user/alice"}`: true,
		`{"AWS":"arn:aws:iam::111122223333:user/bob"}`:   false,
		`{"AWS":"arn:aws:iam::999999999999:user/alice"}`: false,
		`{"AWS":"arn:aws:iam::111122223333:role/alice"}`: false,
		`{"AWS":"999999999999"}`:                         false,
		`{"Service":"*"}`:                                false,
	} {
		requireApplies(t, anything+`"Principal":`+value+`,`, send, matches)
		requireApplies(t, anything+`"NotPrincipal":`+value+`,`, send, !matches)
	}
}

func TestActionsResourcesAndTheirNotForms(t *testing.T) {
	for value, matches := range map[string]bool{
		`"SQS:sendMESSAGE"`: true, `["sqs:Get*","sqs:S?nd*"]`: true, `"sqs:Send"`: false, `"sns:*"`: false,
	} {
		requireApplies(t, anyone+`"Action":`+value+`,`, send, matches)
		requireApplies(t, anyone+`"NotAction":`+value+`,`, send, !matches)
	}
	for value, matches := range map[string]bool{`"*"`: true, `"arn:aws:sqs:*:*:j?bs"`: true, `"arn:aws:sqs:*:*:JOBS"`: false} {
		requireApplies(t, everything+`"Resource":`+value+`,`, send, matches)
		requireApplies(t, everything+`"NotResource":`+value+`,`, send, !matches)
	}
}

func TestConditions(t *testing.T) {
	for _, c := range []struct{ operator, key, holds, fails string }{
		{"StringEquals", "AWS:UserName", `["bob","alice"]`, `"Alice"`},
		{"StringEquals", "aws:PrincipalAccount", `111122223333`, `"1111*"`},
		{"StringNotEquals", "aws:userid", `"bob"`, `["bob","alice"]`},
		{"StringEqualsIgnoreCase", "aws:userid", `"ALICE"`, `"bob"`},
		{"StringNotEqualsIgnoreCase", "aws:userid", `"bob"`, `"ALICE"`},
		{"StringLike", "aws:UserAgent", `"Boto?/*"`, `"boto*"`},
		{"StringNotLikeIfExists", "aws:UserAgent", `"curl*"`, `"Boto*"`},
		{"ForAnyValue:StringEquals", "aws:userid", `"alice"`, `"bob"`},
		{"ForAllValues:StringEquals", "aws:userid", `"alice"`, `"bob"`},
		{"NumericEquals", "aws:EpochTime", `1772625600`, `1`},
		{"NumericNotEquals", "aws:EpochTime", `1`, `"1772625600"`},
		{"NumericLessThan", "aws:EpochTime", `1772625600.5`, `1772625600`},
		{"NumericLessThanEquals", "aws:EpochTime", `1772625600`, `1772625599`},
		{"NumericGreaterThan", "aws:EpochTime", `1772625599`, `1772625600`},
		{"NumericGreaterThanEquals", "aws:EpochTime", `1772625600`, `1772625601`},
		{"DateEquals", "aws:CurrentTime", `"2026-03-04T13:00:00+01:00"`, `"2026-03-04"`},
		{"DateNotEquals", "aws:CurrentTime", `"2026-03-04"`, `1772625600`},
		{"DateLessThan", "aws:EpochTime", `"2027"`, `"2026-03-04T12:00Z"`},
		{"DateLessThanEquals", "aws:CurrentTime", `"2026-03-04T12:00Z"`, `"2026-03"`},
		{"DateGreaterThan", "aws:CurrentTime", `"2026-03-04"`, `1772625600`},
		{"DateGreaterThanEquals", "aws:CurrentTime", `1772625600`, `"2026-03-05"`},
		{"Bool", "aws:SecureTransport", `false`, `"true"`},
		{"IpAddress", "aws:SourceIp", `"192.0.2.0/24"`, `["192.0.2.8","::/0"]`},
		{"NotIpAddress", "aws:SourceIp", `"2001:db8::/32"`, `"192.0.2.7"`},
		{"ArnEquals", "aws:PrincipalArn", `"arn:aws:iam::*:user/alice"`, `"arn:aws:iam::*:root"`},
		{"ArnLike", "aws:PrincipalArn", `"*"`, `"arn:*:*:*:*:bob"`},
		{"ArnNotEquals", "aws:PrincipalArn", `"arn:aws:iam::*:root"`, `"arn:aws:iam::*:*"`},
		{"ArnNotLike", "aws:PrincipalArn", `"arn:aws:sts::*:*"`, `"*"`},
		{"Null", "aws:SourceVpc", `true`, `false`},
		{"Null", "aws:SourceIp", `"false"`, `"true"`},
	} {
		start := `"` + c.operator + `":{"` + c.key + `":`
		requireApplies(t, when(start+c.holds+`}`), send, true)
		requireApplies(t, when(start+c.fails+`}`), send, false)
	}
	requireApplies(t, when(`"StringEquals":{"aws:userid":"alice","aws:username":"bob"}`), send, false)
	requireApplies(t, when(`"StringEquals":{"aws:userid":"alice"},"Bool":{"aws:SecureTransport":true}`), send, false)
}

func TestAbsentKeys(t *testing.T) {
	for operator, holds := range map[string]bool{
		"StringLike": false, "StringNotLike": true, "StringLikeIfExists": true, "StringNotLikeIfExists": true,
		"ForAllValues:StringLike": true, "ForAnyValue:StringLike": false, "ForAnyValue:StringNotLike": false,
	} {
		for key := range strings.FieldsSeq("SourceArn SourceAccount SourceOwner SourceVpc SourceVpce PrincipalOrgID SourceIp PrincipalArn UserAgent") {
			requireApplies(t, when(`"`+operator+`":{"aws:`+key+`":"*"}`), Request{Action: "SendMessage"}, holds)
		}
	}
}

func TestDenyWinsInAnyOrder(t *testing.T) {
	allow, deny := having("Allow", everything), having("Deny", everything)
	require.Equal(t, Deny, policyOf(allow, deny).Evaluate(send))
	require.Equal(t, Deny, policyOf(deny, allow).Evaluate(send))
	require.Equal(t, Allow, Parse(`{"Statement":`+allow+`}`).Evaluate(send))
	require.Equal(t, Silent, policyOf().Evaluate(send))
}

func TestWhatIsNotUnderstoodFailsClosed(t *testing.T) {
	for _, c := range []struct {
		members, named string
		asDeny         Verdict
	}{
		{when(`"BinaryEquals":{"aws:userid":"x"}`), "BinaryEquals", Deny},
		{when(`"NullIfExists":{"aws:userid":true}`), "NullIfExists", Deny},
		{when(`"StringEquals":{"aws:Other":"x"}`), "aws:Other", Deny},
		{when(`"StringEquals":{"aws:userid":"${aws:username}"}`), "policy variable", Deny},
		{when(`"StringEquals":{"aws:userid":["alice",null]}`), "not a string", Deny},
		{when(`"StringEquals":{"aws:userid":[]}`), "no values", Deny},
		{when(`"IpAddress":{"aws:SourceIp":"10.0.0.0/33"}`), "10.0.0.0/33", Deny},
		{when(`"NumericLessThan":{"aws:EpochTime":"NaN"}`), "NaN", Deny},
		{when(`"DateLessThan":{"aws:CurrentTime":"soon"}`), "soon", Deny},
		{when(`"Bool":{"aws:SecureTransport":"yes"}`), "yes", Deny},
		{when(`"Bool":true`), "Bool must be", Deny},
		{everything + `"Condition":null,`, "Condition", Deny},
		{everything + `"Unless":{},`, "Unless", Deny},
		{everything + `"NotAction":"*",`, "NotAction", Deny},
		{everything + `"Resource":"jobs",`, "jobs", Deny},
		{anything, "Principal", Deny},
		{anything + `"Principal":{"aws":"*"},`, `"aws"`, Deny},
		{anything + `"Principal":{"AWS":"arn:aws:iam::*:root"},`, "malformed", Deny},
		{anyone + `"Action":"sqs:PurgeQueue","Unless":{},`, "Unless", Silent},
		{anyone + `"NotAction":["sqs:Send*",7],`, "malformed", Silent},
		{when(`"StringEquals":{"aws:Other":"x","aws:userid":"bob"}`), "aws:Other", Silent},
	} {
		for effect, want := range map[string]Verdict{"Allow": Silent, "Deny": c.asDeny} {
			p := policyOf(having(effect, c.members))
			require.Equal(t, want, p.Evaluate(send), c.members)
			require.Len(t, p.Unsupported(), 1, c.members)
			require.Contains(t, p.Unsupported()[0], c.named)
		}
	}
}

func TestBrokenPolicies(t *testing.T) {
	allow := having("Allow", everything)
	for _, c := range []struct {
		text string
		want Verdict
	}{
		{``, Deny}, {`null`, Deny}, {`[]`, Deny}, {`{}`, Deny}, {`{"Statement":null}`, Deny},
		{`{"Statement":[` + allow + `,7]}`, Deny},
		{`{"Statement":` + having("allow", everything) + `}`, Deny},
		{`{"Statement":` + having("Allow", everything+`"Effect":"Deny",`) + `}`, Deny},
		{`{"Version":"2030-01-01","Statement":` + allow + `}`, Silent},
		{`{"Other":1,"Statement":` + allow + `}`, Silent},
	} {
		p := Parse(c.text)
		require.Equal(t, c.want, p.Evaluate(send), c.text)
		require.NotEmpty(t, p.Unsupported(), c.text)
	}
}

func TestWildcards(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"", "", true}, {"**", "", true}, {"?", "", false}, {"", "a", false},
		{"a*bc", "abxbc", true}, {"a*b", "abc", false}, {"caf?", "café", true}, {"*??", "é", false}, {"*b", "*ab", true},
		{strings.Repeat("*a", 200) + "b", strings.Repeat("a", 4000), false}, // Would never end if every star were retried.
	} {
		require.Equal(t, c.want, MatchWildcards(c.pattern, c.text), c.pattern)
	}
}
