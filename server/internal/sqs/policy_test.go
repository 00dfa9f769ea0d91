package sqs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"
)

func (q queue) permit(want outcome, label string, accounts []string, actions ...string) {
	q.t.Helper()
	expect(q.rig, want, q.sdk.AddPermission, sqs.AddPermissionInput{QueueUrl: q.url, Label: &label, AWSAccountIds: accounts, Actions: append([]string{}, actions...)})
}

func (q queue) revoke(want outcome, label string) {
	q.t.Helper()
	expect(q.rig, want, q.sdk.RemovePermission, sqs.RemovePermissionInput{QueueUrl: q.url, Label: &label})
}

func commas(format string, count int) string { return strings.Join(numbered(format, count), ",") }

func TestPolicyQuotas(t *testing.T) {
	q := newRig(t).create("q", nil)
	const small = `{"Statement":{"Effect":"Deny","Principal":"*","Action":"sqs:*"}}`
	for limit, policy := range map[int]func(n int) string{
		8192: func(n int) string { return small + strings.Repeat(" ", n-len(small)) },
		20:   func(n int) string { return `{"Statement":[` + commas(`{"Sid":"%d","Effect":"Allow"}`, n) + `]}` },
		50: func(n int) string {
			return `{"Statement":[{"Effect":"Allow","Principal":{"Service":"sns"}},{"Effect":"Allow","Principal":{"AWS":[` + commas(`"%012d"`, n-1) + `]}}]}`
		},
		10: func(n int) string {
			return `{"Statement":{"Effect":"Allow","Condition":{"Bool":{"b":true},"StringEquals":{` + commas(`"k%d":["a","b"]`, n-1) + `}}}}`
		},
		7: func(n int) string {
			return `{"Statement":{"Effect":"Allow","Action":[` + commas(`"sqs:A%d"`, n) + `]}}`
		},
	} {
		q.set(accepted, attrs{"Policy": policy(limit)})
		q.set(overLimit, attrs{"Policy": policy(limit + 1)})
		q.tryCreate(overLimit, "new", attrs{"Policy": policy(limit + 1)})
		require.Equal(t, policy(limit), q.attributes()["Policy"])
	}
	for _, bad := range []string{"text", "{}", "[]", "null", `{"Statement":null}`, `{"Statement":1}`, `{"Statement":[{}]}`, small + "}"} {
		q.set(badValue, attrs{"Policy": bad})
	}
	q.set(accepted, attrs{"Policy": ""})
	require.NotContains(t, q.attributes(), "Policy")
}

func TestPermissions(t *testing.T) {
	q, one := newRig(t).create("q", nil), []string{"000000000001"}
	q.permit(accepted, "one", one, "SendMessage")
	q.permit(accepted, xs(80), numbered("%012d", 2), "ReceiveMessage", "*")
	require.JSONEq(t, fmt.Sprintf(`{"Version":"2008-10-17","Id":"arn:aws:sqs:us-east-1:000000000000:q/SQSDefaultPolicy","Statement":[
		{"Sid":"one","Effect":"Allow","Principal":{"AWS":"arn:aws:iam::000000000001:root"},"Action":"SQS:SendMessage","Resource":%[1]q},
		{"Sid":%[2]q,"Effect":"Allow","Principal":{"AWS":[%[3]s]},"Action":["SQS:ReceiveMessage","SQS:*"],"Resource":%[1]q}]}`,
		*q.arn, xs(80), commas(`"arn:aws:iam::%012d:root"`, 2)), q.attributes()["Policy"])

	for _, label := range []string{"one", xs(81), "a b"} {
		q.permit(invalid, label, one, "*")
	}
	q.permit(missing, "", one, "*")
	q.permit(missing, "new", []string{}, "*")
	q.permit(missing, "new", one)
	q.permit(invalid, "new", []string{"1"}, "*")
	q.permit(invalid, "new", one, "Fly")
	q.permit(overLimit, "new", one, slices.Repeat([]string{"*"}, 8)...)
	q.permit(overLimit, "new", numbered("%012d", 48), "*")
	q.permit(accepted, "new", numbered("%012d", 47), slices.Repeat([]string{"*"}, 7)...)
	q.revoke(invalid, "absent")
	for _, label := range []string{"one", "new", xs(80)} {
		q.revoke(accepted, label)
	}
	require.NotContains(t, q.attributes(), "Policy")
	q.revoke(invalid, "one")

	own := `{"Version":"2012-10-17","Id":"mine","Statement":[` + commas(`{"Sid":"%d","Effect":"Deny","NotResource":"r"}`, 19) + `]}`
	q.set(accepted, attrs{"Policy": own})
	q.permit(accepted, "20", one, "*")
	q.permit(overLimit, "21", one, "*")
	q.revoke(accepted, "20")
	require.JSONEq(t, own, q.attributes()["Policy"])
}
