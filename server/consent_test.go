package server_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

func TestAPlanThatWouldExpireMessagesNeedsForce(t *testing.T) {
	r := newRig(t, "")
	r.tenant("acme", acmeNumber, "")
	u, chief := r.user("acme", engine.RoleFull, ""), r.user("default", engine.RoleAdmin, "")
	u.sendEverywhere("ok", "ok", "ok")
	u.native(inSpool("POST /queues/q/send"), "old").Want(201)
	r.Clock.Advance(8 * 24 * time.Hour) // Zaqar's message has a lifetime of its own, and goes.
	u.native(inSpool("POST /queues/q/send"), "fresh").Want(201)
	chief.native("PATCH "+acmeAdmin, `{"plan":"pro"}`).Want(200)

	refused := chief.native("PATCH "+acmeAdmin, `{"plan":"starter","number":"333333333333"}`)
	requireError(t, "409 consent_needed", refused)
	require.Contains(t, refused.Text("message"), "mode=force")
	require.Equal(t, "3 messages of spool acme/default", refused.Text("details.drops"))
	requireError(t, "400 invalid_request", chief.native("PATCH "+acmeAdmin+"?mode=forse", `{"plan":"starter"}`))
	account := chief.native("GET "+acmeAdmin, "")
	require.Equal(t, []string{"pro", acmeNumber}, []string{account.Text("plan"), account.Text("number")})
	u.native(inSpool("GET /queues/q"), "").Has("stats.total", "4")

	chief.native("PATCH "+acmeAdmin+"?mode=force", `{"plan":"starter"}`).Want(200)
	u.native(inSpool("GET /queues/q"), "").Has("stats.total", "1")
}

func TestTheLastOperatorKeyCannotBeRevoked(t *testing.T) {
	r := newRig(t, "")
	r.tenant("acme", acmeNumber, "")
	r.user("acme", engine.RoleAdmin, "")
	r.user("default", engine.RoleFull, "")
	first, last := r.user("default", engine.RoleAdmin, ""), r.user("default", engine.RoleAdmin, "")
	const keys = accounts + "/default/keys/"
	last.native("DELETE "+keys+first.id, "").Want(204)

	refused := last.native("DELETE "+keys+last.id, "")
	requireError(t, "400 invalid_request", refused)
	require.Contains(t, refused.Text("message"), "last operator key")
	requireError(t, "400 invalid_request", last.native("DELETE "+accounts+"/default?mode=force", ""))
	last.native("PATCH "+accounts+"/default", `{"status":"blocked"}`).Want(200)
	last.native("PATCH "+accounts+"/default", `{"status":"active"}`).Want(200)
}
