package server_test

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func TestPageOfAnotherOriginCannotDriveAKeylessServer(t *testing.T) {
	r := newRig(t, "")
	const form = "Content-Type: application/x-www-form-urlencoded"
	drive := func(headers ...string) []*reply {
		return []*reply{
			r.call("POST /queues/q/send", "a", headers...),
			user{r: r}.zaqar("POST /v1/queues/q/messages", `[{"ttl":60,"body":1}]`, headers...),
			r.Do("POST /queue/q", "Action=SendMessage&MessageBody=a", append(headers, form)...),
			r.Do("GET /queue/q?Action=ReceiveMessage", "", headers...),
			r.Do("PATCH "+accounts+"/default", `{"plan":"pro"}`, headers...),
		}
	}
	before := r.holdings()
	for _, header := range []string{"Origin: http://evil.example", "Origin: null", "Origin: http://127.0.0.1:1", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site"} {
		for _, got := range append(drive(header), r.Do("POST "+accounts+"/default/keys", `{"role":"admin"}`, header)) {
			require.Empty(t, got.Want(403).Header.Get("Access-Control-Allow-Origin"))
		}
	}
	for _, method := range []string{"GET", "HEAD"} {
		r.Do(method+" /queue/q?Action=DeleteQueue", "", "User-Agent: Mozilla/5.0").Want(403)
	}
	require.Equal(t, before, r.holdings())
	for _, header := range []string{"Origin: " + r.URL, "Sec-Fetch-Site: same-origin"} {
		for _, got := range drive(header) {
			requireOutcome(t, "ok", got, header)
		}
	}
}

func TestReboundHostNameIsRefused(t *testing.T) {
	t.Parallel()
	const foreign, own = "evil.example:9324 127.0.0.1.evil.example localhost.evil.example EVIL.example.", "localhost:9324 [::1]:9324 192.0.2.1"
	const neighbours = "laptop.local:9324 bobbin.jobs.svc bobbin.jobs.svc.cluster.local"
	for name, c := range map[string]struct {
		options           server.Options
		keys              bool
		answered, refused string
	}{
		"keyless":          {server.Options{}, false, own + " bobbin queue.internal", foreign + " " + neighbours},
		"insecure":         {server.Options{Insecure: true}, false, own + " bobbin queue.internal " + neighbours, foreign},
		"allowed by name":  {server.Options{AllowedHosts: []string{"laptop.local"}}, false, "laptop.local", "other.local"},
		"public URL":       {server.Options{PublicURL: "https://queue.example"}, false, own + " Queue.example:443", foreign},
		"any":              {server.Options{AllowedHosts: []string{"*"}}, false, foreign, ""},
		"keys":             {server.Options{}, true, foreign, ""},
		"keys, and a list": {server.Options{AllowedHosts: []string{"queue.example"}}, true, own + " queue.example", foreign + " bobbin"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigWith(t, servertest.Options{Server: c.options}, "")
			u := user{r: r}
			if c.keys {
				u = r.user("default", engine.RoleAdmin, "")
			}
			ask := func(host, line string) *reply {
				headers := u.bearer("X-Auth-Token: "+u.secret, "Origin: http://"+host, "Sec-Fetch-Site: same-origin", hangUp)
				return r.Dial().Send(strings.Replace(servertest.Head(line, headers...), "bobbin.test", host, 1)).Reply()
			}
			for _, line := range []string{inSpool("GET /queues"), "GET /v1/queues", "GET " + accounts} {
				for host := range strings.FieldsSeq(c.answered) {
					ask(host, line).Want(200)
				}
				for host := range strings.FieldsSeq(c.refused) {
					ask(host, line).Want(403)
				}
			}
			for host := range strings.FieldsSeq(c.refused) {
				require.Contains(t, ask(host, "GET /?Action=ListQueues").Want(403).Body, "allowed hosts")
				ask(host, "GET /healthz").Want(200)
			}
		})
	}
}

