package wal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// TornWrite describes the unfinished write that Open dropped from the end of the log.
// Damage to records that were synced just before a crash can look the same; see the
// package's documentation.
type TornWrite struct {
	Path   string
	Offset int64
	// SavedAs is a file that holds the dropped bytes.
	SavedAs string

	dropped []byte
}

const tornSuffix = ".torn"

// A ".torn" file is | Format | the dropped bytes |.
var tornFormat = disk.Format{Magic: "BOBBINTR", Version: 1}

// recovery is what a read of the whole log found, and so what repair has to do.
type recovery struct {
	files *directory
	visit func(Position, []byte) error
	input *bufio.Reader
	body  []byte

	// ends has, for each segment that the manifest lists as open, where its valid records
	// end.
	ends map[uint64]int64
	// unconfirmed has, for each of those segments, the valid records that nothing shows
	// to be synced.
	unconfirmed []extent
	// damageIfSynced names the first place that holds neither a valid record nor an end
	// record. It is the error to return if anything later proves that place to be synced.
	damageIfSynced *disk.DamageError // where the records ran out, should more follow
	torn           *TornWrite
	// orphans are the paths of segment files that the manifest does not list.
	orphans []string
}

// extent is a range of offsets in a segment.
type extent struct {
	segment  uint64
	from, to int64
}

// readLog checks every listed segment, and visits the records from a position on. It
// changes nothing.
func readLog(files *directory, from Position, visit func(Position, []byte) error) (*recovery, error) {
	m := files.manifest
	if from.Segment < m.CompleteFrom || from.Segment >= m.NextID {
		return nil, &disk.DamageError{
			Path:   filepath.Join(files.dir, manifestName),
			Reason: fmt.Sprintf("the log is needed from segment %d, but is whole only from %d to %d", from.Segment, m.CompleteFrom, m.NextID-1),
		}
	}
	r := &recovery{files: files, visit: visit, input: bufio.NewReaderSize(nil, 64<<10), ends: map[uint64]int64{}}
	for _, s := range m.Segments {
		err := files.withFile(s.ID, func(file disk.File) error { return r.readSegment(s, file, from) })
		if errors.Is(err, fs.ErrNotExist) {
			err = &disk.DamageError{Path: files.path(s.ID), Reason: "the manifest lists it, but it is missing"}
		}
		if err != nil {
			return nil, err
		}
	}
	var err error
	r.input, r.body = nil, nil // Free the buffers, as thousands of logs may be waiting for repair.
	r.orphans, err = r.findOrphans()
	return r, err
}

func (r *recovery) damage(s segment, offset int64, reason string) *disk.DamageError {
	return &disk.DamageError{Path: r.files.path(s.ID), Offset: offset, Reason: reason}
}

func (r *recovery) readSegment(s segment, file disk.File, from Position) error {
	size, err := r.checkFile(s, file)
	if err != nil || s.ID < from.Segment {
		return err
	}
	start := int64(segmentHeaderSize)
	if s.ID == from.Segment {
		start = max(start, from.Offset-recordHeaderSize)
	}
	if s.End == 0 {
		return r.scanOpen(s, file, start, size)
	}
	last, _, err := r.scan(s, file, start, s.End)
	if err == nil && last.to != s.End {
		return r.damage(s, last.to, "a record fails its checksum")
	}
	return err
}

// checkFile verifies that a file has the header and the size that the manifest expects.
func (r *recovery) checkFile(s segment, file disk.File) (size int64, err error) {
	path, header := r.files.path(s.ID), make([]byte, segmentHeaderSize)
	if err := disk.ReadFull(file, path, header, 0); err != nil {
		return 0, err
	}
	if err := segmentFormat.Check(path, header); err != nil {
		return 0, err
	}
	if !bytes.Equal(header, s.header()) {
		return 0, r.damage(s, disk.FormatSize, "it is not the segment that the manifest lists")
	}
	size, err = file.Size()
	if err == nil && size < s.Size {
		return 0, r.damage(s, size, fmt.Sprintf("the file ends there, but had %d bytes", s.Size))
	}
	return size, err
}

// scanOpen reads a segment whose end the manifest does not know, and decides whether its
// records stop at an end record, at a torn write or at damage.
func (r *recovery) scanOpen(s segment, file disk.File, start, size int64) error {
	last, hasEndRecord, err := r.scan(s, file, start, size)
	if err != nil {
		return err
	}
	if last.to < s.Synced {
		return r.damage(s, last.to, fmt.Sprintf("the sound records end there, but were synced up to offset %d", s.Synced))
	}
	r.ends[s.ID] = last.to
	r.unconfirmed = append(r.unconfirmed, last)
	if hasEndRecord {
		return nil
	}
	if r.damageIfSynced == nil {
		r.damageIfSynced = r.damage(s, last.to, "a record fails its checksum, and later ones show that it was synced")
	}
	return r.examineRest(s, file, last.to, size)
}

