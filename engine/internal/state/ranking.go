package state

import "github.com/bobbin-queue/bobbin/engine/internal/event"

// Measure is what queues are ranked by.
type Measure int

// The measures.
const (
	ByVisible Measure = iota
	ByFailed
	ByTotal
	ByAge
)

// Score is a queue's measure. The higher ranks first.
type Score struct {
	Name  string
	Value int64
}

// Scores measures those of the named queues that exist, and appends to dst.
// Scores from different decisions can be compared.
func (d *Decision) Scores(dst []Score, names []string, by Measure) []Score {
	for _, name := range names {
		if q := d.state.byName[name]; q != nil {
			dst = append(dst, Score{name, q.measure(by)})
		}
	}
	return dst
}

func (q *queue) measure(by Measure) int64 {
	switch {
	case by == ByVisible:
		return q.gauges.ByState[event.Visible]
	case by == ByFailed:
		return q.gauges.ByState[event.Failed]
	case by == ByTotal:
		return q.gauges.Total
	case q.gauges.ByState[event.Visible] == 0:
		return 0
	}
	return int64(event.Never - q.messages.Summary().VisibleSince)
}
