package history

import (
	"errors"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Packed is a run as it is stored, which another log can take without decoding it.
type Packed struct {
	raw    []byte
	record record
}

// ParsePacked checks the bytes that Export gave. The result points into them.
func ParsePacked(raw []byte) (Packed, error) {
	r, err := parseRecord("a run of another log", raw)
	if err == nil && !r.intact() {
		err = errDamaged
	}
	return Packed{raw, r}, err
}

// Span says what the run holds.
func (p Packed) Span() Span { return p.record.Span }

// Unpack decodes the run.
func (p Packed) Unpack() (Run, error) {
	data, err := p.record.data()
	return Run{Span: p.record.Span, Data: data}, err
}

// Export hands put, in order and as they are stored, the runs that hold positions
// from first to last. It leaves out those that are damaged.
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
			packed, err := ParsePacked(raw)
			if errors.Is(err, disk.ErrUnknownFormat) {
				return err
			}
			if err != nil || packed.record.Last < first || packed.record.First > last {
				continue
			}
			if err := put(raw); err != nil {
				return err
			}
		}
		first = found.Last + 1
	}
	return nil
}

// Import is Append for a run of another log.
func (l *Log) Import(p Packed, full func(Segment) bool) error {
	return l.appendRecord(p.record.Span, p.raw, full)
}
