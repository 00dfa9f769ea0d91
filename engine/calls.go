package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
)

const (
	// primaryWait is how long a call waits for an election.
	primaryWait = 3 * time.Second
	// retryPause keeps a call that has been misdirected from spinning.
	retryPause   = 10 * time.Millisecond
	maxCallBytes = 64 << 20
)

var errNoPrimary = fault.New(fault.Unavailable, "the spool has no primary that this node can reach; nothing has changed, so try again")

// call is something that one node asks of another about a spool, in JSON on a
// stream of its own. It is for what is rare: a client's request is relayed whole.
type call[In, Out any] struct {
	name   string
	writes bool
	run    func(context.Context, *Spool, In) (Out, error)
}

type question struct {
	Call  string
	Input json.RawMessage
}

type answer[Out any] struct {
	Output  Out
	Refusal *fault.Error
}

// answerers are by the calls' names, which cross the network.
var answerers = map[string]func(*Spool, json.RawMessage) (any, error){}

func newCall[In, Out any](name string, writes bool, run func(context.Context, *Spool, In) (Out, error)) call[In, Out] {
	c := call[In, Out]{name, writes, run}
	answerers[name] = func(s *Spool, text json.RawMessage) (any, error) {
		var in In
		if err := json.Unmarshal(text, &in); err != nil {
			return nil, err
		}
		return run(context.Background(), s, in)
	}
	return c
}

func (c call[In, Out]) onPrimary(ctx context.Context, s *Spool, in In) (Out, error) {
	out, err := c.run(ctx, s, in)
	if fault.KindOf(err) != fault.NotPrimary {
		return out, err
	}
	n := s.node
	waiting, cancel := n.within(ctx, primaryWait)
	defer cancel()
	for ; waiting.Err() == nil; n.pause(waiting, retryPause) {
		node, err := n.mesh.AwaitPrimary(waiting, s.number)
		if err != nil {
			break
		}
		out, err = c.whilePrimary(ctx, node, s, in)
		if fault.KindOf(err) != fault.NotPrimary {
			return out, err
		}
		n.mesh.Doubt(s.number, node)
	}
	return out, cmp.Or[error](ctx.Err(), errNoPrimary)
}

// whilePrimary is on, and stops waiting for a peer once another has replaced it as the primary.
func (c call[In, Out]) whilePrimary(ctx context.Context, node string, s *Spool, in In) (Out, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if node != s.node.name() {
		defer s.node.whenReplaced(s.number, node, cancel)()
	}
	return c.on(ctx, node, s, in)
}

// on fails as fault.NotPrimary wherever it is safe to ask again.
func (c call[In, Out]) on(ctx context.Context, node string, s *Spool, in In) (out Out, err error) {
	n := s.node
	if node == n.name() {
		return c.run(ctx, s, in)
	}
	input, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	conn, err := n.mesh.Dial(ctx, node, mesh.ForCall, s.number)
	if err != nil {
		return out, s.notPrimary
	}
	defer conn.Close()
	defer n.mesh.CloseWhenGone(node, conn)()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var reply answer[Out]
	if err = json.NewEncoder(conn).Encode(question{c.name, input}); err == nil {
		err = json.NewDecoder(io.LimitReader(conn, maxCallBytes)).Decode(&reply)
	}
	switch {
	case err != nil && c.writes:
		return out, fault.New(fault.Unconfirmed, "node %s was lost before it answered; the change may or may not be stored", node)
	case err != nil:
		return out, s.notPrimary
	case reply.Refusal != nil:
		return out, reply.Refusal
	}
	return reply.Output, nil
}

func answerCall(s *Spool, conn net.Conn) {
	var q question
	if json.NewDecoder(io.LimitReader(conn, maxCallBytes)).Decode(&q) != nil {
		return
	}
	var reply answer[any]
	var err error = fault.New(fault.Unavailable, "node %s runs a release that does not know the call %q", s.node.name(), q.Call)
	if run := answerers[q.Call]; run != nil {
		reply.Output, err = run(s, q.Input)
	}
	if err != nil && !errors.As(err, &reply.Refusal) {
		reply.Refusal = fault.New(fault.Unconfirmed, "node %s: %v", s.node.name(), err)
	}
	_ = json.NewEncoder(conn).Encode(reply) // The caller takes silence for doubt.
}
