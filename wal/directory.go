package wal

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	manifestName  = "manifest"
	segmentSuffix = ".seg"
	maxSpares     = 4
)

var manifestFormat = disk.Format{Magic: "BOBBINMF", Version: 1}

// manifest says which files make up the log. A segment is listed before its
// first record is written, and unlisted before it is reused or removed.
type manifest struct {
	// WholeFrom is the segment from which no record has been released.
	WholeFrom uint64    `json:"wholeFrom"`
	NextID    uint64    `json:"nextId"`
	Segments  []segment `json:"segments"`
	// ResumedAt is the first segment after the last run that ended without a Close.
	ResumedAt uint64 `json:"resumedAt,omitempty"`
}

func (m *manifest) find(id uint64) *segment {
	i, found := slices.BinarySearchFunc(m.Segments, id, func(s segment, id uint64) int { return cmp.Compare(s.ID, id) })
	if !found {
		return nil
	}
	return &m.Segments[i]
}

// directory owns the manifest, and the making and removing of segment files.
type directory struct {
	dir     string
	options Options

	// changing is held across the disk work of one change, and guards spares.
	changing sync.Mutex
	spares   []uint64

	// mu is never held across disk work, as commits and reads take it.
	mu       sync.Mutex
	manifest manifest
}

func createDirectory(dir string, options Options) error {
	if err := options.FS.MakeDir(dir); err != nil {
		return err
	}
	names, err := options.FS.List(dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(names, func(name string) bool { return name == manifestName || filepath.Ext(name) == segmentSuffix }) {
		return fmt.Errorf("wal: %s already holds a log", dir)
	}
	return manifestFormat.Save(options.FS, filepath.Join(dir, manifestName), manifest{NextID: 1})
}

func loadDirectory(dir string, options Options) (*directory, error) {
	d, path := &directory{dir: dir, options: options}, filepath.Join(dir, manifestName)
	err := manifestFormat.Load(options.FS, path, &d.manifest)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &disk.DamageError{Path: path, Reason: "it is missing"}
	}
	return d, err
}

func (d *directory) path(id uint64) string { return filepath.Join(d.dir, segmentName(id)) }

// edit changes the manifest in memory and returns a copy of the result.
func (d *directory) edit(change func(*manifest)) manifest {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.manifest)
	result := d.manifest
	result.Segments = slices.Clone(result.Segments)
	return result
}

func (d *directory) save(m manifest) error {
	return manifestFormat.Save(d.options.FS, filepath.Join(d.dir, manifestName), m)
}

func (d *directory) lookUp(id uint64) (segment, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if found := d.manifest.find(id); found != nil {
		return *found, true
	}
	return segment{}, false
}

func (d *directory) list() []Segment {
	d.mu.Lock()
	defer d.mu.Unlock()
	segments := make([]Segment, len(d.manifest.Segments))
	for i, s := range d.manifest.Segments {
		segments[i] = Segment{ID: s.ID, Bytes: s.Size}
	}
	return segments
}

// noteEnd closes a segment whose records are durable. The manifest on disk
// learns of it with its next change; until then the seal says the same.
func (d *directory) noteEnd(id uint64, end int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.manifest.find(id)
	s.End, s.Size, s.Synced = end, max(s.Size, end), 0
}

// prepare makes and lists a segment of about the given size, whose blocks
// already exist on disk: syncing an overwrite is much cheaper than an append.
func (d *directory) prepare(size int64) (*segmentWriter, error) {
	d.changing.Lock()
	defer d.changing.Unlock()
	var salt [8]byte
	_, _ = rand.Read(salt[:]) // It never fails.
	w := &segmentWriter{offset: segmentHeaderSize, synced: segmentHeaderSize}
	w.Salt, w.Size = binary.LittleEndian.Uint64(salt[:]), min(size, d.options.SegmentBytes)
	d.edit(func(m *manifest) { w.ID, m.NextID = m.NextID, m.NextID+1 })

	if err := d.makeFile(w); err != nil {
		_ = d.options.FS.Remove(d.path(w.ID)) // If it stays, Open removes it.
		return nil, err
	}
	if err := d.save(d.edit(func(m *manifest) { m.Segments = append(m.Segments, w.segment) })); err != nil {
		// The manifest on disk may list the file, so it stays, closed and empty.
		d.noteEnd(w.ID, segmentHeaderSize)
		return nil, errors.Join(err, w.file.Close())
	}
	return w, nil
}

