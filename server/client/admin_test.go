package client_test

import (
	"crypto/tls"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
)

func TestAdminManagesAnAccountOverTLS(t *testing.T) {
	r := newRig(t, client.Settings{})
	addr, trust := r.server.OverTLS()
	as := func(key client.Key) *client.Client {
		return connect(t, "https://"+addr, client.Options{Key: key.Secret, Spool: key.Spool, TLS: trust})
	}
	first := must(r.Admin().CreateKey(ctx, "default", client.KeyTerms{Role: "admin"}))(t)
	_, err := r.Queue(ctx, "q")
	requireRefused(t, "unauthenticated", err)
	_, err = connect(t, "https://"+addr, client.Options{Key: first.Secret, Attempts: 1}).Queue(ctx, "q")
	require.ErrorAs(t, err, new(*tls.CertificateVerificationError))
	operator := as(first).Admin()

	made := must(operator.CreateAccount(ctx, "acme:eu", client.AccountChange{Plan: new("starter")}))(t)
	require.Equal(t, client.Caps{Spools: 1, Replicas: 1, Queues: 1000, Messages: 50_000, DataBytes: 3 << 29, RetentionSeconds: 604800, RequestsPerSecond: 1000}, made.Caps)
	changed := must(operator.UpdateAccount(ctx, made.Name, client.AccountChange{Plan: new("unlimited")}))(t)
	require.Equal(t, client.Account{Name: "acme:eu", Number: made.Number, Plan: "unlimited", Status: "active"}, changed)
	for _, bad := range []client.AccountChange{{Plan: new("gold")}, {Status: new("gone")}, {Number: new("1")}} {
		_, err = operator.UpdateAccount(ctx, made.Name, bad)
		requireRefused(t, "invalid_request", err)
	}
	require.Equal(t, changed, must(operator.Account(ctx, made.Name))(t))
	require.Len(t, must(operator.Accounts(ctx))(t), 2)

	own := as(must(operator.CreateKey(ctx, made.Name, client.KeyTerms{Role: "admin"}))(t)).Admin()
	require.Equal(t, []client.Account{changed}, must(own.Accounts(ctx))(t))
	require.Equal(t, "side", must(own.CreateSpool(ctx, made.Name, "side"))(t).Name)
	require.Len(t, must(own.Spools(ctx, made.Name))(t), 2)
	bound := must(own.CreateKey(ctx, made.Name, client.KeyTerms{Role: "full", Spool: "side", Label: "worker"}))(t)
	must(as(bound).CreateQueue(ctx, "q", client.Settings{}))(t)
	requireRefused(t, "key_not_found", own.RevokeKey(ctx, made.Name, first.ID))
	require.NoError(t, own.RevokeKey(ctx, made.Name, bound.ID))
	_, err = as(bound).Queue(ctx, "q")
	requireRefused(t, "unauthenticated", err)
	bound.Secret, bound.Revoked = "", true
	require.Contains(t, must(own.Keys(ctx, made.Name))(t), bound)

	require.NoError(t, own.DeleteSpool(ctx, made.Name, "side"))
	requireRefused(t, "spool_not_found", own.DeleteSpool(ctx, made.Name, "side"))
	requireRefused(t, "invalid_request", own.DeleteSpool(ctx, made.Name, "default"))
	requireRefused(t, "invalid_request", operator.DeleteAccount(ctx, "default"))
	require.NoError(t, operator.DeleteAccount(ctx, made.Name))
	_, err = own.Accounts(ctx)
	requireRefused(t, "unauthenticated", err)
}

func TestAdminListsEveryPage(t *testing.T) {
	r := newRig(t, client.Settings{})
	const secret, count = "a-secret-that-is-long-enough-", 201
	account := must(r.server.Node.Account("default"))(t)
	for i := range count {
		must(account.DeclareKey(engine.KeyInfo{ID: fmt.Sprint("key", i), Role: engine.RoleAdmin}, fmt.Sprint(secret, i)))(t)
	}
	require.Len(t, must(connect(t, r.server.URL, client.Options{Key: secret + "0"}).Admin().Keys(ctx, "default"))(t), count)
	_, err := client.New(r.server.URL, client.Options{Key: secret + "\r\nX: y"})
	require.Error(t, err)
	require.NotContains(t, err.Error(), secret)
}

func TestLostReplyNeverMakesASecondKey(t *testing.T) {
	r := newRig(t, client.Settings{})
	c, requests := r.proxied(3, loseReply)
	_, err := c.Admin().CreateKey(ctx, "default", client.KeyTerms{Role: "admin"})
	require.ErrorIs(t, err, client.ErrUnconfirmed)
	require.EqualValues(t, 1, requests.Load())
}
