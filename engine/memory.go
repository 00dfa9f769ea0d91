package engine

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/memory"
)

// Memory returns Options.Memory, which a server's buffers keep to as well.
func (n *Node) Memory() *memory.Limit { return n.memory }

// checkMemory refuses a send that would bring the bytes of a spool's waiting
// sends to the given total, or add to an index that fills the memory. A send
// that replaces a message adds nothing, and may be how a backlog is worked off.
func (n *Node) checkMemory(sending int64, replaces bool) error {
	limit := n.memory
	if sending > limit.SendBytes() {
		return fault.New(fault.Unavailable, "the spool has its maximum of %d MiB of sends waiting for the disk (scope: spool); try again", limit.SendBytes()>>20)
	}
	if limit.Full() && !replaces {
		return fault.New(fault.Unavailable, "the server is near its limit of %d MiB of memory (scope: node); receive and ack, or raise the limit, and try again", limit.Bytes()>>20)
	}
	return nil
}

// reserveRoom waits until the caller has room for the payloads of the messages.
func reserveRoom(ctx context.Context, messages []state.MessageView) {
	bytes := 0
	for i := range messages {
		bytes += int(messages[i].Payload.Size)
	}
	memory.Reserve(ctx, bytes)
}
