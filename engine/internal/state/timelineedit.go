package state

import (
	"cmp"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// timelineEdit is a copy of the timeline that a decision is changing.
type timelineEdit struct {
	event.Timeline
	now           event.Instant
	held, changed bool
}

func (d *Decision) editTimeline() *timelineEdit {
	edit := &timelineEdit{Timeline: d.state.timeline, now: d.now, held: d.state.heldUntil > d.now}
	edit.Steps = slices.Clone(edit.Steps)
	return edit
}

func (d *Decision) commitTimeline(edit *timelineEdit) {
	if edit.changed {
		d.record(&event.TimelineChanged{Timeline: edit.Timeline})
	}
}

// offset returns how far the wall clock is ahead of the spool's time after the last step.
func (e *timelineEdit) offset() event.Instant { return e.offsetBefore(len(e.Steps)) }

func (e *timelineEdit) offsetBefore(i int) event.Instant {
	if i == 0 {
		return 0
	}
	return e.Steps[i-1].Offset
}

// jumpAt returns how far the time of day jumped at a step.
func (e *timelineEdit) jumpAt(i int) event.Instant {
	return e.Steps[i].Leap + e.Steps[i].Offset - e.offsetBefore(i)
}

// add appends a step. If there are too many, it forgets the one that matters least.
func (e *timelineEdit) add(step event.ClockStep) {
	if len(e.Steps) == event.MaxClockSteps {
		least := 0
		for i := range e.Steps {
			if e.weight(i) < e.weight(least) {
				least = i
			}
		}
		e.Steps = slices.Delete(e.Steps, least, least+1)
	}
	e.Steps, e.changed = append(e.Steps, step), true
}

// weight returns how far times and ages would be off without a step.
func (e *timelineEdit) weight(i int) event.Instant {
	step := e.Steps[i]
	if e.inDoubt(i) {
		return step.Leap
	}
	return max(abs(step.Offset-e.offsetBefore(i)), step.Void)
}

// inDoubt reports whether a step is a leap for which retention is held back.
func (e *timelineEdit) inDoubt(i int) bool {
	step := e.Steps[i]
	return e.held && step.At >= e.WaitBegan && step.Leap > step.Void
}

// correct undoes the steps that a jump of the wall clock shows to have been
// wrong, and returns the rest of the jump.
func (e *timelineEdit) correct(jump event.Instant) event.Instant {
	if abs(jump) < span(ClockTolerance) {
		return jump
	}
	wrong := e.mirroredBy(jump)
	if wrong == nil {
		wrong = e.shortenedBy(jump)
	}
	// A step of a running clock is undone whole. A leap includes the time that the
	// spool really stood still, so only as much is undone as the jump accounts for.
	for _, i := range wrong {
		if e.Steps[i].Leap == 0 {
			jump += e.jumpAt(i)
			e.shift(i, -e.jumpAt(i))
		}
	}
	slices.SortStableFunc(wrong, func(a, b int) int { return cmp.Compare(e.jumpAt(b), e.jumpAt(a)) })
	for _, i := range wrong {
		step := &e.Steps[i]
		if void := min(-jump, step.Leap-step.Void); void > 0 {
			jump += void
			step.Void += void
			e.shift(i, -void)
		}
	}
	return jump
}

// shift changes how the stamps from a step on are shown.
func (e *timelineEdit) shift(from int, by event.Instant) {
	for i := from; i < len(e.Steps); i++ {
		e.Steps[i].Offset += by
	}
	e.changed = true
}

// mirroredBy returns the latest steps if a jump takes the wall clock back to where
// it was before them, and otherwise nil. Their sum need only match the jump to a
// sixteenth, as either may include a real stop. Smaller steps than that are passed over.
func (e *timelineEdit) mirroredBy(jump event.Instant) (steps []int) {
	slack, rest := abs(jump)/16, jump
	for i, step := range slices.Backward(e.Steps) {
		recent := e.now.Sub(step.At) <= correctionWindow || e.inDoubt(i)
		if !recent || abs(e.jumpAt(i)) <= slack {
			continue
		}
		steps, rest = append(steps, i), rest+e.jumpAt(i)
		if abs(rest) <= slack {
			return steps
		}
	}
	return nil
}

// shortenedBy returns the leaps for which retention is on hold, if a jump takes back
// a part of them. A jump to well before they began corrects nothing, as that clock is wrong too.
func (e *timelineEdit) shortenedBy(jump event.Instant) (steps []int) {
	var sum event.Instant
	for i := range e.Steps {
		if e.inDoubt(i) {
			steps, sum = append(steps, i), sum+e.jumpAt(i)
		}
	}
	if -jump > sum+sum/16 {
		return nil
	}
	return steps
}
