//go:build clients

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

// format1Commit is the release that wrote format 1.
const format1Commit = "3bcda5d"

// release is the path of an earlier release's binary.
type release string

func buildRelease(t *testing.T, commit string) release {
	dir := t.TempDir()
	archive := filepath.Join(dir, "source.tar")
	outputOf(t, toolIn(t, "../..", "git", "archive", "--output", archive, commit))
	outputOf(t, toolIn(t, dir, "tar", "-xf", archive))
	outputOf(t, toolIn(t, dir, "go", "build", "./cmd/bobbin"))
	return release(filepath.Join(dir, "bobbin"))
}

// runs has the release run a command in place of this version.
func (r release) runs(command *exec.Cmd) *exec.Cmd {
	command.Path = string(r)
	return command
}

func (r release) start(c *cluster, nodes ...*member) {
	c.t.Helper()
	for _, m := range nodes {
		c.spawn(m, r.runs(c.command(m)))
	}
	for _, m := range nodes {
		c.awaitLog(m, `"message":"serving"`)
	}
}

func TestClientUpgradeFromFormat1(t *testing.T) {
	t.Parallel()
	old := buildRelease(t, format1Commit)
	t.Run("a cluster under load", func(t *testing.T) { upgradeClusterUnderLoad(t, old) })
	t.Run("a stopped cluster and its backup", func(t *testing.T) { upgradeStoppedCluster(t, old) })
	t.Run("a follower", func(t *testing.T) { upgradeFollower(t, old) })
}

func upgradeClusterUnderLoad(t *testing.T, old release) {
	c := planCluster(t, 3)
	tap := tapPeers(c)
	old.start(c, c.nodes...)
	c.nodes[0].run(t, "queue create tapped")
	require.True(t, tap.overheard(c, "tapped"), "the tap would notice nothing")
	loads, stopAndAudit := startLoad(c)
	restart := func(m *member, start func(...*member)) {
		c.settle(m)
		m.stop(t)
		awaitWrites(t, loads, time.Now())
		start(m)
		c.settle(m)
		awaitWrites(t, loads, time.Now())
	}
	startOld := func(nodes ...*member) { old.start(c, nodes...) }
	first, second, last := c.nodes[0], c.nodes[1], c.nodes[2]

	restart(first, c.start)
	restart(second, c.start)
	restart(first, startOld) // Until the last is upgraded, a node can go back.
	restart(first, c.start)

	// An old node that has lost its disk is refilled by the new ones.
	last.kill(t)
	last.dir = t.TempDir()
	startOld(last)
	restart(last, c.start)

	require.Eventually(t, func() bool { return c.settle(first).Format == 2 }, patience, 25*time.Millisecond)
	require.False(t, tap.overheard(c, "tapped"))

	// Each spool now has two copies without any one node.
	for _, m := range c.nodes {
		c.settle(m)
		m.kill(t)
		awaitWrites(t, loads, time.Now())
		c.start(m)
	}
	stopAndAudit()

	// The old release is turned away from now on, with its own data or with none.
	last.stop(t)
	require.Contains(t, refusalOf(t, old.runs(c.command(last))), "run the release that wrote it")
	last.dir = t.TempDir()
	c.spawn(last, old.runs(c.command(last)))
	c.awaitLog(last, "another version of the peer protocol")
	c.awaitLog(first, "upgrade that node")
}

func upgradeStoppedCluster(t *testing.T, old release) {
	c := planCluster(t, 3)
	old.start(c, c.nodes...)
	first := c.nodes[0]
	outputOf(t, old.runs(first.admin(t, "spool", "create", "pair", "--replicas", "2")))
	run := func(m *member, line string) { m.run(t, line+" --spool pair") }
	run(first, "queue create q")
	run(first, "send q on-both-copies")

	// The last message is on one copy and the witness, as the old release allowed.
	var pair client.SpoolReplicas
	for _, spool := range c.settle(first).Spools {
		if spool.Name == "pair" {
			pair = spool
		}
	}
	primary, behind := c.named(pair.Nodes[0]), c.named(pair.Nodes[1])
	behind.kill(t)
	run(primary, "send q on-one-copy")
	backup := filepath.Join(t.TempDir(), "backup")
	outputOf(t, old.runs(primary.admin(t, "backup", backup)))
	for _, m := range without(c.nodes, behind) {
		m.kill(t)
	}

	for _, m := range c.nodes {
		outputOf(t, bobbin(t, "log", "verify", "--data", m.dir))
	}
	c.start(c.nodes...)
	require.Eventually(t, func() bool { return c.settle(first).Format == 2 }, patience, 25*time.Millisecond)
	c.settle(first)
	primary.kill(t)
	const both = "on-both-copieson-one-copy"
	require.Equal(t, both, behind.run(t, "work q --spool pair --until-empty -- cat"))

	restored := t.TempDir()
	outputOf(t, bobbin(t, "restore", backup, "--data", restored))
	require.Equal(t, both, outputOf(t, startServer(t, restored).admin(t, "work", "q", "--spool", "pair", "--until-empty", "--", "cat")))
}

func upgradeFollower(t *testing.T, old release) {
	t.Parallel()
	dir, copyDir, address := t.TempDir(), t.TempDir(), spareAddress(t)
	server := startCommand(t, old.runs(serveIn(t, dir, "--listen", address)))
	follow := func() *exec.Cmd { return bobbin(t, "follow", "--from", server.url(), "--data", copyDir) }
	const current = `"current":true`
	outputOf(t, server.admin(t, "queue", "create", "q"))
	outputOf(t, server.admin(t, "send", "q", "before"))
	follower := spawn(t, old.runs(follow()))
	require.NotEmpty(t, follower.log.await(t, current))

	server.stop(t)
	server = startServer(t, dir, "--listen", address)
	outputOf(t, server.admin(t, "send", "q", "after"))
	require.NotEmpty(t, follower.log.await(t, "the server writes format 2, and this release of bobbin reads only up to format 1"))
	require.EqualError(t, follower.Wait(), "exit status 1")

	promote := func(runs func(*exec.Cmd) *exec.Cmd, dir string) string {
		outputOf(t, runs(bobbin(t, "promote", "--data", dir, "--yes")))
		promoted := startCommand(t, runs(serveIn(t, dir)))
		return outputOf(t, promoted.admin(t, "work", "q", "--until-empty", "--", "cat"))
	}
	untouched := t.TempDir()
	require.NoError(t, os.CopyFS(untouched, os.DirFS(copyDir)))
	require.Equal(t, "before", promote(old.runs, untouched), "the old release can still promote its copy")

	follower = spawn(t, follow())
	require.NotEmpty(t, follower.log.await(t, current))
	follower.stop(t)
	require.Equal(t, "beforeafter", promote(func(command *exec.Cmd) *exec.Cmd { return command }, copyDir))
}
