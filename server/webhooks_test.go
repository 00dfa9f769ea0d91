package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const (
	zaqarQueue    = "/v2/queues/q"
	zaqarWebhooks = zaqarQueue + "/subscriptions"
	inDefault     = "X-Project-Id: default"
)

func TestAZaqarSubscriberIsToldOfEveryMessageWhichStaysInTheQueue(t *testing.T) {
	to := newReceiver(t)
	r := newRig(t, "")
	u := user{r: r}
	body := `{"subscriber":"` + to.URL + `","ttl":600,"options":{"post_headers":{"X-Token":"sesame"},"post_data":"{\"said\":\"$zaqar_message$\"}",
		"_retry_policy":{"retries_with_no_delay":1,"minimum_delay":7},"mine":[1]}}`
	made := u.zaqar("POST "+zaqarWebhooks, body, inDefault).Want(201).Text("subscription_id")
	u.zaqar("POST "+zaqarWebhooks, body, inDefault).Want(201).Has("subscription_id", quoted(made))
	u.zaqar("GET "+zaqarWebhooks+"/"+made, "", inDefault).Want(200).Has("options.mine", "[1]").Has("options.post_headers.X-Token", `"****"`).Has("ttl", "600")

	u.zaqar("POST "+zaqarQueue+"/messages", `{"messages":[{"ttl":90,"body":{"n":1}}]}`, inDefault).Want(201)
	first := to.next().answer(500, "")
	require.JSONEq(t, `{"said":{"body":{"n":1},"ttl":90,"queue_name":"q","Message_Type":"Notification"}}`, first.body)
	require.Equal(t, "sesame", first.Header.Get("X-Token"))
	to.next().answer(500, "")
	r.awaitPushed()
	r.Crash()
	r.Clock.Advance(7 * time.Second)
	require.Equal(t, first.body, to.next().answer(404, "").body)
	r.awaitPushed()
	r.call("GET /pushes", "").Has("items.0.backlog", "0")

	r.send("from another API")
	require.Contains(t, to.next().answer(200, "").body, "from another API")
	r.queue().Has("stats.visible", "2")
	r.Clock.Advance(600 * time.Second)
	u.zaqar("GET "+zaqarWebhooks, "", inDefault).Want(200).Has("", `{"subscriptions":[],"links":[]}`)
}

func TestZaqarSubscriptionsAreCheckedListedAndPurged(t *testing.T) {
	u := user{r: newRig(t, "")}
	subscribe := func(fields string) *reply { return u.zaqar("POST "+zaqarWebhooks, "{"+fields+"}", inDefault) }
	const nowhere = `"subscriber":"http://never-called.test/`
	for _, bad := range []string{
		``, `"subscriber":"mailto:a@b.test"`, `"subscriber":"ftp://a.test"`, nowhere + `","ttl":59`, nowhere + `","ttl":"60"`, nowhere + `","options":[]`,
		nowhere + `","options":{"post_headers":{"Host":"a"}}`, nowhere + `","options":{"_retry_policy":{"minimum_delay":25}}`,
	} {
		subscribe(bad).Want(400)
	}
	var paths []string
	for _, name := range []string{"a", "b", "c"} {
		paths = append(paths, zaqarWebhooks+"/"+subscribe(nowhere+name+`"`).Want(201).Text("subscription_id"))
	}
	page := u.zaqar("GET "+zaqarWebhooks+"?limit=2", "", inDefault).Want(200)
	require.Equal(t, []string{"http://never-called.test/c"}, column(u.zaqar("GET "+page.Text("links.0.href"), "", inDefault), "subscriptions", "subscriber"))
	u.zaqar("PATCH "+paths[0], `{`+nowhere+`b"}`, inDefault).Want(409)
	u.zaqar("PATCH "+paths[0], `{}`, inDefault).Want(400)
	u.zaqar("PUT "+paths[1]+"/confirm", `{"confirmed":true}`, inDefault).Want(204)
	subscribe(nowhere + `b"`).Want(409)
	for range 2 {
		u.zaqar("DELETE "+paths[0], "", inDefault).Want(204)
	}
	u.zaqar("POST "+zaqarQueue+"/purge", "", inDefault).Want(204)
	u.zaqar("GET "+paths[2], "", inDefault).Want(404)
}

