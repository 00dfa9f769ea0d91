package history

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/space"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal/archive"
	"github.com/bobbin-queue/bobbin/wal/crypt"
)

const (
	// FirstEntry is the index of a log's first entry. A Raft group starts from an empty
	// state at index 1.
	FirstEntry = 2
	// chunkBytes is the size at which a chunk is written. A look-up decodes a whole chunk
	// to find one event.
	chunkBytes = 128 << 10
)

// Settings say what is kept.
type Settings struct {
	Off, Payloads bool
	MaxAge        time.Duration
	MaxBytes      int64
}

// Source is the replica whose entries are kept.
type Source interface {
	// Committed returns the index of the last entry that is committed and in the log.
	Committed() uint64
	// Entry returns a committed entry, or fails if the log no longer has it.
	Entry(index uint64) ([]byte, error)
	// WithSnapshot calls use with a state that has every entry committed before the call.
	WithSnapshot(ctx context.Context, use func(Snapshot) error) error
	Now() event.Instant
	// Timeline relates the spool's own time to the time of day.
	Timeline() event.Timeline
	Ages() Ages
}

// Ages is what decides, at one moment, which events are too old to keep.
type Ages struct {
	Now      event.Instant
	Timeline event.Timeline
	// HeldUntil is when the wait after a leap of the clock ends. Until then, nothing
	// counts as too old.
	HeldUntil event.Instant
}

// Snapshot is the state after the entry at Index, with a way to read its payloads.
type Snapshot struct {
	Index        uint64
	Image        *state.Image
	ReadPayloads store.PayloadReader
}

// Config is what a Recorder needs from its node.
type Config struct {
	Dir    string
	FS     crypt.Files
	Clock  clock.Clock
	Space  *space.Guard
	Log    zerolog.Logger
	Source Source
}

// Recorder keeps one replica's history. It is safe for concurrent use.
type Recorder struct {
	Config
	archive     *archive.Log
	volumeBytes int64
	inbox       inbox
	maintenance maintenance
	warning     atomic.Pointer[string]
	// encrypted is set once no clear file is left.
	encrypted atomic.Bool
	// writingBase is held while a base is written or received, because writing one first
	// removes the files of unfinished ones. A receive holds it across network reads, so it
	// is a channel, whose waiter can give up.
	writingBase chan struct{}

	// mu guards the fields below. A checkpoint waits for it, so it must not be held while
	// waiting for the Source to take a snapshot.
	mu       sync.Mutex
	settings Settings
	// next is the entry to take next, and decoding is the decode context just before it.
	// Next is 0 while history is off, and after the log failed to give an entry, until
	// resync.
	next     uint64
	decoding state.DecodeContext
	// open is the chunk being filled.
	open chunkBuilder
	// start is the first position that history should have. It is what reveals a gap
	// before the archive's first chunk.
	start uint64
	// overlap is nil until the archive has been asked how far it reaches.
	overlap *overlap
	// trimPauses counts the calls of PauseTrimming that have not resumed.
	trimPauses int
}

// New returns a recorder that takes the entries after an index, given the decode context
// at that index. It does no background work until Start.
func New(config Config, settings Settings, after uint64, decoding state.DecodeContext) *Recorder {
	r := &Recorder{Config: config, archive: archive.New(config.Dir, config.FS), volumeBytes: config.Space.Volume().Total, settings: settings}
	r.maintenance.open, r.maintenance.cancel = context.WithCancel(context.Background())
	r.maintenance.passLock, r.writingBase = make(chan struct{}, 1), make(chan struct{}, 1)
	r.inbox.configure(settings)
	if !settings.Off {
		r.resumeAfter(after, decoding)
	}
	return r
}

func (r *Recorder) resumeAfter(index uint64, decoding state.DecodeContext) {
	r.next, r.decoding, r.overlap = index+1, decoding, nil
	if r.start == 0 {
		r.start = r.next
	}
}

