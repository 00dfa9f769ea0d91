package native

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// An apply compares a spool with its declarations, and checks each change, before it makes any.

const (
	creation = "create"
	update   = "update"
	deletion = "delete"

	// changesAtOnce share their syncs.
	changesAtOnce = 64
)

// stage orders the steps of an apply. Those of one stage need only the stages before it.
type stage int

const (
	configuring stage = iota
	// linking sets what names a queue or a topic, which exists by then.
	linking
	deleting
	stages
)

// comparison gathers the changes that a spool needs.
type comparison struct {
	*call
	client.Declarations
	present compared
	// draft checks the changes against the plan that the account will have by then.
	draft *engine.Draft
	// declaredQueues has the config that each will have.
	declaredQueues map[string]engine.Config
	changes        []plannedChange
	// doomed tells which queues are to be deleted, and how many messages each has had.
	doomed []string
}

type plannedChange struct {
	client.Change
	// steps are nil in the stages that the change has no part in.
	steps [stages]func() error
}

func (p *comparison) add(change client.Change, steps [stages]func() error) {
	if change.Action != update || len(change.Fields) > 0 {
		p.changes = append(p.changes, plannedChange{change, steps})
	}
}

func actionOn(exists bool) string {
	if exists {
		return update
	}
	return creation
}

// withLargeBody is for declarations, which may be those of thousands of queues.
func (r route) withLargeBody() route {
	r.body = &batchLimit
	return r
}

func (c *call) apply() error {
	p := &comparison{call: c}
	if err := c.readJSON(&p.Declarations); err != nil {
		return err
	}
	account, err := p.open()
	if err != nil {
		return err
	}
	for _, compare := range []func() error{p.compareSpool, p.compareQueues, p.compareTopics} {
		if err := compare(); err != nil {
			return err
		}
	}
	difference := client.Difference{Digest: p.digest()}
	if !p.DryRun {
		if err := p.checkConsent(); err != nil {
			return err
		}
		anyMade, err := p.makeChanges(account)
		if err != nil && !anyMade {
			return err
		} else if err != nil { // An error's status would say that nothing has changed.
			difference.StoppedBy = c.api.errorShape(err).Message
		}
	}
	for _, change := range p.changes {
		difference.Changes = append(difference.Changes, change.Change)
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, difference)
	return nil
}

// digest covers what a deletion loses, so a queue that has been sent anything since the dry run is not deleted.
// Of an update it covers only whether it loses anything, as more messages pass a retention all the time.
func (p *comparison) digest() string {
	sum := sha256.New()
	for _, change := range p.changes {
		fmt.Fprintf(sum, "%q %q %q %q %t\n", change.Action, change.Kind, change.Name, change.Fields, change.Loses != "")
	}
	fmt.Fprintln(sum, p.doomed)
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}

func (p *comparison) checkConsent() error {
	if p.Digest != "" && p.Digest != p.digest() {
		return &client.Error{
			Status: fasthttp.StatusConflict, Kind: "difference_changed",
			Message: "the spool has changed since the dry run, so nothing was applied",
		}
	}
	at := slices.IndexFunc(p.changes, func(change plannedChange) bool { return change.Loses != "" })
	if at < 0 || p.Digest != "" {
		return nil
	}
	lossy := p.changes[at]
	return fault.New(fault.ConsentNeeded, "%s %s would lose %s; to go ahead, give the digest of a dry run", lossy.Kind, lossy.Name, lossy.Loses).About(lossy.Loses)
}

// makeChanges stops at the end of the first stage in which a step fails.
func (p *comparison) makeChanges(account *engine.Account) (anyMade bool, failure error) {
	begun := make([]bool, len(p.changes))
	for now := configuring; now < stages && failure == nil; now++ {
		var group errgroup.Group
		group.SetLimit(changesAtOnce)
		for i := range p.changes {
			change := &p.changes[i]
			if change.steps[now] == nil {
				continue
			}
			group.Go(func() error {
				err := change.steps[now]()
				begun[i] = begun[i] || err == nil
				change.Made = err == nil && !slices.ContainsFunc(change.steps[now+1:], func(step func() error) bool { return step != nil })
				return about(change.Kind, change.Name, err)
			})
		}
		failure = group.Wait()
	}
	for i := range p.changes {
		if begun[i] {
			p.auditChange(account, &p.changes[i].Change)
		}
	}
	return slices.Contains(begun, true), failure
}

