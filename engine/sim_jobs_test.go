package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

const jobsCap, tenantCap, simTickEvery = 3, 2, time.Second

// TestSimulationOfJobs runs schedules, unique keys, caps and commits through the same storms as TestSimulation.
func TestSimulationOfJobs(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount/4; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			simulate(t, seed, func(c *cluster) {
				s := newStorm(c)
				j := &jobs{onSpool: onSpool{s, s.records[1]}, committed: map[string]bool{}}
				j.setUp()
				s.alongside = func(keepDoing keepDoing) {
					for range 3 {
						cl := s.newClient(j.record)
						keepDoing(cl.chance, 100*time.Millisecond, func() { j.act(cl) })
					}
				}
				s.rage()
				s.amidTraffic(func(keepDoing) { s.sleep(2 * leaseLength) }) // A storm may let no commit through.
				j.judge()
			})
		})
	}
}

// onSpool is a workload beside a storm's own, on one of its spools.
type onSpool struct {
	*storm
	record *record
}

type jobs struct {
	onSpool
	// committed has the ids of the jobs whose commits were confirmed. The cluster's mutex guards it.
	committed map[string]bool
}

// surely repeats a call until it succeeds.
func (j *onSpool) surely(run func(*engine.Spool) error) {
	cl := j.newClient(j.record)
	j.await(time.Minute, func() error { return cl.ask(new(span), run) })
}

func (j *jobs) setUp() {
	capped := engine.Settings{LeaseTimeout: leaseLength, MaxRetries: 65535, MaxPending: jobsCap, MaxPendingPerGroup: tenantCap}
	for _, name := range []string{"jobs", "left", "right", "ticks"} {
		j.surely(func(s *engine.Spool) error { return errOf(s.CreateQueue(ctx, name, capped)) })
	}
	j.surely(func(s *engine.Spool) error {
		_, _, err := s.SetSchedule(ctx, "ticks", engine.Schedule{Name: "s", Cron: "@every " + simTickEvery.String()})
		return err
	})
}

func (j *jobs) act(cl *client) {
	job := engine.Message{UniqueKey: fmt.Sprint(cl.chance.IntN(8)), Group: oneOf(cl.chance, "a", "a", "b"), Priority: cl.chance.IntN(10)}
	_ = cl.ask(new(span), func(s *engine.Spool) error { return errOf(s.Send(ctx, "jobs", job)) })
	var got []engine.Delivery
	if cl.ask(new(span), func(s *engine.Spool) (err error) {
		got, err = s.Receive(ctx, "jobs", engine.ReceiveOptions{Max: 4})
		return err
	}) != nil {
		return
	}
	j.checkStored(cl)
	for _, d := range got {
		half := text(d.ID.String())
		commit := engine.Commit{Ack: []engine.Lease{d.Lease}, Send: []engine.Outgoing{{Queue: "left", Message: half}, {Queue: "right", Message: half}}}
		if cl.dawdle() && cl.ask(new(span), func(s *engine.Spool) error { return errOf(s.Commit(ctx, commit)) }) == nil {
			cl.locked(func() { j.committed[d.ID.String()] = true })
		}
	}
}

// checkStored looks at one moment of the queue, for a cap that is passed or a key that is doubled.
func (j *jobs) checkStored(cl *client) {
	var page []engine.MessageInfo
	if cl.ask(new(span), func(s *engine.Spool) (err error) {
		page, _, err = s.Messages(ctx, "jobs", engine.MessageQuery{})
		return err
	}) != nil {
		return
	}
	keys, pending := map[string]int{}, map[string]int{}
	for _, m := range page {
		keys[m.UniqueKey]++
		if m.State == engine.Pending {
			pending[m.Group]++
		}
	}
	if len(keys) != len(page) || pending["a"]+pending["b"] > jobsCap || max(pending["a"], pending["b"]) > tenantCap {
		cl.locked(func() { cl.violate("the queue has the keys %v, and in flight %v", keys, pending) })
	}
}

func (j *onSpool) read(queue string) (all []engine.Stored) {
	for query := (engine.MessageQuery{}); ; query.After = all[len(all)-1].ID {
		var page []engine.Stored
		j.surely(func(s *engine.Spool) (err error) {
			page, err = s.Read(ctx, queue, query)
			return err
		})
		if len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}

func (j *jobs) judge() {
	t, halves := j.t, map[string][]string{}
	for _, queue := range []string{"left", "right"} {
		for _, m := range j.read(queue) {
			halves[queue] = append(halves[queue], string(m.Payload))
		}
	}
	done := halves["left"]
	require.Equal(t, done, halves["right"], "a commit is half done")
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(done))), len(done), "a job was committed twice")
	require.NotEmpty(t, j.committed)
	for id := range j.committed {
		require.Contains(t, done, id, "a confirmed commit is lost")
	}
	for _, m := range j.read("jobs") {
		require.NotContains(t, done, m.ID.String(), "a commit has sent without its ack")
	}
	j.surely(func(s *engine.Spool) error {
		queue, err := s.Queue(ctx, "jobs")
		if err == nil && queue.Stats.AckedTotal != int64(len(done)) {
			return fault.New(fault.Held, "%d jobs were acked, and %d sent on", queue.Stats.AckedTotal, len(done))
		}
		return err
	})

	// Each tick is the first after the message before it was sent, so none is lost or doubled.
	ticks := j.read("ticks")
	require.NotEmpty(t, ticks)
	for i, m := range ticks[1:] {
		require.Equal(t, ticks[i].CreatedAt.Truncate(simTickEvery).Add(simTickEvery), tickOf(m.Details))
	}
	require.Empty(t, j.record.violations)
}
