package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine"
)

const maxReplicas = 5

// spoolTable is one [[spools]] of the file. A field that is nil keeps its stored value.
type spoolTable struct {
	Name             string       `json:"name"`
	Account          string       `json:"account"`
	Replicas         *int         `json:"replicas"`
	RefuseSingleCopy *bool        `json:"refuse_single_copy"`
	History          historyTable `json:"history"`
}

// historyTable converts to a client.HistorySettings.
type historyTable struct {
	Enabled       *bool  `json:"enabled"`
	KeepPayloads  *bool  `json:"keep_payloads"`
	MaxAgeSeconds *int64 `json:"max_age_seconds"`
	MaxBytes      *int64 `json:"max_bytes"`
}

func (t spoolTable) path() spoolPath {
	return spoolPath{cmp.Or(t.Account, engine.DefaultAccount), t.Name}
}

// seconds saturates, so that a huge count cannot wrap round into range.
func seconds(count int64) time.Duration {
	return time.Duration(min(max(count, -1), 1<<32)) * time.Second
}

func (t spoolTable) over(config engine.SpoolConfig) engine.SpoolConfig {
	r, h := &config.Replication, &config.History
	r.Replicas, r.RefuseSingleCopy = *cmp.Or(t.Replicas, &r.Replicas), *cmp.Or(t.RefuseSingleCopy, &r.RefuseSingleCopy)
	h.Enabled, h.KeepPayloads = *cmp.Or(t.History.Enabled, &h.Enabled), *cmp.Or(t.History.KeepPayloads, &h.KeepPayloads)
	h.MaxBytes = *cmp.Or(t.History.MaxBytes, &h.MaxBytes)
	if t.History.MaxAgeSeconds != nil {
		h.MaxAge = seconds(*t.History.MaxAgeSeconds)
	}
	return config
}

// readSpools follows the accounts, and adds each spool to its own.
func (c *Config) readSpools() {
	declared := map[spoolPath]bool{}
	for i, table := range c.file.Spools {
		at, path := c.file.entry("spools", i), table.path()
		at.require("name", spoolName.check(table.Name))
		if declared[path] {
			at.refuse("name", "spool %q is declared already", table.Name)
		}
		declared[path] = true
		if a := c.accountNamed(path.Account); a != nil {
			a.addSpools([]string{table.Name}, at.String())
		}
		c.declaredSpool(at, path)
		config := table.over(engine.DefaultSpoolConfig())
		if count := config.Replication.Replicas; count < 0 || count > maxReplicas {
			at.refuse("replicas", "it must be 1 to %d, or 0 for up to 3", maxReplicas)
		}
		at.check("history", config.Check())
	}
}

// configureSpools leaves a spool as it is, if its declaration would drop history or copies without consent.
func (c *Config) configureSpools(ctx context.Context, node *engine.Node, log zerolog.Logger) error {
	for i, table := range c.file.Spools {
		place := c.file.entry("spools", i).String()
		home, err := table.path().open(node)
		if err != nil {
			return from(place, err)
		}
		declared := table.over(home.OwnConfig())
		if declared == home.OwnConfig() {
			continue
		}
		losses, err := home.WouldLose(ctx, declared)
		if err != nil {
			return from(place, err)
		}
		if len(losses) > 0 && !c.AcceptLoss {
			warnOfLoss(node, log, place, "the change to spool "+table.Name, errors.New("it would lose "+strings.Join(losses, ", and ")))
			continue
		}
		if err := home.SetOwnConfig(ctx, declared); err != nil {
			return from(place, err)
		}
		record(node, "spool.declare", table.path(), table.Name)
	}
	return nil
}

func (t spoolTable) show() (shown string) {
	return showGiven("replicas", t.Replicas) + showGiven("refuse_single_copy", t.RefuseSingleCopy) +
		showGiven("history.enabled", t.History.Enabled) + showGiven("history.keep_payloads", t.History.KeepPayloads) +
		showGiven("history.max_age_seconds", t.History.MaxAgeSeconds) + showGiven("history.max_bytes", t.History.MaxBytes)
}

func showGiven[T any](key string, value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(" %s=%v", key, *value)
}
