package state

import (
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

func (s *State) addQueue(record queueRecord) *queue {
	q := &queue{queueRecord: record, dueAt: event.Never}
	s.byID[q.id], s.byName[q.name] = q, q
	s.indexName(q)
	s.timers.add(q)
	s.indexConfig(q)
	s.indexRedrive(q)
	return q
}

func (s *State) removeQueue(q *queue) {
	delete(s.byID, q.id)
	delete(s.byName, q.name)
	delete(s.redriving, q.id)
	s.unindexName(q)
	s.timers.remove(q)
	s.unindexConfig(q)
	s.keys -= q.keyCount()
	s.dropMessages(q)
	for _, schedule := range q.freezeSchedules("") {
		s.schedules.remove(q.id, schedule)
	}
	for sub := range q.subscriptions.after("") {
		s.subscribed.forget(sub)
	}
	if event.IsHidden(q.name) {
		return
	}

	// Each deletion clears away the tombstones that no cool-down can reach any more.
	for len(s.tombstones) > 0 && s.tombstones[0].at.Add(MaxCoolDown) <= s.now {
		if old := s.tombstones[0]; s.deletedAt[old.name] == old.at {
			delete(s.deletedAt, old.name)
		}
		s.tombstones = s.tombstones[1:]
	}
	s.tombstones, s.deletedAt[q.name] = append(s.tombstones, tombstone{q.name, s.now}), s.now
}

// dropMessages removes all of a queue's messages, in O(1).
func (s *State) dropMessages(q *queue) {
	s.gauges.Total -= q.gauges.Total
	s.gauges.Bytes -= q.gauges.Bytes
	for state, count := range q.gauges.ByState {
		s.gauges.ByState[state] -= count
	}
	s.noteSizes.Add(q.notes.Sizes(), -1)
	q.gauges, q.groups, q.notes, q.displaced = Gauges{}, nil, nil, 0
	q.messages.Clear()
}

func (q *queue) sourceKey() string { return q.settings.DeadLetter.Queue + "\x00" + q.name }

func (s *State) indexConfig(q *queue) {
	s.propertyBytes += sizeOf(q.settings.Properties)
	s.indexPush(q)
	if q.settings.Retention != 0 && q.isTopic() {
		s.archiving[q.id] = q
	}
	if q.settings.DeadLetter.Queue != "" {
		s.sources.Set(q.sourceKey())
	}
}

func (s *State) unindexConfig(q *queue) {
	s.propertyBytes -= sizeOf(q.settings.Properties)
	s.sources.Delete(q.sourceKey())
	delete(s.pushing, q.id)
	delete(s.archiving, q.id)
	q.routes = nil
}

func (s *State) applyUpdated(q *queue, e *event.QueueUpdated) {
	if e.Config.GroupRateLimit != q.settings.GroupRateLimit {
		s.refillGroupBuckets(q)
	}
	s.unindexConfig(q)
	q.settings, q.modifiedAt, q.revision = e.Config, s.now, q.revision+1
	s.indexConfig(q)
	if e.ForgetDedupKeys {
		s.forgetDedupKeys(q)
	}
	if e.RefillBucket {
		q.bucket = event.Bucket{}
	}
	s.sweepBy(q, s.now) // Retention may have shrunk.
}

func (s *State) forgetDedupKeys(q *queue) {
	s.keys -= q.dedup.Len()
	q.dedup = index.Keys{}
}

// applyPurged drops every message and then adds back those that stay, so its cost
// does not depend on how many go.
func (s *State) applyPurged(q *queue, e *event.Purged) {
	old, names, notes, before := q.messages, q.groups.Names(), q.notes, q.gauges.Total
	s.dropMessages(q)
	if e.KeepPending {
		old.Scan(0, hasPending, func(kept *index.Message) bool {
			s.addMessage(q, new(*kept), names.Of(kept.Group()), kept.Priority())
			s.setNote(q, kept, notes.Get(kept.Seq))
			if old.HasExtras() {
				*q.messages.EditExtra(kept.Seq) = *old.Extra(kept.Seq)
			}
			return true
		})
	} else {
		s.forgetDedupKeys(q)
		q.purgedAt = s.now
	}
	s.count(q, event.ByPurge, event.Absent, before-q.gauges.Total)
}

func hasPending(s index.Summary) bool { return s.Has(event.Pending) }

func (s *State) applyRedrive(q *queue, task event.Redrive) {
	earlier := q.redrives
	if len(earlier) > 0 && earlier[0].StartedAt == task.StartedAt {
		earlier = earlier[1:]
	}
	q.redrives = append([]event.Redrive{task}, earlier[:min(len(earlier), keptRedrives-1)]...)
	s.indexRedrive(q)
}

func (s *State) indexRedrive(q *queue) {
	if len(q.redrives) > 0 && q.redrives[0].Status == event.RedriveRunning {
		s.redriving[q.id] = q
	} else {
		delete(s.redriving, q.id)
	}
}
