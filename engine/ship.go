package engine

import (
	"cmp"
	"context"
	"io"

	"github.com/bobbin-queue/bobbin/engine/fault"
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
	return (&shipping.Sender{
		Replica: r, Cluster: n.self.Get().Cluster, Spool: spool, Request: request,
		LogBytes: cmp.Or(n.options.FollowerLogBytes, defaultFollowerLogBytes),
	}).Send, nil
}

// withStream opens a stream for the length of use. Abort makes its reads fail.
func withStream(ctx context.Context, source LogSource, spool uint64, request shipping.Request, use func(stream *shipping.Reader, abort func()) error) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	body, err := source.Log(ctx, spool, request.Query())
	if err != nil {
		return err
	}
	defer body.Close()
	stream, err := shipping.NewReader(body)
	if err != nil {
		return err
	}
	return use(stream, abort)
}
