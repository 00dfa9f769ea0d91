package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

const (
	// An error is known by the start of its first line, as what follows is often a trace.
	errorHeadingBytes = 200
	maxErrorGroups    = 10_000
	shownErrorGroups  = 100
)

// ErrorGroup is the failed messages, or the dead letters, that have one error and one origin.
type ErrorGroup struct {
	// Error is up to 200 bytes of the first line of their LastError, or empty if they have none.
	Error string
	// Origin is the queue that they came from, if they are dead letters of a queue.
	Origin string
	// Failed is false for dead letters that have not failed in this queue.
	Failed                       bool
	Messages                     int64
	FewestAttempts, MostAttempts int
	// First is the oldest of them.
	First ID
}

// ErrorGroups sum up what has gone wrong with a queue's messages.
type ErrorGroups struct {
	// Groups are the 100 largest of the first 10,000 that were met, largest first.
	Groups []ErrorGroup
	// Failed and DeadLetters count all the messages, in a group or not. One that is both counts as failed.
	Failed, DeadLetters int64
	// Matches is 0 unless a text was given. It counts what RedriveByError would take, which
	// is also the messages that have that error and have neither failed nor are dead letters.
	Matches int64
}

// ErrorGroups groups a queue's failed messages and dead letters. With a text, it takes only those
// whose LastError contains it. It goes through the queue in short steps, and reads no payload.
func (s *Spool) ErrorGroups(ctx context.Context, queue, text string) (ErrorGroups, error) {
	tally := errorTally{groups: map[errorKey]*ErrorGroup{}}
	if text != "" {
		matches, err := s.countWithError(ctx, queue, text)
		if err != nil {
			return ErrorGroups{}, err
		}
		tally.Matches = matches
	}
	for after, more := event.Seq(0), true; more; {
		var next event.Seq
		step, err := decide(ctx, s, func(d *state.Decision) (step []state.Failure, err error) {
			step, next, err = d.Failures(queue, text, after)
			return step, err
		})
		if err != nil {
			return ErrorGroups{}, err
		}
		for _, failure := range step {
			tally.add(failure)
		}
		after, more = next, next != 0
	}
	return tally.largest(), nil
}

// countWithError counts the messages, in any state, whose LastError contains a text.
func (s *Spool) countWithError(ctx context.Context, queue, text string) (count int64, err error) {
	err = s.eachWithError(ctx, queue, text, state.Filter{Limit: state.MaxPageSize}, func(step []state.MessageView) bool {
		count += int64(len(step))
		return true
	})
	return count, err
}

type errorKey struct {
	heading, origin string
	failed          bool
}

type errorTally struct {
	ErrorGroups
	groups map[errorKey]*ErrorGroup
}

func (t *errorTally) add(f state.Failure) {
	if f.Failed {
		t.Failed++
	} else {
		t.DeadLetters++
	}
	line, _, _ := strings.Cut(f.LastError, "\n")
	key := errorKey{heading: state.CutError(line, errorHeadingBytes), failed: f.Failed}
	if !event.IsHidden(f.Origin) {
		key.origin = f.Origin
	}
	group := t.groups[key]
	if group == nil {
		if len(t.groups) == maxErrorGroups {
			return
		}
		group = &ErrorGroup{Error: key.heading, Origin: key.origin, Failed: f.Failed, FewestAttempts: f.Attempts, First: ID(f.ID)}
		t.groups[key] = group
	}
	group.Messages++
	group.FewestAttempts, group.MostAttempts = min(group.FewestAttempts, f.Attempts), max(group.MostAttempts, f.Attempts)
}

func (t *errorTally) largest() ErrorGroups {
	sorted := slices.SortedFunc(maps.Values(t.groups), func(a, b *ErrorGroup) int {
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.First.Seq, b.First.Seq))
	})
	for _, group := range sorted[:min(len(sorted), shownErrorGroups)] {
		t.Groups = append(t.Groups, *group)
	}
	return t.ErrorGroups
}
