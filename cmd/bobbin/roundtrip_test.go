package main

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/server/client"
)

func goSourceFiles(t *testing.T) (paths []string) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	// The last slash follows a link, which is how some systems install the tree.
	err = filepath.WalkDir(strings.TrimSpace(string(root))+"/src/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || filepath.Ext(path) != ".go" {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Size() < 64<<10 {
			paths = append(paths, path)
		}
		return err
	})
	require.NoError(t, err)
	require.Greater(t, len(paths), 1000)
	return paths
}

// shipment is the files that the server has acknowledged, by message id.
type shipment struct {
	mu     sync.Mutex
	byID   map[string]string
	unsent []string
}

// send mixes single sends with batches, and tells of each acknowledgement.
func (s *shipment) send(ctx context.Context, c *client.Client, paths []string, acknowledged func(total int)) error {
	var producers errgroup.Group
	producers.SetLimit(16)
	for chunk := range slices.Chunk(paths, 10) {
		producers.Go(func() error { return s.sendBatch(ctx, c, chunk[:1], acknowledged) })
		if len(chunk) > 1 {
			producers.Go(func() error { return s.sendBatch(ctx, c, chunk[1:], acknowledged) })
		}
	}
	return producers.Wait()
}

func (s *shipment) sendBatch(ctx context.Context, c *client.Client, paths []string, acknowledged func(total int)) (err error) {
	messages := make([]client.Message, len(paths))
	for i, path := range paths {
		if messages[i].Payload, err = os.ReadFile(path); err != nil {
			return err
		}
	}
	receipt := client.Receipt{IDs: make([]string, 1)}
	if len(messages) == 1 {
		receipt.IDs[0], err = c.Send(ctx, "src", messages[0])
	} else {
		receipt, err = c.SendBatch(ctx, "src", messages)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.unsent = append(s.unsent, paths...)
		return err
	}
	for i, id := range receipt.IDs {
		s.byID[id] = paths[i]
	}
	acknowledged(len(s.byID))
	return nil
}

func TestTheGoSourceTreeSurvivesSIGKILL(t *testing.T) {
	t.Parallel()
	ctx, dir, paths := t.Context(), t.TempDir(), goSourceFiles(t)
	server := startServer(t, dir)
	c := server.client(t, client.Options{Attempts: 1})
	_, err := c.CreateQueue(ctx, "src", client.Settings{})
	require.NoError(t, err)

	s, kill := &shipment{byID: map[string]string{}}, sync.OnceFunc(func() { _ = server.Process.Kill() })
	require.Error(t, s.send(ctx, c, paths, func(total int) {
		if total > len(paths)/2 {
			kill()
		}
	}))
	server.kill(t)
	t.Logf("killed with %d of %d files acknowledged", len(s.byID), len(paths))

	c = startServer(t, dir).client(t, client.Options{})
	require.NoError(t, s.send(ctx, c, slices.Clone(s.unsent), func(int) {}))
	require.Len(t, s.byID, len(paths), "an id was issued twice")

	var received sync.Map
	var workers errgroup.Group
	for range 8 {
		workers.Go(func() error { return work(ctx, c, &received) })
	}
	require.NoError(t, workers.Wait())
	for id, path := range s.byID {
		want, err := os.ReadFile(path)
		require.NoError(t, err)
		got, arrived := received.Load(id)
		require.True(t, arrived && bytes.Equal(want, got.([]byte)), "%s was lost or altered", path)
	}
	queue, err := c.Queue(ctx, "src")
	require.NoError(t, err)
	require.Zero(t, queue.Stats.Total)
}

func work(ctx context.Context, c *client.Client, received *sync.Map) error {
	for {
		deliveries, err := c.ReceiveBatch(ctx, "src", 50, 0)
		if len(deliveries) == 0 {
			return err
		}
		var leases []string
		for _, d := range deliveries {
			received.Store(d.ID, d.Payload)
			leases = append(leases, d.Lease)
		}
		if _, err := c.AckBatch(ctx, leases); err != nil {
			return err
		}
	}
}
