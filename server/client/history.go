package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

// HistorySettings say what a spool keeps of its past. In a change, nil leaves a field as it is.
type HistorySettings struct {
	Enabled       *bool  `json:"enabled,omitzero"`
	KeepPayloads  *bool  `json:"keepPayloads,omitzero"`
	MaxAgeSeconds *int64 `json:"maxAgeSeconds,omitzero"`
	MaxBytes      *int64 `json:"maxBytes,omitzero"`
}

// History describes what a spool has kept.
type History struct {
	Settings HistorySettings `json:"settings"`
	// First and Last are the entries that it covers.
	First uint64    `json:"first,omitzero"`
	Last  uint64    `json:"last,omitzero"`
	Since time.Time `json:"since,omitzero"`
	// PayloadsSince is the time from which a purge can be undone.
	PayloadsSince time.Time `json:"payloadsSince,omitzero"`
	Bytes         int64     `json:"bytes"`
	Gaps          []Gap     `json:"gaps"`
}

// Gap is entries that history lacks.
type Gap struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

// History describes the spool's.
func (c *Client) History(ctx context.Context) (History, error) {
	return fetchJSON[History](ctx, c.newCall(fasthttp.MethodGet, "/history"))
}

// ConfigureHistory changes the settings that are not nil. It needs an admin key.
func (c *Client) ConfigureHistory(ctx context.Context, change HistorySettings) error {
	return c.newCall(fasthttp.MethodPatch, "/history").jsonBody(change).finish(ctx)
}

// Event is something that happened to a message, a queue or the spool.
type Event struct {
	Position string    `json:"position"`
	Time     time.Time `json:"time,omitzero"`
	// Kind is such as "sent", "acked" or "gap". Later releases may add more.
	Kind  string `json:"kind"`
	Queue string `json:"queue,omitzero"`
	ID    string `json:"id,omitzero"`
	// State is the message's afterwards, and Until the end of its lease, delay or lifetime.
	State     string    `json:"state,omitzero"`
	Until     time.Time `json:"until,omitzero"`
	Size      *int      `json:"size,omitzero"`
	Group     string    `json:"group,omitzero"`
	Priority  int       `json:"priority,omitzero"`
	UniqueKey string    `json:"uniqueKey,omitzero"`
	// Error is the reason of a nack or a fail, and Schedule the name of one that was set, ticked or was deleted.
	Error    string `json:"error,omitzero"`
	Schedule string `json:"schedule,omitzero"`
	// OtherQueue is where a dead letter came from, or where a move led.
	OtherQueue string `json:"otherQueue,omitzero"`
	NewID      string `json:"newId,omitzero"`
	Lost       Gap    `json:"lost,omitzero"`
	// Topic is the one that the event concerns, or that a copy came from. Original is the id of that copy's publish.
	Topic    string `json:"topic,omitzero"`
	Original string `json:"original,omitzero"`
	// Subscription names one by its queue, or else by its id.
	Subscription string `json:"subscription,omitzero"`
	// Filtered counts the subscriptions that did not want a published message.
	Filtered int `json:"filtered,omitzero"`
	// Replayed is set if the message had been published before.
	Replayed bool `json:"replayed,omitzero"`
}

// MessageHistory is a page of one message's events.
type MessageHistory struct {
	ID           string `json:"id"`
	SQSMessageID string `json:"sqsMessageId"`
	// Headers are known while the queue has the message, or if history keeps payloads.
	Headers     Headers     `json:"headers,omitempty"`
	HeaderTypes HeaderTypes `json:"headerTypes,omitempty"`
	Items       []Event     `json:"items"`
	Next        string      `json:"next,omitzero"`
	// Complete is set if history has all of the message's events, from its send on.
	Complete bool `json:"complete"`
}

// MessageHistory returns a message's events, also after it has gone. The id is as any
// API spells it, and after is empty or the Next of the page before.
func (c *Client) MessageHistory(ctx context.Context, queue, id, after string) (MessageHistory, error) {
	return fetchJSON[MessageHistory](ctx, c.newCall(fasthttp.MethodGet, queuePath(queue), "/messages/", url.PathEscape(id), "/history", queryString("after", after)))
}

