package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestBadClusterSettingsNameTheirCause(t *testing.T) {
	t.Parallel()
	const peers = " --peers n1=127.0.0.1:1,n2=127.0.0.1:2"
	for flags, want := range map[string]string{
		peers:                                    "with --node",
		"--node n1":                              "needs --peers",
		"--peer-listen 127.0.0.1:1":              "give --node and --peers",
		"--node n3" + peers:                      "must include this node",
		"--node n1 --peers 127.0.0.1:1":          "name=host:port",
		"--node n1 --peers n1=127.0.0.1":         "must be host:port",
		"--node n1 --peers n1=,n1=127.0.0.1:1":   "listed twice",
		"--node n1" + peers + ",n3=127.0.0.1:2":  "the same address",
		"--node n1" + peers + ",n/3=127.0.0.1:3": "a node's name",
		"--node n1 --listen 127.0.0.1:1" + peers: "an address of their own",
	} {
		require.Contains(t, failureOf(t, withEnv(bobbin(t, strings.Fields("config check "+flags)...), clusterSecret)), want, flags)
	}
	serve := func() *exec.Cmd { return serveIn(t, t.TempDir(), strings.Fields("--node n1"+peers)...) }
	require.Contains(t, failureOf(t, serve()), "needs BOBBIN_CLUSTER_SECRET")
	refusal := failureOf(t, withEnv(serve(), "BOBBIN_CLUSTER_SECRET=too-brief"))
	require.Contains(t, refusal, "20 to 128")
	require.NotContains(t, refusal, "too-brief")
}

func TestPeersMustAgreeOnTheSecret(t *testing.T) {
	c := planCluster(t, 2)
	first, second := c.nodes[0], c.nodes[1]
	c.spawn(first, c.command(first))
	c.spawn(second, withEnv(c.command(second), clusterSecret+"x"))
	c.awaitLog(second, "different cluster secrets")
	second.kill(t)
	c.awaitLog(first, "joining the cluster")
	require.Equal(t, 200, first.statusOf(t, "GET /healthz", ""))
	require.Equal(t, 503, first.statusOf(t, "GET /readyz", ""))
	require.Equal(t, []int{503, 503, 503}, first.sendEverywhere(t))
	require.NotContains(t, first.stop(t), `"serving"`)
}

func TestAClusterOverTLSMakesWhatIsDeclaredOnce(t *testing.T) {
	c, example := planCluster(t, 3), documentedExample(t)
	c.dress = func(command *exec.Cmd) *exec.Cmd { // Each has a certificate of its own, which no other trusts.
		m := c.named(command.Args[len(command.Args)-3])
		certFile, keyFile := issueCertificate(t, t.TempDir())
		m.caFile, m.secret = certFile, adminSecret
		return withEnv(example(command), "BOBBIN_TLS_CERT="+certFile, "BOBBIN_TLS_KEY="+keyFile)
	}
	c.start(c.nodes...)
	for _, m := range c.nodes {
		_, err := m.client(t, client.Options{Key: workerSecret, Spool: "eu"}).Send(t.Context(), "jobs", client.Message{Payload: []byte("hem")})
		require.NoError(t, err)
		_, err = m.client(t, client.Options{Key: "none-of-the-declared-keys"}).Spool(t.Context())
		require.ErrorContains(t, err, "401")
		require.Len(t, adminJSON[[]client.Key](t, m.process, "key", "list", "--account", "acme"), 1)
	}
	c.nodes[0].run(t, "key revoke --yes acme-worker --account acme")
	for _, m := range c.nodes {
		_, err := m.client(t, client.Options{Key: workerSecret, Spool: "eu"}).Spool(t.Context())
		require.ErrorContains(t, err, "401")
	}
	c.nodes[1].kill(t)
	c.start(c.nodes[1])
	spools, err := c.nodes[1].client(t, client.Options{}).Admin().Spools(t.Context(), "acme")
	require.NoError(t, err)
	require.Equal(t, []any{"eu", int64(3)}, []any{spools[1].Name, spools[1].Stats.Total})
}

