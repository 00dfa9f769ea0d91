package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"math"
	"strings"
	"syscall"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
)

// maxSpools keeps spools, which each have a file or two open, to their share of
// the process's files.
func maxSpools() int {
	files := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // Without it, the fixed bound stands.
	return int(min(10_000, files.Cur/8))
}

// Spool returns the spool of a name.
func (a *Account) Spool(name string) (*Spool, error) {
	a.node.mu.RLock()
	defer a.node.mu.RUnlock()
	if spool := a.spools[name]; spool != nil {
		return spool, nil
	}
	return nil, fault.New(fault.SpoolNotFound, "there is no spool %.64q", name)
}

// Spools returns the account's, ordered by name.
func (a *Account) Spools() []*Spool {
	a.node.mu.RLock()
	defer a.node.mu.RUnlock()
	return sortedValues(a.spools)
}

// CreateSpool makes a spool with no queues. A name is 1 to 64 letters, digits,
// underscores, colons and hyphens. A cluster holds at most 10,000 spools, or an
// eighth of a node's limit on open files.
func (a *Account) CreateSpool(name string) (*Spool, error) {
	return a.CreateReplicated(name, Replication{})
}

// CreateReplicated is CreateSpool with a choice of replicas.
func (a *Account) CreateReplicated(name string, replication Replication) (*Spool, error) {
	err := a.change(func(change *catalog.Change) error {
		switch limit := a.Plan().Spools; {
		case !namePattern.MatchString(name):
			return fault.New(fault.Invalid, "a spool name must match %s (fixed bound, scope: name)", namePattern)
		case a.spools[name] != nil:
			return fault.New(fault.SpoolExists, "spool %q exists already", name)
		case limit > 0 && len(a.spools) >= limit:
			return fault.New(fault.SpoolLimit, "the account has its maximum of %d spools, counting the default one (plan limit, scope: account)", limit).WithMax(int64(limit))
		}
		if err := cmp.Or(a.checkReplicas(replication.Replicas), a.node.checkRoomForSpool()); err != nil {
			return err
		}
		return a.node.addSpool(change, a.Info().Name, a.Plan(), strings.Clone(name), replication)
	})
	if err != nil {
		return nil, err
	}
	return a.awaitSpool(name)
}

func (n *Node) checkRoomForSpool() error {
	if limit := maxSpools(); len(n.spools)-1 >= limit {
		return fault.New(fault.SpoolLimit, "the node has its maximum of %d spools (fixed bound, scope: node)", limit).WithMax(int64(limit))
	}
	if n.space.Low(0) {
		return fault.New(fault.DiskFull, "the server's disk is too full for another spool (scope: node)")
	}
	return nil
}

func (n *Node) addSpool(change *catalog.Change, account string, plan Plan, name string, replication Replication) (err error) {
	record := catalog.Spool{Account: account, Name: name, Number: change.NextNumber(n.strays), Replicas: replication.Replicas}
	_, _ = rand.Read(record.ID[:]) // It never fails.
	_, _ = rand.Read(record.TokenKey[:])
	record.Placement.RefuseSingleCopy = replication.RefuseSingleCopy
	record.Placement = n.planner(n.members).Place(record.Placement, wanted(&record, plan), false)
	record.Founders, err = n.founders(record.Number, record.Placement)
	change.Put(record)
	return err
}

// awaitSpool returns one that has just been listed, and gives its replicas a moment to elect a primary.
func (a *Account) awaitSpool(name string) (*Spool, error) {
	n := a.node
	spool, err := a.Spool(name)
	if err != nil || (!n.clustered() && spool.running.Load() == nil) {
		return nil, fault.New(fault.Unconfirmed, "spool %q is listed, but does not run yet; see the server's log", name)
	}
	n.await(context.Background(), primaryWait, func() bool { return !n.clustered() || n.mesh.Seek(spool.number) != "" })
	return spool, nil
}

// DeleteSpool removes a spool with all its messages, and revokes the keys that are bound to it.
func (a *Account) DeleteSpool(name string) error {
	return a.change(func(change *catalog.Change) error {
		spool, err := a.Spool(name)
		if name == DefaultSpool {
			err = fault.New(fault.Invalid, "an account's default spool cannot be deleted")
		}
		if err != nil {
			return err
		}
		change.Remove(*spool.record.Load())
		for _, key := range a.Keys() {
			if key.Spool == name && !key.Revoked {
				change.Revoke(a.node.keys[key.ID].record)
			}
		}
		return nil
	})
}
