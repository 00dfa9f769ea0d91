package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
)

const (
	// retryPause keeps a call that has been misdirected from spinning.
	retryPause   = 10 * time.Millisecond
	maxCallBytes = 64 << 20
)

var errNoPrimary = fault.New(fault.Unavailable, "the spool has no primary that this node can reach; nothing has changed, so try again")

// Call is something that one node asks of another about a spool, in JSON on a
// stream of its own. It is for what is rare: a client's request goes through the Relay.
type Call[In, Out any] struct {
	name   string
	writes bool
	run    func(context.Context, *host.Spool, In) (Out, error)
}

type question struct {
	Call  string
	Input json.RawMessage
}

type answer[Out any] struct {
	Output  Out
	Refusal *fault.Error
}

// handlers are by the calls' names, which cross the network.
var handlers = map[string]func(*host.Spool, json.RawMessage) (any, error){}

// NewRead registers a call that changes nothing, and so can be repeated. Only a package's variables may be set with it.
func NewRead[In, Out any](name string, run func(context.Context, *host.Spool, In) (Out, error)) Call[In, Out] {
	handlers[name] = func(s *host.Spool, text json.RawMessage) (any, error) {
		var in In
		if err := json.Unmarshal(text, &in); err != nil {
			return nil, err
		}
		return run(context.Background(), s, in)
	}
	return Call[In, Out]{name: name, run: run}
}

// NewWrite is NewRead for a call that fails as fault.Unconfirmed if its answer is lost.
func NewWrite[In, Out any](name string, run func(context.Context, *host.Spool, In) (Out, error)) Call[In, Out] {
	call := NewRead(name, run)
	call.writes = true
	return call
}

// OnPrimary runs the call on the spool's primary, and waits out an election.
func (c Call[In, Out]) OnPrimary(ctx context.Context, s *host.Spool, in In) (Out, error) {
	out, err := c.run(ctx, s, in)
	if fault.KindOf(err) != fault.NotPrimary {
		return out, err
	}
	found := seekPrimary(ctx, s.Host, s.Number, func(node string) bool {
		out, err = c.whilePrimary(ctx, node, s, in)
		return fault.KindOf(err) != fault.NotPrimary
	})
	if !found {
		return out, cmp.Or[error](ctx.Err(), errNoPrimary)
	}
	return out, err
}

// nodeAnswer is one node's answer to askAll.
type nodeAnswer[Out any] struct {
	node   string
	output Out
	err    error
}

var errUnreachable = errors.New("it cannot be reached")

// askAll runs a call on every node at once, and returns the answers in the order of their names.
// A standby asks only itself.
func askAll[In, Out any](ctx context.Context, c *Cluster, s *host.Spool, call Call[In, Out], in In) []nodeAnswer[Out] {
	names := []string{c.host.Name()}
	if c.relay != nil {
		names = slices.AppendSeq(names, maps.Keys(c.host.View().Nodes))
		slices.Sort(names)
		names = slices.Compact(names)
	}
	answers := make([]nodeAnswer[Out], len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() {
			output, err := call.on(ctx, name, s, in)
			if fault.KindOf(err) == fault.NotPrimary {
				err = errUnreachable
			}
			answers[i] = nodeAnswer[Out]{name, output, err}
		})
	}
	asking.Wait()
	return answers
}

// seekPrimary calls try with each node that claims to be a spool's primary, until
// try reports that it is done. It returns false if that has not happened in time.
func seekPrimary(ctx context.Context, h *host.Host, spool uint64, try func(node string) (done bool)) bool {
	ctx, cancel := h.WithTimeout(ctx, host.PrimaryWait)
	defer cancel()
	for ctx.Err() == nil {
		node, err := h.Mesh.AwaitPrimary(ctx, spool)
		if err != nil {
			break
		}
		if try(node) {
			return true
		}
		h.Mesh.ForgetPrimary(spool, node)
		h.Sleep(ctx, retryPause)
	}
	return false
}

// whilePrimary is on, but stops waiting for a peer once another has replaced it as the primary.
func (c Call[In, Out]) whilePrimary(ctx context.Context, node string, s *host.Spool, in In) (Out, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if node != s.Host.Name() {
		defer Route{host: s.Host, node: node, spool: s.Number}.WhenReplaced(cancel)()
	}
	return c.on(ctx, node, s, in)
}

// on runs the call on a node. It fails as fault.NotPrimary wherever it is safe to ask again.
func (c Call[In, Out]) on(ctx context.Context, node string, s *host.Spool, in In) (out Out, err error) {
	h := s.Host
	if node == h.Name() {
		return c.run(ctx, s, in)
	}
	input, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	conn, err := h.Mesh.Dial(ctx, node, mesh.ForCall, s.Number)
	if err != nil {
		return out, s.NotPrimary
	}
	defer conn.Close()
	defer h.Mesh.CloseWhenGone(node, conn)()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var reply answer[Out]
	err = json.NewEncoder(conn).Encode(question{c.name, input})
	if err == nil {
		err = json.NewDecoder(io.LimitReader(conn, maxCallBytes)).Decode(&reply)
	}
	switch {
	case err != nil && c.writes:
		return out, fault.New(fault.Unconfirmed, "node %s was lost before it answered; the change may or may not be stored", node)
	case err != nil:
		return out, s.NotPrimary
	case reply.Refusal != nil:
		return out, reply.Refusal
	}
	return reply.Output, nil
}

func answerCall(s *host.Spool, conn net.Conn) {
	var q question
	if err := json.NewDecoder(io.LimitReader(conn, maxCallBytes)).Decode(&q); err != nil {
		return
	}
	var reply answer[any]
	var err error = fault.New(fault.Unavailable, "node %s runs a release that does not know the call %q", s.Host.Name(), q.Call)
	if handle := handlers[q.Call]; handle != nil {
		reply.Output, err = handle(s, q.Input)
	}
	if err != nil && !errors.As(err, &reply.Refusal) {
		reply.Refusal = fault.New(fault.Unconfirmed, "node %s: %v", s.Host.Name(), err)
	}
	_ = json.NewEncoder(conn).Encode(reply) // A caller that gets no answer treats the outcome as unknown.
}
