package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

// spoolLoad sends numbers to one spool, acks some, and keeps what it was told.
type spoolLoad struct {
	name    string
	clients []*client.Client
	next    atomic.Int64

	mu sync.Mutex
	// stored has when each acknowledged send began, and acked when each ack was answered.
	stored, acked map[int64]time.Time
	delivered     map[int64]bool
	undone        []int64
	// failures are the refusals that a client would not retry.
	failures   []error
	latestSend time.Time
}

func newSpoolLoad(c *cluster, name string, replicas int) *spoolLoad {
	l := &spoolLoad{name: name, stored: map[int64]time.Time{}, acked: map[int64]time.Time{}, delivered: map[int64]bool{}}
	for _, m := range c.nodes {
		l.clients = append(l.clients, m.client(c.t, client.Options{Spool: name, Attempts: 1}))
	}
	_, err := l.clients[0].Admin().CreateReplicated(c.t.Context(), "default", name, client.Replication{Replicas: &replicas})
	require.NoError(c.t, err)
	_, err = l.clients[1].CreateQueue(c.t.Context(), "q", client.Settings{LeaseTimeoutSeconds: new(1), MaxRetries: new(1000)})
	require.NoError(c.t, err)
	return l
}

// repeat takes the nodes in turn, at a pace that leaves the machine to other tests.
func (l *spoolLoad) repeat(ctx context.Context, pace time.Duration, step func(context.Context, *client.Client) error) {
	for turn := 0; ctx.Err() == nil; turn++ {
		if refusal, ok := errors.AsType[*client.Error](step(context.WithoutCancel(ctx), l.clients[turn%len(l.clients)])); ok && refusal.Status != 503 {
			l.mu.Lock()
			l.failures = append(l.failures, refusal)
			l.mu.Unlock()
		}
		time.Sleep(pace)
	}
}

func (l *spoolLoad) send(ctx context.Context, through *client.Client) error {
	number, began := l.next.Add(1), time.Now()
	if _, err := through.Send(ctx, "q", client.Message{Payload: strconv.AppendInt(nil, number, 10)}); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stored[number] = began; began.After(l.latestSend) {
		l.latestSend = began
	}
	return nil
}

