// Package recovery works on the data directory of a node that is not running. It
// verifies one, salvages what a damaged one still holds, makes one from a backup,
// and turns a standby's or a last survivor's into a lone node's.
//
// All but Verify end in one step, which forces a new cluster. The node's own file
// is marked, and the directory is then opened as a lone node. Seeing the mark, that
// start gives the catalog and each spool a new Raft group of one member, in a later
// epoch, and clears the mark last. A crash in between only repeats the step.
package recovery

import (
	"errors"
	"fmt"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
)

// Directory is a data directory that no node has open.
type Directory struct{ config host.Config }

// At returns the directory of a config.
func At(config host.Config) Directory { return Directory{config} }

// Promote makes a lone node of a standby, in a new epoch, if confirm agrees to
// what it has. Whatever the followed server took after that is not in it.
func (d Directory) Promote(confirm func([]host.RecoveryPoint) bool) error {
	return d.forceNewCluster(confirm, func(self mesh.Identity) error {
		if !self.Standby {
			return fmt.Errorf("%s does not belong to a follower, so there is nothing to promote", d.config.Dir)
		}
		return nil
	})
}

// Rescue is for a cluster that has lost most of its nodes for good. If confirm
// agrees, it makes a lone node of one of the rest, with every spool as that node
// has it, in a new epoch. The old peers will have nothing to do with it. It can
// then grow into a cluster again, with empty nodes.
func (d Directory) Rescue(confirm func([]host.RecoveryPoint) bool) error {
	return d.forceNewCluster(confirm, func(self mesh.Identity) error {
		if self.Name == "" {
			return fmt.Errorf("%s does not belong to a node of a cluster, so there is nothing to recover", d.config.Dir)
		}
		return nil
	})
}

// forceNewCluster makes a lone node of a directory that check accepts, or finishes doing so.
func (d Directory) forceNewCluster(confirm func([]host.RecoveryPoint) bool, check func(mesh.Identity) error) error {
	agreed := false
	err := d.inspect(func(h *host.Host) error {
		if err := check(h.Identity.Get()); err != nil && !h.Identity.Get().ForcingNewCluster {
			return err
		}
		if err := h.Load(); err != nil {
			return err
		}
		if h.View().Counter.Version == 0 {
			return fmt.Errorf("%s has no catalog, so nothing can be made of it", h.Dir)
		}
		var points []host.RecoveryPoint
		for _, s := range h.View().Hosted() {
			points = append(points, s.LoadedPoint())
		}
		agreed = confirm(points)
		if !agreed {
			return nil
		}
		return h.Identity.Update(markForced)
	})
	if err != nil || !agreed {
		return err
	}
	return d.finishForcing()
}

func markForced(self *mesh.Identity) {
	*self = mesh.Identity{Cluster: mesh.NewID(), Bootstrapped: true, NextGeneration: self.NextGeneration, ForcingNewCluster: true}
}

func (d Directory) finishForcing() error {
	c, err := cluster.OpenLone(d.config)
	if err != nil {
		return err
	}
	return c.Host().Close()
}

// inspect locks the directory for the length of use, and starts nothing.
func (d Directory) inspect(use func(*host.Host) error) error {
	if _, err := d.config.FS.List(d.config.Dir); err != nil { // Opening would make it.
		return err
	}
	h, err := host.Open(d.config, host.Lone{}, host.Peers{})
	if err != nil {
		return err
	}
	return errors.Join(use(h), h.Close())
}

// WorkingKeys lists the keys that the directory would take, by account and id and
// without their secrets. A copy cannot know of the revocations that came after it
// was made, so whoever puts one into service should look them over.
func (d Directory) WorkingKeys() (keys []catalog.Key, err error) {
	err = d.inspect(func(h *host.Host) error {
		err := h.LoadCatalog()
		for _, account := range catalog.Sorted(h.View().Accounts) {
			for _, key := range h.View().KeysOf(account.Name) {
				if !key.Revoked() {
					keys = append(keys, catalog.Key{ID: key.ID, Account: key.Account, Spool: key.Spool, Role: key.Role, Label: key.Label, CreatedAt: key.CreatedAt})
				}
			}
		}
		return err
	})
	return keys, err
}
