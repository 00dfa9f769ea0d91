package wal

import (
	"cmp"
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

// manifest says which files make up the log. It is stored as JSON by disk.Format.Save.
type manifest struct {
	// CompleteFrom is the first segment from which the log can be replayed. Of the
	// segments before it, some or all have been released.
	CompleteFrom uint64    `json:"wholeFrom"`
	NextID       uint64    `json:"nextId"`
	Segments     []segment `json:"segments"`
	// ResumedAt is the first segment that was made after the last crash, which is any
	// stop without a Close.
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
	cache   cachePolicy

	// changing is held for the whole of one change to the files, disk work included. It
	// also guards spares, the released segments whose files wait to be recycled, and
	// recycleFrom, the first segment that may become one.
	changing    sync.Mutex
	spares      []uint64
	recycleFrom uint64

	// mu guards manifest. Commits and reads take it, so it is never held across disk
	// work.
	mu       sync.Mutex
	manifest manifest
}

// Create makes an empty log in dir, which must hold no log yet.
func Create(dir string, options Options) error {
	options = options.withDefaults()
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

// SegmentPath returns the name of a segment's file in the log at dir.
func SegmentPath(dir string, id uint64) string { return filepath.Join(dir, segmentName(id)) }

func (d *directory) path(id uint64) string { return SegmentPath(d.dir, id) }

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

// noteEnd marks a segment as closed at end. Its records must be durable. The manifest on
// disk gets the mark when it is next saved; until then, recovery finds the same end by
// reading the segment.
func (d *directory) noteEnd(id uint64, end int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.manifest.find(id)
	s.End, s.Size, s.Synced = end, max(s.Size, end), 0
}

// prepare makes a segment of about the given size and lists it in the manifest.
func (d *directory) prepare(size int64) (*segmentWriter, error) {
	d.changing.Lock()
	defer d.changing.Unlock()
	w := &segmentWriter{offset: segmentHeaderSize, synced: segmentHeaderSize}
	w.Salt, w.Size = disk.RandomUint64(), min(size, d.options.SegmentBytes)
	d.edit(func(m *manifest) { w.ID, m.NextID = m.NextID, m.NextID+1 })

	if err := d.makeFile(w); err != nil {
		_ = d.options.FS.Remove(d.path(w.ID)) // If it stays, Open removes it.
		return nil, err
	}
	listed := d.edit(func(m *manifest) { m.Segments = append(m.Segments, w.segment) })
	if err := d.save(listed); err != nil {
		// The manifest on disk may list the file, so it stays, closed and empty.
		d.noteEnd(w.ID, segmentHeaderSize)
		return nil, errors.Join(err, w.file.Close())
	}
	return w, nil
}

// makeFile durably creates w's file, with its header. A full-size segment recycles a
// spare file if there is one. The old records in it do no harm, as they fail the new
// salt's checksums.
func (d *directory) makeFile(w *segmentWriter) (err error) {
	fs, path, open := d.options.FS, d.path(w.ID), d.options.FS.Create
	reuse := w.Size == d.options.SegmentBytes && len(d.spares) > 0
	if reuse {
		spare := d.spares[0]
		d.spares = d.spares[1:]
		if err := fs.Rename(d.path(spare), path); err != nil {
			return err
		}
		open = fs.Open
	}
	w.file, err = open(path)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, w.file.Close())
		}
	}()
	if !reuse {
		if err := d.preallocate(w); err != nil {
			return err
		}
	}
	if _, err := w.file.WriteAt(w.header(), 0); err != nil {
		return err
	}
	if err := w.file.Sync(); err != nil {
		return err
	}
	return fs.SyncDir(d.dir)
}

var zeros [minSegmentBytes]byte

// preallocate fills a new file with zeros, taking at most an eighth of the free space. It
// syncs after each MiB, so that a commit's sync never waits behind much of it.
func (d *directory) preallocate(w *segmentWriter) error {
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
		d.cache.noteUse(s.ID)
		if d.isRecyclable(s) && len(d.spares) < maxSpares {
			d.spares = append(d.spares, s.ID)
		} else {
			err = errors.Join(err, d.options.FS.Remove(d.path(s.ID)))
		}
	}
	return err
}

// isRecyclable is false for a file that may have been evicted. A commit that overwrote part
// of a page there would first wait for the disk to read the rest.
func (d *directory) isRecyclable(s segment) bool {
	return s.ID >= d.recycleFrom && s.Size >= d.options.SegmentBytes && !d.cache.mayBeEvicted(s.ID)
}

// unlist takes the unwanted segments out of the manifest, saves it, and returns them.
func (d *directory) unlist(completeFrom uint64, unwanted func(segment) bool) (unlisted []segment, err error) {
	err = d.save(d.edit(func(m *manifest) {
		m.CompleteFrom = max(m.CompleteFrom, completeFrom)
		m.Segments = slices.DeleteFunc(m.Segments, func(s segment) bool {
			if unwanted(s) {
				unlisted = append(unlisted, s)
			}
			return unwanted(s)
		})
	}))
	if err != nil {
		// The manifest on disk may still list them, so their files must stay. List them
		// again, so that a later call can free them once the manifest can be saved.
		d.edit(func(m *manifest) {
			m.Segments = append(m.Segments, unlisted...)
			slices.SortFunc(m.Segments, func(a, b segment) int { return cmp.Compare(a.ID, b.ID) })
		})
		return nil, err
	}
	return unlisted, nil
}

// trim frees the space that holds no record: spare files, empty segments, and the unused
// tails of closed segments. The manifest gets the smaller sizes before the files shrink,
// since a file shorter than its listed size counts as damaged.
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
	err = d.removeSpares()
	for _, s := range oversized {
		err = errors.Join(err, d.withFile(s.ID, func(file disk.File) error {
			if err := file.Truncate(s.End); err != nil {
				return err
			}
			// Without a sync, a power cut could bring the tail back. The manifest has the
			// smaller size already, so no later trim would notice.
			return file.Sync()
		}))
	}
	return err
}

func (d *directory) removeSpares() (err error) {
	for _, id := range d.spares {
		err = errors.Join(err, d.options.FS.Remove(d.path(id)))
	}
	d.spares = nil
	return err
}

func (d *directory) withFile(id uint64, use func(disk.File) error) error {
	return disk.WithFile(d.options.FS, d.path(id), use)
}
