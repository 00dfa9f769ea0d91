package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func (r *rig) storedIn(queue string) (texts []string) {
	for _, message := range must(r.Read(ctx, queue, engine.MessageQuery{})) {
		texts = append(texts, string(message.Payload))
	}
	return texts
}

func TestSalvageFollowsTheQueuesThroughWhatCameAfterTheDamage(t *testing.T) {
	r := smallRig(t)
	r.put(text("a payload to rot"))
	for _, name := range []string{"made", "purged", "deleted", "dead"} {
		r.create(name, nil)
		must(r.Send(ctx, name, text("in "+name)))
	}
	require.NoError(t, r.Purge(ctx, "purged", engine.PurgeOptions{}))
	require.NoError(t, r.DeleteQueue(ctx, "deleted", ""))
	rule := engine.DeadLetter{Queue: "dead", MaxAttempts: 1}
	require.NoError(t, r.UpdateQueue(ctx, "made", "", func(s *engine.Settings) { s.DeadLetter = rule }))
	require.Len(t, r.hide("made", engine.Visibility{}), 1)
	require.Empty(t, r.hide("made", engine.Visibility{}))
	r.shutDown()
	r.flip(r.locate(".seg", "a payload to rot"))

	r.salvage()
	require.Equal(t, rule, must(r.Config(ctx, "made")).DeadLetter)
	require.Empty(t, r.storedIn("made"))
	require.ElementsMatch(t, []string{"in made", "in dead"}, r.storedIn("dead"))
	require.Empty(t, r.storedIn("purged"))
	requireKind(t, fault.QueueNotFound, errOf(r.Queue(ctx, "deleted")))
}

func TestSalvageKeepsWhatAPurgeMayHaveSpared(t *testing.T) {
	r := smallRig(t)
	r.put(text("leased"))
	r.put(text("a payload to rot"))
	r.takeOne()
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{KeepPending: true}))
	r.shutDown()
	r.flip(r.locate(".seg", "a payload to rot"))

	require.Contains(t, r.salvage(), "a purge of queue q is undone")
	require.Equal(t, []string{"leased"}, r.storedIn("q"))
}
