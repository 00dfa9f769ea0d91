package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/shipping"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

const defaultFollowerLogBytes = 1 << 30

// LogSource is a server, as Follow and Backup reach it. The Admin of package
// client is one.
type LogSource interface {
	// Log returns what the server's Ship writes. Its reads fail once ctx has ended.
	Log(ctx context.Context, spool uint64, query string) (io.ReadCloser, error)
}

// Ship answers a LogSource's request, on the spool's primary. The stream holds
// every payload and key, so it is for the server's operator alone. Send passes
// each block to output as it is ready, and fails only if output does or ctx ends.
func (n *Node) Ship(ctx context.Context, spool uint64, query string) (send func(ctx context.Context, output io.Writer) error, err error) {
	request, err := shipping.ParseQuery(query)
	if err != nil {
		return nil, err
	}
	s := n.spoolNumbered(spool)
	if s == nil {
		return nil, fault.New(fault.SpoolNotFound, "no spool has the number %d", spool)
	}
	r, err := s.local()
	if err == nil { // A deposed primary would seem to have lost entries.
		err = r.Transact(ctx, func(*state.Decision) error { return nil })
	}
	if err != nil {
		return nil, err
	}
	sender := shipping.Sender{
		Replica: r, Cluster: n.self.Get().Cluster, Spool: spool, Request: request, Format: n.format,
		LogBytes: cmp.Or(n.options.FollowerLogBytes, defaultFollowerLogBytes),
	}
	if n.options.Follower {
		sender.Stale, err = s.staleness(request)
	}
	return sender.Send, err
}

// staleness is how far a follower's backup may be behind. It refuses whatever would hide a longer lag.
func (s *Spool) staleness(request shipping.Request) (time.Duration, error) {
	now, known := s.node.options.Clock.Elapsed(), s.lag.read()
	if request.Follower != 0 {
		return 0, fault.New(fault.Invalid, "this server is a follower itself; follow the one that it follows")
	} else if !known.current(now) {
		return 0, fault.New(fault.Unavailable, "this follower is not current; back up the server that it follows, or promote it first")
	}
	return now - known.currentAt, nil
}

// withStream opens a stream for the length of use. Abort makes its reads fail.
func withStream(ctx context.Context, clock clock.Clock, source LogSource, spool uint64, request shipping.Request, use func(stream *shipping.Reader, abort func()) error) error {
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

// watchedStream gives up on a server that has missed several pulses.
type watchedStream struct {
	io.Reader
	clock clock.Clock
	abort func()
}

func (w *watchedStream) Read(into []byte) (int, error) {
	if w.clock == nil {
		return w.Reader.Read(into)
	}
	due := w.clock.Elapsed() + 5*shipping.PulseEvery
	defer w.clock.At(due, w.abort)()
	n, err := w.Reader.Read(into)
	if err != nil && w.clock.Elapsed() >= due {
		err = errors.New("the server has gone silent")
	}
	return n, err
}
