package store

import (
	"errors"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Plant makes a replica of the snapshot that next gives, in a directory that
// holds none. The replica gets the roster of its birth, and not the snapshot's.
func Plant(files disk.FS, dir string, birth Birth, next func() ([]byte, error)) (*Received, error) {
	if err := Create(files, dir, birth); err != nil {
		return nil, err
	}
	found, err := Recover(dir, Options{FS: files, SegmentBytes: MaxSegmentBytes, RetryWrite: func(error) bool { return false }})
	if err != nil {
		return nil, err
	}
	s, err := found.Resume()
	if err != nil {
		return nil, err
	}
	received, err := s.Receive(next)
	if err == nil {
		received.Roster = birth.Roster
		err = s.Install(received)
	}
	return received, errors.Join(err, s.Close())
}

// Skim reads a snapshot to its end, and keeps all but its payloads.
func Skim(next func() ([]byte, error)) (*Received, error) {
	r := &receiver{next: next, Received: Received{State: state.New(state.Caps{})}}
	return &r.Received, r.run()
}