func TestKeylessServerRefusesWhatAProxyForwardedFromElsewhere(t *testing.T) {
	t.Parallel()
	remote := []string{
		"X-Forwarded-For: 192.0.2.7", "X-Forwarded-For: 127.0.0.1, 192.0.2.7", "X-Forwarded-For: 192.0.2.7,::1", "X-Forwarded-For: unknown",
		"x-real-ip: 10.0.0.7", "CF-Connecting-IP: 2001:db8::7", "X-Forwarded-Host: queue.example",
		`Forwarded: proto=https;For="[2001:db8::7]:4711"`, "Forwarded: for=_hidden", "Forwarded: host=queue.example",
	}
	local := []string{"X-Forwarded-For: 127.0.0.1", `Forwarded: for="[::1]";host=localhost`, "X-Forwarded-Host: localhost:8080"}
	for name, c := range map[string]struct {
		options server.Options
		keys    bool
		status  int
	}{
		"keyless":       {server.Options{}, false, 403},
		"another proxy": {server.Options{TrustedProxies: []string{"10.0.0.0/8"}}, false, 403},
		"trusted proxy": {server.Options{TrustedProxies: []string{"127.0.0.1"}}, false, 200},
		"insecure":      {server.Options{Insecure: true}, false, 200},
		"keys":          {server.Options{}, true, 200},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigWith(t, servertest.Options{Server: c.options}, "")
			u := user{r: r}
			if c.keys {
				u = r.user("default", engine.RoleAdmin, "")
			}
			ask := func(header string, status int) {
				u.native(inSpool("GET /queues"), "", header).Want(status)
				u.native("GET "+accounts, "", header).Want(status)
				u.zaqar("GET /v1/queues", "", header).Want(status)
				u.sqs("ListQueues", "", header).Want(status)
			}
			for _, header := range remote {
				ask(header, c.status)
			}
			for _, header := range local {
				ask(header, 200)
			}
		})
	}
}

func TestRoutesAreServedUnderThePathOfThePublicURL(t *testing.T) {
	r := newRigWith(t, servertest.Options{Server: server.Options{PublicURL: "https://example.test/mq/"}}, "")
	for _, prefix := range []string{"", "/mq"} {
		r.Do("POST "+prefix+spool+"/queues/q/send-batch", xs(60_000)+"\n"+xs(60_000), asLines, "Origin: https://example.test").Want(201)
		user{r: r}.zaqar("GET "+prefix+"/v1/queues", "").Want(200).Has("links.0.href", `"/v1/queues?marker=q"`)
	}
	r.Do("GET /mqtt"+spool, "").Want(404)
	for _, publicURL := range []string{"https://example.test/v2", "https://example.test/a//b", "https://example.test/..", "https://example.test/mq?a=b"} {
		require.Error(t, server.Options{PublicURL: publicURL}.Validate(), publicURL)
	}
}

func TestHealthTellsOnlyTheOperatorWhatIsWrong(t *testing.T) {
	r := newRig(t, "")
	r.tenant("acme", acmeNumber, "")
	admin, chief := r.user("acme", engine.RoleAdmin, ""), r.user("default", engine.RoleAdmin, "")
	others := []user{{r: r}, {r, "", xs(40)}, admin, r.user("default", engine.RoleFull, "")}
	r.Do("GET /healthz", "").Want(200).Has("", `{"status":"ok"}`)
	r.Disk.Intercept(func(op disktest.Op) error {
		if op.Name == "sync" {
			return errors.New("input/output error")
		}
		return nil
	})
	admin.native(inSpool("POST /queues/q/send"), "a").Want(500)
	for _, u := range others {
		u.native("GET /healthz", "").Want(503).Has("", `{"status":"unavailable"}`)
	}
	require.Contains(t, chief.native("GET /healthz", "").Want(503).Body, "acme")
}

func TestIdleConnectionsCannotLockASenderOut(t *testing.T) {
	const connections = 8
	r := newRigWith(t, servertest.Options{Server: server.Options{MaxConnections: connections}}, "")
	var polls []*servertest.Conn
	for i := range connections / 2 {
		polls = append(polls, r.Dial().Send(head("POST /queues/q/recv")))
		r.Clock.AwaitTimers(i+1, longestWait)
	}
	r.Dial().Send(head("POST /queues/q/recv")).Reply().Want(503)
	for i, start := range []string{"", "POST /v1/spo", head(sendOne, length(2)) + "a", head(sendOne, chunked) + chunk("a")} {
		var idle []*servertest.Conn
		for range 4 * connections {
			idle = append(idle, r.Dial().Send(start))
		}
		r.Dial().Send(head(sendOne, length(4)) + "sent").Reply().Want(201)
		require.Equal(t, "sent", polls[i].Reply().Want(200).Body)
		if _, err := idle[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			require.ErrorContains(t, err, "reset", "the oldest keeps its place")
		}
		for _, conn := range idle {
			require.NoError(t, conn.Close())
		}
	}
}

