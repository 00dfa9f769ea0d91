package engine_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// use points the rig at another spool, until the node is next opened.
func (r *rig) use(name string) {
	r.t.Helper()
	spool, err := r.node.Spool(name)
	require.NoError(r.t, err)
	r.Spool = spool
}

// addSpool makes a spool with the queue "q", and uses it.
func (r *rig) addSpool(name string) {
	r.t.Helper()
	require.NoError(r.t, errOf(r.node.CreateSpool(name)))
	r.use(name)
	r.create("q", nil)
}

func TestSpoolsKeepTheirOwnQueuesAndCaps(t *testing.T) {
	r := newRig(t, engine.Plan{Messages: 1})
	for _, name := range []string{"orders", "Orders"} {
		r.addSpool(name)
		r.put(text(name))
	}
	requireKind(t, fault.SpoolExists, errOf(r.node.CreateSpool("orders")))
	requireKind(t, fault.Invalid, errOf(r.node.CreateSpool("../orders")))
	requireKind(t, fault.SpoolNotFound, errOf(r.node.Spool("ORDERS")))

	r.crash()
	require.Len(t, r.node.Spools(), 3)
	for _, name := range []string{"orders", "Orders"} {
		r.use(name)
		require.Equal(t, []string{name}, payloads(r.take(10)))
	}
}

func TestACallToASpoolThatIsBeingMadeWaitsForIt(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := newRig(t, engine.Plan{})
		resume, done := make(chan struct{}), make(chan error, 2)
		r.disk.Intercept(func(op disktest.Op) error {
			if strings.Contains(op.Path, "spools/000002") {
				<-resume
			}
			return nil
		})
		go func() { done <- errOf(r.node.CreateSpool("new")) }()
		synctest.Wait()
		r.use("new")
		go func() { done <- errOf(r.CreateQueue(ctx, "q", engine.DefaultSettings())) }()
		synctest.Wait()
		close(resume)
		require.NoError(t, errors.Join(<-done, <-done))
	})
}

func TestAFailedSyncStopsOnlyItsOwnSpool(t *testing.T) {
	r := withQueue(t, nil)
	failing := r.Spool
	r.addSpool("sound")
	r.failWhen(func(op disktest.Op) bool { return syncsLog(op) && strings.HasPrefix(op.Path, spoolDir) })
	requireKind(t, fault.Unconfirmed, errOf(failing.Send(ctx, "q", text("in doubt"))))
	r.put(text("stored"))
	require.Equal(t, []string{"stored"}, payloads(r.take(10)))
}

func TestOnlyAGenuineTokenActs(t *testing.T) {
	r := withQueue(t, nil)
	r.put(text("here"))
	foreign, foreignHandle := r.takeOne().Lease, r.list("q")[0].Handle
	r.addSpool("second")
	r.put(text("at the same place in another spool"))
	lease, handle := r.takeOne().Lease, r.list("q")[0].Handle

	forged := []engine.Lease{"", foreign, engine.Lease(handle), "L" + engine.Lease(handle[1:]), lease[1:], lease + "A", lease[:40] + "\r\n\r\n"}
	for i := range lease {
		other := engine.Lease("A")
		if lease[i] == 'A' {
			other = "B"
		}
		forged = append(forged, lease[:i]+other+lease[i+1:])
	}
	for _, token := range forged {
		requireKind(t, fault.InvalidToken, r.Ack(ctx, token))
		requireKind(t, fault.InvalidToken, errOf(r.AckBatch(ctx, []engine.Lease{lease, token})))
	}
	requireKind(t, fault.InvalidToken, r.DiscardByHandle(ctx, foreignHandle))
	requireKind(t, fault.InvalidToken, r.DiscardByHandle(ctx, engine.Handle(lease)))
	require.NoError(t, r.Ack(ctx, lease))
}

func TestALeaseDoesNotOutliveItsQueue(t *testing.T) {
	r := withQueue(t, nil)
	r.put(text("old"))
	old := r.takeOne()
	require.NoError(t, r.DeleteQueue(ctx, "q", ""))
	r.checkpoint(2)
	r.crash()
	r.create("q", nil)
	r.put(text("new"))
	require.NotEqual(t, old.ID, r.takeOne().ID)
	requireKind(t, fault.StaleToken, r.Ack(ctx, old.Lease))
}
