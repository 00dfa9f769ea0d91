package archive

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// ErrCopying reports a call that cannot run beside a Copy.
var ErrCopying = errors.New("a backup is reading it")

// Encrypt rewrites the segments that have clear records, one at a time. Before each it
// calls proceed with the segment's size, and stops if that fails.
func (l *Log) Encrypt(proceed func(bytes int64) error) error {
	for next := uint64(1); ; {
		s, err := l.segmentFrom(next)
		if err != nil || s.Records == 0 {
			return err
		}
		encrypted, err := l.startsEncrypted(s.Number)
		if err == nil && !encrypted {
			err = proceed(s.Bytes)
			if err == nil {
				err = l.use(func() error { return l.encryptSegment(s.Number) })
			}
		}
		if err != nil {
			return err
		}
		next = s.Last + 1
	}
}

// startsEncrypted looks at the first record alone, since no clear one follows an encrypted one.
func (l *Log) startsEncrypted(number uint64) (encrypted bool, err error) {
	err = disk.WithContent(l.fs, l.path(number), func(content *io.SectionReader) error {
		head := make([]byte, min(content.Size(), binary.MaxVarintLen64+disk.FormatSize))
		_, err := io.ReadFull(content, head)
		_, lengthBytes := binary.Uvarint(head)
		encrypted = isEncrypted(head[max(lengthBytes, 0):])
		return err
	})
	return encrypted, err
}

func (l *Log) encryptSegment(number uint64) error {
	place := slices.IndexFunc(l.segments, func(s segment) bool { return s.Number == number })
	if place < 0 {
		return nil
	} else if l.copies > 0 {
		return ErrCopying
	}
	records, err := l.readRecords(l.segments[place])
	if err != nil {
		return err
	}
	var content []byte
	for _, raw := range records {
		raw, err = l.encryptRecord(raw)
		if err != nil {
			return err
		}
		content = append(binary.AppendUvarint(content, uint64(len(raw))), raw...)
	}
	if err := l.closeLibrary(); err != nil {
		return err
	}
	// The index has the segment's old size, so it must be gone before the new one is there.
	if err := l.fs.Remove(l.indexPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := l.fs.SyncDir(l.dir); err != nil {
		return err
	}
	err = disk.Replace(l.fs, l.path(number), func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
	if err != nil {
		return err
	}
	l.segments[place].Bytes = int64(len(content))
	return indexFormat.Save(l.fs, l.indexPath(), l.segments[:len(l.segments)-1])
}

// encryptRecord keeps only the place of a damaged record, which then still reads as damaged.
func (l *Log) encryptRecord(raw []byte) ([]byte, error) {
	r, err := parseRecord(l.dir, raw)
	if err == nil {
		r, err = r.decrypt(l.fs.Keys)
	}
	switch {
	case errors.Is(err, disk.ErrUnknownFormat):
		return nil, err
	case err != nil:
		return encryptedFormat.Append(nil), nil //nolint:nilerr // Damage must not stop the rest from being encrypted.
	}
	return r.encode(l.fs.Keys), nil
}