func TestLargeBodyWithoutAGoodKeyIsRefusedUnread(t *testing.T) {
	r := newRig(t, "")
	revoked := r.user("default", engine.RoleFull, "")
	require.NoError(t, sure(r.Node.Account("default"))(t).RevokeKey(revoked.id))
	for _, u := range []user{{r: r}, {r, "unknown", xs(40)}, revoked} {
		for _, c := range []struct {
			line, want string
			headers    []string
		}{
			{inSpool(sendBatch), "401 unauthenticated", u.bearer()},
			{"POST /v2/queues/q/messages", "401", u.showing("X-Auth-Token: ")},
			{"POST /", "403 InvalidClientTokenId", u.signed("SendMessage", "")},
		} {
			for framing, start := range map[string]string{length(100_000): "", length(100_000) + "\r\n" + expect100: "", chunked: "10001\r\n"} {
				conn := r.Dial().Send(servertest.Head(c.line, append(c.headers, framing)...) + start)
				requireOutcome(t, c.want, conn.Reply(), c.line, framing)
				require.NoError(t, conn.Close())
			}
		}
	}
	good := r.user("default", engine.RoleSendOnly, "")
	good.sqs("SendMessage", `"QueueUrl":"/q","MessageBody":"`+xs(100_000)+`"`).Want(200)
	good.zaqar("POST /v2/queues/q/messages", `{"messages":[{"body":"`+xs(100_000)+`"}]}`).Want(201)
	good.native(inSpool(sendBatch), xs(60_000)+"\n"+xs(60_000), asLines).Want(201)
}

func TestPollOverTLSWhoseClientLeftIsLeasedNothing(t *testing.T) {
	r := newRig(t, "")
	addr, trust := r.OverTLS()
	trust.ServerName = "127.0.0.1"
	for _, leaves := range []bool{false, true} {
		socket := servertest.Dial(t, addr)
		conn, want := tls.Client(socket.TCPConn, trust), 200
		sure(io.WriteString(conn, head("POST /queues/q/recv", hangUp)))(t)
		if r.Clock.AwaitTimers(1, longestWait); leaves {
			want = 204
			require.NoError(t, errors.Join(conn.CloseWrite(), socket.CloseWrite()))
		}
		r.send("a")
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, want, response.StatusCode)
	}
	require.Equal(t, "0", r.recv().Want(200).Header.Get("Spooler-Message-Retries"))
}

func TestFirstKeyLocksTheServerAndKeepsItsQueues(t *testing.T) {
	r := newRig(t, "")
	r.send("early")
	const makeKey = "POST " + accounts + "/default/keys"
	r.Do(makeKey, `{"role":"full"}`).Want(400)
	r.call("PUT /queues/idle", "").Want(201)
	parked := r.park("POST /queues/idle/recv", longestWait)
	made := r.Do(makeKey, `{"role":"admin"}`).Want(201)
	chief := user{r, made.Text("id"), made.Text("secret")}
	chief.native(inSpool("POST /queues/idle/send"), "a").Want(201)
	parked().Want(204)

	r.Crash()
	r.recv().Want(401)
	chief.zaqar("GET /v2/queues/q/stats", "").Has("messages.free", "1")
	chief.sqs("ReceiveMessage", `"QueueUrl":"/000000000000/q"`).Has("Messages.0.Body", `"early"`)
	r.user("default", engine.RoleAdmin, "") // The last operator key cannot be revoked.
	chief.native("DELETE "+accounts+"/default/keys/"+chief.id, "").Want(204)
	r.Crash()
	r.recv().Want(401)
}

func TestSecretIsShownOnce(t *testing.T) {
	var log servertest.Log
	r := newRigWith(t, servertest.Options{Server: server.Options{Logger: zerolog.New(&log).Level(zerolog.TraceLevel)}}, "")
	const keys = accounts + "/default/keys"
	made := r.Do("POST "+keys, `{"role":"admin"}`).Want(201)
	require.Equal(t, "no-store", made.Header.Get("Cache-Control"))
	u := user{r, made.Text("id"), made.Text("secret")}
	replies := []*reply{
		u.native("GET "+keys, "").Want(200), u.native("GET "+accounts, "").Want(200), u.native("GET /healthz", "").Want(200),
		u.native("DELETE "+keys+"/"+u.secret, "").Want(404),
		r.Do("GET "+keys, "", "Authorization: Basic "+u.secret).Want(401),
		user{r, u.secret, u.id}.sqs("ListQueues", "").Want(403),
		r.Do("POST /", "Action=ListQueues", u.bearer()...).Want(400),
		r.Dial().Send(head("GET /queues", "Authorization Bearer "+u.secret)).Reply().Want(400),
		r.Dial().Send(head("GET /queues", "X-Auth-Token: "+u.secret+"\x00")).Reply().Want(400),
	}
	r.user("default", engine.RoleAdmin, "") // The last operator key cannot be revoked.
	r.Crash()
	r.Disk.Intercept(func(disktest.Op) error { return errors.New("input/output error") })
	replies = append(replies, u.native("POST "+keys, `{"role":"full"}`).Want(500), u.native("DELETE "+keys+"/"+u.id, "").Want(500))
	replies = append(replies, u.sendEverywhere("401 unauthenticated", "401", "403 InvalidClientTokenId")...)
	for _, got := range replies {
		var headers strings.Builder
		require.NoError(t, got.Header.Write(&headers))
		require.NotContains(t, headers.String()+got.Body, "bobbin_")
	}
	require.NotEmpty(t, log.String())
	require.NotContains(t, log.String(), "bobbin_")
}
