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
// and brings the declared fields of the rest up to date. It removes only the keys
// that this node's file has stopped declaring.
func (c *Config) DeclareTenants(node *engine.Node, log zerolog.Logger) error {
	if c.AcceptLoss {
		if err := node.ForcePlans(); err != nil {
			return err
		}
	}
	for _, a := range c.accounts {
		if err := a.declare(node, c.AcceptLoss, log); err != nil {
			return err
		}
	}
	return c.declareKeys(node, log)
}

func (c *Config) declareKeys(node *engine.Node, log zerolog.Logger) error {
	// Admin keys go first, so that one start can name a new operator and demote the old.
	var admins, others []key
	for _, k := range c.keys {
		if k.Role == engine.RoleAdmin {
			admins = append(admins, k)
		} else {
			others = append(others, k)
		}
	}
	var ids []string
	for _, k := range slices.Concat(admins, others) {
		if err := k.declare(node, log); err != nil {
			return from(k.entry.place(""), err)
		}
		ids = append(ids, k.ID)
	}
	if !c.hasFile {
		return nil
	}
	return node.KeepDeclaredKeys(ids)
}

// DeclareQueues does the same for queues, and follows DeclareTenants.
func (c *Config) DeclareQueues(ctx context.Context, node *engine.Node, log zerolog.Logger) error {
	var group errgroup.Group
	group.SetLimit(64) // Queues that are made together share a sync.
	for _, q := range c.queues {
		group.Go(func() error { return from(q.entry.place(""), q.declare(ctx, node, c.AcceptLoss, log)) })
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

// warnOfLoss tells of a declaration that waits for consent. The server starts all
// the same, so that a restart after a crash never depends on a person.
func warnOfLoss(node *engine.Node, log zerolog.Logger, place, what string, refusal error) {
	node.NoteLeftOut(what + " (" + place + ")")
	log.Warn().Str("declared", place).Msgf("%s waits for consent, as %v; to go ahead, start once with --yes", what, refusal)
}

// update leaves the plan alone if the declared one would drop data without consent.
func (a *account) update(node *engine.Node, stored *engine.Account, acceptLoss bool, log zerolog.Logger) error {
	edit := func(info *engine.AccountInfo) { *info = a.over(*info) }
	if acceptLoss {
		return stored.ForceUpdate(edit)
	}
	err := stored.Update(edit)
	if fault.KindOf(err) != fault.ConsentNeeded {
		return err
	}
	warnOfLoss(node, log, a.place, "the plan of account "+a.name, err)
	return stored.Update(func(info *engine.AccountInfo) { info.Number = cmp.Or(a.number, info.Number) })
}

func (a *account) declare(node *engine.Node, acceptLoss bool, log zerolog.Logger) error {
	stored, err := node.Account(a.name)
	if err != nil {
		stored, err = node.CreateAccount(a.over(engine.AccountInfo{}))
		if _, missing := node.Account(a.name); err != nil && missing == nil { // Another node has just made it.
			return a.declare(node, acceptLoss, log)
		}
	} else if a.over(stored.Info()) != stored.Info() {
		err = a.update(node, stored, acceptLoss, log)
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

// update leaves the retention alone if the declared one would expire messages without consent.
func (q queue) update(ctx context.Context, node *engine.Node, home *engine.Spool, acceptLoss bool, log zerolog.Logger) error {
	edit := func(s *engine.Settings) { *s = q.over(*s) }
	if acceptLoss {
		return home.ForceDeclareQueue(ctx, q.name, edit)
	}
	err := home.DeclareQueue(ctx, q.name, edit)
	if fault.KindOf(err) != fault.ConsentNeeded {
		return err
	}
	warnOfLoss(node, log, q.entry.place("retention_seconds"), "the retention of queue "+q.name, err)
	return home.DeclareQueue(ctx, q.name, func(s *engine.Settings) {
		stored := s.Retention
		edit(s)
		s.Retention = stored
	})
}

func (q queue) declare(ctx context.Context, node *engine.Node, acceptLoss bool, log zerolog.Logger) error {
	owner, err := node.Account(q.account)
	if err != nil {
		return err
	}
	home, err := owner.Spool(q.spool)
	if err != nil {
		return err
	}
	err = q.update(ctx, node, home, acceptLoss, log)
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
	if !declared.Revoked {
		return err
	}
	warning := "a declared key was revoked, and stays so; declare one with a new id and a new secret"
	if node.KeyWithID(k.ID) != nil {
		warning = "a key is declared with a secret that was replaced or revoked, and stays as it is; declare its present secret or a new one"
	}
	log.Warn().Str("key", k.ID).Str("declared", k.entry.place("")).Msg(warning)
	return nil
}

// HasOperator reports whether anyone can manage a node's accounts and keys.
func HasOperator(node *engine.Node) bool {
	first, _ := node.Account(engine.DefaultAccount) // It cannot be deleted.
	return !node.HasKeys() || slices.ContainsFunc(first.Keys(), func(k engine.KeyInfo) bool { return k.Role == engine.RoleAdmin && !k.Revoked })
}
