package move

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/client"
)

// blueprint is the queue that an import will make. The server is asked of each of the
// source's settings whether it would take it, so only the server knows what it can honour.
type blueprint struct {
	admin   client.Admin
	account client.Account
	spool   string
	queue   client.QueueDeclaration
	// leftOut has each setting that was refused, with the reason.
	leftOut []string
}

// isMissing also takes the refusal that the native API has for a missing queue whose name only another API allows.
func isMissing(err error) bool {
	return client.KindOf(err) == "queue_not_found" || (client.KindOf(err) == "invalid_request" && strings.Contains(err.Error(), "a queue name"))
}

// newBlueprint returns that of a queue with the default settings.
func newBlueprint(ctx context.Context, s *cli.Session, name string, fifo bool) (*blueprint, error) {
	caller, err := s.WhoAmI(ctx)
	if err != nil {
		return nil, err
	}
	if caller.Role != "admin" {
		return nil, fmt.Errorf("there is no queue %s, and an import makes one only with an admin key; give one, or have the queue made first", name)
	}
	queue := client.QueueDeclaration{Name: name, Settings: map[string]any{}, Attributes: map[string]string{}, Tags: map[string]string{}}
	if fifo {
		queue.Settings["fifo"], queue.Settings["dedupWindowSeconds"] = true, 300
	}
	return &blueprint{admin: s.Patient.Admin(), account: caller.Account, spool: s.SpoolName(), queue: queue}, nil
}

// commandToSet returns the one that gives the queue a rule. The source chose the name in that, and only a valid one is safe in a shell.
func (b *blueprint) commandToSet(rule client.DeadLetter) string {
	target := rule.Queue
	if settings.CheckQueueName(target) != nil {
		target = "QUEUE"
	}
	command := fmt.Sprintf("bobbin queue update %s --dead-letter %s,%d", b.queue.Name, target, rule.MaxAttempts)
	if b.spool != engine.DefaultSpool {
		command += " --spool " + b.spool
	}
	return command
}

// isSetting leaves out what SQS only reports.
func isSetting(attribute string) bool {
	return !strings.HasPrefix(attribute, "Approximate") && !strings.HasSuffix(attribute, "Timestamp") && attribute != "QueueArn"
}

func (b *blueprint) draw(ctx context.Context, from attributes, tags map[string]string) error {
	if err := b.apply(ctx, b.queue, true); err != nil {
		return err
	}
	// In the order of their names, an attribute follows any that it depends on.
	for _, name := range slices.Sorted(maps.Keys(from)) {
		if !isSetting(name) {
			continue
		}
		err := b.offer(ctx, name, func(q *client.QueueDeclaration) {
			if rule, isRule := deadLetterRule(from[name]); isRule && name == "RedrivePolicy" {
				q.Settings["deadLetter"] = rule
			} else {
				q.Attributes[name] = b.withOwnARNs(from[name], from["QueueArn"])
			}
		})
		if err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if err := b.offer(ctx, "the tag "+key, func(q *client.QueueDeclaration) { q.Tags[key] = tags[key] }); err != nil {
			return err
		}
	}
	return nil
}

func (a attributes) isFIFO() bool { return a["FifoQueue"] == "true" }

// offer keeps a change to the queue if the server would take it.
func (b *blueprint) offer(ctx context.Context, setting string, change func(*client.QueueDeclaration)) error {
	q := b.queue
	q.Settings, q.Attributes, q.Tags = maps.Clone(q.Settings), maps.Clone(q.Attributes), maps.Clone(q.Tags)
	change(&q)
	err := b.apply(ctx, q, true)
	if err == nil {
		b.queue = q
		return nil
	}
	refusal, refused := errors.AsType[*client.Error](err)
	if !refused || refusal.FromProxy || (refusal.Status != http.StatusBadRequest && refusal.Status != http.StatusForbidden) {
		return err
	}
	reason := strings.TrimPrefix(refusal.Message, "queue "+q.Name+": ")
	b.leftOut = append(b.leftOut, setting+": "+strings.TrimPrefix(reason, "the attribute "+setting+" is refused: "))
	return nil
}

func (b *blueprint) apply(ctx context.Context, q client.QueueDeclaration, dryRun bool) error {
	_, err := b.admin.Apply(ctx, b.account.Name, b.spool, client.Declarations{Queues: []client.QueueDeclaration{q}, DryRun: dryRun})
	return err
}

// deadLetterRule reads a RedrivePolicy, whose count may be a number or a string.
func deadLetterRule(policy string) (rule client.DeadLetter, isRule bool) {
	var given struct {
		Target string         `json:"deadLetterTargetArn"`
		Count  jsontext.Value `json:"maxReceiveCount"`
	}
	if json.Unmarshal([]byte(policy), &given) != nil {
		return rule, false
	}
	count, err := strconv.Atoi(strings.Trim(string(given.Count), `"`))
	return client.DeadLetter{Queue: nameInARN(given.Target), MaxAttempts: count}, err == nil
}

// withOwnARNs has a policy name the queues as they are known here, or it would bind nothing.
// The server ignores the region in an ARN, so that stays.
func (b *blueprint) withOwnARNs(policy, queueARN string) string {
	parts := strings.Split(queueARN, ":") // arn:aws:sqs:REGION:ACCOUNT:NAME
	if len(parts) != 6 {
		return policy
	}
	service := strings.Join(parts[:4], ":")
	there, here := fmt.Sprintf(`"%s:%s:`, service, parts[4]), fmt.Sprintf(`"%s:%s:`, service, b.account.Number)
	return strings.NewReplacer(there+parts[5]+`"`, here+b.queue.Name+`"`, there, here).Replace(policy)
}
