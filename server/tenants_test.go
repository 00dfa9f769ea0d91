package server_test

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

const (
	acmeNumber, rivalNumber = "111111111111", "222222222222"

	acmeQueue = `"QueueUrl":"/` + acmeNumber + `/q"`
	zaqarPost = `{"messages":[{"ttl":60,"body":1}]}`
	// hangUp spares a short test the 100 ms that Shutdown waits for an open connection.
	hangUp = "Connection: close"
)

// sure unwraps a result, as in sure(r.Node.Account("acme"))(t).
func sure[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

// tenant is an account, with its default spool.
type tenant struct {
	*engine.Account
	home *engine.Spool
}

// tenant makes an account that has the queue "q".
func (r rig) tenant(name, number, plan string) tenant {
	account := sure(r.Node.CreateAccount(engine.AccountInfo{Name: name, Number: number, Plan: plan}))(r.t)
	home := sure(account.Spool(engine.DefaultSpool))(r.t)
	sure(home.CreateQueue(r.t.Context(), "q", engine.DefaultSettings()))(r.t)
	return tenant{account, home}
}

// user makes requests with a key, or with none if it has no secret.
type user struct {
	r          rig
	id, secret string
}

func (r rig) user(account string, role engine.Role, boundTo string) user {
	key, secret, err := sure(r.Node.Account(account))(r.t).CreateKey(engine.KeyInfo{Role: role, Spool: boundTo})
	require.NoError(r.t, err)
	return user{r, key.ID, secret}
}

// narrowUser has a full key that is kept to some queues and topics.
func (r rig) narrowUser(account string, patterns ...string) user {
	key, secret, err := sure(r.Node.Account(account))(r.t).CreateKey(engine.KeyInfo{Role: engine.RoleFull, Queues: patterns})
	require.NoError(r.t, err)
	return user{r, key.ID, secret}
}

func (u user) showing(prefix string, headers ...string) []string {
	if u.secret == "" {
		return headers
	}
	return append([]string{prefix + u.secret}, headers...)
}

func (u user) bearer(headers ...string) []string {
	return u.showing("Authorization: Bearer ", headers...)
}

func (u user) native(line, body string, headers ...string) *reply {
	return u.r.Do(line, body, u.bearer(append(headers, hangUp)...)...)
}

func (u user) zaqar(line, body string, headers ...string) *reply {
	headers = append(headers, hangUp, "Client-ID: 3381af92-2b9e-11e3-b191-71861300734c")
	return u.r.Do(line, body, u.showing("X-Auth-Token: ", headers...)...)
}

// sqs takes the members of the input, without their braces.
func (u user) sqs(action, members string, headers ...string) *reply {
	return u.r.Do("POST /", "{"+members+"}", slices.Concat(u.signed(action, members), headers, []string{hangUp})...)
}

// sns takes the parameters as a query.
func (u user) sns(action, parameters string, headers ...string) *reply {
	body := "Version=2010-03-31&Action=" + action + "&" + parameters
	return u.r.Do("POST /", body, slices.Concat(u.signFor("sns", body, "Content-Type", "application/x-www-form-urlencoded"), headers, []string{hangUp})...)
}

func (u user) credentials() aws.Credentials {
	return aws.Credentials{AccessKeyID: u.id, SecretAccessKey: u.secret}
}

func hexDigest(body string) string {
	sum := sha256.Sum256([]byte(body))
	return hex.EncodeToString(sum[:])
}

func (u user) signed(action, members string) []string {
	return u.signFor("sqs", "{"+members+"}", "X-Amz-Target", "AmazonSQS."+action, "Content-Type", "application/x-amz-json-1.0")
}

// signFor takes the names and values of headers in turn.
func (u user) signFor(service, body string, pairs ...string) (headers []string) {
	t := u.r.t
	request := sure(http.NewRequest(http.MethodPost, u.r.URL+"/", strings.NewReader(body)))(t)
	for pair := range slices.Chunk(pairs, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	if u.secret != "" {
		require.NoError(t, v4.NewSigner().SignHTTP(t.Context(), u.credentials(), request, hexDigest(body), service, "us-east-1", u.r.Clock.Wall()))
	}
	for name := range request.Header {
		headers = append(headers, name+": "+request.Header.Get(name))
	}
	return headers
}

// outcome is "ok", or a refusal's status and whatever name its API gives it.
func outcome(got *reply) string {
	if got.Status < 300 {
		return "ok"
	}
	name, _, _ := strings.Cut(got.Header.Get("X-Amzn-Query-Error"), ";")
	if name == "" && strings.Contains(got.Body, `"kind"`) {
		name = got.Text("kind")
	}
	name = cmp.Or(name, element(got, "Code"))
	return strings.TrimSpace(fmt.Sprint(got.Status, " ", name))
}

// element returns the text of the first that an XML reply has of a name, or "".
func element(got *reply, name string) string {
	_, rest, _ := strings.Cut(got.Body, "<"+name+">")
	text, _, _ := strings.Cut(rest, "</"+name+">")
	return html.UnescapeString(text)
}

func requireOutcome(t *testing.T, want string, got *reply, about ...any) *reply {
	t.Helper()
	require.Equal(t, want, outcome(got), "%.300v: %.500s", about, got.Body)
	return got
}

// sendEverywhere sends to acme's queue natively, by Zaqar and by SQS, and checks the outcomes.
func (u user) sendEverywhere(native, zaqar, sqs string) []*reply {
	t := u.r.t
	t.Helper()
	return []*reply{
		requireOutcome(t, native, u.native(inSpool("POST /queues/q/send"), "1")),
		requireOutcome(t, zaqar, u.zaqar("POST /v2/queues/q/messages", zaqarPost)),
		requireOutcome(t, sqs, u.sqs("SendMessage", acmeQueue+`,"MessageBody":"1"`)),
	}
}

// holdings describes each account under its name, and each spool under "account/spool".
func (r rig) holdings() map[string]string {
	all, ctx := map[string]string{}, r.t.Context()
	for _, account := range r.Node.Accounts() {
		name := account.Info().Name
		keys := account.Keys()
		for i := range keys {
			keys[i].LastUsedAt = time.Time{}
		}
		all[name] = fmt.Sprint(account.Info(), keys)
		for _, spool := range account.Spools() {
			queues, _, err := spool.Queues(ctx, engine.QueueQuery{})
			require.NoError(r.t, err)
			text := fmt.Sprint(queues)
			for _, queue := range queues {
				messages, _, err := spool.Messages(ctx, queue.Name, engine.MessageQuery{})
				require.NoError(r.t, err)
				text += fmt.Sprint(messages, sure(spool.Redrives(ctx, queue.Name))(r.t))
			}
			topics, _, err := spool.Topics(ctx, engine.TopicQuery{})
			require.NoError(r.t, err)
			for _, topic := range topics {
				subscriptions, _, err := spool.Subscriptions(ctx, engine.Source{Topic: topic.Name}, "", 0)
				require.NoError(r.t, err)
				text += fmt.Sprint(topic, subscriptions)
			}
			for _, target := range sure(spool.PushTargets(ctx))(r.t) {
				text += fmt.Sprint(target.Push, target.Subscription)
			}
			all[name+"/"+spool.Name()] = text
		}
	}
	return all
}
