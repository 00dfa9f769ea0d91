package engine

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/primary"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

// maxSpools keeps spools, which each have a file or two open, to their share of
// the process's files.
func maxSpools() int {
	files := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // Without it, the fixed bound stands.
	return int(min(10_000, files.Cur/8))
}

func (n *Node) spoolsDir() string { return filepath.Join(n.dir, "spools") }

func (n *Node) dirOf(record catalog.Spool) string {
	return filepath.Join(n.spoolsDir(), fmt.Sprintf("%06d", record.Number))
}

// titleOf names a spool for an operator.
func titleOf(record catalog.Spool) string {
	return strings.TrimPrefix(record.Account+"/", DefaultAccount+"/") + record.Name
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
// underscores, colons and hyphens. A node holds at most 10,000 spools, or an
// eighth of its limit on open files.
func (a *Account) CreateSpool(name string) (spool *Spool, err error) {
	err = a.change(func() error {
		switch limit := a.Plan().Spools; {
		case !namePattern.MatchString(name):
			return fault.New(fault.Invalid, "a spool name must match %s (fixed bound, scope: name)", namePattern)
		case a.spools[name] != nil:
			return fault.New(fault.SpoolExists, "spool %q exists already", name)
		case limit > 0 && len(a.spools) >= limit:
			return fault.New(fault.SpoolLimit, "the account has its maximum of %d spools, counting the default one (plan limit, scope: account)", limit).WithMax(int64(limit))
		}
		if err := a.node.checkRoomForSpool(); err != nil {
			return err
		}
		spool, err = a.createSpool(strings.Clone(name))
		return err
	})
	return spool, err
}

func (n *Node) checkRoomForSpool() error {
	if limit := maxSpools(); n.spoolCount >= limit {
		return fault.New(fault.SpoolLimit, "the node has its maximum of %d spools (fixed bound, scope: node)", limit).WithMax(int64(limit))
	}
	if n.space.Low(0) {
		return fault.New(fault.DiskFull, "the server's disk is too full for another spool (scope: node)")
	}
	return nil
}

// createSpool lists a spool only once its files are whole, and serves it only once it is listed.
func (a *Account) createSpool(name string) (spool *Spool, err error) {
	n := a.node
	if refusal := n.catalog.Health().Refusal; refusal != nil { // Each try would leave a directory behind.
		return nil, refusal
	}
	n.lastSpool++
	record := catalog.Spool{Account: a.Info().Name, Name: name, Number: n.lastSpool}
	var loaded primary.Loaded
	if err = store.Create(n.dirOf(record), store.Options{FS: n.options.FS}); err == nil {
		loaded, err = a.loadSpool(record)
	}
	if err == nil {
		spool, err = startSpool(record, loaded)
	}
	if err == nil {
		if err = n.catalog.Put(record); err != nil {
			err = errors.Join(err, spool.primary.Close())
		}
	}
	if err != nil {
		n.options.Logger.Error().Err(err).Str("spool", titleOf(record)).Msg("could not make a spool")
		return nil, fault.New(fault.Unconfirmed, "spool %q may or may not have been made; see the server's log", name)
	}
	a.addSpool(spool)
	return spool, nil
}

func (a *Account) loadSpool(record catalog.Spool) (primary.Loaded, error) {
	config := a.node.primaryConfig(a.node.dirOf(record), titleOf(record))
	config.Caps = a.Plan().caps()
	loaded, err := primary.Load(config)
	if err != nil {
		err = fmt.Errorf("spool %s: %w", titleOf(record), err)
	}
	return loaded, err
}

func startSpool(record catalog.Spool, loaded primary.Loaded) (*Spool, error) {
	p, err := loaded.Start()
	if err != nil {
		return nil, fmt.Errorf("spool %s: %w", titleOf(record), err)
	}
	identity := p.Identity()
	return &Spool{record: record, uid: hex.EncodeToString(identity.SpoolID[:]), primary: p, tokens: token.NewKey(identity)}, nil
}

func (a *Account) addSpool(spool *Spool) {
	a.node.publish(func() { a.spools[spool.record.Name], a.node.spoolCount = spool, a.node.spoolCount+1 })
}

// DeleteSpool removes a spool with all its messages, and revokes the keys that are bound to it.
func (a *Account) DeleteSpool(name string) error {
	return a.change(func() error {
		spool, err := a.Spool(name)
		if name == DefaultSpool {
			err = fault.New(fault.Invalid, "an account's default spool cannot be deleted")
		}
		if err != nil {
			return err
		}
		return a.deleteSpool(spool)
	})
}

// deleteSpool stops serving a spool whose deletion is in doubt, as a message that
// it took then could be gone after a restart. Its first event decides the matter:
// the next start finishes the rest.
func (a *Account) deleteSpool(spool *Spool) error {
	record := spool.record
	record.Deleted = true
	err := a.node.catalog.Put(record)
	if err != nil && fault.KindOf(err) != fault.Unconfirmed {
		return err
	}
	a.node.publish(func() {
		delete(a.spools, record.Name)
		a.node.spoolCount--
	})
	err = cmp.Or(err, a.revokeKeysOf(record.Name))
	if _ = spool.primary.Close(); err != nil { // What its log holds no longer matters.
		return err
	}
	if err := a.node.removeSpoolFiles(record); err != nil {
		a.node.options.Logger.Warn().Err(err).Str("spool", titleOf(record)).Msg("the files of a deleted spool stay until the next start")
	}
	return nil
}

func (a *Account) revokeKeysOf(spool string) (err error) {
	for _, key := range a.Keys() {
		if key.Spool == spool && !key.Revoked {
			err = cmp.Or(err, a.revokeKey(key.ID))
		}
	}
	return err
}

func (n *Node) removeSpoolFiles(record catalog.Spool) error {
	dir := n.dirOf(record)
	names, err := n.options.FS.List(dir)
	for _, name := range names {
		err = errors.Join(err, n.options.FS.Remove(filepath.Join(dir, name)))
	}
	if err == nil {
		err = errors.Join(n.options.FS.SyncDir(dir), n.options.FS.Remove(dir), n.options.FS.SyncDir(n.spoolsDir()))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return n.catalog.Delete(record)
}
