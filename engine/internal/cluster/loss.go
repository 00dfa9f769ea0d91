package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

const (
	// countWait bounds the counting for one change, which holds up this node's other changes.
	countWait = 10 * time.Second
	// maxLossesShown keeps a refusal within the 4 KiB of an error that clients read.
	maxLossesShown = 8
)

// Shrinkage is what a change takes from one spool.
type Shrinkage struct {
	Spool *catalog.Spool
	// Copies is how many of its replicas are deleted.
	Copies int
	// Retention is the new one if that is shorter, or else 0. It is for one
	// queue, or for all if Queue is empty.
	Retention time.Duration
	Queue     string
}

// loss is a Shrinkage with the stored messages that it would expire now.
type loss struct {
	Shrinkage
	messages int64
	// uncounted is set if the spool's primary did not answer.
	uncounted bool
}

// ExpiringQuery is the input of CountExpiring.
type ExpiringQuery struct {
	Queue     string
	Retention time.Duration
}

// CountExpiring counts the stored messages that a retention would expire at once.
var CountExpiring = NewRead("expiring", func(ctx context.Context, s *host.Spool, query ExpiringQuery) (int64, error) {
	expiring, err := host.Decide(ctx, s, func(d *state.Decision) (state.Expiring, error) {
		return d.Expiring(query.Queue, query.Retention)
	})
	if err != nil {
		return 0, err
	}
	return expiring.Count(), nil
})

// applyPlan places the spools of some accounts for the plan that they are about
// to have, and lists those that it shrinks. It is called while a change is built.
func (c *Cluster) applyPlan(change *catalog.Change, plan catalog.Caps, accounts ...string) (shrunk []Shrinkage) {
	base := change.Base
	planner, newPlans := c.planner(base, base.Nodes), map[string]catalog.Caps{}
	for _, account := range accounts {
		newPlans[account] = plan
	}
	for _, spool := range catalog.Sorted(base.Spools) {
		if _, changing := newPlans[spool.Account]; !changing {
			continue
		}
		before := c.placementOf(spool)
		after := planner.Place(before, allowedReplicas(spool, plan), false)
		taken := Shrinkage{Spool: spool, Copies: max(0, len(before.Nodes)-len(after.Nodes))}
		if catalog.IsShorter(plan.Retention, base.CapsOf(spool.Account).Retention) {
			taken.Retention = plan.Retention
		}
		if taken.Copies > 0 || taken.Retention != 0 {
			shrunk = append(shrunk, taken)
		}
	}
	c.placeAll(change, base.Nodes, false, newPlans)
	return shrunk
}

// RefuseLoss fails as fault.ConsentNeeded if any of the spools would lose a
// message or a copy, or cannot tell whether it would. The error's Subject lists the losses.
func (c *Cluster) RefuseLoss(ctx context.Context, shrunk ...Shrinkage) error {
	if len(shrunk) == 0 {
		return nil
	}
	losses := c.countLosses(ctx, shrunk)
	if err := ctx.Err(); err != nil || len(losses) == 0 {
		return err
	}
	var lines []string
	for _, l := range losses[:min(len(losses), maxLossesShown)] {
		lines = append(lines, l.String())
	}
	if len(losses) > maxLossesShown {
		var rest loss
		for _, l := range losses[maxLossesShown:] {
			rest.messages += l.messages
			rest.Copies += l.Copies
			rest.uncounted = rest.uncounted || l.uncounted
		}
		lines = append(lines, rest.amount()+" of "+counted(len(losses)-maxLossesShown, "more spool", "more spools"))
	}
	dropped := strings.Join(lines, "; ")
	return fault.New(fault.ConsentNeeded, "the change would drop %s", dropped).About(dropped)
}

// countLosses asks each spool's primary, and leaves out the spools that lose nothing.
func (c *Cluster) countLosses(ctx context.Context, shrunk []Shrinkage) []loss {
	ctx, cancel := c.host.WithTimeout(ctx, countWait)
	defer cancel()
	slices.SortFunc(shrunk, func(a, b Shrinkage) int { return strings.Compare(a.Spool.Title(), b.Spool.Title()) })
	losses := make([]loss, len(shrunk))
	var group errgroup.Group
	group.SetLimit(32)
	for i, taken := range shrunk {
		losses[i].Shrinkage = taken
		s := c.host.View().Spool(taken.Spool.Number)
		if taken.Retention == 0 || s == nil {
			continue
		}
		group.Go(func() error {
			messages, err := CountExpiring.OnPrimary(ctx, s, ExpiringQuery{taken.Queue, taken.Retention})
			losses[i].messages, losses[i].uncounted = messages, err != nil
			return nil
		})
	}
	_ = group.Wait() // Each failure is recorded in its loss.
	return slices.DeleteFunc(losses, func(l loss) bool { return l.messages == 0 && l.Copies == 0 && !l.uncounted })
}

func (l loss) String() string {
	place := "spool " + l.Spool.Title()
	if l.Queue != "" {
		place = "queue " + l.Queue + " in " + place
	}
	return l.amount() + " of " + place
}

func (l loss) amount() string {
	var parts []string
	if l.messages > 0 {
		parts = append(parts, counted(l.messages, "message", "messages"))
	}
	if l.uncounted {
		parts = append(parts, "any older messages (no primary could count them)")
	}
	if l.Copies > 0 {
		parts = append(parts, counted(l.Copies, "copy", "copies"))
	}
	return strings.Join(parts, " and ")
}

func counted[N int | int64](count N, one, several string) string {
	if count == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", count, several)
}
