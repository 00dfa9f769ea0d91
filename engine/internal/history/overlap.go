package history

import (
	"bytes"

	"github.com/bobbin-queue/bobbin/wal/archive"
)

// overlap is what the tier holds beyond the entry that a recorder starts from.
// Those entries are nearly always the log's own. They are not after a restore
// or a lost tail, when the log gives their positions to others.
type overlap struct {
	through uint64
	reading *run
}

// alreadyHas reports whether the next entry needs no storing. If the tier has
// another in its place, that one and all after it go.
func (r *Recorder) alreadyHas(data []byte) bool {
	if r.overlap == nil {
		r.overlap = new(overlap)
		if segments, _ := r.cold.Segments(); len(segments) > 0 { // The first append reports a failure.
			r.start, r.overlap.through = segments[0].First, segments[len(segments)-1].Last
			if r.overlap.through+1 < r.next {
				r.Log.Warn().Uint64("first", r.overlap.through+1).Uint64("last", r.next-1).Msg("history has a gap")
			}
		}
	}
	o := r.overlap
	if r.next > o.through {
		o.reading = nil
		return false
	}
	stored, readable := o.entry(r.cold, r.next)
	if !readable || bytes.Equal(withoutPayloads(stored), withoutPayloads(data)) {
		return true
	}
	r.Log.Warn().Uint64("first", r.next).Uint64("last", o.through).Msg("dropped entries from history that the log no longer has")
	if err := r.rewind(o.reading.Chunk); err != nil {
		r.complain("history cannot be written, and has a gap", err)
	}
	*o = overlap{}
	return false
}

func (o *overlap) entry(cold *archive.Log, position uint64) (data []byte, readable bool) {
	if o.reading == nil || position > o.reading.Last {
		o.reading = nil
		for stored, err := range cold.Scan(position, position, everything) {
			if err == nil {
				o.reading, err = openRun(stored)
			}
			if err != nil {
				return nil, false
			}
		}
	}
	for o.reading != nil && !o.reading.Lost && o.reading.position < position {
		var err error
		data, err = o.reading.next()
		if err != nil {
			return nil, false
		}
		readable = true
	}
	return data, readable
}

// rewind removes the next position and all after it. The run that has it is
// opened again, with the entries before it.
func (r *Recorder) rewind(stored archive.Chunk) error {
	if err := removeBases(r.FS, r.Dir, func(b base) bool { return b.index >= r.next }); err != nil {
		return err
	}
	if err := r.cold.Rewind(r.next - 1); err != nil {
		return err
	}
	old, err := openRun(stored)
	r.open.payloads = old.payloads
	for err == nil && old.position+1 < r.next {
		var data []byte
		data, err = old.next()
		if err == nil {
			err = r.open.add(old.position, data, &old.legend)
		}
	}
	r.flush()
	return err
}

func everything(archive.Span) bool { return true }
