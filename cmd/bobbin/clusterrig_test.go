package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	clusterSecret = "BOBBIN_CLUSTER_SECRET=the-secret-of-the-cluster"
	// patience turns what never happens into a failure.
	patience = 30 * time.Second
)

var portsTaken, firstPort = atomic.Int64{}, 10_000 + rand.Int64N(20_000)

// spareAddress keeps below the ports that the kernel hands out, so that nothing
// takes one while its node is down.
func spareAddress(t *testing.T) string {
	for {
		if port := int(firstPort + portsTaken.Add(1)); canBind(t, port) {
			return fmt.Sprint("127.0.0.1:", port)
		}
	}
}

// canBind does not listen: a child that another test is starting would keep the port until its exec.
func canBind(t *testing.T, port int) bool {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	syscall.CloseOnExec(fd)
	defer func() { require.NoError(t, syscall.Close(fd)) }()
	require.NoError(t, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	return syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}

// member is a node, which keeps its addresses from one process to the next.
type member struct {
	process
	name, dir, peerAddress string
}

type cluster struct {
	t     *testing.T
	nodes []*member
	// dress, if set, adds to the command of every node.
	dress func(*exec.Cmd) *exec.Cmd
}

// planCluster starts nothing.
func planCluster(t *testing.T, size int) *cluster {
	t.Parallel()
	c := &cluster{t: t}
	for range size {
		c.plan()
	}
	return c
}

func startCluster(t *testing.T) *cluster {
	c := planCluster(t, 3)
	c.start(c.nodes...)
	return c
}

func (c *cluster) plan() *member {
	m := &member{name: fmt.Sprint("n", len(c.nodes)+1), dir: c.t.TempDir(), peerAddress: spareAddress(c.t)}
	m.address, c.nodes = spareAddress(c.t), append(c.nodes, m)
	return m
}

func (c *cluster) command(m *member) *exec.Cmd {
	var peers []string
	for _, peer := range c.nodes {
		peers = append(peers, peer.name+"="+peer.peerAddress)
	}
	command := withEnv(serveIn(c.t, m.dir, "--listen", m.address, "--node", m.name, "--peers", strings.Join(peers, ",")), clusterSecret)
	if c.dress != nil {
		return c.dress(command)
	}
	return command
}

func (c *cluster) spawn(m *member, command *exec.Cmd) {
	p := spawn(c.t, command)
	m.Cmd, m.log = p.Cmd, p.log
	c.t.Cleanup(func() {
		if c.t.Failed() {
			p.log.await(c.t, "\n")
			c.t.Logf("%s:\n%s", m.name, &p.log.seen)
		}
	})
}

func (c *cluster) awaitLog(m *member, text string) {
	c.t.Helper()
	require.NotEmpty(c.t, m.log.await(c.t, text), "%s has ended", m.name)
}

// start returns once they all serve.
func (c *cluster) start(nodes ...*member) {
	c.t.Helper()
	for _, m := range nodes {
		c.spawn(m, c.command(m))
	}
	for _, m := range nodes {
		c.awaitLog(m, `"message":"serving"`)
	}
}

func (c *cluster) named(name string) *member {
	return c.nodes[slices.IndexFunc(c.nodes, func(m *member) bool { return m.name == name })]
}

// settle returns once a node sees every spool at full strength, under the primary that it prefers.
func (c *cluster) settle(through *member) (status client.Cluster) {
	c.t.Helper()
	admin := through.client(c.t, client.Options{}).Admin()
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		var err error
		status, err = admin.Cluster(c.t.Context())
		require.NoError(t, err)
		for _, spool := range append(status.Spools, status.Catalog) {
			require.True(t, spool.Settled && (spool.Account == "" || spool.Primary == spool.Nodes[0]), "%+v", spool)
		}
	}, patience, 25*time.Millisecond)
	return status
}

// run runs a command against the node.
func (m *member) run(t *testing.T, line string) string {
	t.Helper()
	return outputOf(t, m.admin(t, strings.Fields(line)...))
}

// statusOf makes one request on a new connection, and returns 0 if it has no reply.
func (p process) statusOf(t *testing.T, line, body string, headers ...string) int {
	method, target, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, p.url()+target, strings.NewReader(body))
	if !assert.NoError(t, err) {
		return 0
	}
	for _, header := range headers {
		request.Header.Set(strings.Split(header, ": ")[0], strings.Split(header, ": ")[1])
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
