package standby

import (
	"context"
	"errors"
	"io"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/shipping"
)

// Source is a server, as a standby or a backup reaches it. The Admin of package client is one.
type Source interface {
	// Log returns what the server's Shipper writes. Its reads fail once ctx has ended.
	Log(ctx context.Context, spool uint64, query string) (io.ReadCloser, error)
}

// WithStream opens a stream for the length of use. Abort makes its reads fail.
func WithStream(ctx context.Context, clock clock.Clock, source Source, spool uint64, request shipping.Request, use func(stream *shipping.Reader, abort func()) error) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	request.Format = event.NewestFormat
	body, err := source.Log(ctx, spool, request.Query())
	if err != nil {
		return err
	}
	defer body.Close()
	watched := &watchedStream{Reader: body, clock: clock, abort: abort}
	stream, err := shipping.NewReader(watched)
	if err != nil {
		return err
	}
	if stream.Snapshot { // A large one is silent while it is put in order.
		watched.clock = nil
	}
	return use(stream, abort)
}

// watchedStream gives up on a server that has missed several heartbeats.
type watchedStream struct {
	io.Reader
	clock clock.Clock
	abort func()
}

func (w *watchedStream) Read(into []byte) (int, error) {
	if w.clock == nil {
		return w.Reader.Read(into)
	}
	due := w.clock.Elapsed() + 5*shipping.HeartbeatEvery
	defer w.clock.At(due, w.abort)()
	n, err := w.Reader.Read(into)
	if err != nil && w.clock.Elapsed() >= due {
		err = errors.New("the server has gone silent")
	}
	return n, err
}
