package server_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

func TestSpoolsAreListedAsTheKeySeesThem(t *testing.T) {
	r := newRig(t, "")
	acme := r.tenant("acme", acmeNumber, "")
	sure(acme.CreateSpool("side"))(t)
	names := func(u user, query string) []string {
		return column(u.native("GET /v1/spools"+query, "").Want(200), "items", "name")
	}
	reader := r.user("acme", engine.RoleReadOnly, "")
	reader.native("GET /v1/spools?limit=1", "").Has("items.0.queueCount", "1").Has("next", `"default"`)
	require.Equal(t, []string{"default"}, names(reader, "?match=^d"))
	require.Equal(t, []string{"side"}, names(reader, "?after=default"))
	require.Equal(t, []string{"side"}, names(r.user("acme", engine.RoleFull, "side"), ""))
	r.narrowUser("acme", "other").native("GET /v1/spools", "").Has("items.0.queueCount", "0")
}
