package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func followCommandFor(t *testing.T, primary process, dir string, args ...string) *exec.Cmd {
	return primary.admin(t, append([]string{"follow", "--from", primary.url(), "--data", dir, "--listen", "127.0.0.1:0"}, args...)...)
}

func startFollower(t *testing.T, primary process, dir string, args ...string) process {
	follower := startCommand(t, followCommandFor(t, primary, dir, args...))
	follower.secret = primary.secret
	return follower
}

// conveyor sends rising numbers to the queue "q", and acks the oldest at half
// that pace. So the queue always holds a run of numbers with no hole.
type conveyor struct {
	sent, acked atomic.Int64
	stop        func()
}

func startConveyor(t *testing.T, through process) *conveyor {
	ctx, cancel := context.WithCancel(t.Context())
	c, queues := new(conveyor), through.client(t, client.Options{})
	_, err := queues.CreateQueue(ctx, "q", client.Settings{})
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for number, whole := int64(1), context.WithoutCancel(ctx); ctx.Err() == nil; number++ {
			_, err := queues.Send(whole, "q", client.Message{Payload: strconv.AppendInt(nil, number, 10)})
			if c.sent.Store(number); assert.NoError(t, err) && number%2 == 0 {
				if delivery, _ := queues.Receive(whole, "q", 0); delivery != nil && queues.Ack(whole, delivery.Lease) == nil {
					c.acked.Add(1)
				}
			}
			time.Sleep(time.Millisecond) // It leaves the machine to other tests.
		}
	})
	c.stop = func() { cancel(); running.Wait() }
	t.Cleanup(c.stop)
	return c
}

func (c *conveyor) run(t *testing.T, sends int64) {
	goal := c.sent.Load() + sends
	require.Eventually(t, func() bool { return c.sent.Load() >= goal }, patience, time.Millisecond)
}

// browse returns the messages of "q" with their numbers, without leasing any.
func browse(t require.TestingT, c *client.Client) (all []client.MessageInfo, numbers []int64) {
	for query := (client.MessageQuery{}); ; {
		page, err := c.Messages(context.Background(), "q", query)
		require.NoError(t, err)
		for _, m := range page.Items {
			_, payload, err := c.Inspect(context.Background(), m.Handle)
			require.NoError(t, err)
			number, _ := strconv.ParseInt(string(payload), 10, 64) // Nobody sends 0.
			all, numbers = append(all, m), append(numbers, number)
		}
		if query.After = page.Next; page.Next == "" {
			return all, numbers
		}
	}
}

func requireMirrors(t *testing.T, primary, follower process) {
	t.Helper()
	want, _ := browse(t, primary.client(t, client.Options{}))
	require.NotEmpty(t, want)
	copied := follower.client(t, client.Options{Attempts: 1})
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		got, _ := browse(t, copied)
		require.Equal(t, want, got)
	}, patience, 10*time.Millisecond)
}

// requireAStateOfTheConveyor returns the last number.
func requireAStateOfTheConveyor(t *testing.T, server process) int64 {
	t.Helper()
	_, numbers := browse(t, server.client(t, client.Options{}))
	first, last := numbers[0], numbers[len(numbers)-1]
	for i, number := range numbers {
		require.Equal(t, first+int64(i), number)
	}
	require.Contains(t, []int64{last / 2, (last - 1) / 2}, first-1, "the acks do not fit the sends")
	return last
}

func lockedServer(t *testing.T, dir string, args ...string) process {
	server := startServer(t, dir, args...)
	server.secret = adminJSON[client.Key](t, server, "key", "create", "--role", "admin").Secret
	return server
}

func TestAFollowerReachesThePrimarysStateThoughEitherIsKilled(t *testing.T) {
	t.Parallel()
	primaryDir, dir, address := t.TempDir(), t.TempDir(), spareAddress(t)
	primary := lockedServer(t, primaryDir, "--listen", address)
	load := startConveyor(t, primary)
	for range 3 {
		follower := startFollower(t, primary, dir)
		load.run(t, 20)
		follower.kill(t)
	}
	follower := startFollower(t, primary, dir)
	load.stop()
	primary.kill(t)
	follower.log.await(t, "cannot follow")
	primary.Cmd = startServer(t, primaryDir, "--listen", address).Cmd
	d := desk{t: t, server: primary}
	d.run("send q 1")
	requireMirrors(t, primary, follower)

	d.run("spool create later")
	reader := adminJSON[client.Key](t, primary, "key", "create", "--role", "full").Secret
	require.Eventually(t, func() bool {
		status, err := follower.client(t, client.Options{}).Admin().Follower(t.Context())
		return err == nil && status.Current && len(status.Spools) == 2 && follower.statusOf(t, "GET /v1/whoami", "", "Authorization: Bearer "+reader) == 200
	}, patience, 10*time.Millisecond)
	copied := desk{t: t, server: follower}
	require.Regexp(t, `default +later +\d+ +0 `, copied.run("follow status"))
	copied.exits(1, "read-only follower", "send q x")
	copied.exits(1, "read-only follower", "key create --role admin")
	copied.exits(1, "is a follower", "cluster status")
	d.exits(1, "not a follower", "follow status")
	require.Equal(t, 401, follower.statusOf(t, "GET /v1/spools/default", ""))
	require.NotContains(t, follower.stop(t), primary.secret)

	primary.secret = reader
	requireExit(t, 1, "403", followCommandFor(t, primary, t.TempDir()))
}

