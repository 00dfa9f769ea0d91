package cluster

import (
	"context"
	"math"
	"syscall"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
)

// These are the changes to accounts and spools that also place replicas. The rest are in package catalog.

// maxSpools keeps spools, which each have a file or two open, to their share of the process's files.
func maxSpools() int {
	files := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // Without it, the fixed bound stands.
	return int(min(10_000, files.Cur/8))
}

func (c *Cluster) checkRoomForSpool(snapshot *catalog.Snapshot) error {
	if limit := maxSpools(); len(snapshot.Spools) >= limit {
		return fault.New(fault.SpoolLimit, "the node has its maximum of %d spools (fixed bound, scope: node)", limit).WithMax(int64(limit))
	}
	if c.host.Space.Low(0) {
		return fault.New(fault.DiskFull, "the server's disk is too full for another spool (scope: node)")
	}
	return nil
}

func (c *Cluster) createDefaultAccount() error {
	if _, exists := c.host.View().Accounts[catalog.DefaultAccount]; exists {
		return nil
	}
	return c.CreateAccount(catalog.Account{Name: catalog.DefaultAccount, Number: catalog.DefaultAccountNumber})
}

// CreateAccount makes an account, with its default spool.
func (c *Cluster) CreateAccount(account catalog.Account) error {
	return c.createSpool(account.Name, catalog.DefaultSpool, Replication{}, func(change *catalog.Change) (catalog.Caps, error) {
		if err := change.AddAccount(account); err != nil {
			return catalog.Caps{}, err
		}
		return change.Base.DefinedPlan(account.Plan)
	})
}

// CreateSpool makes a spool with no queues.
func (c *Cluster) CreateSpool(account catalog.AccountRef, name string, replication Replication) error {
	return c.createSpool(account.Name, name, replication, func(change *catalog.Change) (plan catalog.Caps, err error) {
		if _, err := change.Base.Account(account); err != nil {
			return plan, err
		}
		if err := change.Base.CheckNewSpool(account.Name, name); err != nil {
			return plan, err
		}
		return change.Base.CapsOf(account.Name), checkReplicas(change.Base, account.Name, replication.Replicas)
	})
}

// createSpool adds a spool to the change that prepare begins, and gives its replicas
// a moment to elect a primary. Prepare returns the account's plan.
func (c *Cluster) createSpool(account, name string, replication Replication, prepare func(*catalog.Change) (catalog.Caps, error)) error {
	var spool catalog.Spool
	err := c.Change(func(change *catalog.Change) error {
		plan, err := prepare(change)
		if err != nil {
			return err
		}
		if len(change.Base.Spools) > 0 { // A node must have its first spool, however full its disk.
			if err := c.checkRoomForSpool(change.Base); err != nil {
				return err
			}
		}
		spool = catalog.NewSpool(account, name, change.NextNumber(c.strays))
		replication.applyTo(&spool)
		c.place(change.Base, &spool, plan)
		if err := c.beginGroup(&spool, spool.Number); err != nil {
			return err
		}
		change.Put(spool)
		return nil
	})
	if err != nil {
		return err
	}
	s := c.host.View().Spool(spool.Number)
	onlyHere := len(spool.Placement.Nodes) == 0
	if s == nil || (onlyHere && s.Running() == nil) {
		return fault.New(fault.Unconfirmed, "spool %q is listed, but does not run yet; see the server's log", name)
	}
	if !onlyHere {
		awaitPrimary(context.Background(), s, host.PrimaryWait)
	}
	return nil
}

// awaitPrimary reports whether some node came to serve a spool in time.
func awaitPrimary(ctx context.Context, s *host.Spool, limit time.Duration) bool {
	return s.Host.Await(ctx, limit, func() bool { return s.Host.Mesh.FindPrimary(s.Number) != "" })
}

// UpdateAccount stores what edit makes of an account. Unless it is forced, a plan
// that would expire messages or delete copies is refused as fault.ConsentNeeded.
func (c *Cluster) UpdateAccount(ref catalog.AccountRef, force bool, edit func(*catalog.Account)) error {
	return c.changeUnlessLossy(force, func(change *catalog.Change) ([]Shrinkage, error) {
		before, err := change.Base.Account(ref)
		if err != nil {
			return nil, err
		}
		after := before
		edit(&after)
		if after.Name != before.Name {
			return nil, fault.New(fault.Invalid, "an account cannot be renamed")
		}
		if err := change.PutAccount(after); err != nil || after.Plan == before.Plan {
			return nil, err
		}
		plan, err := change.Base.DefinedPlan(after.Plan)
		return c.applyPlan(change, plan, after.Name), err
	})
}
