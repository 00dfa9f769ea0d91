package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server"
)

// Report prints the settings in force and the declarations, each with its source, and no secret.
func (c *Config) Report(output io.Writer) error {
	columns := tabwriter.NewWriter(output, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "SETTING\tVALUE\tFROM")
	for _, s := range c.settings() {
		value := c.inForce[s.key()]
		fmt.Fprintf(columns, "%s\t%s\t%s\n", s.key(), s.show(value.values), cmp.Or(value.source, "default"))
	}
	if c.marconiConf != "" || len(c.zaqarLimits) > 0 {
		for _, limit := range c.Server.Zaqar.All() {
			fmt.Fprintf(columns, "zaqar_limit.%s\t%d\t%s\n", limit.Name, limit.Value, c.sourceOfZaqarLimit(limit))
		}
	}
	fmt.Fprintln(columns)
	for i, p := range c.file.Plans {
		caps := c.Engine.Plans[p.Name]
		fmt.Fprintf(columns, "plan %s (%s): spools=%d replicas=%d queues=%d messages=%d data_bytes=%d retention_seconds=%d request_rate=%d\n",
			p.Name, c.file.entry("plans", i), caps.Spools, caps.Replicas, caps.Queues, caps.Messages, caps.StoredBytes, caps.Retention/time.Second, caps.RequestRate)
	}
	for _, a := range c.accounts {
		if a.place != "" {
			fmt.Fprintf(columns, "account %s (%s):%s\n", a.name, a.place, a.show())
		}
	}
	for i, t := range c.file.Spools {
		fmt.Fprintf(columns, "spool %s/%s (%s):%s\n", t.path().Account, t.Name, c.file.entry("spools", i), cmp.Or(t.show(), " no settings"))
	}
	for _, q := range c.queues {
		fmt.Fprintf(columns, "queue %s/%s/%s (%s):%s\n", q.Account, q.Spool, q.Name, q.at, q.show())
	}
	for _, t := range c.topics {
		fmt.Fprintf(columns, "topic %s/%s/%s (%s): subscriptions=%s%s\n", t.Account, t.Spool, t.Name, t.at, strings.Join(t.subscribers(), ","),
			showGiven("archive_seconds", t.ArchiveSeconds)+t.extras.show())
	}
	for _, k := range c.keys {
		fmt.Fprintf(columns, "key %s (%s): account=%s role=%s%s\n", k.ID, k.at, k.Account, k.Role, k.show())
	}
	return columns.Flush()
}

func (c *Config) sourceOfZaqarLimit(limit server.ZaqarLimit) string {
	switch {
	case limit.IsDefault:
		return "default"
	case slices.ContainsFunc(c.zaqarLimits, func(pair string) bool { return strings.HasPrefix(pair, limit.Name+"=") }):
		return c.inForce["zaqar_limit"].source
	}
	return c.marconiConf
}

func (s setting) show(values []string) string {
	switch {
	case len(values) == 0:
		return "-"
	case s.isList():
		return fmt.Sprintf("%q", values)
	case s.kind == numberKind || s.kind == switchKind:
		return values[0]
	}
	return strconv.Quote(values[0])
}

func (a *account) show() (shown string) {
	if a.number != "" {
		shown += " number=" + a.number
	}
	if a.plan != nil {
		shown += fmt.Sprintf(" plan=%q", *a.plan)
	}
	names := make([]string, len(a.spools))
	for i, s := range a.spools {
		names[i] = s.name
	}
	return shown + " spools=" + strings.Join(names, ",")
}

func (q queue) show() (shown string) {
	for _, key := range slices.Sorted(maps.Keys(q.Settings)) {
		value, _ := json.Marshal(q.Settings[key]) // It was decoded from JSON.
		shown += fmt.Sprintf(" %s=%s", key, value)
	}
	if q.push != nil && q.push.URL != "" {
		shown += fmt.Sprintf(" push=%q", settings.RedactURL(q.push.URL))
	}
	if len(q.Zaqar) > 0 {
		shown += fmt.Sprintf(" zaqar=%q", slices.Sorted(maps.Keys(q.Zaqar)))
	}
	return cmp.Or(shown+q.extras.show(), " no settings")
}

func (k key) show() (shown string) {
	fields := [][2]string{
		{"spool", k.Spool}, {"queues", strings.Join(k.Queues, ",")}, {"expires_at", k.ExpiresAt.Format(time.RFC3339)}, {"label", k.Label},
		{"secret_env", k.SecretEnv}, {"secret_file", k.SecretFile}, {"old_secret_env", k.OldSecretEnv}, {"old_secret_file", k.OldSecretFile},
	}
	for _, field := range fields {
		if k.at.has(field[0]) {
			shown += fmt.Sprintf(" %s=%q", field[0], field[1])
		}
	}
	return shown
}

// IsGiven reports whether a flag, a variable or the file has set the setting of a key.
func (c *Config) IsGiven(key string) bool { return c.inForce[key].source != "default" }
