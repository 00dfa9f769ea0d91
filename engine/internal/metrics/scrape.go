package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	// maxRanked is how many spools or queues each ranking picks.
	maxRanked = 200
	// queuesPerStep is how many are read in one hold of a spool's mutex.
	queuesPerStep = 1024
)

// Load is the messages of a queue, a spool or a node.
type Load struct {
	state.Gauges
	state.Counters
	oldest time.Duration
	jobs
}

// jobs counts the use of the features for background jobs.
type jobs struct{ paused, schedules, uniqueKeys int }

func (j *jobs) add(other jobs) {
	j.paused, j.schedules, j.uniqueKeys = j.paused+other.paused, j.schedules+other.schedules, j.uniqueKeys+other.uniqueKeys
}

// Spool is one that the node is the primary of.
type Spool struct {
	Account, Name string
	Load
	Degraded bool
	Members  []consensus.MemberStatus

	Timeline event.Timeline
	// Waiting is set while retention is held back, and NeedsConfirmation if only an operator can end that.
	Waiting, NeedsConfirmation bool
	// Skew is how far the wall clock is ahead of the stamps.
	Skew time.Duration

	queues int
}

type queue struct {
	account, spool, name string
	Load
}

// Node is what a scrape reports beside the spools.
type Node struct {
	Volume  disk.Space
	DiskLow bool
	// Spools counts those of the whole cluster.
	Spools int
	// Troubled counts the replicas that have stopped or stalled.
	Troubled int
	// PeersUp has every other member of the cluster.
	PeersUp map[string]bool
	// Standby is set on a log-shipping standby, and StandbyLag is the greatest lag of its
	// spools.
	Standby    bool
	StandbyLag time.Duration
}

// Scrape gathers one report. It keeps totals and the top few spools and queues, so its
// memory does not grow with their number.
type Scrape struct {
	total                    Load
	spools, queues, degraded int
	waiting, unconfirmed     int
	// skew is the greatest among the spools, either way.
	skew time.Duration
	// lag is the greatest of each peer's.
	lag map[string]uint64

	topSpools ranking[Spool]
	topQueues [3]ranking[queue]
	step      []state.Tally

	topics, subscriptions int
	// topTopics ranks by publishes, and by failed deliveries.
	topTopics [2]ranking[topic]
}

// NewScrape returns one that has no spools yet.
func NewScrape() *Scrape {
	return &Scrape{lag: map[string]uint64{}, step: make([]state.Tally, 0, queuesPerStep)}
}

// Add takes in a spool. It reads the spool's queues from tallies, a step at a time, and
// ranks them by messages, by failed messages and by the age of the oldest. A degraded
// spool outranks any other.
func (s *Scrape) Add(spool Spool, now event.Instant, tallies func(dst []state.Tally, after string) []state.Tally) {
	for step := tallies(s.step, ""); len(step) > 0; step = tallies(s.step, step[len(step)-1].Name) {
		for _, tally := range step {
			q := queue{spool.Account, spool.Name, tally.Name, Load{Gauges: tally.Gauges, Counters: tally.Counters}}
			q.jobs = jobs{int(oneIf(tally.Paused)), tally.Schedules, tally.UniqueKeys}
			spool.add(q.jobs)
			if tally.OldestVisibleAt < now {
				q.oldest = spool.Timeline.Age(tally.OldestVisibleAt, now)
			}
			for i, score := range [...]int64{q.Total, q.ByState[event.Failed], int64(q.oldest)} {
				s.topQueues[i].offer(score, q)
			}
			spool.queues, spool.oldest = spool.queues+1, max(spool.oldest, q.oldest)
		}
	}
	for st, count := range spool.ByState {
		s.total.ByState[st] += count
	}
	s.total.Bytes, s.total.oldest = s.total.Bytes+spool.Bytes, max(s.total.oldest, spool.oldest)
	s.total.add(spool.jobs)
	s.spools, s.queues = s.spools+1, s.queues+spool.queues
	for _, member := range spool.Members {
		s.lag[member.Node] = max(s.lag[member.Node], member.Behind)
	}
	s.addClock(spool)
	score := spool.Total
	if spool.Degraded {
		s.degraded, score = s.degraded+1, score+1<<62
	}
	s.topSpools.offer(score, spool)
}

func (s *Scrape) addClock(spool Spool) {
	if spool.Waiting {
		s.waiting++
	}
	if spool.NeedsConfirmation {
		s.unconfirmed++
	}
	if spool.Skew.Abs() > s.skew.Abs() {
		s.skew = spool.Skew
	}
}

// ranking keeps the maxRanked items that score highest. Among equals it keeps the first
// offered, so that the choice is steady from one scrape to the next.
type ranking[T any] struct {
	kept []scored[T]
	// Once kept has been trimmed, bar is the lowest score in it, which a new item must
	// beat.
	trimmed bool
	bar     int64
}

type scored[T any] struct {
	score int64
	item  T
}

func (r *ranking[T]) offer(score int64, item T) {
	if r.trimmed && score <= r.bar {
		return
	}
	r.kept = append(r.kept, scored[T]{score, item})
	if len(r.kept) == 2*maxRanked {
		r.best()
	}
}

func (r *ranking[T]) best() []scored[T] {
	if len(r.kept) > maxRanked {
		slices.SortStableFunc(r.kept, func(a, b scored[T]) int { return cmp.Compare(b.score, a.score) })
		r.kept, r.trimmed, r.bar = r.kept[:maxRanked], true, r.kept[maxRanked-1].score
	}
	return r.kept
}
