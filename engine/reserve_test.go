package engine_test

import (
	"encoding/hex"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// fillWithTiny sends 16-byte messages until the disk is full, and returns how many it took.
func (r *rig) fillWithTiny() (stored int) {
	batch := slices.Repeat([]engine.Message{text("sixteen bytes...")}, 100)
	for {
		if _, err := r.Send(ctx, "q", batch...); err != nil {
			requireKind(r.t, fault.DiskFull, err)
			return stored
		}
		stored += len(batch)
		r.pass(0)
	}
}

func TestLeasesCannotUseUpAFullDisk(t *testing.T) {
	for name, empty := range map[string]func(*rig){
		"drained": func(r *rig) {
			for r.stats().Total > 0 {
				r.ackAll(r.take(1000))
			}
		},
		"purged": func(r *rig) { require.NoError(r.t, r.Purge(ctx, "q", engine.PurgeOptions{})) },
		"deleted": func(r *rig) {
			require.NoError(r.t, r.DeleteQueue(ctx, "q", ""))
			r.idle()
			r.create("q", nil)
		},
	} {
		runInBubble(t, name, func(t *testing.T) {
			const leasedAtOnce = 4
			r := smallRig(t)
			require.NoError(t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.LeaseTimeout = time.Second }))
			stored := r.fillWithTiny()
			for range 3 * stored / leasedAtOnce {
				require.Len(t, r.take(leasedAtOnce), leasedAtOnce)
				r.pass(time.Millisecond)
			}
			r.crash()
			r.pass(time.Second)
			require.EqualValues(t, stored, r.stats().Total)
			empty(r)
			r.idle()
			require.Equal(t, engine.Health{Serving: true}, r.node.Health())
			r.put(text("taken again"))
		})
	}
}

func TestOneSpoolCannotTakeTheRoomForAnothersCheckpoint(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := smallRig(t)
		r.addSpool("other")
		r.use(engine.DefaultSpool)
		r.fillWithTiny()
		r.use("other")
		stored, refusal := r.fill(16 << 10)
		requireKind(t, fault.DiskFull, refusal)
		require.Less(t, stored*16<<10, 256<<10)
	})
}

func TestPropertiesAreAdmittedByTheirBytes(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := smallRig(t)
		r.put(text("waiting"))
		tagged := func(number int) engine.Properties {
			return engine.Properties{}.Edit(func(values map[string]string) {
				values["tag"] = hex.EncodeToString(bulky(number, 8<<10).Payload)
			})
		}
		var refusal error
		for i := 0; refusal == nil; i++ {
			_, refusal = r.CreateConfigured(ctx, fmt.Sprint("tagged-", i), engine.Config{Settings: engine.DefaultSettings(), Properties: tagged(i)}, 0)
			r.pass(0)
		}
		requireKind(t, fault.DiskFull, refusal)
		setProperties := func(queue string, to engine.Properties) error {
			return r.Configure(ctx, queue, func(config *engine.Config) error {
				config.Properties = to
				return nil
			})
		}
		requireKind(t, fault.DiskFull, setProperties("q", tagged(0)))
		requireKind(t, fault.QueueExists, errOf(r.CreateConfigured(ctx, "tagged-0", engine.Config{Settings: engine.DefaultSettings(), Properties: tagged(0)}, 0)))

		for i := range 200 {
			// Each of these logs the properties again.
			require.NoError(t, r.UpdateQueue(ctx, "tagged-0", "", func(s *engine.Settings) { s.LeaseTimeout = time.Duration(i+1) * time.Second }))
			r.pass(0)
		}
		require.NoError(t, setProperties("tagged-0", engine.Properties{}))
		r.crash()
		r.ackAll(r.take(1))
		require.NoError(t, r.DeleteQueue(ctx, "tagged-1", ""))
	})
}
