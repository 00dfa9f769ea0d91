package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func TestAReplacedSecretStaysDead(t *testing.T) {
	r := withAcme(t)
	// The records of one change arrive in the order of a hash, so several are needed to meet both orders.
	secrets := []string{"whole", "second", "third", "fourth", "fifth", "sixth"}
	for _, secret := range secrets {
		require.False(t, r.declare("acme", "whole", "", secretOf(secret)).Revoked)
	}
	for range 2 {
		for _, old := range secrets[:len(secrets)-1] {
			for _, id := range []string{"whole", "other"} {
				require.True(t, r.declare("acme", id, "", secretOf(old)).Revoked, "%s as %s", old, id)
				require.Nil(t, r.node.KeyWithSecret([]byte(secretOf(old))))
			}
		}
		require.Equal(t, secretOf("sixth"), r.node.KeyWithID("whole").Secret())
		require.Len(t, r.account("acme").Keys(), 2)
		r.crash()
	}
}

func TestTheLastOperatorKeyIsNeitherDemotedNorShunned(t *testing.T) {
	r := newRig(t, engine.Plan{})
	declare := func(role engine.Role) error {
		return errOf(r.account("default").DeclareKey(engine.KeyInfo{ID: "ops", Role: role}, secretOf("ops")))
	}
	require.NoError(t, declare(engine.RoleAdmin))
	requireKind(t, fault.Invalid, declare(engine.RoleFull))

	r.breakCatalog()
	require.Error(t, errOf(r.node.CreateSpool("new")))
	requireKind(t, fault.Unavailable, r.account("default").RevokeKey("ops"))
	require.Equal(t, engine.RoleAdmin, r.node.KeyWithID("ops").Info().Role)
}
