package wal

import (
	"errors"
	"path/filepath"
	"strings"
)

// Retire begins a segment whose file has held nothing before, and returns its id. No
// earlier segment is recycled any more. So once they are all released, and RemoveLeftovers
// has run, no file has a byte that was appended before this call.
func (l *Log) Retire() (first uint64, err error) {
	if l.failure != nil {
		return 0, l.failure
	}
	if err := l.dropNext(); err != nil {
		return 0, err
	}
	if err := l.files.endRecycling(); err != nil {
		return 0, err
	}
	err = l.rollToSmall()
	return l.active.ID, err
}

func (d *directory) endRecycling() error {
	d.changing.Lock()
	defer d.changing.Unlock()
	d.recycleFrom = d.edit(func(*manifest) {}).NextID
	return d.removeSpares()
}

// RemoveLeftovers durably removes the files of torn writes, and those of retired segments
// that are released but could not be removed then.
func (l *Log) RemoveLeftovers() error {
	d := l.files
	d.changing.Lock()
	defer d.changing.Unlock()
	names, err := d.options.FS.List(d.dir)
	for _, name := range names {
		id, isSegment := parseSegmentName(name)
		_, listed := d.lookUp(id)
		if strings.Contains(name, segmentSuffix+tornSuffix) || (isSegment && !listed && id < d.recycleFrom) {
			err = errors.Join(err, d.options.FS.Remove(filepath.Join(d.dir, name)))
		}
	}
	return errors.Join(err, d.options.FS.SyncDir(d.dir))
}
