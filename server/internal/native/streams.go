package native

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// markEvery is how often a feed gives its position. That keeps a quiet connection
// open, and gives the client of a narrow feed a recent position to resume from.
const markEvery = 15 * time.Second

var errNoLongerAdmitted = fault.New(fault.Unauthenticated, "the key or its account is no longer admitted")

func (c *call) readEventQuery() (query engine.EventQuery, err error) {
	var from, after string
	for name, into := range map[string]*string{"from": &from, "after": &after, "queue": &query.Queue, "topic": &query.Topic} {
		*into, err = c.queryText(name)
		if err != nil {
			return query, err
		}
	}
	for _, kinds := range c.ctx.QueryArgs().PeekMulti(kindParameter) {
		query.Kinds = append(query.Kinds, strings.Split(string(kinds), ",")...)
	}
	switch {
	case from != "" && after != "":
		err = invalid("give from or after, not both")
	case from == "":
		query.After, err = optional(after, engine.ParsePosition)
	case from == "oldest":
		query.Oldest = true
	default:
		query.After, err = engine.ParsePosition(from)
		query.After.Ordinal = max(0, query.After.Ordinal-1)
	}
	return query, err
}

func (c *call) streamEvents() error {
	query, err := c.readEventQuery()
	if err != nil {
		return err
	}
	follow, err := c.queryBool("follow")
	if err != nil {
		return err
	}
	if err := firstError(c.guard.Check(query.Queue, reading...), c.guard.CheckTopic(query.Topic, access.Subscribe)); err != nil {
		return err
	}
	feed, err := c.spool.Events(uninterrupted, query)
	if err != nil {
		return err
	}
	s := feedStream{Feed: feed, api: c.api, caller: c.caller, guard: c.guard.Detach(), follow: follow || c.query("follow") == nil}
	return c.api.polls.Stream(c.ctx, func(ctx context.Context, lines *web.Lines) { s.api.endStream(lines, s.run(ctx, lines)) })
}

type feedStream struct {
	*engine.Feed
	api    *API
	caller access.Caller
	guard  *access.Guard
	follow bool
}

func (s feedStream) admitted() bool { return s.api.gate.StillAdmits(s.caller) }

func (s feedStream) run(ctx context.Context, lines *web.Lines) error {
	mark := func(kind string) error { return lines.Add(client.Event{Position: s.Position().String(), Kind: kind}) }
	send := func(e engine.Event) error {
		if !s.admitted() {
			return errNoLongerAdmitted
		}
		if shown, told := tell(s.guard, e); told {
			return lines.Add(shown)
		}
		return nil
	}
	clock := s.api.node.Clock()
	for due := clock.Elapsed(); s.admitted(); {
		if now := clock.Elapsed(); now >= due {
			if err := mark("mark"); err != nil {
				return err
			}
			due = now + markEvery
		}
		if err := lines.Flush(); err != nil {
			return err
		}
		if err := s.guard.Refresh(); err != nil {
			return err
		}
		var wait time.Duration
		if s.follow {
			wait = due - clock.Elapsed()
		}
		more, err := s.Read(ctx, wait, send)
		if err != nil {
			return err
		}
		if !more && !s.follow {
			return mark("end")
		}
	}
	return errNoLongerAdmitted
}

// endStream puts an error in a last line, as the status has been sent already.
func (api *API) endStream(lines *web.Lines, err error) {
	flushErr := lines.Flush()
	if flushErr != nil || err == nil { // A stream usually ends because its client has gone.
		return
	}
	if errors.Is(err, context.Canceled) {
		err = fault.New(fault.Unavailable, "the server is stopping")
	} else if fault.KindOf(err) == fault.NotPrimary {
		err = fault.New(fault.Unavailable, "the spool's primary has moved")
	}
	reply := api.errorShape(err)
	_ = lines.Add(struct { // Flush gives the same error.
		Error  *client.Error `json:"error"`
		Status int           `json:"status"`
	}{reply, reply.Status})
	_ = lines.Flush() // There is nobody left to tell.
}
