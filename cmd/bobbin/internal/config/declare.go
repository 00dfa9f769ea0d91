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
	defer c.auditTenants(node, c.surveyTenants(node))
	if c.AcceptLoss {
		if err := node.Cluster().ForcePlans(); err != nil {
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
			return from(k.at.String(), err)
		}
		ids = append(ids, k.ID)
	}
	if c.file.file == "" { // No file at all says nothing of keys, unlike one that declares none.
		return nil
	}
	return node.Cluster().KeepDeclaredKeys(ids)
}

// DeclareQueues does the same for the settings of spools, and for queues and topics, and follows DeclareTenants.
//
// A dead-letter queue must exist before another queue can name it, and the file
// may list the two in either order. So all queues are made first, and their
// dead-letter rules and schedules are set in a second pass.
func (c *Config) DeclareQueues(ctx context.Context, node *engine.Node, log zerolog.Logger) error {
	if err := c.configureSpools(ctx, node, log); err != nil {
		return err
	}
	err := c.eachQueue(ctx, node, func(q queue, home *engine.Spool) error {
		err := q.update(ctx, node, home, c.AcceptLoss, log)
		if err == nil {
			err = q.setExtras(ctx, node, home, &c.Server.Zaqar)
		}
		if fault.KindOf(err) == fault.QueueDraining {
			log.Warn().Str("queue", q.Name).Stringer("declared", q.at).Msg("a declared queue is draining; the first start after it has gone will make it anew")
		}
		return err
	})
	if err != nil {
		return err
	}
	err = c.eachQueue(ctx, node, func(q queue, home *engine.Spool) error {
		if err := q.setSchedules(ctx, node, home); err != nil || !q.at.has("dead_letter") {
			return err
		}
		return home.DeclareQueue(ctx, q.Name, func(s *engine.Settings) { s.DeadLetter = q.ifNew.DeadLetter })
	})
	if err != nil {
		return err
	}
	return c.declareTopics(ctx, node, log)
}

// eachQueue runs declare for many queues at once, so that they share syncs. It
// passes over a queue that is draining.
func (c *Config) eachQueue(ctx context.Context, node *engine.Node, declare func(queue, *engine.Spool) error) error {
	var group errgroup.Group
	group.SetLimit(64)
	for _, q := range c.queues {
		group.Go(func() error {
			home, err := q.open(node)
			if err == nil {
				err = q.audited(ctx, node, home, declare)
			}
			if fault.KindOf(err) == fault.QueueDraining {
				return nil
			}
			return from(q.at.String(), err)
		})
	}
	return group.Wait()
}

func (p spoolPath) open(node *engine.Node) (*engine.Spool, error) {
	owner, err := node.Account(p.Account)
	if err != nil {
		return nil, err
	}
	return owner.Spool(p.Spool)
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

// update sets all but the dead-letter rule. It leaves the retention alone too, if
// the declared one would expire messages without consent.
func (q queue) update(ctx context.Context, node *engine.Node, home *engine.Spool, acceptLoss bool, log zerolog.Logger) error {
	edit := func(s *engine.Settings) {
		declared, _ := q.over(*s) // Load has checked the values.
		declared.DeadLetter = s.DeadLetter
		*s = declared
	}
	if acceptLoss {
		return home.ForceDeclareQueue(ctx, q.Name, edit)
	}
	err := home.DeclareQueue(ctx, q.Name, edit)
	if fault.KindOf(err) != fault.ConsentNeeded {
		return err
	}
	warnOfLoss(node, log, q.at.key("retention_seconds").String(), "the retention of queue "+q.Name, err)
	return home.DeclareQueue(ctx, q.Name, func(s *engine.Settings) {
		stored := s.Retention
		edit(s)
		s.Retention = stored
	})
}

func (k key) declare(node *engine.Node, log zerolog.Logger) error {
	owner, err := node.Account(k.Account)
	if err != nil {
		return err
	}
	all := owner.Keys() // One that has expired is among them, and keeps its bounds too.
	if at := slices.IndexFunc(all, func(info engine.KeyInfo) bool { return info.ID == k.ID }); at >= 0 {
		stored := all[at]
		if !k.at.has("label") {
			k.Label = stored.Label
		}
		if !k.at.has("spool") {
			k.Spool = stored.Spool
		}
		if !k.at.has("queues") {
			k.Queues = stored.Queues
		}
	}
	info := engine.KeyInfo{ID: k.ID, Role: k.Role, Spool: k.Spool, Label: k.Label, Queues: k.Queues, ExpiresAt: k.ExpiresAt}
	declared, err := owner.DeclareRotatingKey(info, k.secret, k.oldSecret)
	if !declared.Revoked {
		return err
	}
	warning := "a declared key was revoked, and stays so; declare one with a new id and a new secret"
	if node.KeyWithID(k.ID) != nil {
		warning = "a key is declared with a secret that was replaced or revoked, and stays as it is; declare its present secret or a new one"
	}
	log.Warn().Str("key", k.ID).Str("declared", k.at.String()).Msg(warning)
	return nil
}

// HasOperator reports whether anyone can manage a node's accounts and keys.
func HasOperator(node *engine.Node) bool {
	first, _ := node.Account(engine.DefaultAccount) // It cannot be deleted.
	return !node.HasKeys() || slices.ContainsFunc(first.Keys(), func(k engine.KeyInfo) bool { return k.Role == engine.RoleAdmin && node.KeyWithID(k.ID) != nil })
}
