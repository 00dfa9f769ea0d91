package engine_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func TestABatchAcksARepeatedLeaseOnce(t *testing.T) {
	r := withQueue(t, nil)
	r.put(text("a"), text("b"), text("c"))
	held := leases(r.take(3))
	require.Equal(t, []int{2, 3}, must(r.AckBatch(ctx, []engine.Lease{held[1], held[0], held[1], held[0]})))
	require.Equal(t, []int{1}, must(r.AckBatch(ctx, []engine.Lease{held[2], held[2]})))
	r.crash()
	require.Zero(t, r.stats().Total)
}

func TestTheShorterOfAQueuesRetentionAndItsPlansHolds(t *testing.T) {
	r := newRig(t, engine.Plan{Retention: time.Hour})
	r.create("q", func(s *engine.Settings) { s.Retention = time.Minute })
	r.put(text("brief"))
	r.clock.Advance(time.Minute)
	require.Zero(t, r.stats().Total)
}

func TestARedriveMovesNothingToADrainingOrDeletedQueue(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"draining": func(r *rig) { must(r.DrainQueue(ctx, "target", "")) },
		"deleted":  func(r *rig) { require.NoError(r.t, r.DeleteQueue(ctx, "target", "")) },
	} {
		runInBubble(t, name, func(t *testing.T) {
			r := withQueue(t, nil)
			r.create("target", nil)
			r.put(text("moves"), text("stays"))
			must(r.StartRedrive(ctx, "q", "target", 1))
			r.pass(0)
			end(r)
			r.pass(time.Second)
			require.Equal(t, engine.RedriveLostDestination, must(r.Redrives(ctx, "q"))[0].Status)
			require.Equal(t, []string{"stays"}, r.storedIn("q"))
		})
	}
}

func TestAnEditOfAConfigRunsAgainIfAnotherComesBetween(t *testing.T) {
	r := withQueue(t, nil)
	runs := 0
	require.NoError(t, r.Configure(ctx, "q", func(config *engine.Config) error {
		runs++
		config.Delay = time.Second
		if runs > 1 {
			return nil
		}
		return r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.MaxRetries = 3 })
	}))
	config := must(r.Config(ctx, "q"))
	require.Equal(t, []any{time.Second, 3}, []any{config.Delay, config.MaxRetries})
}

func TestAConfigThatIsInDoubtIsNotShown(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := withQueue(t, nil)
		gate, shown := make(chan struct{}), make(chan error, 1)
		r.disk.Intercept(func(op disktest.Op) error {
			if !syncsLog(op) {
				return nil
			}
			<-gate
			return syscall.EIO
		})
		go func() { _ = r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.MaxRetries = 3 }) }()
		r.pass(0)
		go func() { shown <- errOf(r.Config(ctx, "q")) }()
		r.pass(0)
		close(gate)
		require.Error(t, <-shown)
	})
}

func TestAQueueOutOfBoundsIsRefused(t *testing.T) {
	r := newRig(t, engine.Plan{})
	const century = 100 * 365 * 24 * time.Hour
	properties := func(count, bytes int) engine.Config {
		return engine.Config{Properties: engine.Properties{}.Edit(func(values map[string]string) {
			for i := range count {
				values[fmt.Sprint(i)] = strings.Repeat("x", bytes)
			}
		})}
	}
	for name, config := range map[string]engine.Config{
		"a name with spaces": {},
		"delay":              {Settings: engine.Settings{Delay: 7*24*time.Hour + time.Second}},
		"retention":          {Settings: engine.Settings{Retention: century + time.Second}},
		"dead-letter-name":   {Settings: engine.Settings{DeadLetter: engine.DeadLetter{Queue: "a b", MaxAttempts: 1}}},
		"dead-letter-holds":  {Settings: engine.Settings{DeadLetter: engine.DeadLetter{Queue: "dead"}}},
		"properties":         properties(1001, 1),
		"property-bytes":     properties(2, 1<<20),
	} {
		require.Equal(t, fault.Invalid, fault.KindOf(errOf(r.CreateConfigured(ctx, name, config, 0))), name)
	}
}