func TestFailingOverToAFollowerAndBack(t *testing.T) {
	t.Parallel()
	oldDir, dir := t.TempDir(), t.TempDir()
	old := lockedServer(t, oldDir)
	load, follower := startConveyor(t, old), startFollower(t, old, dir)
	load.run(t, 50)
	require.Eventually(t, func() bool {
		queue, err := follower.client(t, client.Options{}).Queue(t.Context(), "q")
		return err == nil && queue.Stats.Total > 10
	}, patience, 10*time.Millisecond)
	requireExit(t, 1, "in use", bobbin(t, "promote", "--data", dir, "--yes"))
	follower.kill(t)
	load.run(t, 10)
	load.stop()
	issued, _ := browse(t, old.client(t, client.Options{}))

	require.Contains(t, refusalOf(t, serveIn(t, dir)), "promote it")
	requireExit(t, 2, "--yes", bobbin(t, "promote", "--data", dir))
	stated := decode[[]client.RecoveryPoint](t, outputOf(t, bobbin(t, "promote", "--data", dir, "--yes", "--json")))[0]
	promoted := startServer(t, dir)
	promoted.secret = old.secret
	var sentByThen int64
	require.NoError(t, old.client(t, client.Options{}).Events(t.Context(), client.EventQuery{From: "oldest", NoFollow: true, Kinds: []string{"sent"}}, func(e client.Event) error {
		if entry, _ := strconv.ParseUint(strings.Split(e.Position, ".")[0], 10, 64); entry <= stated.Entry {
			sentByThen++
		}
		return nil
	}))
	require.Equal(t, sentByThen, requireAStateOfTheConveyor(t, promoted))
	for range 20 {
		id, err := promoted.client(t, client.Options{}).Send(t.Context(), "q", client.Message{Payload: []byte("1")})
		require.NoError(t, err)
		require.NotEqual(t, strings.Split(issued[0].ID, "-")[0], strings.Split(id, "-")[0], "the epoch is the old one")
	}

	old.stop(t)
	requireExit(t, 1, "needs an empty directory", followCommandFor(t, promoted, oldDir))
	requireMirrors(t, promoted, startFollower(t, promoted, t.TempDir()))
}

func TestAFollowerOfAClusterOutlivesItsPrimaryAndIsPromoted(t *testing.T) {
	c, dir := startCluster(t), t.TempDir()
	primary := c.named(c.settle(c.nodes[0]).Spools[0].Primary)
	other := c.nodes[0]
	if other == primary {
		other = c.nodes[1]
	}
	load := startConveyor(t, other.process)
	follower := startFollower(t, primary.process, dir, "--from", other.url())
	load.run(t, 30)
	load.stop()
	requireMirrors(t, other.process, follower)
	primary.kill(t)
	_, err := other.client(t, client.Options{}).Send(t.Context(), "q", client.Message{Payload: []byte("1")})
	require.NoError(t, err)
	requireMirrors(t, other.process, follower)

	backup, restored := filepath.Join(t.TempDir(), "backup"), t.TempDir()
	other.run(t, "backup "+backup)
	outputOf(t, bobbin(t, "restore", backup, "--data", restored))
	requireMirrors(t, other.process, startServer(t, restored))
	follower.stop(t)
	outputOf(t, bobbin(t, "promote", "--data", dir, "--yes"))
	requireMirrors(t, other.process, startServer(t, dir))
}

