package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestRedriveStartsListsAndCancels(t *testing.T) {
	d := newDesk(t)
	d.run("queue create dead")
	d.run("queue create jobs")
	_, err := d.client.SendBatch(t.Context(), "dead", make([]client.Message, 1000))
	require.NoError(t, err)

	d.exits(2, "--to is empty", "redrive dead --to", "")
	d.exits(2, "none of the others", "redrive dead --cancel --to jobs")
	d.exits(1, "queue_not_found", "redrive dead --to absent")
	d.exits(1, "no_redrive", "redrive dead --cancel")

	require.Regexp(t, `^STARTED .*\n\S+ +running +0 +1000 +jobs\n$`, d.run("redrive dead --to jobs --per-second 1"))
	d.run("receive jobs --wait 20s")
	require.Contains(t, d.run("redrive dead --cancel"), "cancelled")
	tasks := decode[[]client.Redrive](t, d.run("redrive dead --list --json"))
	require.Len(t, tasks, 1)
	require.Equal(t, 1, tasks[0].PerSecond)
	require.Equal(t, d.stats("jobs").Total, tasks[0].Moved)
	require.Equal(t, 1000-tasks[0].Moved, d.stats("dead").Total)
}
