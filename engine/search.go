package engine

import (
	"bytes"
	"context"
	"slices"
	"unicode/utf8"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

const (
	maxSearchText = 1024
	// One call of Search stops at whichever of these it reaches first.
	maxSearchMessages = 20_000
	maxSearchBytes    = 16 << 20

	excerptBytes = 256
	// excerptLead is how much of an excerpt comes before the text that was found.
	excerptLead = 48
)

// Hit is a message that Search found.
type Hit struct {
	MessageInfo
	// Size is the payload's, and Excerpt up to 256 bytes of it, from Offset on.
	Size, Offset int
	Excerpt      []byte
}

// SearchResult is one step of a search.
type SearchResult struct {
	Hits []Hit
	// Searched counts the messages that the step looked at.
	Searched int
	// Next is the After of the following step, or zero at the end of the queue.
	Next ID
}

// Search lists, in send order, the messages whose payload or headers contain a text of up
// to 1,024 bytes, in either case of its ASCII letters, and however JSON is spaced.
// It leases none. A call
// looks at no more than 20,000 messages or about 16 MiB, so it may find nothing
// and still have a Next.
//
// A payload that cannot be read might hold the text, so it is fault.Unavailable.
// The empty text finds all messages, and lists such a one as Unavailable.
func (s *Spool) Search(ctx context.Context, queue, text string, query MessageQuery) (result SearchResult, err error) {
	filter, err := query.filter()
	if err != nil {
		return result, err
	} else if len(text) > maxSearchText {
		return result, fault.New(fault.Invalid, "the text to find is at most %d bytes (fixed bound, scope: request)", maxSearchText)
	}
	limit, finder, bytesLeft := filter.Limit, newFinder(text), maxSearchBytes
	if text != "" {
		filter.Limit = state.MaxPageSize
	}
	size := filter.Limit
	filter.Limit++ // One more tells whether the queue goes on.
	for {
		seen, err := s.list(ctx, queue, query.Error, filter)
		if err != nil {
			return SearchResult{}, err
		}
		listed, count := seen, 0
		for ; count < min(size, len(listed)) && bytesLeft > 0; count++ {
			bytesLeft -= int(listed[count].Payload.Size)
		}
		seen = listed[:count]
		var looked int
		result.Hits, looked, err = s.appendHits(ctx, queue, result.Hits, seen, &finder, limit)
		if err != nil {
			return SearchResult{}, err
		}
		result.Searched += looked
		if looked == len(listed) {
			return result, nil
		}
		last := &listed[looked-1]
		if len(result.Hits) == limit || bytesLeft <= 0 || result.Searched >= maxSearchMessages {
			result.Next = ID(last.ID)
			return result, nil
		}
		filter.After = last.Ref.Seq
	}
}

// appendHits stops once there are limit hits, and says how many messages it looked at.
func (s *Spool) appendHits(ctx context.Context, queue string, hits []Hit, messages []state.MessageView, f *finder, limit int) (_ []Hit, looked int, err error) {
	payloads, unreadable, err := s.readPayloads(ctx, queue, messages)
	if err != nil {
		return nil, 0, err
	}
	handles := s.tokens.Codec(token.Handle)
	for ; looked < len(messages) && len(hits) < limit; looked++ {
		view := &messages[looked]
		m := Stored{MessageInfo: newMessageInfo(view, handles)}
		switch {
		case payloads[looked] != nil:
			m.Payload, m.Details = s.unpack(view, payloads[looked])
		case !slices.Contains(unreadable, m.ID): // It has gone since it was listed.
			continue
		case len(f.text) > 0:
			return nil, 0, errUnreadable(m.ID)
		default:
			m.State = Unavailable
		}
		if at := f.index(m.Payload); at >= 0 {
			hits = append(hits, newHit(m, at))
		} else if slices.ContainsFunc(m.Details.Headers(), func(h Header) bool { return f.index([]byte(h.Value)) >= 0 }) {
			hits = append(hits, newHit(m, 0))
		}
	}
	return hits, looked, nil
}

// newHit copies what it keeps, so that it does not keep all that was read alive.
func newHit(m Stored, at int) Hit {
	start := 0
	if at > 2*excerptLead {
		start = runeStart(m.Payload, at-excerptLead)
	}
	end := runeStart(m.Payload, min(start+excerptBytes, len(m.Payload)))
	if m.Details != nil {
		m.Details.Attributes = bytes.Clone(m.Details.Attributes)
	}
	return Hit{MessageInfo: m.MessageInfo, Size: len(m.Payload), Offset: start, Excerpt: bytes.Clone(m.Payload[start:end])}
}

// runeStart moves an offset back to the start of a character, so that an excerpt of UTF-8
// is valid too.
func runeStart(payload []byte, at int) int {
	for limit := at - utf8.UTFMax + 1; at > limit && at < len(payload) && !utf8.RuneStart(payload[at]); {
		at--
	}
	return at
}
