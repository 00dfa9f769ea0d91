// Package history keeps a spool's committed entries after its log has let them
// go, and answers questions from them.
//
// Invariant: from the oldest position kept to the last committed, a reader gets
// each entry once and in order, or is told that it is lost.
//
// The log is history's buffer. Entries are taken from it in bulk, when enough
// have gathered, when someone reads, or before a checkpoint, so a quiet spool
// has no goroutine, open file or directory here. No failure here stops a commit
// or a checkpoint: it leaves a gap.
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
	"github.com/bobbin-queue/bobbin/wal/archive"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	// FirstEntry is the first that a log holds. Raft starts from a state at entry 1.
	FirstEntry = 2
	// runBytes is what a look-up decodes to find one event.
	runBytes = 128 << 10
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
	// WithCut calls use with the state at a committed index no earlier than the call.
	WithCut(ctx context.Context, use func(Cut) error) error
	Now() event.Instant
	// Timeline returns the one by which events are shown.
	Timeline() event.Timeline
	Ages() Ages
}

// Ages is what decides, at one moment, which events are too old to keep.
type Ages struct {
	Now      event.Instant
	Timeline event.Timeline
	// HeldUntil is the end of a wait after a leap of the clock. Nothing is too old before it.
	HeldUntil event.Instant
}

// Cut is a state whose payloads can be read.
type Cut struct {
	Index        uint64
	Image        *state.Image
	ReadPayloads func(refs []event.PayloadRef, buffer []byte, got func(i int, payload []byte, err error)) []byte
}

// Config is what a Recorder needs from its node.
type Config struct {
	Dir    string
	FS     disk.FS
	Clock  clock.Clock
	Space  *space.Guard
	Log    zerolog.Logger
	Source Source
}

// Recorder keeps one replica's history. It is safe for concurrent use.
type Recorder struct {
	Config
	cold        *archive.Log
	volumeBytes int64
	inbox       inbox
	upkeep      upkeep
	trouble     atomic.Pointer[string]
	// writingBase is held while a base is written or received, because writing one first
	// removes the files of unfinished ones. A receive holds it across network reads, so it
	// is a channel, whose waiter can give up.
	writingBase chan struct{}

	// mu is never held while waiting for the Source, whose checkpoints wait for it.
	mu       sync.Mutex
	settings Settings
	// next is the entry to take next, and legend stands just before it. It is 0
	// while history is off, and from a break in the log until rejoin.
	next   uint64
	legend state.Legend
	open   builder
	// start is the first position taken since history began in this process.
	start uint64
	// overlap is set once the tier has been asked how far it reaches.
	overlap *overlap
	holds   int
}

// New returns a recorder that takes the entries after an index, at which the
// legend stands. It does nothing by itself until Start.
func New(config Config, settings Settings, after uint64, legend state.Legend) *Recorder {
	r := &Recorder{Config: config, cold: archive.New(config.Dir, config.FS), volumeBytes: config.Space.Volume().Total, settings: settings}
	r.upkeep.open, r.upkeep.cancel = context.WithCancel(context.Background())
	r.upkeep.turn, r.writingBase = make(chan struct{}, 1), make(chan struct{}, 1)
	r.inbox.configure(settings)
	if !settings.Off {
		r.resumeAfter(after, legend)
	}
	return r
}

func (r *Recorder) resumeAfter(index uint64, legend state.Legend) {
	r.next, r.legend, r.overlap = index+1, legend, nil
	if r.start == 0 {
		r.start = r.next
	}
}

// Jump goes on after an index that the log has leapt to, which leaves a gap.
func (r *Recorder) Jump(index uint64, legend state.Legend) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.settings.Off && r.next <= index {
		r.flush()
		if r.next <= FirstEntry { // A new replica has missed nothing of its own.
			r.start = 0
		}
		r.resumeAfter(index, legend)
		r.wake()
	}
}

// Configure has settings apply to the entries that are not yet taken. Settle
// waits for the rest of what they call for.
func (r *Recorder) Configure(settings Settings) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if settings == r.settings {
		return
	}
	if settings.Off {
		r.next, r.start, r.legend, r.open = 0, 0, state.Legend{}, builder{}
	}
	r.flush()
	r.settings = settings
	r.inbox.configure(settings)
	r.wake()
}

// Secure returns once the entries up to an index are synced here or given up
// as lost, so that the log may let them go.
func (r *Recorder) Secure(through uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.settings.Off {
		return
	}
	r.catchUp(through)
	r.flush()
	if err := r.cold.Sync(); err != nil {
		r.complain("history could not be synced, and may have a gap after a power cut", err)
	}
	r.restSoon()
}

// catchUp takes entries from the log, and writes each run that fills.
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
		if len(r.open.data) >= runBytes {
			r.flush()
		}
	}
}

func (r *Recorder) take(data []byte) error {
	if r.alreadyHas(data) {
		return r.open.pass(data, &r.legend)
	}
	if len(r.open.data) == 0 {
		r.open.payloads = r.settings.Payloads
	}
	return r.open.add(r.next, data, &r.legend)
}

var errNoRoom = errors.New("the disk is nearly full")

// flush drops a run that it cannot write, as waiting would hold the log's files,
// and with them the space that acks free.
func (r *Recorder) flush() {
	span, data := r.open.finished(), r.open.data
	r.open = builder{skimmer: r.open.skimmer} // Readers may still have the data.
	if len(data) == 0 {
		return
	}
	limits, err := r.bounds(), errNoRoom
	if r.Space.Claim(int64(len(data)), 0) {
		err = r.cold.Append(span, data, func(last archive.Segment) bool { return limits.closes(last, span) })
		r.Space.Settle(int64(len(data)))
	}
	if err != nil {
		r.complain("history cannot be written, and has a gap", err)
	} else {
		r.trouble.Store(nil)
	}
	r.wake()
}

// complain logs only the first of a series.
func (r *Recorder) complain(what string, cause error) {
	if r.trouble.Swap(new(what+": "+cause.Error())) == nil {
		r.Log.Warn().Err(cause).Msg(what)
	}
}

// Warnings says what is wrong with history now, for an operator.
func (r *Recorder) Warnings() []string {
	if trouble := r.trouble.Load(); trouble != nil {
		return []string{*trouble}
	}
	return nil
}

// rejoin goes on from the present state, if history has lost its place in the log.
func (r *Recorder) rejoin(ctx context.Context) error {
	adrift := func() bool { return r.next == 0 && !r.settings.Off }
	r.mu.Lock()
	needed := adrift()
	r.mu.Unlock()
	if !needed {
		return nil
	}
	return r.Source.WithCut(ctx, func(cut Cut) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if adrift() {
			r.resumeAfter(cut.Index, cut.Image.Legend())
		}
		return nil
	})
}
