package config

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// DeclareTenants makes the accounts, spools and keys that are declared and missing,
// and brings the declared fields of the rest up to date. It removes nothing.
func (c *Config) DeclareTenants(node *engine.Node, log zerolog.Logger) error {
	if err := firstRefusal(c.accounts, func(a *account) error { return a.declare(node) }); err != nil {
		return err
	}
	return firstRefusal(c.keys, func(k key) error { return from(k.entry.place(""), k.declare(node, log)) })
}

// DeclareQueues does the same for queues, and follows DeclareTenants.
func (c *Config) DeclareQueues(ctx context.Context, node *engine.Node, log zerolog.Logger) error {
	var group errgroup.Group
	group.SetLimit(64) // Queues that are made together share a sync.
	for _, q := range c.queues {
		group.Go(func() error { return from(q.entry.place(""), q.declare(ctx, node, log)) })
	}
	return group.Wait()
}

func from(origin string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	return nil
}

func (a *account) over(info engine.AccountInfo) engine.AccountInfo {
	info.Name, info.Number, info.Plan = a.name, cmp.Or(a.number, info.Number), *cmp.Or(a.plan, &info.Plan)
	return info
}

func (a *account) declare(node *engine.Node) error {
	stored, err := node.Account(a.name)
	if err != nil {
		stored, err = node.CreateAccount(a.over(engine.AccountInfo{}))
		if _, missing := node.Account(a.name); err != nil && missing == nil { // Another node has just made it.
			return a.declare(node)
		}
	} else if wanted := a.over(stored.Info()); wanted != stored.Info() {
		err = stored.Update(func(info *engine.AccountInfo) { *info = wanted })
	}
	if err != nil {
		return from(cmp.Or(a.place, a.numberOrigin), err)
	}
	for _, s := range a.spools {
		if _, err := stored.CreateSpool(s.name); err != nil && fault.KindOf(err) != fault.SpoolExists {
			return from(s.origin, err)
		}
	}
	return nil
}

func (q queue) declare(ctx context.Context, node *engine.Node, log zerolog.Logger) error {
	owner, err := node.Account(q.account)
	if err != nil {
		return err
	}
	home, err := owner.Spool(q.spool)
	if err != nil {
		return err
	}
	err = home.DeclareQueue(ctx, q.name, func(s *engine.Settings) { *s = q.over(*s) })
	if fault.KindOf(err) != fault.QueueDraining {
		return err
	}
	log.Warn().Str("queue", q.name).Str("declared", q.entry.place("")).Msg("a declared queue is draining; the first start after it has gone will make it anew")
	return nil
}

func (k key) declare(node *engine.Node, log zerolog.Logger) error {
	owner, err := node.Account(k.account)
	if err != nil {
		return err
	}
	if stored := node.KeyWithID(k.ID); stored != nil {
		if !k.entry.has("label") {
			k.Label = stored.Info().Label
		}
		if !k.entry.has("spool") {
			k.Spool = stored.Info().Spool
		}
	}
	declared, err := owner.DeclareKey(k.KeyInfo, k.secret)
	if declared.Revoked {
		log.Warn().Str("key", k.ID).Str("declared", k.entry.place("")).Msg("a declared key was revoked, and stays so; declare one with a new id and a new secret")
	}
	return err
}

// HasOperator reports whether anyone can manage a node's accounts and keys.
func HasOperator(node *engine.Node) bool {
	first, _ := node.Account(engine.DefaultAccount) // It cannot be deleted.
	return !node.HasKeys() || slices.ContainsFunc(first.Keys(), func(k engine.KeyInfo) bool { return k.Role == engine.RoleAdmin && !k.Revoked })
}
