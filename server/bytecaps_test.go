//go:build clients

package server_test

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// One spool moves up through the plans, so that each byte is written once.
func TestClientSideByteCaps(t *testing.T) {
	r := newRigWith(t, servertest.Options{Dir: t.TempDir()}, "")
	acme := r.tenant("acme", acmeNumber, "starter")
	u, chief := r.user("acme", engine.RoleFull, ""), r.user("default", engine.RoleAdmin, "")
	sure(acme.home.CreateQueue(t.Context(), "bulk", engine.DefaultSettings()))(t)
	noise, stored := make([]byte, 2<<20), 0
	rand.Read(noise)
	for _, plan := range []struct {
		name  string
		bytes int
	}{{"starter", 1_610_612_736}, {"pro", 3_328_599_654}, {"business", 4_939_212_390}} {
		chief.native("PATCH "+acmeAdmin, `{"plan":"`+plan.name+`"}`).Want(200)
		for room := plan.bytes - stored - 3; room > 0; {
			var batch []engine.Message
			for ; room > 0 && len(batch) < 7; room -= len(noise) {
				batch = append(batch, engine.Message{Payload: noise[:min(room, len(noise))]})
			}
			sure(acme.home.Send(t.Context(), "bulk", batch...))(t)
		}
		u.fillAndMakeRoom(fmt.Sprintf(`{"limit":"dataBytes","max":%d}`, plan.bytes))
		stored = plan.bytes
	}
}
