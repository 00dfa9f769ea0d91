package native

import (
	"cmp"
	"errors"
	"sort"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// AdminPrefix starts the path of every route that manages the catalog.
const AdminPrefix = "/admin/v1/accounts"

func forAdmin(serve func(*call) error) route { return route{serve: serve, needs: access.Administer} }

// onAccount lets only the operator name another account, or learn that it exists.
func onAccount(serve func(*call, *engine.Account) error) route {
	return forAdmin(func(c *call) error {
		if c.account != c.caller.Account.Info().Name && !c.caller.IsOperator() {
			return errNotOperator
		}
		account, err := c.api.node.Account(c.account)
		if err != nil {
			return err
		}
		return serve(c, account)
	})
}

var errNotOperator = fault.New(fault.Forbidden, "only an admin key of the account %q may do this", engine.DefaultAccount)

// writePage answers with a page of items that are ordered by name.
func writePage[Item, Shape any](c *call, items []Item, name func(Item) string, shape func(Item) (Shape, error)) error {
	limit, err := c.queryCount("limit", defaultPageSize)
	if err != nil {
		return err
	}
	var page client.Page[Shape]
	after := string(c.query("after"))
	items = items[sort.Search(len(items), func(i int) bool { return name(items[i]) > after }):]
	if len(items) > limit {
		items, page.Next = items[:limit], name(items[limit-1])
	}
	for _, item := range items {
		shown, err := shape(item)
		if err != nil {
			return err
		}
		page.Items = append(page.Items, shown)
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, page)
	return nil
}

func accountShape(account *engine.Account) client.Account {
	info, plan := account.Info(), account.Plan()
	return client.Account{Name: info.Name, Number: info.Number, Plan: info.Plan, Status: string(info.Status), Caps: client.Caps{
		Spools: plan.Spools, Replicas: plan.Replicas, Queues: plan.Queues, Messages: plan.Messages, DataBytes: plan.StoredBytes,
		RetentionSeconds: int(plan.Retention.Seconds()), RequestsPerSecond: plan.RequestRate,
	}}
}

func (c *call) listAccounts() error {
	accounts := []*engine.Account{c.caller.Account}
	if c.caller.IsOperator() {
		accounts = c.api.node.Accounts()
	}
	return writePage(c, accounts, func(a *engine.Account) string { return a.Info().Name },
		func(a *engine.Account) (client.Account, error) { return accountShape(a), nil })
}

func (c *call) describeAccount(account *engine.Account) error {
	web.WriteJSON(c.ctx, fasthttp.StatusOK, accountShape(account))
	return nil
}

func (c *call) readAccountChange() (edit func(*engine.AccountInfo), err error) {
	if !c.caller.IsOperator() {
		return nil, errNotOperator
	}
	var change client.AccountChange
	return func(info *engine.AccountInfo) {
		info.Number, info.Plan = *cmp.Or(change.Number, &info.Number), *cmp.Or(change.Plan, &info.Plan)
		info.Status = *cmp.Or((*engine.AccountStatus)(change.Status), &info.Status)
		c.detail = strings.TrimSpace(info.Plan + " " + string(info.Status))
	}, c.readJSON(&change)
}

func (c *call) createAccount() error {
	edit, err := c.readAccountChange()
	if err != nil {
		return err
	}
	info := engine.AccountInfo{Name: c.account}
	edit(&info)
	account, err := c.api.node.CreateAccount(info)
	if err == nil {
		web.WriteJSON(c.ctx, fasthttp.StatusCreated, accountShape(account))
	}
	return err
}

func (c *call) updateAccount(account *engine.Account) error {
	edit, err := c.readAccountChange()
	if err != nil {
		return err
	}
	update := account.Update
	if c.isForced() {
		update = account.ForceUpdate
	}
	err = update(edit)
	if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Kind == fault.ConsentNeeded {
		refusal.Message += "; give mode=force to go ahead"
	}
	if err != nil {
		return err
	}
	return c.describeAccount(account)
}

func (c *call) isForced() bool { return string(c.query("mode")) == "force" }

// checkForced keeps a slip from destroying messages.
func (c *call) checkForced() error {
	if !c.isForced() {
		return invalid("give mode=force, as this drops every queue and message in it")
	}
	return nil
}

func (c *call) deleteAccount(account *engine.Account) error {
	if !c.caller.IsOperator() {
		return errNotOperator
	}
	if err := c.checkForced(); err != nil {
		return err
	}
	return c.done(account.Delete())
}

func (c *call) listSpools(account *engine.Account) error {
	return writePage(c, account.Spools(), (*engine.Spool).Name, spoolShape)
}

func (c *call) createSpool(account *engine.Account) error {
	edit, err := c.readReplication()
	if err != nil {
		return err
	}
	var replication engine.Replication
	edit(&replication)
	spool, err := account.CreateReplicated(c.item, replication)
	if err != nil {
		return err
	}
	shape, _ := spoolShape(spool) // It has been made, even if it has no primary yet.
	shape.Name = spool.Name()
	web.WriteJSON(c.ctx, fasthttp.StatusCreated, shape)
	return nil
}

func (c *call) deleteSpool(account *engine.Account) error {
	if err := c.checkForced(); err != nil {
		return err
	}
	return c.done(account.DeleteSpool(c.item))
}

func keyShape(key engine.KeyInfo) client.Key {
	terms := client.KeyTerms{Role: string(key.Role), Spool: key.Spool, Label: key.Label, Queues: key.Queues, ExpiresAt: key.ExpiresAt}
	return client.Key{ID: key.ID, KeyTerms: terms, CreatedAt: key.CreatedAt, LastUsedAt: key.LastUsedAt, Revoked: key.Revoked}
}

func (c *call) listKeys(account *engine.Account) error {
	return writePage(c, account.Keys(), func(key engine.KeyInfo) string { return key.ID },
		func(key engine.KeyInfo) (client.Key, error) { return keyShape(key), nil })
}

func (c *call) createKey(account *engine.Account) error {
	var terms client.KeyTerms
	if err := c.readJSON(&terms); err != nil {
		return err
	}
	if c.caller.Key == nil && (c.account != engine.DefaultAccount || terms.Role != string(engine.RoleAdmin) || !terms.ExpiresAt.IsZero()) {
		return invalid("the first key locks the server, so it must be an admin key of the account %q that does not expire", engine.DefaultAccount)
	}
	if terms.Queues != nil && len(terms.Queues) == 0 {
		return invalid("queues is empty; give at least one pattern, or leave it out for a key to all queues")
	}
	key, secret, err := account.CreateKey(engine.KeyInfo{Role: engine.Role(terms.Role), Spool: terms.Spool, Label: terms.Label, Queues: terms.Queues, ExpiresAt: terms.ExpiresAt})
	if err != nil {
		return err
	}
	c.item, c.detail = key.ID, strings.TrimSpace(terms.Role+" "+strings.Join(terms.Queues, ","))
	shape := keyShape(key)
	shape.Secret = secret
	c.ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
	web.WriteJSON(c.ctx, fasthttp.StatusCreated, shape)
	return nil
}

func (c *call) revokeKey(account *engine.Account) error { return c.done(account.RevokeKey(c.item)) }
