package push

import (
	"math"
	"time"
)

// Retries are the four phases that SNS and Zaqar both go through after a failed first attempt.
type Retries struct {
	// Each counts the retries of one phase: with no delay, at the shortest, rising, and at the longest.
	Immediate, AtShortest, Rising, AtLongest int
	// Shortest and Longest are in seconds.
	Shortest, Longest float64
	// Curve is one of Curves.
	Curve string
	// StopsShort ends the rising phase one step below the longest delay.
	StopsShort bool
}

// Curves are the ways in which a delay can rise.
var Curves = []string{"linear", "arithmetic", "geometric", "exponential"}

// After returns the delay that follows a failed attempt, counted from 1, or nil if that was the last.
func (r Retries) After(attempt int) *time.Duration {
	var seconds float64
	switch step := attempt - 1 - r.Immediate - r.AtShortest; {
	case attempt <= r.Immediate:
	case step < 0:
		seconds = r.Shortest
	case step < r.Rising && r.StopsShort:
		seconds = r.risen(float64(step) / float64(r.Rising))
	case step < r.Rising:
		seconds = r.risen(float64(step) / float64(max(r.Rising-1, 1)))
	case step < r.Rising+r.AtLongest:
		seconds = r.Longest
	default:
		return nil
	}
	return new(time.Duration(math.Round(seconds*1000)) * time.Millisecond)
}

// risen returns the delay at a part, from 0 to 1, of the rising phase.
func (r Retries) risen(part float64) float64 {
	switch r.Curve {
	case "arithmetic":
		part *= part
	case "geometric", "exponential":
		from := max(r.Shortest, 1)
		return from * math.Pow(r.Longest/from, part)
	}
	return r.Shortest + part*(r.Longest-r.Shortest)
}
