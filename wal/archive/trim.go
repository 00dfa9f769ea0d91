package archive

import (
	"bytes"
	"io"
	"slices"

	"github.com/bobbin-queue/bobbin/wal/disk"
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

// remove deletes one segment. It syncs the directory each time: otherwise a power cut
// could keep a later removal and undo an earlier one, which would leave a hole.
func (l *Log) remove(place int) error {
	if err := l.closeLibrary(); err != nil {
		return err
	}
	if err := l.fs.Remove(l.path(l.segments[place].Number)); err != nil {
		return err
	}
	l.segments = slices.Delete(l.segments, place, place+1)
	return l.fs.SyncDir(l.dir)
}

// Rewind durably removes the chunks that hold anything after a position.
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
		*l.tail(), err = l.scanSegment(l.tail().Number, through)
		if err != nil {
			return err
		}
		if err := l.closeLibrary(); err != nil {
			return err
		}
		return l.cutTail()
	})
}

// Copy calls put with each file of the log as it stands at the call. Appends can go on
// meanwhile.
func (l *Log) Copy(put func(name string, size int64, content io.Reader) error) error {
	var segments []segment
	var index []byte
	err := l.use(func() error {
		segments = slices.Clone(l.segments)
		if len(segments) > 0 {
			index, _ = disk.ReadFile(l.fs, l.indexPath()) // The copy can do without it.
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
		err := disk.WithContent(l.fs, l.path(s.Number), func(content *io.SectionReader) error {
			size := min(content.Size(), s.Bytes) // Leave out what has been appended since.
			return put(segmentName(s.Number), size, io.LimitReader(content, size))
		})
		if err != nil {
			return err
		}
	}
	if len(index) == 0 {
		return nil
	}
	return put(indexName, int64(len(index)), bytes.NewReader(index))
}
