package engine_test

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// reading is what history told of the positions after one, and up to another.
type reading struct {
	from, to engine.Position
	events   int
	gaps     []engine.Gap
}

func comparePositions(a, b engine.Position) int {
	return cmp.Or(cmp.Compare(a.Entry, b.Entry), cmp.Compare(a.Ordinal, b.Ordinal))
}

// told checks that a position means the same event at any time, on any node.
func (r *record) told(events []engine.Event) (gaps []engine.Gap) {
	for i, e := range events {
		if i > 0 && comparePositions(events[i-1].Position, e.Position) >= 0 {
			r.violate("history told %s after %s", e.Position, events[i-1].Position)
		}
		if known, found := r.events[e.Position]; e.Kind == "gap" {
			gaps = append(gaps, e.Lost)
		} else if r.events[e.Position] = e; found && known != e {
			r.violate("history told %+v, and then %+v", known, e)
		}
	}
	return gaps
}

func (r *record) read(from, to engine.Position, events []engine.Event) (gaps []engine.Gap) {
	gaps = r.told(events)
	r.readings = append(r.readings, reading{from, to, len(events) - len(gaps), gaps})
	return gaps
}

// checkEvents finds an event that never was committed, or that one reader got and another passed over.
func (r *record) checkEvents(stored map[engine.ID]*tracked) {
	positions := slices.SortedFunc(maps.Keys(r.events), comparePositions)
	for _, e := range r.events {
		if e.Kind == "sent" && e.Queue == workQueue && stored[e.ID] == nil && (r.replayAfter == 0 || e.Position.Entry <= r.replayAfter) {
			r.violate("invented: history told of %s at %s, which was never delivered", e.ID, e.Position)
		}
	}
	for _, read := range r.readings {
		known := 0
		first, _ := slices.BinarySearchFunc(positions, engine.Position{Entry: read.from.Entry, Ordinal: read.from.Ordinal + 1}, comparePositions)
		for _, p := range positions[first:] {
			if comparePositions(p, read.to) > 0 {
				break
			} else if !slices.ContainsFunc(read.gaps, func(g engine.Gap) bool { return g.First <= p.Entry && p.Entry <= g.Last }) {
				known++
			}
		}
		if known != read.events {
			r.violate("history told %d events from %s to %s, and others were told %d", read.events, read.from, read.to, known)
		}
	}
}

// follow goes on with the feed where it left off, on whichever node is the primary now.
func (cl *client) follow() {
	query := engine.EventQuery{After: cl.position, Oldest: cl.position.Entry == 0}
	var from, to engine.Position
	var events []engine.Event
	err := cl.ask(new(span), func(s *engine.Spool) error {
		feed, err := s.Events(ctx, query)
		if err != nil {
			return err
		}
		from, events = feed.Position(), nil
		_, err = feed.Read(ctx, 0, func(e engine.Event) error {
			events = append(events, e)
			return nil
		})
		to = feed.Position()
		return err
	})
	cl.mu.Lock()
	defer cl.mu.Unlock()
	switch {
	case err == nil:
		cl.position = to
		cl.read(from, to, events)
	case fault.KindOf(err) == fault.NotKept:
		cl.position = engine.Position{}
	case fault.KindOf(err) == fault.Invalid:
		cl.violate("the feed was read up to %s, and then: %v", cl.position, err)
	}
}

