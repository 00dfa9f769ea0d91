package engine

import (
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
)

// room is the memory and the disk space that a send has reserved until it is answered.
type room struct {
	replica *replica.Replica
	bytes   int64
	// diskFull is no refusal yet: a retry or a duplicate stores nothing, and still gets its answer.
	diskFull bool
}

// admit reserves room for a send. One that replaces as many messages as it stores
// adds nothing to the index, and may be how a backlog is worked off.
func (s *Spool) admit(bytes int64, replaces bool) (room, error) {
	r, err := s.local()
	if err != nil {
		return room{}, err
	}
	if !replaces && s.node.memory.Full() {
		return room{}, s.node.outOfMemory()
	}
	if err := r.ReserveWaiting(bytes); err != nil {
		return room{}, err
	}
	return room{replica: r, bytes: bytes, diskFull: !r.ReserveSpace(bytes)}, nil
}

func (r room) release() {
	r.replica.ReleaseWaiting(r.bytes)
	if !r.diskFull {
		r.replica.Space.Release(r.bytes)
	}
}

var errNoRoomForProperties = fault.New(fault.DiskFull, "the server's disk is too full for more tags, metadata or other properties (scope: node)")

// admitProperties claims disk space for a change to a queue's properties, as a
// send does for its payloads. A change that writes no new value needs none, so a
// full disk never blocks a setting that would empty it. Settle is never nil, and
// must be called once the change is decided.
func (s *Spool) admitProperties(before, after map[string]string) (settle func(), err error) {
	nothing := func() {}
	if !hasNewValue(before, after) {
		return nothing, nil
	}
	r, err := s.local()
	if err != nil {
		return nothing, err
	}
	// They are written whole to the log, and then to both checkpoints.
	claimed := 3 * propertyBytes(after)
	if !r.ReserveSpace(claimed) {
		return nothing, errNoRoomForProperties
	}
	return func() { s.node.host.Space.Release(claimed) }, nil
}

func hasNewValue(before, after map[string]string) bool {
	for key, value := range after {
		if old, found := before[key]; !found || old != value {
			return true
		}
	}
	return false
}

func propertyBytes(properties map[string]string) (bytes int64) {
	for key, value := range properties {
		bytes += int64(len(key) + len(value))
	}
	return bytes
}
