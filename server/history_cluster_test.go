package server_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/client"
)

// threeNodes returns the nodes n1 to n3 of a new cluster, and a client of each.
func threeNodes(ctx context.Context, t *testing.T) (map[string]*engine.Node, map[string]*client.Client) {
	nodes, clients := map[string]*engine.Node{}, map[string]*client.Client{}
	peers, listeners := map[string]string{}, map[string]net.Listener{}
	for _, name := range []string{"n1", "n2", "n3"} {
		listeners[name] = sure(net.Listen("tcp", "127.0.0.1:0"))(t)
		peers[name] = listeners[name].Addr().String()
	}
	var joining sync.WaitGroup
	for name := range peers {
		node := sure(engine.Open(t.TempDir(), engine.Options{Cluster: &engine.ClusterOptions{Node: name, Peers: peers, Secret: xs(64), Listener: listeners[name]}}))(t)
		t.Cleanup(func() { assert.NoError(t, node.Close()) })
		nodes[name] = node
		joining.Go(func() { assert.NoError(t, node.Join(ctx)) })
	}
	joining.Wait()
	for name, node := range nodes {
		running, listener := sure(server.New(node, server.Options{}))(t), sure(net.Listen("tcp", "127.0.0.1:0"))(t)
		go func() { assert.NoError(t, running.Serve(listener)) }()
		clients[name] = sure(client.New("http://"+listener.Addr().String(), client.Options{}))(t)
		t.Cleanup(func() {
			clients[name].Close()
			assert.NoError(t, running.Shutdown(context.Background()))
		})
	}
	return nodes, clients
}

func TestHistoryWorksFromAnyNodeAsThePrimaryMoves(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	nodes, clients := threeNodes(ctx, t)
	far := clients["n3"]
	moveTo := func(node string) { require.True(t, sure(nodes["n3"].Spools()[0].Replicas().MovePrimary(ctx, node))(t)) }
	moveTo("n1")
	require.NoError(t, far.ConfigureHistory(ctx, client.HistorySettings{KeepPayloads: new(true)}))
	sure(far.CreateQueue(ctx, "q", client.Settings{}))(t)

	seen, ended := make(chan string), make(chan error, 1)
	go func() {
		defer close(seen)
		ended <- far.Events(ctx, client.EventQuery{From: "oldest", Queue: "q"}, func(e client.Event) error {
			seen <- strings.TrimSpace(e.Kind + " " + e.ID)
			return nil
		})
	}()
	require.Equal(t, "queue_created", <-seen)
	first := sure(far.Send(ctx, "q", client.Message{Payload: []byte("hem")}))(t)
	require.Equal(t, "sent "+first, <-seen)
	require.NoError(t, far.Purge(ctx, "q", client.PurgeOptions{}))
	require.Equal(t, "purged", <-seen)

	moveTo("n2") // It answers from the history that it kept as a follower.
	require.EqualValues(t, 1, sure(far.Replay(ctx, "q", client.ReplayTerms{Undo: true}, nil))(t).Sent)
	again := sure(far.Receive(ctx, "q", 0))(t)
	require.Equal(t, "hem", string(again.Payload))
	require.Equal(t, []string{"sent " + again.ID, "leased " + again.ID}, []string{<-seen, <-seen})
	require.Len(t, sure(clients["n1"].MessageHistory(ctx, "q", first, ""))(t).Items, 2)
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
}
