package replica

import (
	"context"
	"encoding/binary"
	"io"
	"math"
	"path/filepath"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/snapshot"
)

// History returns nil for a replica that keeps none: one that was started without,
// a witness, or one whose files are not the operating system's.
func (r *Replica) History() *history.Recorder { return r.history }

// newRecorder starts from the checkpoint that was loaded, as the log does.
func (l *Loaded) newRecorder(settings *history.Settings) *history.Recorder {
	r := l.replica
	if settings == nil || l.Bootstrap.Witness || !r.FS.IsOS() {
		return nil
	}
	config := history.Config{Dir: filepath.Join(r.Dir, store.HistoryDir), FS: r.FS, Clock: r.Clock, Space: r.Space, Log: r.Log, Source: historySource{r}}
	return history.New(config, *settings, l.Checkpointed, l.DecodeContext)
}

// syncHistory waits until history has synced the entries through an index. History
// takes them from the log, so this must precede anything that lets the log drop them.
func (r *Replica) syncHistory(through uint64) {
	if r.history != nil {
		r.history.SyncThrough(through)
	}
}

// sendsHistory reports whether history follows a snapshot. A node of format 1 would not expect it.
func (r *Replica) sendsHistory() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.history != nil && r.Caps.Format != event.Format1
}

// sendHistory hears where the follower's history ends, and sends the rest up to the snapshot's index.
func (r *Replica) sendHistory(conn io.Reader, stream *snapshot.StreamWriter, through uint64) error {
	var end uint64
	if err := binary.Read(conn, binary.LittleEndian, &end); err != nil {
		return err
	}
	return r.history.Send(end, through, stream.PutPlain)
}

// receiveHistory comes before the snapshot is installed, so that a replica has the
// history by the time it can become the primary, or another replica is removed.
func (r *Replica) receiveHistory(conn io.Writer, stream *snapshot.StreamReader) error {
	end := uint64(math.MaxUint64)
	if r.history != nil {
		end = r.history.LastStored()
	}
	if err := binary.Write(conn, binary.LittleEndian, end); err != nil {
		return err
	}
	if r.history == nil {
		_, err := stream.Next() // It asked for nothing, so only the last block comes.
		return err
	}
	return r.history.Receive(stream.Next)
}

// eventsIn returns nothing for an entry that concerns only Raft.
func eventsIn(entry consensus.Entry) []byte {
	if entry.ChangesMembership {
		return nil
	}
	return entry.Data
}

// historySource is the replica as its history sees it.
type historySource struct{ *Replica }

func (s historySource) Committed() uint64 { return s.Status().Committed }

func (s historySource) Entry(index uint64) ([]byte, error) {
	entry, err := s.store.Entry(index)
	return eventsIn(entry), err
}

func (s historySource) WithSnapshot(_ context.Context, use func(history.Snapshot) error) error {
	taken, err := s.Snapshot(0)
	if err != nil {
		return err
	}
	defer s.Release(taken.Pin)
	return use(history.Snapshot{Index: taken.At().Index, Image: taken.Image(), ReadPayloads: taken.ReadPayloads})
}

func (s historySource) Now() event.Instant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stamps.now()
}

func (s historySource) Timeline() event.Timeline {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Timeline()
}

func (s historySource) Ages() history.Ages {
	s.mu.Lock()
	defer s.mu.Unlock()
	timeline, heldUntil := s.state.HistoryAges()
	return history.Ages{Now: s.stamps.now(), Timeline: timeline, HeldUntil: heldUntil}
}

// AwaitEntry returns once an entry is committed or a time has passed, and
// fails unless the replica takes commands.
func (r *Replica) AwaitEntry(ctx context.Context, index uint64, wait time.Duration) error {
	r.mu.Lock()
	if refusal := r.readRefusal(); refusal != nil || r.status.Committed >= index || wait <= 0 {
		r.mu.Unlock()
		return refusal
	}
	if r.nextCommit == nil {
		r.nextCommit = make(chan struct{})
	}
	committed, due := r.nextCommit, make(chan struct{})
	r.mu.Unlock()
	defer r.Clock.At(r.Clock.Elapsed()+wait, func() { close(due) })()
	select {
	case <-committed:
	case <-due:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// wakeHistoryReaders ends every AwaitEntry. It is called under the mutex.
func (r *Replica) wakeHistoryReaders() {
	if r.nextCommit != nil {
		close(r.nextCommit)
		r.nextCommit = nil
	}
}