func (d *directory) makeFile(w *segmentWriter) (err error) {
	fs, path := d.options.FS, d.path(w.ID)
	reuse := w.Size == d.options.SegmentBytes && len(d.spares) > 0
	if reuse {
		spare := d.spares[0]
		d.spares = d.spares[1:]
		if err := fs.Rename(d.path(spare), path); err != nil {
			return err
		}
		w.file, err = fs.Open(path)
	} else {
		w.file, err = fs.Create(path)
	}
	if err != nil {
		return err
	}
	if !reuse {
		err = d.writeAhead(w)
	}
	if err == nil {
		_, err = w.file.WriteAt(w.header(), 0)
	}
	if err == nil {
		err = errors.Join(w.file.Sync(), fs.SyncDir(d.dir))
	}
	if err != nil {
		return errors.Join(err, w.file.Close())
	}
	return nil
}

var zeros [minSegmentBytes]byte

// writeAhead syncs in steps, so that commits never queue behind much of it.
func (d *directory) writeAhead(w *segmentWriter) error {
	space, err := d.options.FS.Space(d.dir)
	if err != nil {
		return err
	}
	w.Size = max(minSegmentBytes, min(w.Size, space.Free/8))
	for offset := int64(0); offset < w.Size; offset += minSegmentBytes {
		if offset > 0 && offset%(1<<20) == 0 {
			if err := w.file.Sync(); err != nil {
				return err
			}
		}
		if _, err := w.file.WriteAt(zeros[:min(minSegmentBytes, w.Size-offset)], offset); err != nil {
			return err
		}
	}
	return nil
}

func (d *directory) release(before uint64, keep func(uint64) bool) error {
	d.changing.Lock()
	defer d.changing.Unlock()
	released, err := d.unlist(before, func(s segment) bool { return s.ID < before && !keep(s.ID) })
	for _, s := range released {
		if s.Size >= d.options.SegmentBytes && len(d.spares) < maxSpares {
			d.spares = append(d.spares, s.ID)
		} else {
			err = errors.Join(err, d.options.FS.Remove(d.path(s.ID)))
		}
	}
	return err
}

// unlist durably takes segments out of the manifest, and returns them.
func (d *directory) unlist(wholeFrom uint64, unwanted func(segment) bool) (unlisted []segment, err error) {
	err = d.save(d.edit(func(m *manifest) {
		m.WholeFrom = max(m.WholeFrom, wholeFrom)
		m.Segments = slices.DeleteFunc(m.Segments, func(s segment) bool {
			if unwanted(s) {
				unlisted = append(unlisted, s)
			}
			return unwanted(s)
		})
	}))
	if err != nil {
		// They may still be listed on disk. Listing them again lets a later
		// call, which may find room for the manifest, free them.
		d.edit(func(m *manifest) {
			m.Segments = append(m.Segments, unlisted...)
			slices.SortFunc(m.Segments, func(a, b segment) int { return cmp.Compare(a.ID, b.ID) })
		})
		return nil, err
	}
	return unlisted, nil
}

// trim frees what holds no record: spares, empty segments, and the unused
// tails of closed ones.
func (d *directory) trim() error {
	d.changing.Lock()
	defer d.changing.Unlock()
	var oversized []segment
	d.edit(func(m *manifest) {
		for i := range m.Segments {
			if s := &m.Segments[i]; s.End > segmentHeaderSize && s.End < s.Size {
				s.Size = s.End
				oversized = append(oversized, *s)
			}
		}
	})
	empty, err := d.unlist(0, func(s segment) bool { return s.End == segmentHeaderSize })
	if err != nil {
		return err
	}
	for _, s := range empty {
		d.spares = append(d.spares, s.ID)
	}
	for _, id := range d.spares {
		err = errors.Join(err, d.options.FS.Remove(d.path(id)))
	}
	d.spares = nil
	for _, s := range oversized {
		err = errors.Join(err, d.withFile(s.ID, func(file disk.File) error {
			if err := file.Truncate(s.End); err != nil {
				return err
			}
			// A tail that came back after a power cut would never be cut again.
			return file.Sync()
		}))
	}
	return err
}

func (d *directory) withFile(id uint64, use func(disk.File) error) error {
	file, err := d.options.FS.Open(d.path(id))
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}
