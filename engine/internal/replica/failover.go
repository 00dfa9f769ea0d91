package replica

import (
	"cmp"
	"errors"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/commit"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// This file makes a Raft leader the primary, and a follower again. The package's
// documentation gives the steps, and the reason for each, under Failover.

var errOneCopy = fault.New(fault.Unavailable, "the spool is down to one copy, and refuses calls until it has two")

// role is how far a replica is from being the primary.
type role struct {
	// primary is set from takeOver to stepDown. Every entry that commits meanwhile
	// was decided here, and so is in memory already.
	primary bool
	// handingOver is set while a primary refuses commands, and waits for its last entries.
	handingOver bool
	// announced is set while other nodes are told to send requests here. A leader with
	// too few copies is announced without being the primary, so that clients hear why.
	announced bool
	// uncommitted is set from a stepDown that left events in memory which may never
	// commit, until the state has been rebuilt without them.
	uncommitted bool
	// lostTail is set after an unclean stop, until a takeover has begun a new epoch.
	lostTail bool

	// damage is what was found wrong with the files while they were in use.
	damage error
	// safeToRemove is whether the group could do without this replica, when it last led.
	safeToRemove bool
}

// followLeadership brings the role in line with the group, after each Advance.
func (s *raftSource) followLeadership() error {
	g := s.group
	if err := s.leaveIfDamaged(); err != nil {
		return err
	}
	if s.primary && g.BelowMinReplicas() {
		s.stepDown(errOneCopy)
	}
	if s.primary && g.TransferPending() {
		s.handOver()
	}
	if err := s.discardUncommitted(); err != nil {
		return err
	}
	if s.primary || !g.Leading() || s.r.loop.isStopping() {
		return nil
	}

	// This replica leads, and is not the primary.
	switch {
	case g.TransferPending():
		s.announce(false)
		g.Transfer()
		return g.Advance()
	case g.BelowMinReplicas() && !s.announced:
		s.stepDown(errOneCopy)
		s.announce(true)
	case !g.BelowMinReplicas() && g.LeaderReady():
		s.takeOver()
	}
	return nil
}

// takeOver makes a leader that has applied its whole log the primary, unless it is in trouble.
func (s *raftSource) takeOver() {
	r := s.r
	r.mu.Lock()
	if r.trouble != nil {
		r.mu.Unlock()
		return
	}
	s.primary, s.counted = true, r.state.Counters()
	r.pipeline.Refuse(nil)
	r.tasks.start()
	r.adoptClock()
	r.decision.Takeover(r.Identity, s.lostTail)
	r.applyDecision()
	r.toldOfPushes = 0
	r.tellOfPushes()
	r.finishCommand(nil, false, nil) // Any later command waits for these events too.

	s.lostTail = false
	s.announce(true)
	for _, warning := range r.Health().Warnings {
		r.Log.Warn().Msg(warning)
	}
}

// handOver refuses new commands, and steps down once the others have their answers.
// It is called after each Advance until then.
func (s *raftSource) handOver() {
	r := s.r
	r.mu.Lock()
	if !s.handingOver {
		s.handingOver = true
		r.markTime()
		r.loop.wake()
		r.stopServing(cmp.Or(r.trouble, r.NotPrimary), nil)
	}
	drained := r.pipeline.Idle()
	r.mu.Unlock()

	s.announce(false)
	if drained {
		s.stepDown(r.NotPrimary)
	}
}

// stepDown fails the calls that are waiting for a commit, and refuses new ones. It may
// be called on a replica that is not the primary, to change the reason that it gives.
func (s *raftSource) stepDown(cause error) {
	r := s.r
	r.mu.Lock()
	defer r.mu.Unlock()
	uncommitted := r.pipeline.Abort(s.group, cause)
	s.primary, s.handingOver, s.uncommitted = false, false, s.uncommitted || uncommitted
	r.reconfigured = commit.Future{}
	r.maintenance.dropImage()

	refusal, toPolls := cmp.Or(r.trouble, cause), cause
	if r.trouble != nil && s.otherVoters {
		refusal = r.NotPrimary // Another node can take over, so new requests should look for it.
	}
	if errors.Is(cause, r.NotPrimary) {
		toPolls = nil // An empty answer is true, and their clients will ask again.
	}
	r.stopServing(refusal, toPolls)
}

// LostLeadership implements consensus.Host.
func (s *raftSource) LostLeadership() {
	s.announce(false)
	s.stepDown(s.r.NotPrimary)
}

func (s *raftSource) setTrouble(trouble error) {
	if trouble != nil && s.otherVoters {
		s.group.WakePeers()
	}
	s.announce(false)
	// This precedes stepDown, so that a caller who hears of the trouble finds it in Health too.
	s.r.mu.Lock()
	s.r.recordTrouble(trouble)
	s.r.mu.Unlock()
	s.stepDown(cmp.Or(trouble, s.r.NotPrimary)) // Calls that are waiting hear this, and later ones NotPrimary.
}

func (s *raftSource) announce(primary bool) {
	if s.announced == primary {
		return
	}
	s.announced = primary
	s.publishStatus()
	s.Announce(s.group.Term(), primary)
	if len(s.group.Membership().Members) > 1 {
		s.r.Log.Info().Uint64("term", s.group.Term()).Bool("primary", primary).Msg("changed role")
	}
}

// discardUncommitted rebuilds the state from the files, if it may be ahead of them.
// Observers have heard only of committed entries, so for them nothing changes.
func (s *raftSource) discardUncommitted() error {
	if !s.uncommitted {
		return nil
	}
	if err := s.r.maintenance.interruptJob(); err != nil {
		return err
	}
	committed, err := s.r.store.Reload()
	if err != nil {
		return err
	}
	s.r.replaceState(committed)
	s.uncommitted = false
	return nil
}

// noteUnreadable is told why a payload could not be read. Damage counts only if
// there is another replica, which should have the payload whole.
func (s *raftSource) noteUnreadable(cause error) {
	if store.IsDamage(cause) && len(s.group.Membership().Members) > 1 {
		s.damage = cause
	}
}

// leaveIfDamaged has a damaged leader hand over, and then ends the replica with the
// damage, so that its node replaces it. The replacement has no vote until it has caught
// up, so this waits until the group would keep a copy and a majority without it.
func (s *raftSource) leaveIfDamaged() error {
	switch {
	case s.damage == nil:
	case s.group.Leading():
		s.safeToRemove = s.group.SafeToRemove()
		if s.safeToRemove {
			s.group.RequestTransfer()
		}
	case s.safeToRemove:
		return s.damage
	}
	return nil
}
