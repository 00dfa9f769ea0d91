package replica

import (
	"cmp"
	"errors"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// role is the loop's account of whose entries its memory holds.
type role struct {
	// deciding is set while new entries are this replica's own, and so are in
	// memory before they commit. A handover pauses commands until they have.
	deciding, paused bool
	decidedThrough   uint64
	// astray is set while memory holds events that may never commit.
	astray bool
	// announced is whether requests have been told to come here.
	announced bool
	stalled   bool
	lostTail  bool
	// heldUntil and confirmedAt are the state's, as history last heard of them.
	heldUntil, confirmedAt event.Instant

	// damage is what was found wrong with the files while they were in use. The
	// replica ends, to be refilled, once it has left a whole group behind.
	damage      error
	dispensable bool
}

// playRole follows the group: a leader decides only once it has applied its whole log.
func (l *loop) playRole() error {
	g := l.group
	if l.stalled {
		l.stalled = false
		l.Log.Info().Msg("the disk takes writes again")
		l.setTrouble(nil)
	}
	if l.Copy {
		l.openCopy()
		return nil
	}
	if l.damage != nil && g.Leading() {
		l.dispensable = g.Dispensable()
		if l.dispensable {
			g.StepAside()
		}
	} else if l.damage != nil && l.dispensable {
		return l.damage
	}
	if l.deciding && g.Shorthanded() {
		l.resign(errShorthanded)
	}
	if l.deciding && g.HandingOver() {
		l.handOver()
	}
	if err := l.comeBack(); err != nil {
		return err
	}
	switch {
	case l.deciding || !g.Leading() || l.isStopping():
	case g.HandingOver():
		l.announce(false)
		g.Transfer()
		return g.Advance()
	case g.Shorthanded() && !l.announced:
		l.resign(errShorthanded)
		l.announce(true)
	case !g.Shorthanded() && g.InOffice():
		l.takeOver()
	}
	return nil
}

func (l *loop) takeOver() {
	l.mu.Lock()
	if l.trouble != nil {
		l.mu.Unlock()
		return
	}
	l.deciding, l.refusal = true, nil
	l.counted = l.state.Counters()
	l.adoptClock()
	l.decision.Takeover(l.Identity, l.lostTail)
	l.apply()
	l.leave()
	l.lostTail = false
	l.announce(true)
	for _, warning := range l.Health().Warnings {
		l.Log.Warn().Msg(warning)
	}
}

// handOver lets every call that has been decided have its answer first.
func (l *loop) handOver() {
	l.mu.Lock()
	if !l.paused {
		l.paused = true
		l.markTime()
		l.nudge()
		l.pause(cmp.Or[error](l.trouble, l.NotPrimary), nil)
	}
	drained := len(l.flights) == 0 && l.open.Size() == 0 && !l.awaited
	l.mu.Unlock()
	l.announce(false)
	if drained {
		l.resign(l.NotPrimary)
	}
}

// resign stops deciding. Calls whose entry has left are in doubt; the rest were refused.
func (l *loop) resign(refusal error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.astray = l.astray || l.open.Size() > 0 || l.decidedThrough > l.store.Progress().Applied.Index
	for _, f := range l.flights {
		f.ticket.finish(refusal)
	}
	l.filling.dropped = true
	l.filling.finish(refusal)
	l.open, l.filling, l.sealed, l.awaited, l.reconfigured = new(event.Builder), newTicket(), nil, false, nil
	l.flights, l.deciding, l.paused, l.decidedThrough = nil, false, false, 0
	l.thaw()

	toPolls := refusal
	if errors.Is(refusal, l.NotPrimary) { // They have waited, and their clients will ask again.
		toPolls = nil
	}
	l.pause(cmp.Or(l.excuse(), refusal), toPolls)
}

// fail is for a replica that can do nothing more, for now or for good.
func (l *loop) fail(trouble error) {
	if l.shared {
		l.group.Farewell()
	}
	l.announce(false)
	l.setTrouble(trouble) // Whoever resign answers must find that Health agrees.
	l.resign(trouble)
}

// excuse is what a replica in trouble tells requests: to go elsewhere, if another can take over.
func (l *loop) excuse() error {
	if l.trouble != nil && l.shared {
		return l.NotPrimary
	}
	return l.trouble
}

func (l *loop) setTrouble(trouble error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !errors.Is(l.trouble, errClosed) {
		l.trouble = trouble
	}
	l.refusal = cmp.Or(l.excuse(), l.NotPrimary)
	if l.trouble != nil {
		l.wishes.refuse(l.trouble)
		l.upkeep.served.refuse(l.trouble)
	}
}

func (l *loop) announce(primary bool) {
	if l.announced == primary {
		return
	}
	l.announced = primary
	l.publish()
	l.Peers.Announce(l.group.Term(), primary)
	if len(l.group.Roster().Members) > 1 {
		l.Log.Info().Uint64("term", l.group.Term()).Bool("primary", primary).Msg("changed role")
	}
}

// comeBack rebuilds memory that has gone astray.
func (l *loop) comeBack() error {
	if !l.astray {
		return nil
	}
	if err := l.interruptUpkeep(); err != nil {
		return err
	}
	committed, err := l.store.Reload()
	if err == nil {
		l.adopt(committed)
	}
	return err
}

func (l *loop) adopt(committed *state.State) {
	if l.Watcher != nil && !l.astray {
		l.Watcher.Reset(committed)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	committed.SetCaps(l.Caps)
	l.state, l.decision, l.astray = committed, state.Decision{}, false
	// The time goes back with the state, as a leap may be among what was never committed.
	l.stamps = stamperFrom(l.Clock, committed.Now())
}

// suspect is told of a payload that could not be read, which another replica should have whole.
func (l *loop) suspect(cause error) error {
	if store.IsDamage(cause) && len(l.group.Roster().Members) > 1 {
		l.damage = cause
	}
	return nil
}

// host is the loop as its group sees it.
type host struct {
	*loop
	Peers
}

func (h host) Deposed() {
	h.announce(false)
	h.resign(h.NotPrimary)
}

func (h host) Apply(entry consensus.Entry) error {
	if err := h.comeBack(); err != nil {
		return err
	}
	events, err := h.store.Commit(entry)
	if err != nil {
		return err
	}
	h.mu.Lock()
	if !h.deciding {
		err = h.applyAsFollower(entry.Index, events)
	}
	agesChanged := h.noteAges()
	h.status.Committed = entry.Index
	h.wakeFeeds()
	h.mu.Unlock()
	if err != nil {
		return err
	}
	if h.history != nil {
		h.history.Offer(entry.Index, eventsIn(entry))
		if agesChanged {
			h.history.Review()
		}
	}
	if h.Watcher != nil {
		h.Watcher.Committed(events)
	}
	if entry.ChangesRoster {
		h.noteRoster()
	}
	return h.cutIfCommitted()
}

func (l *loop) applyAsFollower(index uint64, events event.Entry) error {
	lastStamp := l.state.Now()
	err := store.ApplyEvents(index, events, l.state.Apply)
	if l.state.Now() > lastStamp {
		l.stamps.observe(l.state.Now())
	}
	return err
}

// noteAges reports whether history may have become old enough to trim, because a
// hold on retention has changed or the time has been confirmed.
func (l *loop) noteAges() (changed bool) {
	heldUntil, confirmedAt := l.state.RetentionHeldUntil(), l.state.Timeline().ConfirmedAt
	changed = heldUntil != l.heldUntil || confirmedAt != l.confirmedAt
	l.heldUntil, l.confirmedAt = heldUntil, confirmedAt
	return changed
}

func (l *loop) noteRoster() {
	l.publish()
	if self, found := l.group.Roster().Find(l.group.Self.ID); found && !self.Learner {
		if err := store.DropAside(l.FS, l.Dir); err != nil {
			l.Log.Warn().Err(err).Msg("could not remove the files that a refill has replaced")
		}
	}
}
