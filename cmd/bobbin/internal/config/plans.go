package config

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
)

var builtInPlans = []string{"starter", "pro", "business", "unlimited"}

// planTable is one [[plans]] of the file.
type planTable struct {
	Name             string `json:"name"`
	Spools           uint32 `json:"spools"`
	Replicas         uint32 `json:"replicas"`
	Queues           uint32 `json:"queues"`
	Messages         uint64 `json:"messages"`
	DataBytes        uint64 `json:"data_bytes"`
	RetentionSeconds uint32 `json:"retention_seconds"`
	RequestRate      uint32 `json:"request_rate"`
}

func checkRetention(retention time.Duration) error {
	if retention > 100*365*24*time.Hour {
		return errors.New("it must be at most 100 years")
	}
	return engine.Settings{Retention: retention}.Validate()
}

func (c *Config) readPlans() (err error) {
	plans := map[string]engine.Plan{}
	for _, name := range builtInPlans {
		plans[name], err = engine.PlanNamed(name)
		if err != nil {
			return err
		}
	}
	for i, p := range c.file.Plans {
		at := c.file.entry("plans", i)
		at.require("name", planName.check(p.Name))
		if _, taken := plans[p.Name]; taken {
			at.refuse("name", "there is a plan %q already", p.Name)
		}
		plans[p.Name] = engine.Plan{
			Spools: int(p.Spools), Replicas: int(p.Replicas), Queues: int(p.Queues), Messages: int64(p.Messages), StoredBytes: int64(p.DataBytes),
			Retention: time.Duration(p.RetentionSeconds) * time.Second, RequestRate: int(p.RequestRate),
		}
		at.check("retention_seconds", checkRetention(plans[p.Name].Retention))
	}
	if c.file.err != nil {
		return c.file.err
	}
	if c.requestRate != nil {
		for name, caps := range plans {
			caps.RequestRate = *c.requestRate
			plans[name] = caps
		}
	}
	c.Engine.Plans = plans
	c.Engine.Plan, err = c.planNamed(c.Plan)
	if err != nil {
		return c.Blame("plan", err)
	}
	return nil
}

func (c *Config) planNamed(name string) (engine.Plan, error) {
	if caps, known := c.Engine.Plans[name]; known {
		return caps, nil
	}
	return engine.PlanNamed(name)
}

// checkCaps refuses declarations that are over their account's plan, where that
// is known: an account that declares none may have one stored.
func (c *Config) checkCaps() error {
	stored, _ := os.ReadDir(c.Data) // Opening it will tell why it cannot be read.
	capsOf := map[string]engine.Plan{}
	for _, a := range c.accounts {
		switch {
		case a.plan != nil && *a.plan != "":
			capsOf[a.name] = c.Engine.Plans[*a.plan]
		case a.plan != nil || len(stored) == 0:
			capsOf[a.name] = c.Engine.Plan
		}
		if most := capsOf[a.name].Spools; most > 0 && len(a.spools) > most {
			return fmt.Errorf("%s: the plan of account %q has a maximum of %d spools, counting the default one", a.spools[most].origin, a.name, most)
		}
	}
	counts := map[spoolPath]int{}
	for _, q := range c.queues {
		caps := capsOf[q.Account]
		counts[q.spoolPath]++
		if caps.Queues > 0 && counts[q.spoolPath] > caps.Queues {
			q.at.refuse("name", "the plan of account %q has a maximum of %d queues in a spool", q.Account, caps.Queues)
		}
		if caps.Retention > 0 && q.ifNew.Retention > caps.Retention {
			q.at.refuse("retention_seconds", "the plan of account %q caps it at %d", q.Account, caps.Retention/time.Second)
		}
	}
	return c.file.err
}
