package history

import (
	"errors"
	"io/fs"
	"iter"
	"sort"

	tidwall "github.com/tidwall/wal"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Run is what one Append stored, or a stretch of positions that are lost.
type Run struct {
	Span
	Data []byte
	// Lost says that the positions were never appended, have been trimmed, or
	// cannot be read. Only First and Last are set then.
	Lost bool
}

// Scan yields in order the runs that hold positions from first to last, and all
// that is lost among them. It passes over a run or a segment that want refuses.
func (l *Log) Scan(first, last uint64, want func(Span) bool) iter.Seq2[Run, error] {
	return func(yield func(Run, error) bool) {
		s := scan{next: max(first, 1), last: last, yield: yield}
		for s.next <= last {
			found, err := l.segmentFrom(s.next)
			switch {
			case err != nil:
				yield(Run{}, err)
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
	yield      func(Run, error) bool
}

func (s *scan) loseUpTo(position uint64) (more bool) {
	lost := Span{First: s.next, Last: min(position-1, s.last)}
	s.next = max(s.next, position)
	return lost.First > lost.Last || s.yield(Run{Span: lost, Lost: true}, nil)
}

func (s *scan) read(l *Log, from segment, want func(Span) bool) (more bool) {
	records, err := l.records(from)
	if err != nil {
		s.yield(Run{}, err)
		return false
	}
	for _, raw := range records {
		r, err := parseRecord(l.path(from.Number), raw)
		if errors.Is(err, disk.ErrUnknownFormat) {
			s.yield(Run{}, err)
			return false
		}
		if err != nil || r.Last < s.next || r.First > s.last {
			continue
		}
		var data []byte
		wanted := want(r.Span)
		if wanted {
			data, err = r.data()
			if err != nil {
				continue
			}
		}
		if !s.loseUpTo(r.First) || (wanted && !s.yield(Run{Span: r.Span, Data: data}, nil)) {
			return false
		}
		s.next = r.Last + 1
	}
	return s.loseUpTo(from.Last + 1)
}

// segmentFrom returns the first segment that reaches a position, or an empty one.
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

// records takes a whole segment at once, as the library loads nothing less and
// two readers would otherwise evict each other's at every run. What it cannot
// find is left out.
func (l *Log) records(s segment) (records [][]byte, err error) {
	err = l.use(func() error {
		library, err := l.open()
		if err != nil {
			return err
		}
		defer func() { _ = recover() }() // The library indexes past the end of a segment that was cut short.
		for number := s.Number; number < s.Number+s.Records; number++ {
			raw, err := library.Read(number)
			if errors.Is(err, tidwall.ErrCorrupt) || errors.Is(err, tidwall.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
				break
			} else if err != nil {
				return err
			}
			records = append(records, raw)
		}
		return nil
	})
	return records, err
}