func (l *spoolLoad) work(ctx context.Context, through *client.Client, count int) error {
	began := time.Now()
	deliveries, err := through.ReceiveBatch(ctx, "q", count, 0)
	if len(deliveries) == 0 {
		return err
	}
	leases, numbers := make([]string, len(deliveries)), map[int]int64{}
	l.mu.Lock()
	for i, d := range deliveries {
		number, _ := strconv.ParseInt(string(d.Payload), 10, 64) // Nobody sends 0.
		if at, acked := l.acked[number]; acked && at.Before(began) {
			l.undone = append(l.undone, number)
		}
		leases[i], numbers[i], l.delivered[number] = d.Lease, number, true
	}
	l.mu.Unlock()
	result, err := through.AckBatch(ctx, leases)
	if err != nil {
		return err
	}
	for _, stale := range result.Stale {
		delete(numbers, stale)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, number := range numbers {
		l.acked[number] = time.Now()
	}
	return nil
}

func (l *spoolLoad) storedSince(moment time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.latestSend.After(moment)
}

func (l *spoolLoad) audit(t *testing.T) {
	require.NotEmpty(t, l.acked, l.name)
	require.Eventually(t, func() bool {
		_ = l.work(t.Context(), l.clients[0], 1000) // It is tried until the queue is empty.
		queue, err := l.clients[0].Queue(t.Context(), "q")
		return err == nil && queue.Stats.Total == 0
	}, patience, 10*time.Millisecond)
	for number := range l.stored {
		require.True(t, l.delivered[number], "%s lost %d", l.name, number)
	}
	for number := range l.delivered {
		require.True(t, 0 < number && number <= l.next.Load(), "%s invented %d", l.name, number)
	}
	require.Empty(t, l.undone, "%s delivered these after their acks", l.name)
}

// startLoad has each node be the primary of a spool of 2 replicas, and of one of 3.
// Sends outrun acks, so that there is always a backlog to lose.
func startLoad(c *cluster) (loads []*spoolLoad, stopAndAudit func()) {
	ctx, stop := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	c.t.Cleanup(running.Wait)
	for _, replicas := range []int{2, 3} {
		for _, m := range c.nodes {
			l := newSpoolLoad(c, fmt.Sprintf("%s-x%d", m.name, replicas), replicas)
			_, err := l.clients[0].Admin().MovePrimary(ctx, "default", l.name, m.name)
			require.NoError(c.t, err)
			loads = append(loads, l)
		}
	}
	for _, l := range loads {
		running.Go(func() { l.repeat(ctx, 5*time.Millisecond, l.send) })
		running.Go(func() {
			l.repeat(ctx, 30*time.Millisecond, func(ctx context.Context, through *client.Client) error { return l.work(ctx, through, 2) })
		})
	}
	c.t.Cleanup(stop)
	return loads, func() {
		stop()
		running.Wait()
		for _, l := range loads {
			l.audit(c.t)
		}
	}
}

// awaitWrites returns once every spool has stored a send that began after a moment.
func awaitWrites(t *testing.T, loads []*spoolLoad, since time.Time) {
	for _, l := range loads {
		require.Eventually(t, func() bool { return l.storedSince(since) }, patience, 2*time.Millisecond, "%s takes no writes", l.name)
	}
}

func TestKillingEachNodeInTurnLosesNothing(t *testing.T) {
	c := startCluster(t)
	loads, stopAndAudit := startLoad(c)
	for _, victim := range c.nodes {
		// A busy machine can stall any one failover, so a slow one is tried again. A slow design is slow each time.
		const bound, tries = 2 * time.Second, 3
		outage := time.Hour
		for try := 0; try < tries && outage > bound; try++ {
			c.settle(victim)
			awaitWrites(t, loads, time.Now())
			began := time.Now()
			victim.kill(t)
			awaitWrites(t, loads, time.Now())
			outage = time.Since(began)
			t.Logf("every spool took writes %s after %s was killed", outage.Round(time.Millisecond), victim.name)
			c.start(victim)
		}
		require.LessOrEqual(t, outage, bound)
	}
	stopAndAudit()
}

func TestARollingRestartFailsNoRequest(t *testing.T) {
	c := startCluster(t)
	loads, stopAndAudit := startLoad(c)
	for _, m := range c.nodes {
		c.settle(m)
		require.Equal(t, 200, m.statusOf(t, "GET /readyz", ""))
		require.NoError(t, m.Process.Signal(syscall.SIGTERM))
		status := 200
		require.Eventually(t, func() bool { status = m.statusOf(t, "GET /readyz", ""); return status != 200 }, patience, time.Millisecond)
		require.Equal(t, 503, status, "it warns before it closes")
		require.Empty(t, m.log.await(t, "elect primaries instead"))
		require.NoError(t, m.Wait())
		awaitWrites(t, loads, time.Now())
		c.start(m)
	}
	c.settle(c.nodes[0])
	stopAndAudit()
	for _, l := range loads {
		require.Empty(t, l.failures, l.name)
	}
}

// sendEverywhere sends through each API at once, and returns their statuses.
func (m *member) sendEverywhere(t *testing.T) []int {
	var sends sync.WaitGroup
	statuses := make([]int, 3)
	for i, request := range [][]string{
		{"POST /v1/spools/default/queues/q/send", "1"},
		{"POST /", `{"QueueUrl":"q","MessageBody":"1"}`, "X-Amz-Target: AmazonSQS.SendMessage"},
		{"POST /v2/queues/q/messages", `{"messages":[{"body":1}]}`, "Client-ID: 3381af92-2b9e-11e3-b191-71861300734c", "X-Project-Id: default"},
	} {
		sends.Go(func() { statuses[i] = m.statusOf(t, request[0], request[1], request[2:]...) })
	}
	sends.Wait()
	return statuses
}

func (m *member) stored(t *testing.T) int64 {
	queue, err := m.client(t, client.Options{}).Queue(t.Context(), "q")
	require.NoError(t, err)
	return queue.Stats.Total
}

func TestNothingChangedIsToldFromOutcomeUnknown(t *testing.T) {
	c := startCluster(t)
	primary := c.named(c.settle(c.nodes[0]).Spools[0].Primary)
	others := without(c.nodes, primary)
	warm, cold := others[0], others[1]
	warm.run(t, "queue create q")
	require.Equal(t, []int{201, 200, 201}, warm.sendEverywhere(t))

	// A relay that has a connection loses the request in it. One that has none can wait for the election.
	require.NoError(t, primary.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(primary.Process.Pid, nil, syscall.WUNTRACED, nil) // Until then, its other threads go on.
	require.NoError(t, err)
	began, waited := time.Now(), make(chan []int)
	go func() { waited <- cold.sendEverywhere(t) }()
	require.Equal(t, 500, warm.statusOf(t, "POST /v1/spools/default/queues/q/send", "1"))
	assert.Equal(t, []int{201, 200, 201}, <-waited)
	t.Logf("writes resumed %s after the primary went silent", time.Since(began).Round(time.Millisecond))
	primary.kill(t)
	require.EqualValues(t, 6, warm.stored(t), "the request in doubt is not repeated")

	cold.kill(t)
	require.Eventually(t, func() bool { return warm.statusOf(t, "GET /readyz", "") == 503 }, patience, 10*time.Millisecond)
	c.awaitLog(warm, `"peer":"`+cold.name+`","up":false`)
	require.Eventually(t, func() bool {
		return warm.statusOf(t, "GET /v1/spools/default", "") == 503
	}, patience, 10*time.Millisecond)
	require.Equal(t, []int{503, 503, 503}, warm.sendEverywhere(t))
	c.start(cold)
	require.EqualValues(t, 6, cold.stored(t))
	require.Equal(t, 200, warm.statusOf(t, "GET /readyz", ""))
}

func without(nodes []*member, left *member) (rest []*member) {
	for _, m := range nodes {
		if m != left {
			rest = append(rest, m)
		}
	}
	return rest
}
