package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func secretOf(id string) string { return "a-secret-for-the-key-" + id }

func (r *rig) account(name string) *engine.Account {
	r.t.Helper()
	account, err := r.node.Account(name)
	require.NoError(r.t, err)
	return account
}

func (r *rig) declare(account, id, spool, secret string) engine.KeyInfo {
	r.t.Helper()
	key, err := r.account(account).DeclareKey(engine.KeyInfo{ID: id, Role: engine.RoleFull, Spool: spool, Label: "of " + account}, secret)
	require.NoError(r.t, err)
	return key
}

// withAcme has an account with two spools that hold a message each, and the keys "whole" and "bound".
func withAcme(t *testing.T) *rig {
	r := newRig(t, engine.Plan{})
	acme, err := r.node.CreateAccount(engine.AccountInfo{Name: "acme", Number: "111111111111", Plan: "pro"})
	require.NoError(t, err)
	require.NoError(t, errOf(acme.CreateSpool("side")))
	for _, r.Spool = range acme.Spools() {
		r.create("q", nil)
		r.put(text("kept"))
	}
	r.declare("acme", "whole", "", secretOf("whole"))
	r.declare("acme", "bound", "side", secretOf("bound"))
	return r
}

// tenants is all that the catalog lists, with what each spool holds and which keys work.
func (r *rig) tenants() (lines []string) {
	for _, account := range r.node.Accounts() {
		lines = append(lines, fmt.Sprint(account.Info(), account.Plan(), account.Keys()))
		for _, r.Spool = range account.Spools() {
			lines = append(lines, fmt.Sprint(r.Name(), " holds ", r.stats().Visible))
		}
	}
	for _, id := range []string{"whole", "bound"} {
		lines = append(lines, fmt.Sprint(id, r.node.KeyWithID(id) != nil, r.node.KeyWithSecret([]byte(secretOf(id))) != nil))
	}
	return lines
}

func TestCatalogSurvivesCrashesAndCheckpoints(t *testing.T) {
	r := withAcme(t)
	require.NoError(t, r.account("acme").RevokeKey("bound"))
	require.NoError(t, r.account("acme").Update(func(info *engine.AccountInfo) { info.Plan, info.Status = "business", engine.AccountSuspended }))
	want := r.tenants()
	for range 4 {
		r.crash()
		require.Equal(t, want, r.tenants())
		require.True(t, r.node.HasKeys())
		requireKind(t, fault.Suspended, r.node.KeyWithID("whole").Account().Admit())
		require.NoError(t, r.node.CheckpointCatalog(ctx))
	}
}

func TestPowerCutAtEveryStepOfACatalogChange(t *testing.T) {
	for name, change := range map[string]func(*rig) error{
		"create a spool": func(r *rig) error { return errOf(r.account("acme").CreateSpool("new")) },
		"delete a spool": func(r *rig) error { return r.account("acme").DeleteSpool("side") },
		"create an account": func(r *rig) error {
			return errOf(r.node.CreateAccount(engine.AccountInfo{Name: "new", Number: "222222222222"}))
		},
		"delete an account": func(r *rig) error { return r.account("acme").Delete() },
		"revoke a key":      func(r *rig) error { return r.account("acme").RevokeKey("whole") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start := withAcme(t)
			before, saved := start.tenants(), start.disk.Durable()
			require.NoError(t, change(start))
			after := start.tenants()
			require.NotEqual(t, before, after)
			for step, interrupted := 0, true; interrupted; step++ {
				for _, chance := range []*rand.Rand{nil, rand.New(rand.NewPCG(uint64(step), 4))} {
					r := rigOn(t, saved.Durable())
					require.NoError(t, r.open())
					reboot := r.disk.CutPowerAfter(step, chance)
					possible := [][]string{after}
					if change(r) != nil {
						possible = append(possible, before)
					}
					r.disk, interrupted = reboot()
					r.abandon()
					require.NoError(t, r.open(), "step %d", step)
					require.Contains(t, possible, r.tenants(), "step %d", step)
					require.NoError(t, errOf(r.node.CreateSpool("next")), "step %d", step)
					r.abandon()
				}
			}
		})
	}
}

