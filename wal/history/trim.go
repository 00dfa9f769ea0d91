package history

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// Trim removes the segments that hold nothing after a position. While a Copy
// runs it removes none.
func (l *Log) Trim(through uint64) error {
	return l.use(func() error {
		for l.copies == 0 && len(l.segments) > 0 && l.segments[0].Records > 0 && l.segments[0].Last <= through {
			if len(l.segments) == 1 {
				if err := l.beginSegment(); err != nil {
					return err
				}
			}
			if err := l.remove(0); err != nil {
				return err
			}
		}
		return nil
	})
}

// remove syncs each removal: a power cut could otherwise keep a later one and
// undo an earlier, which would leave a hole.
func (l *Log) remove(place int) error {
	if err := errors.Join(l.rest(), l.fs.Remove(l.path(l.segments[place].Number))); err != nil {
		return err
	}
	l.segments = slices.Delete(l.segments, place, place+1)
	return l.fs.SyncDir(l.dir)
}

// Rewind durably removes the runs that hold anything after a position.
func (l *Log) Rewind(through uint64) error {
	return l.use(func() (err error) {
		if l.last() <= through {
			return nil
		}
		for len(l.segments) > 1 && (l.tail().Records == 0 || l.tail().First > through) {
			if err := l.remove(len(l.segments) - 1); err != nil {
				return err
			}
		}
		*l.tail(), err = l.survey(l.tail().Number, through)
		if err != nil {
			return err
		}
		return errors.Join(l.rest(), l.cutTail())
	})
}

// Copy hands put the files of the log as it stands at the call, while appends go on.
func (l *Log) Copy(put func(name string, size int64, content io.Reader) error) error {
	var segments []segment
	var index []byte
	err := l.use(func() error {
		segments = slices.Clone(l.segments)
		if len(segments) > 0 {
			if file, err := l.fs.Open(l.indexPath()); err == nil { // The copy can do without.
				defer file.Close()
				index, _ = io.ReadAll(io.NewSectionReader(file, 0, maxRunBytes))
			}
		}
		l.copies++
		return nil
	})
	if err != nil {
		return err
	}
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.copies--
	}()
	for _, s := range segments {
		if err := l.copySegment(s, put); err != nil {
			return err
		}
	}
	if len(index) == 0 {
		return nil
	}
	return put(indexName, int64(len(index)), bytes.NewReader(index))
}

func (l *Log) copySegment(s segment, put func(string, int64, io.Reader) error) error {
	file, err := l.fs.Open(l.path(s.Number))
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return err
	}
	size = min(size, s.Bytes)
	return put(segmentName(s.Number), size, io.NewSectionReader(file, 0, size))
}
