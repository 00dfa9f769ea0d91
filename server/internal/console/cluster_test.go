//go:build clients

package console_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// member is a node of a cluster on loopback.
type member struct {
	node *engine.Node
	disk *disktest.Disk
	url  string
	stop func()
}

func startCluster(t *testing.T, names ...string) map[string]member {
	peers, listeners, members := map[string]string{}, map[string]net.Listener{}, map[string]member{}
	for _, name := range names {
		listeners[name] = must(net.Listen("tcp", "127.0.0.1:0"))(t)
		peers[name] = listeners[name].Addr().String()
	}
	var joining errgroup.Group
	for _, name := range names {
		disk := disktest.New()
		disk.SetCapacity(64 << 20)
		cluster := &engine.ClusterOptions{Node: name, Peers: peers, Secret: "what-these-nodes-share", Listener: listeners[name]}
		node := must(engine.Open("/data", engine.Options{FS: disk, Cluster: cluster}))(t)
		running, listener := must(server.New(node, server.Options{}))(t), must(net.Listen("tcp", "127.0.0.1:0"))(t)
		go func() { _ = running.Serve(listener) }() // The browser notices if it fails.
		members[name] = member{node, disk, "http://" + listener.Addr().String(), sync.OnceFunc(func() {
			require.NoError(t, node.Close())
			require.NoError(t, running.Shutdown(context.Background()))
		})}
		t.Cleanup(members[name].stop)
		joining.Go(func() error { return node.Join(t.Context()) })
	}
	require.NoError(t, joining.Wait())
	return members
}

func TestClientAClusterLosesItsNodes(t *testing.T) {
	members := startCluster(t, "ash", "elm", "oak")
	placed := must(members["ash"].node.Spool(engine.DefaultSpool))(t).Replicas().Status(t.Context()).Nodes
	primary, viewer, third := placed[0], placed[1], placed[2]
	b := newBrowser(t, members[viewer].url)
	const spoolRow = "table[aria-label=Spools] tr:first-child"

	b.open("/cluster")
	b.see(".callout", "Every node is up")
	b.see(spoolRow, "healthy")
	b.see(spoolRow, primary+" primary")
	b.look("cluster")

	members[third].stop()
	b.see(".callout", third+" is down")
	b.use("default/default")
	b.see(".troubles", third)
	b.click("New queue") // The viewer's node passes this on to the primary.
	b.fillIn("Name", "jobs\r")
	b.see("h1", "jobs")
	b.click("Cluster")
	b.see(".callout", third+" is down. 1 spool has a replica that lags.")
	b.see(spoolRow+" .members .warn", " behind")
	b.look("cluster-lagging")

	members[primary].stop()
	b.see(".callout", "1 spool has no primary")
	b.see(spoolRow, "Sends and receives get 503. A primary needs 2 of the 3 copies.")
	b.look("cluster-lost")
	b.click("Spools and usage")
	b.see("td.problem", "primary")
	b.capture("spools-lost")
}

func TestClientTheConsoleGoesOnThroughAFailover(t *testing.T) {
	members := startCluster(t, "ash", "elm", "oak")
	spool := must(members["ash"].node.Spool(engine.DefaultSpool))(t)
	placed := spool.Replicas().Status(t.Context()).Nodes
	servertest.Lead(t, spool, placed[0])
	account := must(members["ash"].node.Account(engine.DefaultAccount))(t)
	_, secret, err := account.CreateKey(engine.KeyInfo{Role: engine.RoleFull, Queues: []string{"jobs"}})
	require.NoError(t, err)
	for _, m := range members {
		require.Eventually(t, func() bool { return m.node.KeyWithSecret([]byte(secret)) != nil }, patience, time.Millisecond)
	}
	b := newBrowser(t, members[placed[1]].url)
	b.open("/spools") // Only the primary can count for a key with patterns, and this node is not that.
	b.see("h1", "Sign in")
	b.press(secret + kb.Enter)
	b.click("default")
	b.click("New queue")
	b.fillIn("Name", "jobs"+kb.Enter)
	b.see("h1", "jobs")
	b.click("Send")
	b.fillIn("Payload", "before")
	b.click("Send")
	b.expect("td.excerpt", "before")

	members[placed[0]].stop()
	b.click("Caps and push")
	b.see("dd", "delivering")
	b.click("Pause")
	b.see("dialog", "Pause jobs?")
	b.click("Pause")
	b.done("Paused")
	b.click("Messages")
	b.see(".callout", "This queue is paused")
	b.expect("td.excerpt", "before")
}

func TestClientTheClusterPageSaysWhatASpoolWithOneCopyDoes(t *testing.T) {
	members := startCluster(t, "ash", "elm", "oak")
	account := must(members["ash"].node.Account(engine.DefaultAccount))(t)
	spool := must(account.CreateReplicated("solo", engine.Replication{Replicas: 1}))(t)
	primary := spool.Replicas().Status(t.Context()).Nodes[0]
	for name, other := range members {
		if name != primary {
			other.disk.Intercept(func(op disktest.Op) error {
				if op.Name == "write" && strings.Contains(op.Path, "/spools/000002") { // The second spool cannot be copied there.
					return syscall.ENOSPC
				}
				return nil
			})
		}
	}
	require.NoError(t, spool.Replicas().SetReplication(func(r *engine.Replication) { r.Replicas = 2 }))
	b := newBrowser(t, members["ash"].url)
	const spoolRow = "table[aria-label=Spools] tr:first-child"

	b.open("/cluster")
	b.see(spoolRow, "Only "+primary+" has a current copy. Clients are served from that alone")

	require.NoError(t, spool.Replicas().SetReplication(func(r *engine.Replication) { r.RefuseSingleCopy = true }))
	b.see(".callout", "1 spool has too few copies, so clients get 503.")
	b.see(spoolRow, "Sends and receives get 503. The spool is down to one copy, and refuses calls until it has two.")
	b.look("cluster-refusing")
	_, err := spool.Describe(t.Context())
	require.Equal(t, fault.Unavailable, fault.KindOf(err))
}
