package main

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/server/client"
)

func TestOneCommandConfirmsTheTimeAfterALongStop(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	node, err := engine.Open(dir, engine.Options{Clock: clock.NewManual(time.Now().Add(-30 * 24 * time.Hour))})
	require.NoError(t, err)
	spool, err := node.Spool(engine.DefaultSpool)
	require.NoError(t, err)
	settings := engine.DefaultSettings()
	settings.Retention = 24 * time.Hour
	_, err = spool.CreateQueue(t.Context(), "q", settings)
	require.NoError(t, err)
	_, err = spool.Send(t.Context(), "q", engine.Message{Payload: []byte("old")})
	require.NoError(t, err)
	require.NoError(t, node.Close())

	server := startServer(t, dir)
	caller := server.client(t, client.Options{})
	_, err = caller.Send(t.Context(), "q", client.Message{Payload: []byte("fresh")})
	require.NoError(t, err)
	require.Regexp(t, `default +default .*leapt by 30d.*until it is confirmed`, outputOf(t, server.admin(t, "clock", "status")))
	require.Contains(t, failureOf(t, server.admin(t, "clock", "confirm")), "--yes")

	_, err = caller.Admin().ConfirmClock(t.Context(), time.Time{})
	require.ErrorContains(t, err, "what time it is")
	refused, err := caller.Admin().ConfirmClock(t.Context(), time.Now().Add(-time.Hour))
	require.NoError(t, err)
	require.Contains(t, refused.Spools[0].Problem, "correct that clock")

	require.Regexp(t, `default +default .*confirmed`, outputOf(t, server.admin(t, "clock", "confirm", "--yes")))
	require.Empty(t, adminJSON[client.Clocks](t, server, "clock", "status").Spools)
	delivery, err := caller.Receive(t.Context(), "q", 0)
	require.NoError(t, err)
	require.Equal(t, "fresh", string(delivery.Payload))
}
