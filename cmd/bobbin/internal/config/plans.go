package config

import (
	"fmt"
	"math"
	"os"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
)

var builtInPlans = []string{"starter", "pro", "business", "unlimited"}

type plan struct{ name, place string }

func (c *Config) readPlans(file table) (err error) {
	plans := map[string]engine.Plan{}
	for _, name := range builtInPlans {
		plans[name], err = engine.PlanNamed(name)
		if err != nil {
			return err
		}
	}
	for _, entry := range file.entries("plans") {
		entry.allow("name", "spools", "replicas", "queues", "messages", "data_bytes", "retention_seconds", "request_rate")
		entry.require("name")
		name := entry.matching("name", planName)
		if _, taken := plans[name]; taken {
			entry.refuse("name", "there is a plan %q already", name)
		}
		plans[name] = engine.Plan{
			Spools: entry.count("spools"), Replicas: entry.count("replicas"), Queues: entry.count("queues"),
			Messages: entry.number("messages", math.MaxInt64), StoredBytes: entry.number("data_bytes", math.MaxInt64),
			Retention: entry.duration("retention_seconds", time.Second), RequestRate: entry.count("request_rate"),
		}
		entry.check("retention_seconds", engine.Settings{Retention: plans[name].Retention}.Validate())
		c.plans = append(c.plans, plan{name, entry.place("")})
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
		caps := capsOf[q.account]
		counts[q.spoolPath]++
		if caps.Queues > 0 && counts[q.spoolPath] > caps.Queues {
			q.entry.refuse("name", "the plan of account %q has a maximum of %d queues in a spool", q.account, caps.Queues)
		}
		if caps.Retention > 0 && q.over(engine.DefaultSettings()).Retention > caps.Retention {
			q.entry.refuse("retention_seconds", "the plan of account %q caps it at %d", q.account, caps.Retention/time.Second)
		}
		if q.entry.err != nil {
			return q.entry.err
		}
	}
	return nil
}
