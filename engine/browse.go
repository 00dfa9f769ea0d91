package engine

import (
	"context"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

// State is where a message stands in its life.
type State string

// The states.
const (
	Delayed     State = "delayed"     // waiting for its delay to end
	Visible     State = "visible"     // waiting for a receiver
	Pending     State = "pending"     // delivered, and not yet settled
	Failed      State = "failed"      // set aside until recovered
	Unavailable State = "unavailable" // its payload cannot be read at present
)

var states = []State{
	event.Absent: "", event.Delayed: Delayed, event.Visible: Visible, event.Pending: Pending,
	event.Failed: Failed, event.Unavailable: Unavailable,
}

// Handle points at a message as it stands, without owning it. It is a
// credential, and goes stale when the message is received, settled or recovered.
type Handle string

// MessageInfo describes a stored message.
type MessageInfo struct {
	ID      ID
	Handle  Handle
	State   State
	Group   string
	Retries int
	// Attempts counts its deliveries through every API.
	Attempts int
	Priority int
	// LastError is that of the latest attempt that gave one.
	UniqueKey, LastError string
	CreatedAt            time.Time
	// Each of these is zero where it does not apply.
	VisibleAt, LeaseExpiresAt, ExpiresAt time.Time
	// Details comes only with a payload, and is nil if there would be nothing in it.
	Details *Details
}

func noteOf(m *state.MessageView) state.Note {
	if m.Note == nil {
		return state.Note{}
	}
	return *m.Note
}

func newMessageInfo(m *state.MessageView, handles *token.Codec) MessageInfo {
	info := MessageInfo{
		ID:        ID(m.ID),
		Handle:    Handle(handles.Format(m.Ref)),
		State:     states[m.State],
		Group:     m.Group,
		Retries:   int(m.Retries),
		Attempts:  int(m.Attempts),
		Priority:  int(m.Priority),
		UniqueKey: noteOf(m).UniqueKey,
		LastError: noteOf(m).LastError,
		CreatedAt: m.CreatedAt.Time(),
		ExpiresAt: m.ExpiresAt.Time(),
	}
	switch m.State {
	case event.Delayed:
		info.VisibleAt = m.At.Time()
	case event.Pending:
		info.LeaseExpiresAt = m.At.Time()
	}
	return info
}

// MessageQuery picks a page of a queue's messages.
type MessageQuery struct {
	// States, if any, lists only the messages in one of them.
	States []State
	// Error, unless it is empty, lists only the messages whose LastError contains it.
	Error string
	// NotFrom, unless it is 0, leaves out the messages with that Sender.
	NotFrom uint64
	// After is the last id of the page before. That message may have gone.
	After ID
	// Limit is at most 1,000, and 100 by default.
	Limit int
}

func (query MessageQuery) filter() (filter state.Filter, err error) {
	filter = state.Filter{NotFrom: query.NotFrom, After: event.Seq(query.After.Seq)}
	for _, name := range query.States {
		wanted := slices.Index(states, name)
		if wanted <= 0 {
			return filter, fault.New(fault.Invalid, "the state must be one of %v, not %.64q", states[1:], name)
		}
		filter.States = append(filter.States, event.State(wanted))
	}
	filter.Limit, err = pageSize(query.Limit)
	return filter, err
}

// list returns the messages that pass a filter and, unless it is empty, have an error with a text.
func (s *Spool) list(ctx context.Context, queue, errorText string, filter state.Filter) (found []state.MessageView, err error) {
	if errorText == "" {
		return decide(ctx, s, func(d *state.Decision) ([]state.MessageView, error) { return d.Messages(queue, filter) })
	}
	err = s.eachWithError(ctx, queue, errorText, filter, func(step []state.MessageView) bool {
		found = append(found, step...)
		return len(found) < filter.Limit
	})
	return found[:min(len(found), filter.Limit)], err
}

// eachWithError goes through a queue in short steps, until visit returns false.
func (s *Spool) eachWithError(ctx context.Context, queue, text string, filter state.Filter, visit func([]state.MessageView) bool) error {
	if err := state.CheckErrorFilter(text); err != nil {
		return err
	}
	if err := s.requireFormat2("a search by error"); err != nil {
		return err
	}
	for {
		var next event.Seq
		step, err := decide(ctx, s, func(d *state.Decision) (step []state.MessageView, err error) {
			step, next, err = d.MessagesWithError(queue, text, filter)
			return step, err
		})
		if err != nil || !visit(step) || next == 0 {
			return err
		}
		filter.After = next
	}
}

// Messages lists messages in send order, without leasing them, and reports
// whether more follow.
func (s *Spool) Messages(ctx context.Context, queue string, query MessageQuery) (page []MessageInfo, more bool, err error) {
	filter, err := query.filter()
	if err != nil {
		return nil, false, err
	}
	limit := filter.Limit
	filter.Limit++
	found, err := s.list(ctx, queue, query.Error, filter)
	handles := s.tokens.Codec(token.Handle)
	for i := range min(limit, len(found)) {
		page = append(page, newMessageInfo(&found[i], handles))
	}
	return page, len(found) > limit, err
}

func (s *Spool) parseHandle(handle Handle) (state.Ref, error) {
	ref, genuine := s.tokens.Codec(token.Handle).Parse(string(handle))
	if !genuine {
		return ref, fault.New(fault.InvalidToken, "that is not a handle from this spool")
	}
	return ref, nil
}

// Inspect returns a message and its payload, and changes nothing.
func (s *Spool) Inspect(ctx context.Context, handle Handle) (MessageInfo, []byte, error) {
	ref, err := s.parseHandle(handle)
	if err != nil {
		return MessageInfo{}, nil, err
	}
	find := func(d *state.Decision) (state.MessageView, error) { return d.Inspect(ref) }
	found, err := decide(ctx, s, find)
	if err != nil {
		return MessageInfo{}, nil, err
	}
	one := []state.MessageView{found}
	reserveRoom(ctx, one)
	var reading replica.Reading
	s.fetch(one, &reading)
	if reading.Err == nil {
		info := newMessageInfo(&found, s.tokens.Codec(token.Handle))
		payload, details := s.unpack(&found, reading.Payloads[0])
		info.Details = details
		return info, payload, nil
	}
	// The message may have gone in between, and its file with it.
	if _, err := decide(ctx, s, find); err != nil {
		return MessageInfo{}, nil, err
	}
	s.reportUnreadable(reading.Err)
	return MessageInfo{}, nil, errUnreadable(ID(found.ID))
}

// Recover gives a failed message its retries back, to be delivered after a
// delay of up to a week. If another has taken its unique key, that is fault.DedupClaimed.
func (s *Spool) Recover(ctx context.Context, handle Handle, delay time.Duration) error {
	if err := state.CheckDelay(delay); err != nil {
		return err
	}
	ref, err := s.parseHandle(handle)
	if err != nil {
		return err
	}
	return s.transact(ctx, func(d *state.Decision) error { return d.Recover(ref, delay) })
}

// DiscardByHandle removes a message in any state. Its lease, if any, goes stale.
func (s *Spool) DiscardByHandle(ctx context.Context, handle Handle) error {
	ref, err := s.parseHandle(handle)
	if err != nil {
		return err
	}
	return s.transact(ctx, func(d *state.Decision) error { return d.DiscardByHandle(ref) })
}
