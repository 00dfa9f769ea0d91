package history

import (
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/wal/archive"
)

type bounds struct {
	age   time.Duration
	bytes int64
}

// bounds returns the limits in force. History takes at most an eighth of the volume, so
// that it cannot fill a small disk that the queues need.
func (r *Recorder) bounds() bounds {
	return bounds{r.settings.MaxAge, min(r.settings.MaxBytes, r.volumeBytes/8)}
}

// closes reports whether the next chunk should start a new segment. Only whole segments
// are trimmed, so each is kept to a small part of both limits.
func (b bounds) closes(last archive.Segment, next archive.Span) bool {
	return last.Bytes >= min(max(b.bytes/256, 64<<10), 32<<20) || event.Instant(next.To) >= event.Instant(last.From).Add(b.age/8)
}

// expired returns the last position that is too old, and when the next will be.
func (b bounds) expired(segments []archive.Segment, ages Ages) (through uint64, due event.Instant) {
	for _, s := range segments {
		end := max(ages.Timeline.Add(event.Instant(s.To), b.age), ages.HeldUntil)
		if end > ages.Now {
			return through, end
		}
		through = s.Last
	}
	return through, event.Never
}

// surplus returns the last position that does not fit.
func (b bounds) surplus(segments []archive.Segment) uint64 {
	var bytes int64
	for i := len(segments) - 1; i >= 0; i-- {
		bytes += segments[i].Bytes
		if bytes > b.bytes {
			return segments[i].Last
		}
	}
	return 0
}

// trim removes the segments and bases that are past the limits, and returns when it
// should run again.
//
// A past state needs a base and all entries after it. So with spareBases, the age limit
// trims only up to a base, and the size limit spares all that follows the newest base.
// The caller clears spareBases when bases cannot be written, as history would otherwise
// grow without bound.
func (r *Recorder) trim(spareBases bool) (due event.Instant, err error) {
	ages := r.Source.Ages()
	r.mu.Lock()
	defer r.mu.Unlock()
	segments, err := r.archive.Segments()
	if err != nil || r.trimPauses > 0 {
		return event.Never, err
	}
	bases, err := listBases(r.FS, r.Dir)
	if err != nil {
		return 0, err
	}
	expired, due := r.bounds().expired(segments, ages)
	surplus, oldestBase := r.bounds().surplus(segments), ^uint64(0)
	if r.settings.Payloads {
		oldestBase = 0
		if b, found := baseAt(bases, expired); found {
			oldestBase = b.index
		}
		if len(bases) > 0 && spareBases {
			expired, surplus = min(expired, max(oldestBase, bases[0].index)), min(surplus, bases[len(bases)-1].index)
		}
	}
	through := max(expired, surplus)
	for _, s := range segments {
		if s.Last <= through {
			oldestBase, r.start = max(oldestBase, s.Last), max(r.start, s.Last+1)
			r.Log.Debug().Uint64("last", s.Last).Msg("trimming history")
		}
	}
	if len(bases) > 0 && bases[0].index < oldestBase {
		if err := removeBases(r.FS, r.Dir, func(b base) bool { return b.index < oldestBase }); err != nil {
			return 0, err
		}
	}
	return due, r.archive.Trim(through)
}