func TestALoneNodeGrowsAndIsReplaced(t *testing.T) {
	c := planCluster(t, 3)
	n1, n2, n3 := c.nodes[0], c.nodes[1], c.nodes[2]
	lone := &member{process: startServer(t, n2.dir)}
	lone.run(t, "queue create q")
	lone.run(t, "send q hem")
	require.Regexp(t, `default +default +ok`, lone.run(t, "cluster status"))
	require.Contains(t, failureOf(t, lone.admin(t, "cluster", "add", "n1", n1.peerAddress)), "in no cluster")
	lone.stop(t)

	c.start(n2)
	n2.run(t, "send q seam")
	c.start(n1, n3)
	require.Len(t, c.settle(n1).Spools[0].Members, 3)
	require.Regexp(t, `(?s)n3 +`+n3.peerAddress+` +up +2.*default +default +ok +n\d +\d+ +n\d \(lag \d+\), n\d`, n3.run(t, "cluster status"))

	n3.run(t, "spool create solo --replicas 1")
	require.Regexp(t, `solo +\w+ +n2 `, n3.run(t, "spool move solo --node n2"))
	n3.run(t, "queue create q --spool solo")
	n3.run(t, "send q kept --spool solo")
	require.Contains(t, failureOf(t, n3.admin(t, "spool", "replicas", "solo", "--replicas", "4")), "need as many nodes")
	require.Contains(t, failureOf(t, n3.admin(t, "spool", "move", "solo", "--node", "n9")), "no node")

	n4 := c.plan()
	c.spawn(n4, c.command(n4))
	n1.run(t, "cluster add n4 "+n4.peerAddress)
	c.awaitLog(n4, `"message":"serving"`)
	require.Contains(t, failureOf(t, n2.admin(t, "cluster", "remove", "n2")), "--yes")
	n2.run(t, "cluster remove n2 --yes")
	require.Equal(t, 503, n2.statusOf(t, "GET /readyz", ""))
	n2.kill(t)
	require.NotContains(t, n4.run(t, "cluster status")[:100], "n2")
	require.Contains(t, n4.run(t, "receive q --spool solo"), "kept")
	require.EqualValues(t, 2, n4.stored(t))

	n4.run(t, "spool replicas solo --replicas 2 --refuse-single-copy")
	c.settle(n4)
	solo := adminJSON[client.SpoolReplicas](t, n1.process, "spool", "replicas", "solo")
	require.Equal(t, []any{3, true, 3}, []any{len(solo.Nodes), *solo.RefuseSingleCopy, len(solo.Members)})
	require.Contains(t, refusalOf(t, serveIn(t, n2.dir)), `belongs to node`)
}

func TestASpoolIsRescuedWithoutItsOnlyCopy(t *testing.T) {
	c := startCluster(t)
	n1, n3 := c.nodes[0], c.nodes[2]
	n1.run(t, "spool create solo --replicas 1")
	require.NotEqual(t, "n1", c.settle(n1).Spools[1].Primary, "it must never have had a copy")
	n1.run(t, "spool move solo --node n3")
	n1.run(t, "queue create q --spool solo")
	c.settle(n1)
	require.Contains(t, failureOf(t, n1.admin(t, "spool", "rescue", "solo", "--node", "n1", "--yes")), "has a primary")
	n3.kill(t)
	c.awaitLog(n1, `"peer":"n3","up":false`)
	require.Contains(t, failureOf(t, n1.admin(t, "cluster", "remove", "n3", "--yes")), "only copy")
	require.Contains(t, failureOf(t, n1.admin(t, "spool", "rescue", "solo", "--node", "n1")), "all is lost")
	require.Contains(t, n1.run(t, "spool rescue solo --node n1 --yes"), "no copy")
	n1.run(t, "queue create q --spool solo")
	n1.run(t, "cluster remove n3 --yes")
	require.Len(t, c.settle(n1).Nodes, 2)
}

func TestTheLastNodeIsRescuedAndGrowsAgain(t *testing.T) {
	c := startCluster(t)
	survivor := c.named(c.settle(c.nodes[0]).Spools[0].Primary)
	survivor.run(t, "queue create q")
	survivor.run(t, "send q hem")
	survivor.run(t, "send q seam") // Its record says that the first is committed.
	rescue := func(args ...string) *exec.Cmd {
		return bobbin(t, append([]string{"cluster", "rescue", "--data", survivor.dir}, args...)...)
	}
	require.Contains(t, failureOf(t, rescue("--yes")), "in use")
	for _, m := range c.nodes {
		m.kill(t)
	}
	require.Regexp(t, `(?s)default +default +[12] .*--yes`, failureOf(t, rescue()))
	require.Contains(t, refusalOf(t, serveIn(t, survivor.dir)), "belongs to node", "a dry run changes nothing")
	outputOf(t, rescue("--yes"))

	for _, lost := range without(c.nodes, survivor) {
		require.NoError(t, os.RemoveAll(lost.dir))
	}
	c.start(c.nodes...)
	require.Len(t, c.settle(survivor).Spools[0].Members, 3)
	survivor.kill(t)
	require.Contains(t, without(c.nodes, survivor)[0].run(t, "receive q"), "hem")
	require.Contains(t, without(c.nodes, survivor)[0].run(t, "receive q"), "seam")
}