func TestABackupUnderLoadRestoresToAStateThatTheServerHad(t *testing.T) {
	t.Parallel()
	server, dir := lockedServer(t, t.TempDir()), filepath.Join(t.TempDir(), "new")
	load := startConveyor(t, server)
	load.run(t, 50)
	before := load.sent.Load()
	backup := outputOf(t, server.admin(t, "backup", "-"))
	after := load.sent.Load()
	load.stop()
	outputOf(t, withInput(bobbin(t, "restore", "-", "--data", t.TempDir()), outputOf(t, server.admin(t, "backup", "/dev/fd/1"))))

	requireExit(t, 1, "ends early", withInput(bobbin(t, "restore", "-", "--data", dir), backup[:len(backup)-1]))
	outputOf(t, withInput(bobbin(t, "restore", "-", "--data", dir), backup))
	requireExit(t, 1, "not empty", withInput(bobbin(t, "restore", "-", "--data", dir), backup))
	restored := startServer(t, dir)
	require.Equal(t, 401, restored.statusOf(t, "GET /v1/spools/default", ""))
	restored.secret = server.secret
	last := requireAStateOfTheConveyor(t, restored)
	require.True(t, before <= last && last <= after+1, "%d is not from %d to %d", last, before, after)
}

func TestARestoreToJustBeforeAMistakeBringsTheQueueBack(t *testing.T) {
	d := newDesk(t)
	backup, dir := filepath.Join(t.TempDir(), "backup"), t.TempDir()
	d.run("spool history --keep-payloads")
	d.run("queue create jobs --max-retries 3")
	d.run("send jobs one two")
	d.run("queue delete jobs --yes")
	mistake := decode[client.Event](t, d.run("tail --no-follow --kind queue_deleted --json"))
	require.NoError(t, os.Symlink(saveFile(t, t.TempDir(), "older", "older"), backup))
	d.run("backup", backup)
	_, err := os.Readlink(backup)
	require.NoError(t, err)
	info, err := os.Stat(backup)
	require.NoError(t, err)
	require.Zero(t, info.Mode().Perm()&0o077, "the backup is not private")

	d.server.stop(t)
	d.exits(4, "refused", "backup", backup) // The good one must stay.
	d.exits(1, "was taken earlier", "restore --at 2999-01-01T00:00:00Z --data", dir, backup)
	require.Regexp(t, `default +default +2 `, d.run("restore --before "+mistake.Position, "--data", dir, backup))
	d.server = startServer(t, dir)
	require.Regexp(t, `(?s)one.*two`, d.run("receive jobs --max 10 --ack"))
}

func TestTheLogToolsFindShowAndSalvageDamage(t *testing.T) {
	t.Parallel()
	dir, into := t.TempDir(), t.TempDir()
	d := desk{t: t, server: startServer(t, dir)}
	d.run("queue create jobs")
	for _, payload := range []string{"first", "a-payload-to-rot", "third"} {
		d.run("send jobs", payload)
	}
	d.exits(1, "in use", "log verify --data", dir)
	d.server.stop(t)
	require.Regexp(t, `default +default +3 `, d.run("log verify --data", dir))
	require.Regexp(t, `(?s)queue_created jobs.* sent jobs 1-3 size=5`, d.run("log dump --data", dir))

	segment := filepath.Join(dir, "spools", "000001", fmt.Sprintf("%012d.seg", 1))
	data, err := os.ReadFile(segment)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(segment, bytes.Replace(data, []byte("to-rot"), []byte("rotten"), 1), 0o600))
	d.exits(1, segment+" is damaged", "log verify --data", dir)
	require.Contains(t, d.run("log salvage --data", dir, "--into", into), "dropped message 1-2")
	d.server = startServer(t, into)
	require.Regexp(t, `(?s)first.*third`, d.run("receive jobs --max 10 --ack"))
}

func TestAPlannedFailoverLosesNothing(t *testing.T) {
	t.Parallel()
	old, dir := desk{t: t, server: lockedServer(t, t.TempDir())}, t.TempDir()
	follower := startFollower(t, old.server, dir)
	old.run("queue create jobs")
	old.run("send jobs one two")
	old.run("account update default --status blocked")
	old.exits(1, "account_blocked", "send jobs three")
	require.Eventually(t, func() bool {
		admin := follower.client(t, client.Options{}).Admin()
		accounts, _ := admin.Accounts(t.Context())
		status, err := admin.Follower(t.Context())
		return err == nil && status.Current && status.Spools[0].Entry == adminJSON[client.Cluster](t, old.server, "cluster", "status").Spools[0].Committed && accounts[0].Status == "blocked"
	}, patience, 10*time.Millisecond)
	follower.stop(t)
	outputOf(t, bobbin(t, "promote", "--data", dir, "--yes"))

	promoted := desk{t: t, server: startServer(t, dir)}
	promoted.server.secret = old.server.secret
	promoted.run("account update default --status active")
	require.Regexp(t, `(?s)one.*two`, promoted.run("receive jobs --max 10 --ack"))
}
