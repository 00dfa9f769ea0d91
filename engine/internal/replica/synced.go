package replica

import (
	"time"

	"github.com/bobbin-queue/bobbin/wal"
)

const (
	// quietAfter is how long the log must stand still for its end to be recorded.
	quietAfter = time.Second
	// recordEndEvery is how often that is done for a log that never stands still.
	recordEndEvery = 10 * time.Second
)

// logEnd is the loop's account of recording where the synced log ends, which
// lets a start tell lost entries from ones that were never written.
type logEnd struct {
	recorded wal.Position
	// seen is where the log ended when the timer was set.
	seen wal.Position
	// dueAt is when the end is recorded even if the log is busy.
	dueAt time.Duration
	// failing is set from a failed attempt until one succeeds.
	failing bool

	cancelTimer func()        // nil unless the timer is set
	saving      chan struct{} // nil unless a goroutine is saving, which closes it
}

// watchLogEnd sets no timer on a spool whose end is recorded.
func (l *loop) watchLogEnd() {
	e := &l.logEnd
	if e.cancelTimer != nil || e.saving != nil {
		return
	}
	synced := l.store.Synced()
	if synced == e.recorded || synced == (wal.Position{}) {
		return
	}
	e.dueAt = l.Clock.Elapsed() + recordEndEvery
	if e.failing {
		l.checkLogEndAfter(recordEndEvery)
	} else {
		l.checkLogEndAfter(quietAfter)
	}
}

func (l *loop) checkLogEndAfter(wait time.Duration) {
	l.logEnd.seen = l.store.Synced()
	l.logEnd.cancelTimer = l.Clock.At(l.Clock.Elapsed()+wait, func() { l.post(l.checkLogEnd) })
}

func (l *loop) checkLogEnd() error {
	e, synced := &l.logEnd, l.store.Synced()
	e.cancelTimer = nil
	switch {
	case synced == (wal.Position{}): // The segment was closed meanwhile, which records its end.
	case synced != e.seen && l.Clock.Elapsed() < e.dueAt:
		l.checkLogEndAfter(quietAfter)
	default:
		l.recordLogEnd(synced)
	}
	return nil
}

// recordLogEnd saves on a goroutine of its own, so that commits go on.
func (l *loop) recordLogEnd(end wal.Position) {
	saving := make(chan struct{})
	l.logEnd.saving = saving
	go func() {
		defer close(saving)
		err := l.Space.InTurn(l.stopping, func() error { return l.store.RecordSynced(end) })
		l.post(func() error {
			l.finishRecordingLogEnd(end, err)
			return nil
		})
	}()
}

func (l *loop) finishRecordingLogEnd(end wal.Position, failure error) {
	e := &l.logEnd
	if failure == nil {
		e.recorded = end
	} else if !e.failing && !l.isStopping() {
		l.Log.Warn().Err(failure).Msg("could not record where the log ends, and will try again")
	}
	e.saving, e.failing = nil, failure != nil
}

// recordNewEpoch is for a start after an unclean stop, before any request is
// served. If the entry that began the new epoch could be lost unnoticed, the
// next start would begin the same epoch again.
func (l *loop) recordNewEpoch() {
	end := l.store.Synced()
	l.finishRecordingLogEnd(end, l.store.RecordSynced(end))
}

func (l *loop) stopWatchingLogEnd() {
	if l.logEnd.cancelTimer != nil {
		l.logEnd.cancelTimer()
	}
	if l.logEnd.saving != nil {
		<-l.logEnd.saving
	}
}
