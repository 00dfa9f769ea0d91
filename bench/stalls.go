package bench

import (
	"context"
	"errors"
	"io"

	"github.com/bobbin-queue/bobbin/bench/internal/chaos"
)

// Stalls measures how long a send waits while something befalls another part of
// a cluster. With no scenarios named it runs all. A backlog has so many messages.
func (t Trial) Stalls(ctx context.Context, report io.Writer, messages int, scenarios ...string) error {
	if messages < 1 || messages > maxDeepCount {
		return errors.New("the number of messages must be from 1 to 100,000,000")
	}
	return chaos.Stalls(ctx, t.config(report), scenarios, messages)
}