// readMessageHistory checks that a history which is called complete has all that clients had been told.
func (cl *client) readMessageHistory() {
	var m tracked
	var acked time.Duration
	cl.locked(func() {
		known := slices.DeleteFunc(slices.Clone(cl.messages), func(m *tracked) bool { return m.queue != workQueue || m.id == engine.ID{} })
		if len(known) > 0 {
			m = *oneOf(cl.chance, known...)
			_, acked = m.removal()
		}
	})
	var history engine.MessageHistory
	if m.queue == "" || cl.ask(new(span), func(s *engine.Spool) (err error) {
		history, err = s.MessageHistory(ctx, workQueue, m.id, engine.Position{})
		return err
	}) != nil {
		return
	}
	kinds := map[string]int{}
	for _, e := range history.Events {
		kinds[e.Kind]++
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if cl.told(history.Events); !history.Complete {
		return
	}
	cl.seen["complete histories"]++
	if kinds["sent"] != 1 || kinds["leased"] < len(m.deliveries) || (acked < worldEnd && kinds["acked"] != 1) {
		cl.violate("message %d (%s) was delivered %d times and acked by %s, and its history has %v", m.number, m.id, len(m.deliveries), acked, kinds)
	}
}

// mayHaveGap allows for a refill, which brings the gaps of the machine that sent it, and
// cannot bring what that machine has trimmed.
func (cl *client) mayHaveGap(m *machine, gap engine.Gap, trimmedThrough uint64) bool {
	if cl.historyWasOff || m.diskFailed {
		return true
	}
	anyDiskFailed := slices.ContainsFunc(slices.Collect(maps.Values(cl.machines)), func(other *machine) bool { return other.diskFailed })
	return m.refilled[cl.record.spool] && (anyDiskFailed || gap.Last <= trimmedThrough)
}

// readEveryHistory is for a cluster that has settled.
func (cl *client) readEveryHistory() {
	gaps := map[*machine][]engine.Gap{}
	var trimmedThrough uint64
	processes := cl.open()
	for _, p := range processes {
		spool := cl.cluster.spool(p.machine.name, cl.record.spool)
		if spool.Replica() == nil || spool.Replica().History() == nil {
			continue
		}
		from, to, events, err := spool.OwnHistory(ctx)
		if fault.KindOf(err) == fault.HistoryDisabled {
			continue
		}
		require.NoError(cl.t, err)
		trimmedThrough = max(trimmedThrough, from.Entry)
		cl.locked(func() { gaps[p.machine] = cl.read(from, to, events) })
	}
	cl.locked(func() {
		for _, m := range cl.machines { // The sender of a refill may have left the cluster since.
			trimmedThrough = max(trimmedThrough, m.trimmed[cl.record.spool])
		}
		for _, p := range processes {
			for _, gap := range gaps[p.machine] {
				if !cl.mayHaveGap(p.machine, gap, trimmedThrough) {
					cl.violate("the history of %s lacks %v for no reason", p.machine.name, gap)
				}
			}
		}
		for _, e := range cl.events {
			cl.seen["events: "+e.Kind]++
		}
	})
}

// replay sends again all that history has of the work queue, which has been emptied.
func (cl *client) replay() {
	var since time.Time
	var again []engine.Stored
	err := cl.ask(new(span), func(s *engine.Spool) error {
		planned, err := s.PlanReplay(ctx, workQueue, engine.ReplayOptions{})
		if err != nil {
			return err
		}
		defer planned.Close()
		info, err := s.History(ctx) // Only a plan keeps PayloadsSince from moving.
		if err != nil {
			return err
		}
		cl.replayAfter = info.Last
		if _, err = planned.Run(ctx, func(engine.ReplayProgress) error { return nil }); err == nil {
			since = info.PayloadsSince
			again, err = s.Read(ctx, workQueue, engine.MessageQuery{Limit: 1000})
		}
		return err
	})
	if err != nil {
		return
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.seen["messages replayed"] += len(again)
	matched := 0
	for _, m := range cl.messages {
		switch {
		case m.queue != workQueue || m.storedBy() == worldEnd:
		case slices.ContainsFunc(again, func(c engine.Stored) bool { return bytes.Equal(c.Payload, m.message.Payload) }):
			matched++
		case epoch.Add(m.send.began - maxSkew).After(since):
			cl.violate("a replay from %s left out message %d (%s), sent at %s", since.Sub(epoch), m.number, m.id, m.send.began)
		}
	}
	if matched != len(again) {
		cl.violate("a replay sent %d messages, of which %d had been stored", len(again), matched)
	}
}

// A base's cut waits for its turn in the log, and takes in what is sent meanwhile.
func TestReplayHasAllThatWasSentAfterPayloadsSince(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		for _, name := range status.Nodes {
			c.slowDown(name, 20*time.Millisecond)
		}
		outcomes := []<-chan error{c.meanwhile(func() error { return spool.ConfigureHistory(ctx, withPayloads) })}
		for range 300 {
			outcomes = append(outcomes, c.meanwhile(func() error { return errOf(spool.Send(ctx, "q", text("steady"))) }))
			c.sleep(time.Millisecond)
		}
		c.sleep(2 * time.Second)
		for _, outcome := range outcomes {
			require.NoError(t, <-outcome)
		}

		info, err := spool.History(ctx)
		require.NoError(t, err)
		planned := func(from time.Time) int64 {
			replay, err := spool.PlanReplay(ctx, "q", engine.ReplayOptions{From: from})
			require.NoError(t, err)
			defer replay.Close()
			return replay.Messages
		}
		later := planned(info.PayloadsSince)
		require.NotZero(t, later)
		require.Equal(t, later, planned(time.Time{}))
	})
}