func (r *rig) breakCatalog() {
	r.failWhen(func(op disktest.Op) bool { return syncsLog(op) && strings.Contains(op.Path, "catalog") })
}

func TestWhatMayBeDeletedAfterARestartIsNotServed(t *testing.T) {
	r := withAcme(t)
	r.breakCatalog()
	requireKind(t, fault.Unconfirmed, r.account("acme").Delete())
	requireKind(t, fault.Blocked, r.account("acme").Admit())

	r = withAcme(t)
	r.breakCatalog()
	requireKind(t, fault.Unconfirmed, r.account("acme").DeleteSpool("side"))
	requireKind(t, fault.SpoolNotFound, errOf(r.account("acme").Spool("side")))
	require.Nil(t, r.node.KeyWithID("bound"))
}

func TestBrokenCatalogStillEndsKeysAndMakesNoFiles(t *testing.T) {
	r := withAcme(t)
	r.breakCatalog()
	requireKind(t, fault.Unconfirmed, r.account("acme").RevokeKey("whole"))
	require.Nil(t, r.node.KeyWithID("whole"))
	used := r.disk.Used()
	requireKind(t, fault.Unavailable, errOf(r.node.CreateSpool("new")))
	require.Equal(t, used, r.disk.Used())
}

func TestRevokedKeyIsNeverRevived(t *testing.T) {
	for name, end := range map[string]func(*engine.Account) error{
		"revoked":         func(a *engine.Account) error { return a.RevokeKey("bound") },
		"spool deleted":   func(a *engine.Account) error { return a.DeleteSpool("side") },
		"account deleted": (*engine.Account).Delete,
	} {
		t.Run(name, func(t *testing.T) {
			r := withAcme(t)
			held := r.node.KeyWithID("bound")
			require.NoError(t, end(r.account("acme")))
			require.False(t, held.Valid())
			_, _ = r.node.CreateAccount(engine.AccountInfo{Name: "acme"}) // It may still be there.
			for range 2 {
				for _, account := range []string{"acme", "default"} {
					for _, c := range [][2]string{{"bound", "bound"}, {"bound", "fresh"}, {"fresh", "bound"}} {
						require.True(t, r.declare(account, c[0], "", secretOf(c[1])).Revoked, c)
						require.Nil(t, r.node.KeyWithID(c[0]))
						require.Nil(t, r.node.KeyWithSecret([]byte(secretOf(c[1]))))
					}
				}
				require.NoError(t, r.node.CheckpointCatalog(ctx))
				r.crash()
			}
		})
	}
}

func TestAccountInheritsNothingFromADeletedNamesake(t *testing.T) {
	r := withAcme(t)
	require.NoError(t, r.account("acme").RevokeKey("bound"))
	require.NoError(t, r.account("acme").Delete())
	require.NoError(t, errOf(r.node.CreateAccount(engine.AccountInfo{Name: "acme"})))
	for range 2 {
		require.Empty(t, r.account("acme").Keys())
		require.Len(t, r.account("acme").Spools(), 1)
		r.Spool = r.account("acme").Spools()[0]
		requireKind(t, fault.QueueNotFound, errOf(r.Queue(ctx, "q")))
		r.crash()
	}
}

func TestDeclaringAKeyAgain(t *testing.T) {
	r := withAcme(t)
	held := r.node.KeyWithID("whole")
	require.Equal(t, held.Info(), r.declare("acme", "whole", "", secretOf("whole")))
	require.True(t, held.Valid())
	for _, c := range [][2]string{{"whole", "other"}, {"other", "whole"}} {
		requireKind(t, fault.Invalid, errOf(r.account("default").DeclareKey(engine.KeyInfo{ID: c[0], Role: engine.RoleAdmin}, secretOf(c[1]))))
	}
	requireKind(t, fault.KeyNotFound, r.account("default").RevokeKey("whole"))

	r.declare("acme", "whole", "", secretOf("rotated"))
	require.False(t, held.Valid())
	for range 2 {
		require.Nil(t, r.node.KeyWithSecret([]byte(secretOf("whole"))))
		require.Equal(t, "whole", r.node.KeyWithSecret([]byte(secretOf("rotated"))).Info().ID)
		r.crash()
	}
}
