package web

import (
	"encoding/binary"

	"github.com/google/uuid"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// UUIDOf spells the id 1-17 for SQS, as SSSSSSSS-0000-4001-8000-000000000011. The
// S are from the spool's UID. Consumers store these ids to recognise repeats, so
// the messages of two spools, or of a spool that was made again, must not share one.
func UUIDOf(spool *engine.Spool, id engine.ID) string {
	var spelled uuid.UUID
	binary.BigEndian.PutUint32(spelled[4:], id.Epoch>>8<<16|0x4000|id.Epoch&0xff)
	binary.BigEndian.PutUint64(spelled[8:], 1<<63|id.Seq)
	return spool.UID()[:8] + spelled.String()[8:]
}

// ParseAnyID reads a message's id as any API spells it.
func ParseAnyID(spool *engine.Spool, text string) (engine.ID, error) {
	spelled, err := uuid.Parse(text)
	if err != nil {
		return engine.ParseID(text)
	}
	epoch := binary.BigEndian.Uint32(spelled[4:])
	id := engine.ID{Epoch: epoch>>16<<8 | epoch&0xff, Seq: binary.BigEndian.Uint64(spelled[8:]) &^ (1 << 63)}
	if UUIDOf(spool, id) != spelled.String() {
		return engine.ID{}, fault.New(fault.MessageNotFound, "%s is not the id of a message of spool %q", spelled, spool.Name())
	}
	return id, nil
}
