package config

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
)

// What a start changes goes into the audit log. What it finds as declared does not.

func record(node *engine.Node, action string, in spoolPath, target string) {
	node.Audit(engine.Act{API: "config", Action: action, Outcome: engine.Done, Account: in.Account, Spool: in.Spool, Target: target})
}

func (q queue) audited(ctx context.Context, node *engine.Node, home *engine.Spool, declare func(queue, *engine.Spool) error) error {
	before, _ := home.QueueSettings(ctx, q.Name) // Declaring meets the same error.
	if err := declare(q, home); err != nil {
		return err
	}
	after, err := home.QueueSettings(ctx, q.Name)
	if after != nil && (before == nil || *before != *after) {
		record(node, "queue.declare", q.spoolPath, q.Name)
	}
	return err
}

// tenantPart is an account, a spool or a key.
type tenantPart struct{ kind, account, name string }

// surveyTenants describes each, in words that differ if it has changed.
func (c *Config) surveyTenants(node *engine.Node) map[tenantPart]string {
	parts := map[tenantPart]string{}
	for _, account := range node.Accounts() {
		name := account.Info().Name
		parts[tenantPart{"account", name, ""}] = fmt.Sprint(account.Info())
		for _, spool := range account.Spools() {
			parts[tenantPart{"spool", name, spool.Name()}] = "exists"
		}
		for _, info := range account.Keys() {
			info.LastUsedAt = time.Time{}
			parts[tenantPart{"key", name, info.ID}] = fmt.Sprint(info)
		}
	}
	for _, k := range c.keys {
		if stored := node.KeyWithID(k.ID); stored != nil {
			parts[tenantPart{"key", k.Account, k.ID}] += fmt.Sprint(stored.Secret() == k.secret, stored.OldSecret() == k.oldSecret)
		}
	}
	return parts
}

func (c *Config) auditTenants(node *engine.Node, before map[tenantPart]string) {
	after := c.surveyTenants(node)
	parts := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.SortFunc(parts, func(a, b tenantPart) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	for _, part := range slices.Compact(parts) {
		if after[part] == "" {
			record(node, part.kind+".undeclare", spoolPath{Account: part.account}, part.name)
		} else if after[part] != before[part] {
			record(node, part.kind+".declare", spoolPath{Account: part.account}, part.name)
		}
	}
}
