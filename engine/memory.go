package engine

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/memory"
)

// Memory returns Options.Memory, which a server's buffers keep to as well.
func (n *Node) Memory() *memory.Limit { return n.memory }

func (n *Node) outOfMemory() error {
	return fault.New(fault.Unavailable, "the server is near its limit of %d MiB of memory (scope: node); receive and ack, or raise the limit, and try again", n.memory.Bytes()>>20)
}

// reserveRoom waits until the caller has room for the payloads of the messages.
func reserveRoom(ctx context.Context, messages []state.MessageView) {
	bytes := 0
	for i := range messages {
		bytes += int(messages[i].Payload.Size)
	}
	memory.Reserve(ctx, bytes)
}
