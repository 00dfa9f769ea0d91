package history

import (
	"bytes"

	"github.com/bobbin-queue/bobbin/wal/archive"
)

// overlap is the entries that the archive already holds beyond the recorder's next one,
// as it does after a restart or a snapshot. They are nearly always the same as the log's.
// But after a restore or a lost tail, the log gives their positions to different entries,
// so each is compared.
type overlap struct {
	through uint64
	reading *chunkReader
}

// reconcile compares the next entry with what the archive has at its position, and
// reports whether it needs no storing. If the archive has a different entry there,
// reconcile removes that one and all after it.
func (r *Recorder) reconcile(data []byte) bool {
	if r.overlap == nil {
		r.overlap = new(overlap)
		if segments, _ := r.archive.Segments(); len(segments) > 0 { // If this fails, so will the first append, which reports it.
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
	stored, readable := o.entry(r.archive, r.next)
	if !readable || bytes.Equal(withoutPayloads(stored), withoutPayloads(data)) {
		return true
	}
	r.Log.Warn().Uint64("first", r.next).Uint64("last", o.through).Msg("dropped entries from history that the log no longer has")
	if err := r.rewind(o.reading.Chunk); err != nil {
		r.warn("history cannot be written, and has a gap", err)
	}
	*o = overlap{}
	return false
}

// entry returns the archived entry at a position. Positions must rise from call to call.
func (o *overlap) entry(log *archive.Log, position uint64) (data []byte, readable bool) {
	if o.reading == nil || position > o.reading.Last {
		o.reading = nil
		for stored, err := range log.Scan(position, position, everything) {
			if err == nil {
				o.reading, err = openChunk(stored)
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

// rewind removes from history the position r.next and all after it. The archive drops
// whole chunks, so the earlier entries of the chunk stored are then appended again.
func (r *Recorder) rewind(stored archive.Chunk) error {
	if err := removeBases(r.FS, r.Dir, func(b base) bool { return b.index >= r.next }); err != nil {
		return err
	}
	if err := r.archive.Rewind(r.next - 1); err != nil {
		return err
	}
	old, err := openChunk(stored)
	r.open.payloads = old.payloads
	for err == nil && old.position+1 < r.next {
		var data []byte
		data, err = old.next()
		if err == nil {
			err = r.open.add(old.position, data, &old.decoding)
		}
	}
	r.flush()
	return err
}

func everything(archive.Span) bool { return true }