func (p *comparison) auditChange(account *engine.Account, change *client.Change) {
	var names []string
	for _, field := range change.Fields {
		names = append(names, field.Name)
	}
	act := access.Act{API: "native", Action: change.Kind + ".declare", Changes: true, Owner: account, Spool: p.spool, Target: change.Name}
	act.Detail = fmt.Sprintf("%.200s", strings.Join(names, ","))
	if change.Action == deletion {
		act.Action = change.Kind + ".delete"
	}
	p.api.gate.Audit(p.ctx, p.caller, &act, nil)
}

// about names the thing that a refusal is of. It leaves the rest of the refusal as it
// is, since the request is relayed by that.
func about(kind, name string, err error) error {
	refusal, isRefusal := errors.AsType[*fault.Error](err)
	if !isRefusal {
		return err
	}
	named := *refusal
	named.Message = fmt.Sprintf("%s %.340s: %s", kind, name, refusal.Message)
	return &named
}

func (p *comparison) compareSpool() error {
	from := p.present.OwnConfig()
	to := from
	if given := p.Replication; given != nil {
		setIfGiven(&to.Replication.Replicas, given.Replicas)
		setIfGiven(&to.Replication.RefuseSingleCopy, given.RefuseSingleCopy)
	}
	if given := p.History; given != nil {
		setIfGiven(&to.History.Enabled, given.Enabled)
		setIfGiven(&to.History.KeepPayloads, given.KeepPayloads)
		setIfGiven(&to.History.MaxBytes, given.MaxBytes)
		if given.MaxAgeSeconds != nil {
			to.History.MaxAge = fromSeconds(*given.MaxAgeSeconds)
		}
	}
	if err := p.draft.CheckOwnConfig(from, to); err != nil {
		return err
	}
	losses, err := p.present.WouldLose(uninterrupted, to)
	change := client.Change{Action: update, Kind: "spool", Name: p.item, Fields: spoolFields(from).changesTo(spoolFields(to)), Loses: strings.Join(losses, ", and ")}
	p.add(change, [stages]func() error{configuring: func() error { return p.spool.SetOwnConfig(uninterrupted, to) }})
	return err
}

// everyPage joins the pages of one of the engine's listings.
func everyPage[T any](name func(*T) string, list func(after string) (page []T, more bool, err error)) (all []T, err error) {
	for after := ""; ; after = name(&all[len(all)-1]) {
		page, more, err := list(after)
		all = append(all, page...)
		if err != nil || !more || len(page) == 0 {
			return all, err
		}
	}
}

func messageCount(count int64) string {
	if count == 1 {
		return "1 message"
	}
	return fmt.Sprint(count, " messages")
}

// pruneTags removes those that are not declared, if the request asks for that.
func (p *comparison) pruneTags(properties *engine.Properties, declared map[string]string) {
	if !p.Prune {
		return
	}
	stray := slices.DeleteFunc(slices.Collect(maps.Keys(aws.TagsOf(*properties))), func(key string) bool {
		_, isDeclared := declared[key]
		return isDeclared
	})
	aws.RemoveTags(properties, stray)
}

// lostTags names, as a loss, the tags that pruning takes.
func lostTags(before, after engine.Properties) (losses []string) {
	kept := aws.TagsOf(after)
	for _, key := range slices.Sorted(maps.Keys(aws.TagsOf(before))) {
		if _, stays := kept[key]; !stays {
			losses = append(losses, fmt.Sprintf("the tag %q", key))
		}
	}
	return losses
}

// withTagging adds to an action those by which a policy knows a change of tags.
func withTagging(changes []client.FieldChange, action, tag, untag access.Action) actions {
	needed := actions{action}
	for _, change := range changes {
		if strings.HasPrefix(change.Name, tagsField) && change.To == "" {
			needed = append(needed, untag)
		} else if strings.HasPrefix(change.Name, tagsField) {
			needed = append(needed, tag)
		}
	}
	return needed
}
