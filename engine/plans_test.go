package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

func (r *rig) reopenWith(plan engine.Plan) {
	r.t.Helper()
	r.plan = plan
	r.restart()
}

func TestOptionsThatWouldExpireMessagesWaitForConsent(t *testing.T) {
	r := withQueue(t, nil)
	r.put(text("old"))
	r.clock.Advance(10 * time.Minute)
	r.put(text("fresh"))

	r.reopenWith(engine.Plan{Retention: time.Hour})
	require.Equal(t, r.plan, r.account("default").Plan(), "a change that loses nothing needs no consent")
	require.Empty(t, r.node.Health().Problems)

	r.reopenWith(engine.Plan{Retention: time.Minute})
	require.EqualValues(t, 2, r.stats().Total)
	require.Equal(t, time.Hour, r.account("default").Plan().Retention)
	require.Contains(t, r.node.Health().Problems, "this node's settings for the default plan wait for consent, as the change would drop data; see the log")

	require.NoError(t, r.node.Cluster().ForcePlans())
	require.Equal(t, []string{"fresh"}, payloads(r.take(2)))
	require.Empty(t, r.node.Health().Problems)
}

func TestALongerRetentionHoldsFromTheStart(t *testing.T) {
	r := newRig(t, engine.Plan{Retention: time.Minute})
	r.create("q", nil)
	r.put(text("kept"))
	r.powerOff()
	r.clock.Advance(10 * time.Minute)
	r.plan.Retention = time.Hour
	require.NoError(t, r.open())
	require.EqualValues(t, 1, r.stats().Total)
}

func TestAPlanOutlivesItsSettingsWhileAnAccountHasIt(t *testing.T) {
	dir, team := t.TempDir(), engine.Plan{Queues: 7}
	node := must(engine.Open(dir, engine.Options{Plans: map[string]engine.Plan{"team": team, "unused": {}}}))
	must(node.CreateAccount(engine.AccountInfo{Name: "acme", Plan: "team"}))
	require.NoError(t, node.Close())

	node, err := engine.Open(dir, engine.Options{})
	require.NoError(t, err)
	defer node.Close()
	require.Equal(t, team, must(node.Account("acme")).Plan())
	require.ErrorContains(t, errOf(node.CreateAccount(engine.AccountInfo{Name: "new", Plan: "unused"})), "there is no plan")
}
