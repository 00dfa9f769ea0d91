package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestAFollowerWhoseKeyIsRevokedStopsServing(t *testing.T) {
	t.Parallel()
	primary := lockedServer(t, t.TempDir())
	key := adminJSON[client.Key](t, primary, "key", "create", "--role", "admin")
	withKey := primary
	withKey.secret = key.Secret
	follower := startFollower(t, withKey, t.TempDir())

	outputOf(t, primary.admin(t, "key", "revoke", key.ID, "--yes"))
	require.NotEmpty(t, follower.log.await(t, "the server refuses this follower's key"))
	require.EqualError(t, follower.Wait(), "exit status 1")
}
