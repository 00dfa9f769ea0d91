package engine

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// The engine makes no requests. This file is what a server needs to push in a worker's place.

// PushTarget is a URL that messages wait for: that of a queue with the setting Push, or of a subscription.
type PushTarget struct {
	// Key sets it apart from the spool's others.
	Key    string
	Source Source
	// Push has its defaults filled in. A subscription's has no secret or headers.
	Push Push
	// Subscription is nil for a push queue.
	Subscription *Subscription
	// Properties are those of the Source.
	Properties Properties
	// Backlog counts the messages that are yet to be pushed, and Failed those that have been set aside.
	Backlog, Failed int64
	// NextBytes is the size of a message that TakeForPush has had no room for, or 0.
	NextBytes int
}

func newPushTarget(view *state.PushView) PushTarget {
	target := PushTarget{Key: view.Name, Source: view.Source, Push: view.Push, Properties: Properties{view.Properties}, NextBytes: view.NextBytes}
	target.Backlog, target.Failed = backlog(view.Gauges), newStats(state.Stats{Gauges: view.Gauges}).Failed
	if view.Subscription != nil {
		target.Subscription = new(newSubscription(view.Subscription))
	}
	return target
}

// PushTargets lists the spool's, oldest first.
func (s *Spool) PushTargets(ctx context.Context) (all []PushTarget, err error) {
	views, err := decide(ctx, s, func(d *state.Decision) ([]state.PushView, error) { return d.Pushes(), nil })
	for i := range views {
		all = append(all, newPushTarget(&views[i]))
	}
	return all, err
}

// PushBacklog is the Backlog of the target that has a key. It waits for neither the disk nor other nodes.
func (s *Spool) PushBacklog(key string) int64 {
	r, err := s.local()
	if err != nil {
		return 0
	}
	return backlog(r.Gauges(key))
}

func backlog(gauges state.Gauges) int64 {
	stats := newStats(state.Stats{Gauges: gauges})
	return stats.Total - stats.Failed
}

// TakeForPush is a Receive that does not wait, from the target that has a key. Its leases
// last for the push's timeout and a little more, and it never passes maxBytes.
// It also returns the target as it is now.
// If that has gone or is held, the error is fault.QueueNotFound.
func (s *Spool) TakeForPush(ctx context.Context, key string, maxMessages, maxBytes int) ([]Delivery, PushTarget, error) {
	var view state.PushView
	buffer := new(Buffer)
	delivered, err := s.receive(ctx, replica.Poll{Queue: key, Receive: state.Receive{Max: maxMessages, MaxBytes: maxBytes, Push: &view}}, buffer)
	if !delivered {
		return nil, newPushTarget(&view), err
	}
	return s.deliveries(buffer, false), newPushTarget(&view), nil
}

// AwaitPush waits, for up to an hour, until TakeForPush may find a message. It leases nothing.
func (s *Spool) AwaitPush(ctx context.Context, key string) error {
	r, err := s.local()
	if err == nil {
		_, err = r.Receive(ctx, replica.Poll{Queue: key, Receive: state.Receive{Max: 1, MaxBytes: math.MaxInt, Push: new(state.PushView)}, Wait: time.Hour, Watch: true})
	}
	return err
}

// GiveUp ends the last attempt to push a subscription's message. The message goes to the
// subscription's dead-letter queue if it has one and mayKeep is set, and is dropped otherwise.
func (s *Spool) GiveUp(ctx context.Context, lease Lease, reason string, mayKeep bool) error {
	return s.settleWithError(ctx, lease, reason, func(d *state.Decision, ref state.Ref, reason string) error { return d.GiveUp(ref, reason, mayKeep) })
}

// Notify has a message of the server's own pushed to a subscription's URL, even if that
// is paused. Unlike a copy, it has no Sender. With alone set, what was waiting is dropped.
func (s *Spool) Notify(ctx context.Context, source Source, key string, payload []byte, alone bool) error {
	send, err := s.newSend("", []Message{{Payload: payload}})
	if err != nil {
		return err
	}
	defer recycle(send)
	_, err = decideGrowth(ctx, s, func(d *state.Decision, diskFull bool) (struct{}, error) {
		send.DiskFull = diskFull
		return struct{}{}, d.Notify(source, key, send, alone)
	})
	return err
}

// HoldPushes stops all the spool's pushes, as a restore does, or resumes them. It returns how many targets that changes.
func (s *Spool) HoldPushes(ctx context.Context, held bool) (changed int, err error) {
	return decide(ctx, s, func(d *state.Decision) (int, error) { return d.HoldPushes(held), nil })
}

// pushWatch collects the spools that may have new targets.
type pushWatch struct {
	mu sync.Mutex
	// changed has every spool that has had any, and is true for those that the watcher is yet to hear of.
	changed map[*host.Spool]bool
	woken   chan struct{}
}

func (w *pushWatch) note(spool *host.Spool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed[spool] = true
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (w *pushWatch) take(all bool) []*host.Spool {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.changed, func(spool *host.Spool, _ bool) bool { return !spool.Listed() })
	taken := slices.DeleteFunc(slices.Collect(maps.Keys(w.changed)), func(spool *host.Spool) bool { return !all && !w.changed[spool] })
	for _, spool := range taken {
		w.changed[spool] = false
	}
	return taken
}

// WatchPushes calls found, until ctx ends, with each spool that may have targets which
// this node has not pushed to: at the start, when one is added, and when the node
// becomes a spool's primary. A node has one watcher at a time.
func (n *Node) WatchPushes(ctx context.Context, found func(*Account, *Spool)) {
	for all := true; ctx.Err() == nil; all = false {
		for _, hosted := range n.pushes.take(all) {
			record, x := hosted.Record(), n.index.Load()
			account := x.accounts[record.Account]
			if spool := x.spools[spoolName{account, record.Name}]; spool != nil {
				found(account, spool)
			}
		}
		select {
		case <-n.pushes.woken:
		case <-ctx.Done():
		}
	}
}