// scan visits the valid records between two offsets, and reports whether an end record
// follows them. The extent that it returns ends after the last valid record, and starts
// at the highest offset that any of them shows to be synced.
func (r *recovery) scan(s segment, file disk.File, start, limit int64) (last extent, hasEndRecord bool, err error) {
	last = extent{segment: s.ID, from: start, to: start}
	if start > limit {
		return last, false, r.damage(s, limit, fmt.Sprintf("the records end there, but reached offset %d", start))
	}
	r.input.Reset(io.NewSectionReader(file, start, limit-start))
	raw := make([]byte, recordHeaderSize)
	for last.to+recordHeaderSize <= limit {
		if _, err := io.ReadFull(r.input, raw); err != nil {
			return last, false, err
		}
		header, valid := s.parseHeader(raw, last.to)
		bodyAt := last.to + recordHeaderSize
		if !valid || bodyAt+header.length > limit {
			break
		}
		if r.damageIfSynced != nil { // A record here proves that the earlier segment was synced to its end.
			return last, false, r.damageIfSynced
		}
		if header.length == 0 {
			return last, true, nil
		}
		r.body = slices.Grow(r.body[:0], int(header.length))[:header.length]
		if _, err := io.ReadFull(r.input, r.body); err != nil {
			return last, false, err
		}
		if s.bodySum(r.body) != header.bodySum {
			break
		}
		if err := r.visit(Position{Segment: s.ID, Offset: bodyAt}, r.body); err != nil {
			return last, false, fmt.Errorf("%s, record at offset %d: %w", r.files.path(s.ID), last.to, err)
		}
		last.from, last.to = max(last.from, header.synced), bodyAt+header.length
	}
	return last, false, nil
}

// examineRest searches a segment from end, where its valid records stop, for the headers
// of later records. A header that was written after end had been synced proves damage.
// Any other belongs to a torn write, whose bytes examineRest keeps for repair to save.
func (r *recovery) examineRest(s segment, file disk.File, end, size int64) error {
	const window = 1 << 20
	buffer, tornTo := make([]byte, min(window+recordHeaderSize, size-end)), end
	for base := end; base+recordHeaderSize <= size; base += window {
		data := buffer[:min(int64(len(buffer)), size-base)]
		if err := disk.ReadFull(file, r.files.path(s.ID), data, base); err != nil {
			return err
		}
		if base == end && (s.hasMarker(data) || s.hasHeaderSum(data, end)) {
			tornTo = end + window // The header is damaged, so its length is unknown.
		}
		for offset, header := range s.headersIn(data, base) {
			stoppedInEarlierSegment := r.damageIfSynced.Path != r.files.path(s.ID)
			if header.synced > end || stoppedInEarlierSegment {
				return r.damageIfSynced
			}
			tornTo = offset + recordHeaderSize + header.length
		}
	}
	if tornTo == end {
		return nil
	}
	path := r.files.path(s.ID)
	r.torn = &TornWrite{Path: path, Offset: end, SavedAs: path + tornSuffix, dropped: make([]byte, min(tornTo, size)-end)}
	return disk.ReadFull(file, path, r.torn.dropped, end)
}

// findOrphans lists the segment files that a crash left outside the manifest. A segment
// is listed before it gets a record, so an orphan that is newer than the manifest and has
// one means that the manifest was replaced by an old copy. That is damage.
func (r *recovery) findOrphans() (orphans []string, err error) {
	names, err := r.files.options.FS.List(r.files.dir)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		id, isSegment := parseSegmentName(name)
		if !isSegment || r.files.manifest.find(id) != nil {
			continue
		}
		if id >= r.files.manifest.NextID {
			if err := r.files.withFile(id, func(file disk.File) error { return r.checkUnused(id, file) }); err != nil {
				return nil, err
			}
		}
		orphans = append(orphans, r.files.path(id))
	}
	return orphans, nil
}

// checkUnused fails if an unlisted segment starts with a record.
func (r *recovery) checkUnused(id uint64, file disk.File) error {
	head := make([]byte, segmentHeaderSize+recordHeaderSize)
	if _, err := file.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	s := segmentWithHeader(id, head)
	if _, valid := s.parseHeader(head[segmentHeaderSize:], segmentHeaderSize); valid && bytes.HasPrefix(head, s.header()) {
		return r.damage(s, segmentHeaderSize, "it holds records, but the manifest is older and does not list it")
	}
	return nil
}

// repair closes every open segment where its valid records end. Saving the manifest is
// the step that decides: all before it can be repeated after another crash.
func (r *recovery) repair() error {
	fs := r.files.options.FS
	if len(r.orphans) > 0 {
		// The manifest that does not list them may not be durable yet. Without this sync,
		// a power cut could keep the removals and bring back a manifest that needs the
		// files.
		if err := fs.SyncDir(r.files.dir); err != nil {
			return err
		}
	}
	for _, path := range r.orphans {
		if err := fs.Remove(path); err != nil {
			return err
		}
	}
	for _, records := range r.unconfirmed {
		if err := r.files.withFile(records.segment, func(file disk.File) error { return r.rewrite(file, records) }); err != nil {
			return err
		}
	}
	if r.torn != nil {
		err := disk.Replace(fs, r.torn.SavedAs, func(w io.Writer) error {
			_, err := w.Write(append(tornFormat.Append(nil), r.torn.dropped...))
			return err
		})
		r.torn.dropped = nil
		if err != nil {
			return err
		}
	}
	if len(r.ends) > 0 {
		// Once the ends are saved the log looks as if it had been closed properly, so the
		// same save must record that there was a crash.
		r.files.edit(func(m *manifest) { m.ResumedAt = m.NextID })
	}
	for id, end := range r.ends {
		r.files.noteEnd(id, end)
	}
	return r.files.trim()
}

// rewrite writes an extent again and syncs it. A sync alone would not do: after a failed
// sync, the kernel keeps serving the lost pages from its cache and regards them as clean.
func (r *recovery) rewrite(file disk.File, records extent) error {
	data := make([]byte, records.to-records.from)
	if err := disk.ReadFull(file, r.files.path(records.segment), data, records.from); err != nil {
		return err
	}
	if _, err := file.WriteAt(data, records.from); err != nil {
		return err
	}
	return file.Sync()
}
