package archive

import (
	"errors"
	"io/fs"
	"iter"
	"sort"

	tidwall "github.com/tidwall/wal"

	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Chunk is what one Append stored, or a range of positions that are lost.
type Chunk struct {
	Span
	Data []byte
	// Lost says that the positions were never appended, have been trimmed, or
	// cannot be read. Only First and Last are set then.
	Lost bool
}

// Scan yields in order the chunks that hold positions from first to last, and a Lost
// chunk for each gap among them. It skips, without decompressing it, any chunk or segment
// for whose span want returns false.
func (l *Log) Scan(first, last uint64, want func(Span) bool) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		s := scan{next: max(first, 1), last: last, yield: yield}
		for s.next <= last {
			found, err := l.segmentFrom(s.next)
			switch {
			case err != nil:
				yield(Chunk{}, err)
				return
			case found.Records == 0 || found.First > last:
				s.loseUpTo(last + 1)
				return
			case !want(found.Span):
				if !s.loseUpTo(found.First) {
					return
				}
				s.next = found.Last + 1
			case !s.read(l, found, want):
				return
			}
		}
	}
}

type scan struct {
	next, last uint64
	yield      func(Chunk, error) bool
}

// loseUpTo yields as lost the positions from s.next up to, but not including, the given
// one.
func (s *scan) loseUpTo(position uint64) (more bool) {
	lost := Span{First: s.next, Last: min(position-1, s.last)}
	s.next = max(s.next, position)
	return lost.First > lost.Last || s.yield(Chunk{Span: lost, Lost: true}, nil)
}

// read yields the chunks of one segment. A damaged chunk is skipped, and so becomes part
// of the gap before the next.
func (s *scan) read(l *Log, from segment, want func(Span) bool) (more bool) {
	records, err := l.records(from)
	if err != nil {
		s.yield(Chunk{}, err)
		return false
	}
	for _, raw := range records {
		r, err := parseRecord(l.path(from.Number), raw)
		if errors.Is(err, disk.ErrUnknownFormat) {
			s.yield(Chunk{}, err)
			return false
		}
		if err != nil || r.Last < s.next || r.First > s.last {
			continue
		}
		var data []byte
		wanted := want(r.Span)
		if wanted {
			data, err = r.data(l.fs.Keys)
			if errors.Is(err, crypt.ErrKey) {
				s.yield(Chunk{}, err)
				return false
			} else if err != nil {
				continue
			}
		}
		if !s.loseUpTo(r.First) || (wanted && !s.yield(Chunk{Span: r.Span, Data: data}, nil)) {
			return false
		}
		s.next = r.Last + 1
	}
	return s.loseUpTo(from.Last + 1)
}

// segmentFrom returns the first segment that ends at or after a position. If there is
// none, the result has no Records.
func (l *Log) segmentFrom(position uint64) (found segment, err error) {
	err = l.use(func() error {
		i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].Last >= position || l.segments[i].Records == 0 })
		if i < len(l.segments) {
			found = l.segments[i]
		}
		return nil
	})
	return found, err
}

// records returns all the readable records of a segment. The library caches one whole
// segment, so two readers that took a record at a time would keep evicting each other's.
func (l *Log) records(s segment) (records [][]byte, err error) {
	err = l.use(func() error {
		records, err = l.readRecords(s)
		return err
	})
	return records, err
}

func (l *Log) readRecords(s segment) (records [][]byte, err error) {
	library, err := l.open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = recover() }() // The library indexes past the end of a segment that was cut short.
	for number := s.Number; number < s.Number+s.Records; number++ {
		raw, err := library.Read(number)
		if errors.Is(err, tidwall.ErrCorrupt) || errors.Is(err, tidwall.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return nil, err
		}
		records = append(records, raw)
	}
	return records, nil
}
