package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
)

const (
	// countWait bounds the counting for one change, which holds up this node's other changes.
	countWait = 10 * time.Second
	// maxLossesShown keeps a refusal within the 4 KiB of an error that clients read.
	maxLossesShown = 8
)

// shrinkage is what a change takes from one spool.
type shrinkage struct {
	spool *Spool
	// copies is how many of its replicas are deleted.
	copies int
	// retention is the new one if that is shorter, or else 0. It is for one
	// queue, or for all if queue is empty.
	retention time.Duration
	queue     string
}

// loss is a shrinkage with the stored messages that it would expire now.
type loss struct {
	shrinkage
	messages int64
	// uncounted is set if the spool's primary did not answer.
	uncounted bool
}

// applyPlan places the spools of some accounts for the plan that they are about
// to have, and lists those that it shrinks. It is called while a change is built.
func (n *Node) applyPlan(change *catalog.Change, plan Plan, accounts ...*Account) (shrunk []shrinkage) {
	planner, plans := n.planner(n.members), map[*Account]Plan{}
	for _, account := range accounts {
		plans[account] = plan
		for _, spool := range account.spools {
			before := n.placementOf(spool)
			after := planner.Place(before, allowed(spool.record.Load(), plan), false)
			taken := shrinkage{spool: spool, copies: max(0, len(before.Nodes)-len(after.Nodes))}
			if isShorter(plan.Retention, account.Plan().Retention) {
				taken.retention = plan.Retention
			}
			if taken.copies > 0 || taken.retention != 0 {
				shrunk = append(shrunk, taken)
			}
		}
	}
	n.replan(change, n.members, false, plans)
	return shrunk
}

// refuseLoss fails as fault.ConsentNeeded if any of the spools would lose a
// message or a copy, or cannot tell whether it would. The error's Subject lists the losses.
func (n *Node) refuseLoss(ctx context.Context, shrunk []shrinkage) error {
	if len(shrunk) == 0 {
		return nil
	}
	losses := n.countLosses(ctx, shrunk)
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
			rest.copies += l.copies
			rest.uncounted = rest.uncounted || l.uncounted
		}
		lines = append(lines, rest.amount()+" of "+counted(len(losses)-maxLossesShown, "more spool", "more spools"))
	}
	dropped := strings.Join(lines, "; ")
	return fault.New(fault.ConsentNeeded, "the change would drop %s", dropped).About(dropped)
}

// countLosses asks each spool's primary, and leaves out the spools that lose nothing.
func (n *Node) countLosses(ctx context.Context, shrunk []shrinkage) []loss {
	ctx, cancel := n.within(ctx, countWait)
	defer cancel()
	slices.SortFunc(shrunk, func(a, b shrinkage) int { return strings.Compare(a.spool.title(), b.spool.title()) })
	losses := make([]loss, len(shrunk))
	var group errgroup.Group
	group.SetLimit(32)
	for i, taken := range shrunk {
		losses[i].shrinkage = taken
		if taken.retention == 0 {
			continue
		}
		group.Go(func() error {
			messages, err := taken.spool.WouldExpire(ctx, taken.queue, taken.retention)
			losses[i].messages, losses[i].uncounted = messages, err != nil
			return nil
		})
	}
	_ = group.Wait() // Each failure is recorded in its loss.
	return slices.DeleteFunc(losses, func(l loss) bool { return l.messages == 0 && l.copies == 0 && !l.uncounted })
}

func (l loss) String() string {
	place := "spool " + l.spool.title()
	if l.queue != "" {
		place = "queue " + l.queue + " in " + place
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
	if l.copies > 0 {
		parts = append(parts, counted(l.copies, "copy", "copies"))
	}
	return strings.Join(parts, " and ")
}

func counted[N int | int64](count N, one, several string) string {
	if count == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", count, several)
}
