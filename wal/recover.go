package wal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Tear describes an unfinished write that Open dropped. It was never synced,
// unless a write that RecordSynced had yet to cover has rotted, which looks the same.
type Tear struct {
	Path   string
	Offset int64
	// SavedAs is a file that holds the dropped bytes.
	SavedAs string

	dropped []byte
}

var tearFormat = disk.Format{Magic: "BOBBINTR", Version: 1}

// recovery reads the whole log before it changes any of it.
type recovery struct {
	files *directory
	visit func(Position, []byte) error
	input *bufio.Reader
	body  []byte

	ends     map[uint64]int64
	unproven []extent
	stopped  *disk.DamageError // where the records ran out, should more follow
	tear     *Tear
	strays   []string
}

// extent is a run of valid records that no later record shows to be synced.
type extent struct {
	segment  uint64
	from, to int64
}

func readLog(files *directory, from Position, visit func(Position, []byte) error) (*recovery, error) {
	m := files.manifest
	if from.Segment < m.WholeFrom || from.Segment >= m.NextID {
		return nil, &disk.DamageError{
			Path:   filepath.Join(files.dir, manifestName),
			Reason: fmt.Sprintf("the log is needed from segment %d, but is whole only from %d to %d", from.Segment, m.WholeFrom, m.NextID-1),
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
	r.input, r.body = nil, nil // Thousands of logs may wait for their repair.
	r.strays, err = r.findStrays()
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

// scanOpen reads a segment whose end the manifest does not know.
func (r *recovery) scanOpen(s segment, file disk.File, start, size int64) error {
	last, sealed, err := r.scan(s, file, start, size)
	if err != nil {
		return err
	}
	if last.to < s.Synced {
		return r.damage(s, last.to, fmt.Sprintf("the sound records end there, but were synced up to offset %d", s.Synced))
	}
	r.ends[s.ID] = last.to
	r.unproven = append(r.unproven, last)
	if sealed {
		return nil
	}
	if r.stopped == nil {
		r.stopped = r.damage(s, last.to, "a record fails its checksum, and later ones show that it was synced")
	}
	return r.examineRest(s, file, last.to, size)
}

// scan visits valid records between two offsets, and returns the extent from
// the last sync that they prove to their end.
func (r *recovery) scan(s segment, file disk.File, start, limit int64) (last extent, sealed bool, err error) {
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
		if r.stopped != nil {
			return last, false, r.stopped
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

// examineRest looks past the last valid record. A header there that was
// written after a sync of the bad spot proves damage; any other is a tear.
func (r *recovery) examineRest(s segment, file disk.File, end, size int64) error {
	const window = 1 << 20
	marker := binary.LittleEndian.AppendUint32(nil, s.marker())
	buffer, tornTo := make([]byte, min(window+recordHeaderSize, size-end)), end
	for base := end; base+recordHeaderSize <= size; base += window {
		data := buffer[:min(int64(len(buffer)), size-base)]
		if err := disk.ReadFull(file, r.files.path(s.ID), data, base); err != nil {
			return err
		}
		if base == end && (s.hasMarker(data) || s.hasHeaderSum(data, end)) {
			tornTo = end + window // The header is damaged, so its length is unknown.
		}
		for at := bytes.Index(data, marker); at >= 0 && at+recordHeaderSize <= len(data); {
			offset := base + int64(at)
			if header, valid := s.parseHeader(data[at:], offset); valid {
				if header.synced > end || r.stopped.Path != r.files.path(s.ID) {
					return r.stopped
				}
				tornTo = offset + recordHeaderSize + header.length
			}
			skip := bytes.Index(data[at+1:], marker)
			if skip < 0 {
				break
			}
			at += 1 + skip
		}
	}
	if tornTo == end {
		return nil
	}
	path := r.files.path(s.ID)
	r.tear = &Tear{Path: path, Offset: end, SavedAs: path + ".torn", dropped: make([]byte, min(tornTo, size)-end)}
	return disk.ReadFull(file, path, r.tear.dropped, end)
}

// findStrays lists files that a crash left outside the manifest. One that is
// newer than the manifest and holds records means that the manifest is stale.
func (r *recovery) findStrays() (strays []string, err error) {
	names, err := r.files.options.FS.List(r.files.dir)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		id, err := strconv.ParseUint(strings.TrimSuffix(name, segmentSuffix), 10, 64)
		if err != nil || name != segmentName(id) || r.files.manifest.find(id) != nil {
			continue
		}
		if id >= r.files.manifest.NextID {
			if err := r.files.withFile(id, func(file disk.File) error { return r.checkUnused(id, file) }); err != nil {
				return nil, err
			}
		}
		strays = append(strays, r.files.path(id))
	}
	return strays, nil
}

func (r *recovery) checkUnused(id uint64, file disk.File) error {
	head := make([]byte, segmentHeaderSize+recordHeaderSize)
	if _, err := file.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	s := segment{ID: id, Salt: binary.LittleEndian.Uint64(head[segmentHeaderSize-8:])}
	if _, valid := s.parseHeader(head[segmentHeaderSize:], segmentHeaderSize); valid && bytes.HasPrefix(head, s.header()) {
		return r.damage(s, segmentHeaderSize, "it holds records, but the manifest is older and does not list it")
	}
	return nil
}

// repair closes every segment where its valid records end.
func (r *recovery) repair() error {
	fs := r.files.options.FS
	if len(r.strays) > 0 {
		// The manifest that unlisted them may not have reached the disk yet.
		if err := fs.SyncDir(r.files.dir); err != nil {
			return err
		}
	}
	for _, path := range r.strays {
		if err := fs.Remove(path); err != nil {
			return err
		}
	}
	for _, run := range r.unproven {
		if err := r.files.withFile(run.segment, func(file disk.File) error { return r.rewrite(file, run) }); err != nil {
			return err
		}
	}
	if r.tear != nil {
		err := disk.Replace(fs, r.tear.SavedAs, func(w io.Writer) error {
			_, err := w.Write(append(tearFormat.Append(nil), r.tear.dropped...))
			return err
		})
		r.tear.dropped = nil
		if err != nil {
			return err
		}
	}
	if len(r.ends) > 0 {
		// This is saved along with the ends, after which the log looks closed.
		r.files.edit(func(m *manifest) { m.ResumedAt = m.NextID })
	}
	for id, end := range r.ends {
		r.files.noteEnd(id, end)
	}
	return r.files.trim()
}

// rewrite stores a run again. After a failed sync the kernel still serves the
// lost pages from its cache, and will not write them unless they change.
func (r *recovery) rewrite(file disk.File, run extent) error {
	data := make([]byte, run.to-run.from)
	if err := disk.ReadFull(file, r.files.path(run.segment), data, run.from); err != nil {
		return err
	}
	if _, err := file.WriteAt(data, run.from); err != nil {
		return err
	}
	return file.Sync()
}
