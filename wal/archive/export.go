package archive

import (
	"errors"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// RawChunk is a chunk that another log can take without decompressing it. It is clear, as
// each log has keys of its own.
type RawChunk struct{ record record }

// ParseRawChunk verifies the bytes that Export gave. The result points into them.
func ParseRawChunk(raw []byte) (RawChunk, error) {
	r, err := parseRecord("a chunk of another log", raw)
	if err == nil {
		r, err = r.decrypt(nil)
	}
	return RawChunk{r}, err
}

// Span says what the chunk holds.
func (p RawChunk) Span() Span { return p.record.Span }

// Decompress returns the chunk with its data.
func (p RawChunk) Decompress() (Chunk, error) {
	data, err := p.record.decompress()
	return Chunk{Span: p.record.Span, Data: data}, err
}

// Export calls put, in order, with the bytes of each chunk that holds a position
// from first to last. It leaves out damaged chunks.
func (l *Log) Export(first, last uint64, put func(raw []byte) error) error {
	for first <= last {
		found, err := l.segmentFrom(first)
		if err != nil || found.Records == 0 {
			return err
		}
		records, err := l.records(found)
		if err != nil {
			return err
		}
		for _, raw := range records {
			r, err := parseRecord(l.path(found.Number), raw)
			if errors.Is(err, disk.ErrUnknownFormat) {
				return err
			}
			if err != nil || r.Last < first || r.First > last {
				continue
			}
			r, err = r.decrypt(l.fs.Keys)
			if err != nil {
				continue
			}
			if err := put(r.encode(nil)); err != nil {
				return err
			}
		}
		first = found.Last + 1
	}
	return nil
}

// Import is Append for a chunk that another log has exported.
func (l *Log) Import(p RawChunk, full func(Segment) bool) error {
	return l.appendRecord(p.record, full)
}
