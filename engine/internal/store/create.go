package store

import (
	"errors"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal/crypt"
)

// CreateFromSnapshot makes a replica, in a directory that holds none, from the blocks
// that next returns. The replica gets the members in bootstrap, and not those in the
// snapshot. Amend, unless it is nil, may change the state before that is saved.
func CreateFromSnapshot(files crypt.Files, dir string, bootstrap Bootstrap, next func() ([]byte, error), amend func(*state.State)) (*Received, error) {
	if err := Create(files, dir, bootstrap); err != nil {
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
	if err == nil && amend != nil {
		amend(received.State)
	}
	if err == nil {
		received.Membership = bootstrap.Membership
		err = s.Install(received)
	}
	return received, errors.Join(err, s.Close())
}

// SkimSnapshot reads a snapshot to its end and returns its state. It discards the
// payloads.
func SkimSnapshot(next func() ([]byte, error)) (*Received, error) {
	r := &receiver{next: next, Received: Received{State: state.New(state.Caps{})}}
	return &r.Received, r.run()
}
