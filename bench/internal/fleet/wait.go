package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bobbin-queue/bobbin/server/client"
)

// ErrExited reports a process that has ended though the harness did not kill it.
var ErrExited = errors.New("has ended by itself")

// CheckRunning returns ErrExited for the first node that has ended by itself.
func (c *Cluster) CheckRunning() error {
	for _, n := range c.Nodes {
		if n.process != nil && !n.Running() {
			return fmt.Errorf("%s %w: %s", n.Name, ErrExited, n.LastLogLine())
		}
	}
	return nil
}

// Retry repeats try until it succeeds, with an interval between attempts. It
// returns try's error once the timeout has passed, and at once if that is ErrExited.
func Retry(ctx context.Context, timeout, interval time.Duration, try func() error) error {
	for deadline := time.Now().Add(timeout); ; {
		err := try()
		if err == nil || errors.Is(err, ErrExited) || time.Now().After(deadline) {
			return err
		}
		if !Sleep(ctx, interval) {
			return ctx.Err()
		}
	}
}

// Sleep returns false if ctx has ended, which cuts the sleep short.
func Sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// WithClient gives use a client of a spool, or of the default one for "". The
// client never retries a call, as that would hide a failure.
func WithClient(url, spool string, use func(*client.Client) error) error {
	c, err := client.New(url, client.Options{Spool: spool, Attempts: 1})
	if err != nil {
		return err
	}
	defer c.Close()
	return use(c)
}