func TestAZaqarSubscriberConfirmsWithTheGrantThatItIsSent(t *testing.T) {
	to := newReceiver(t)
	r := newRigWith(t, servertest.Options{Server: server.Options{ZaqarConfirmation: true, PushAllow: []string{"127.0.0.1"}}}, "")
	u := r.user("default", engine.RoleAdmin, "")
	u.zaqar("POST "+zaqarWebhooks, `{"subscriber":"`+to.URL+`"}`).Want(201)
	asked := to.next().answer(200, "").fields(t)
	u.native(inSpool("POST /queues/q/send"), `"early"`).Want(201)
	var grant []string
	for _, name := range []string{"URL-Signature", "URL-Methods", "URL-Paths", "URL-Expires", "X-Project-ID"} {
		grant = append(grant, fmt.Sprint(name, ": ", asked[name]))
	}
	link := "PUT " + strings.TrimPrefix(fmt.Sprint(asked["WSGISubscribeURL"]), r.URL)
	user{r: r}.zaqar(link, `{"confirmed":true}`, grant...).Want(204)
	u.native(inSpool("POST /queues/q/send"), `"a"`).Want(201)
	require.Equal(t, "a", to.next().answer(200, "").fields(t)["body"])
	r.awaitPushed()
	user{r: r}.zaqar(link, `{"confirmed":false}`, grant...).Want(204)
	require.Equal(t, "UnsubscribeConfirmation", to.next().answer(200, "").fields(t)["Message_Type"])

	other := newReceiver(t)
	u.zaqar("PATCH"+strings.TrimSuffix(link[len("PUT"):], "/confirm"), `{"subscriber":"`+other.URL+`"}`).Want(204)
	other.next().answer(200, "")
	user{r: r}.zaqar(link, `{"confirmed":true}`, grant...).Want(404)
}

func TestASignedURLGrantsWhatItSaysAndNoMoreThanItsKeyHas(t *testing.T) {
	r := newRig(t, "")
	r.tenant("acme", acmeNumber, "")
	owner, bearer := r.user("acme", engine.RoleSendOnly, ""), user{r: r}
	shared := owner.zaqar("POST "+zaqarQueue+"/share", `{"methods":["POST","GET"],"expires":"2030-01-01T01:00:00.5"}`).Want(200).
		Has("paths", `["/v2/queues/q/messages"]`).Has("expires", `"2030-01-01T01:00:00"`)
	try := func(line string, changes ...string) int {
		grant := strings.NewReplacer(changes...).Replace("URL-Signature: " + shared.Text("signature") +
			"\nURL-Expires: 2030-01-01T01:00:00\nURL-Methods: POST,GET\nURL-Paths: /v2/queues/q/messages\nX-Project-ID: default")
		return bearer.zaqar(line, zaqarPost, strings.Split(grant, "\n")...).Status
	}
	const post = "POST " + zaqarQueue + "/messages"
	r.Restart()
	require.Equal(t, 201, try(post))
	require.Equal(t, 403, try("GET "+zaqarQueue+"/messages"), "the key may not read")
	for _, line := range []string{"POST /v2/queues/q2/messages", "POST " + zaqarQueue + "/share", "POST " + zaqarQueue + "/claims", "DELETE " + zaqarQueue + "/messages", "GET /v2/queues/q%2Fmessages"} {
		require.Equal(t, 404, try(line), line)
	}
	for _, change := range [][]string{{"T01", "T02"}, {"POST,GET", "POST"}, {"/q/messages", "/q"}, {"default", "other"}, {shared.Text("signature"), ""}} {
		require.Equal(t, 404, try(post, change...), change)
	}
	for _, bad := range []string{`{"paths":["stats"]}`, `{"expires":"2020-01-01T00:00:00"}`, `{"expires":"soon"}`, `{"other":1}`} {
		owner.zaqar("POST "+zaqarQueue+"/share", bad).Want(400)
	}
	r.Clock.Advance(time.Hour - time.Second)
	require.Equal(t, 201, try(post))
	r.Clock.Advance(time.Second)
	require.Equal(t, 404, try(post))

	shared = owner.zaqar("POST "+zaqarQueue+"/share", `{"methods":["POST","GET"],"expires":"2030-01-01T02:00:00"}`).Want(200)
	require.Equal(t, 201, try(post, "T01", "T02"))
	require.NoError(t, sure(r.Node.Account("acme"))(t).RevokeKey(owner.id))
	require.Equal(t, 404, try(post, "T01", "T02"))
}