// EventQuery picks events. The zero value is all that come from now on.
type EventQuery struct {
	// From is the first position wanted, or "oldest". After is the last one had.
	From, After  string
	Queue, Topic string
	Kinds        []string
	// NoFollow stops at the present.
	NoFollow bool
}

// Events visits a spool's events in order until ctx ends or visit fails. If the
// stream breaks, it goes on from where it was, with no gap or repeat.
func (c *Client) Events(ctx context.Context, query EventQuery, visit func(Event) error) (failure error) {
	for barren := 0; ; barren++ {
		call := c.newCall(fasthttp.MethodGet, "/events", queryString("from", query.From, "after", query.After,
			"queue", query.Queue, "topic", query.Topic, "kind", strings.Join(query.Kinds, ","), "follow", strconv.FormatBool(!query.NoFollow)))
		var ended bool
		began, err := readLines(ctx, call, func(e Event) error {
			ended = e.Kind == "end"
			if !ended && e.Kind != "mark" {
				failure = visit(e)
			}
			if e.Position != query.After {
				query.From, query.After, barren = "", e.Position, 0
			}
			return failure
		})
		refusal, refused := errors.AsType[*Error](err)
		switch {
		case failure != nil || ended:
			return failure
		case !began || (refused && refusal.Kind != "") || barren >= c.attempts:
			return cmp.Or(err, io.ErrUnexpectedEOF)
		case !sleep(ctx, firstPause):
			return ctx.Err()
		}
	}
}

// ReplayTerms pick the messages to send again: a range of time, or an Undo.
type ReplayTerms struct {
	// From and To take what was sent at From or later, and before To.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Key has the server save how far the range has been sent, so that a later replay with the
	// same Key, From and Into sends only the rest.
	Key string `json:"key,omitzero"`
	// Undo takes what the queue's last purge or deletion removed, or that at Position. A later
	// undo of it sends only what this one has not, unless Again is set.
	Undo     bool   `json:"undo,omitzero"`
	Again    bool   `json:"again,omitzero"`
	Position string `json:"position,omitzero"`
	// Into is the queue to send to (default: the same).
	Into string `json:"into,omitzero"`
	// After leaves out the messages up to an old id, such as a Last.
	After  string `json:"after,omitzero"`
	DryRun bool   `json:"dryRun,omitzero"`
}

// Replay is how far a replay has come.
type Replay struct {
	Into         string `json:"into"`
	CreatesQueue bool   `json:"createsQueue,omitzero"`
	// Schedules counts those that come back with the queue.
	Schedules int    `json:"schedules,omitzero"`
	Undoes    *Event `json:"undoes,omitzero"`
	// AlreadyUndone is set if earlier runs have completed the undo, so that this one does nothing.
	AlreadyUndone bool `json:"alreadyUndone,omitzero"`
	// SentBefore counts what other runs of the same undo, or under the same key, have sent.
	SentBefore int64 `json:"sentBefore,omitzero"`
	// Total and Bytes are all that was left to send when this run began.
	Total int64 `json:"total"`
	Bytes int64 `json:"bytes"`
	Sent  int64 `json:"sent"`
	// Last is the old id of the last message sent.
	Last string `json:"last,omitzero"`
	Done bool   `json:"done"`
}

// Replay sends old messages again, and calls progress, unless that is nil, at
// the start and after each batch. With an error it returns the last progress: at
// least that much was sent, and with ErrUnconfirmed perhaps more.
func (c *Client) Replay(ctx context.Context, queue string, terms ReplayTerms, progress func(Replay)) (Replay, error) {
	return c.newCall(fasthttp.MethodPost, queuePath(queue), "/replay").jsonBody(terms).replay(ctx, terms.DryRun, progress)
}

func (c *call) replay(ctx context.Context, dryRun bool, progress func(Replay)) (latest Replay, err error) {
	c.unsafe, c.readOnly = true, dryRun
	began, err := readLines(ctx, c, func(line Replay) error {
		latest = line
		if progress != nil {
			progress(line)
		}
		return nil
	})
	refusal, refused := errors.AsType[*Error](err)
	switch {
	case latest.Done:
		return latest, nil
	case !began || (refused && refusal.Kind != "operation_unconfirmed"):
		return latest, err
	case dryRun:
		return latest, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	return latest, fmt.Errorf("%w: %w", ErrUnconfirmed, cmp.Or(err, io.ErrUnexpectedEOF))
}
