package sqs

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const (
	maxReceiveCount   = 1000
	maxAllowedSources = 10
)

func (c *call) redrivePolicy(q *engine.QueueInfo) string {
	rule := q.Settings.DeadLetter
	if rule.Queue == "" {
		return ""
	}
	// Terraform waits for the policy to read back as it was given, region included.
	target := c.arnLike(deadLetterARN.in(q.Properties), rule.Queue)
	// An ARN has nothing that JSON and Go would quote differently.
	return fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, target, rule.MaxAttempts)
}

func readPolicy(given string, into any) error {
	if len(given) > maxRuleBytes {
		return invalidParameter.With("it is at most %d bytes", maxRuleBytes)
	}
	if err := json.Unmarshal([]byte(given), into, json.RejectUnknownMembers(true)); err != nil {
		return invalidParameter.With("%s", web.DescribeJSONError(err))
	}
	return nil
}

// setRedrivePolicy translates the policy into a dead-letter rule. The engine checks
// that the rule's queue exists and can take this one's messages.
func (ch *change) setRedrivePolicy() error {
	before := ch.config.DeadLetter
	ch.config.DeadLetter = engine.DeadLetter{}
	deadLetterARN.store(ch.config, "")
	if ch.value == "" {
		return nil
	}
	var given struct {
		Target string         `json:"deadLetterTargetArn"`
		Count  jsontext.Value `json:"maxReceiveCount"`
	}
	if err := readPolicy(ch.value, &given); err != nil {
		return err
	}
	count, err := strconv.Atoi(strings.Trim(string(given.Count), `"`))
	if err != nil || count < 1 || count > maxReceiveCount {
		return invalidParameter.With("it needs a maxReceiveCount from 1 to %d", maxReceiveCount)
	}
	name := ch.queueOfARN(given.Target)
	if name == "" {
		return invalidParameter.With("its deadLetterTargetArn must be that of a queue of this account, as %s", ch.arn("NAME"))
	}
	ch.config.DeadLetter = engine.DeadLetter{Queue: name, MaxAttempts: count}
	if given.Target != ch.arn(name) {
		deadLetterARN.store(ch.config, given.Target)
	}
	return ch.checkDeadLetters(ch.queue, before, ch.config.DeadLetter)
}

func checkAllowPolicy(given string) (string, error) {
	if given == "" {
		return "", nil
	}
	var allow struct {
		Permission string   `json:"redrivePermission"`
		Sources    []string `json:"sourceQueueArns"`
	}
	switch err := readPolicy(given, &allow); {
	case err != nil:
		return "", err
	case !slices.Contains([]string{"allowAll", "denyAll", "byQueue"}, allow.Permission):
		return "", invalidParameter.With("its redrivePermission must be allowAll, denyAll or byQueue")
	case (allow.Permission == "byQueue") != (len(allow.Sources) > 0) || len(allow.Sources) > maxAllowedSources:
		return "", invalidParameter.With("byQueue, and nothing else, takes 1 to %d sourceQueueArns", maxAllowedSources)
	}
	return given, nil
}

type listSourcesInput struct {
	onQueue
	paging
}

type listSourcesOutput struct {
	URLs      []string `json:"queueUrls" xml:"QueueUrl"`
	NextToken string   `json:",omitzero" xml:",omitempty"`
}

func (c *call) listDeadLetterSources(in *listSourcesInput) (listSourcesOutput, error) {
	name, _, err := c.queue(in.onQueue)
	if err != nil {
		return listSourcesOutput{}, err
	}
	page, err := c.list(engine.QueueQuery{DeadLettersTo: name}, in.paging)
	return listSourcesOutput(page), err
}

// maxRuleBytes bounds the JSON of an attribute that is about dead letters.
const maxRuleBytes = 8192