// SkipTo makes the recorder go on after an index, because the replica has installed a
// snapshot there. The entries in between are a gap, unless they came with the snapshot.
func (r *Recorder) SkipTo(index uint64, decoding state.DecodeContext) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.settings.Off && r.next <= index {
		r.flush()
		if r.next <= FirstEntry { // A new replica never had the earlier entries, so they are no gap.
			r.start = 0
		}
		r.resumeAfter(index, decoding)
		r.wake()
	}
}

// Configure changes the settings for the entries that are not yet taken. Any erasing or
// trimming that they call for follows in the background; Maintain waits for it.
func (r *Recorder) Configure(settings Settings) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if settings == r.settings {
		return
	}
	if settings.Off {
		r.next, r.start, r.decoding, r.open = 0, 0, state.DecodeContext{}, chunkBuilder{}
	}
	r.flush()
	r.settings = settings
	r.inbox.configure(settings)
	r.wake()
}

// SyncThrough returns once the entries up to an index are synced in history, or given up
// as a gap. The log may then drop them.
func (r *Recorder) SyncThrough(through uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.settings.Off {
		return
	}
	r.catchUp(through)
	r.flush()
	if err := r.archive.Sync(); err != nil {
		r.warn("history could not be synced, and may have a gap after a power cut", err)
	}
	r.idleSoon()
}

// catchUp takes the entries up to an index, and writes each chunk that fills.
func (r *Recorder) catchUp(through uint64) {
	for r.next != 0 && r.next <= through {
		data, found := r.inbox.take(r.next)
		var err error
		if !found {
			data, err = r.Source.Entry(r.next)
		}
		if err == nil {
			err = r.take(data)
		}
		if err != nil {
			r.Log.Warn().Err(err).Uint64("position", r.next).Msg("history has a gap, as the log cannot give its next entry")
			r.flush()
			r.next = 0
			r.wake()
			return
		}
		r.next++
		if len(r.open.data) >= chunkBytes {
			r.flush()
		}
	}
}

func (r *Recorder) take(data []byte) error {
	if r.reconcile(data) {
		return r.open.skip(data, &r.decoding)
	}
	if len(r.open.data) == 0 {
		r.open.payloads = r.settings.Payloads
	}
	return r.open.add(r.next, data, &r.decoding)
}

var errNoRoom = errors.New("the disk is nearly full")

// flush appends the open chunk to the archive. If that fails, the chunk becomes a gap.
// Waiting to retry would hold up compaction, and so keep a full disk from ever getting
// space back.
func (r *Recorder) flush() {
	span, data := r.open.finished(), r.open.data
	r.open = chunkBuilder{skimmer: r.open.skimmer} // Do not reuse the buffer: Readers may still have it.
	if len(data) == 0 {
		return
	}
	limits, err := r.bounds(), errNoRoom
	if r.Space.Reserve(int64(len(data)), 0) {
		err = r.archive.Append(span, data, func(last archive.Segment) bool { return limits.closes(last, span) })
		r.Space.Release(int64(len(data)))
	}
	if err != nil {
		r.warn("history cannot be written, and has a gap", err)
	} else {
		r.warning.Store(nil)
	}
	r.wake()
}

// warn records a failure for Warnings. Of a series of failures, it logs only the first.
func (r *Recorder) warn(what string, cause error) {
	if errors.Is(cause, archive.ErrClosed) { // A late caller has lost nothing: the entries are still in the log.
		return
	}
	previous := r.warning.Swap(new(what + ": " + cause.Error()))
	if previous == nil {
		r.Log.Warn().Err(cause).Msg(what)
	}
}

// Warnings says what is wrong with history now, for an operator.
func (r *Recorder) Warnings() []string {
	if warning := r.warning.Load(); warning != nil {
		return []string{*warning}
	}
	return nil
}

// resync makes a recorder that has lost its place in the log go on from the present
// state. The entries in between are a gap.
func (r *Recorder) resync(ctx context.Context) error {
	lostPlace := func() bool { return r.next == 0 && !r.settings.Off }
	r.mu.Lock()
	needed := lostPlace()
	r.mu.Unlock()
	if !needed {
		return nil
	}
	return r.Source.WithSnapshot(ctx, func(taken Snapshot) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if lostPlace() {
			r.resumeAfter(taken.Index, taken.Image.DecodeContext())
		}
		return nil
	})
}
