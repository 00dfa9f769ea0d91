package client

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"
)

// Declarations are what a spool is to have. Whatever they leave out stays as it is.
type Declarations struct {
	History     *HistorySettings   `json:"history,omitzero"`
	Replication *Replication       `json:"replication,omitzero"`
	Queues      []QueueDeclaration `json:"queues,omitempty"`
	Topics      []TopicDeclaration `json:"topics,omitempty"`

	// Prune deletes the queues and topics that are not declared, and the schedules,
	// tags and subscriptions that those which are do not declare.
	Prune bool `json:"prune,omitzero"`
	// DryRun changes nothing, and tells what would change.
	DryRun bool `json:"dryRun,omitzero"`
	// Digest is that of a dry run. It consents to what that said would be lost, and
	// refuses any other changes, with the kind "difference_changed".
	Digest string `json:"digest,omitzero"`
	// Assume, in a dry run, checks changes to the account that are to come first, and takes
	// them as made. The account and the spool then need not exist.
	Assume *Assumption `json:"assume,omitzero"`
}

// Assumption has the terms that an account is to be given, and how many spools beside its default one are to be made.
type Assumption struct {
	Number    *string `json:"number,omitzero"`
	Plan      *string `json:"plan,omitzero"`
	NewSpools int     `json:"newSpools,omitzero"`
}

// QueueDeclaration is a queue that is to exist.
type QueueDeclaration struct {
	Name string `json:"name"`
	// Settings are by their names in JSON. A nil clears one that can be off.
	Settings map[string]any `json:"settings,omitempty"`
	// Push needs its Secret, unless it is empty and so turns pushing off.
	Push *Push             `json:"push,omitzero"`
	Tags map[string]string `json:"tags,omitempty"`
	// Attributes are those of SQS, such as Policy, but for RedrivePolicy.
	Attributes map[string]string `json:"attributes,omitempty"`
	// Metadata has keys of Zaqar's, but for those of a dead-letter rule.
	Metadata  map[string]jsontext.Value `json:"metadata,omitempty"`
	Schedules []Schedule                `json:"schedules,omitempty"`
}

// TopicDeclaration is a topic that is to exist.
type TopicDeclaration struct {
	Name     string            `json:"name"`
	Settings TopicSettings     `json:"settings,omitzero"`
	Tags     map[string]string `json:"tags,omitempty"`
	// Attributes are those of SNS, such as Policy.
	Attributes map[string]string `json:"attributes,omitempty"`
	// Subscriptions are by their queues or URLs. A URL is posted to as by SNS, with no confirmation first.
	Subscriptions map[string]SubscriptionTerms `json:"subscriptions,omitempty"`
}

// Difference is what a spool lacked of its Declarations.
type Difference struct {
	Changes []Change `json:"changes"`
	Digest  string   `json:"digest"`
	// StoppedBy is set if a change failed after others had been made.
	StoppedBy string `json:"stoppedBy,omitzero"`
}

// Change is to one thing.
type Change struct {
	// Action is "create", "update" or "delete".
	Action string `json:"action"`
	// Kind is "spool", "queue", "schedule", "topic" or "subscription". The Name of a
	// schedule or a subscription starts with that of its queue or topic, and a slash.
	Kind   string        `json:"kind"`
	Name   string        `json:"name"`
	Fields []FieldChange `json:"fields,omitempty"`
	// Loses says what cannot be brought back, as in "3 messages".
	Loses string `json:"loses,omitzero"`
	Made  bool   `json:"made,omitzero"`
}

// FieldChange is spelled as in the configuration file. From or To is empty for a field
// that is absent, and no secret is shown.
type FieldChange struct {
	Name string `json:"name"`
	From string `json:"from,omitzero"`
	To   string `json:"to,omitzero"`
}

// Apply brings a spool up to its declarations. Without a Digest, one that would lose
// anything is refused as "consent_needed". The changes are not made in one step, so
// see Difference.StoppedBy; it is safe to call again.
func (a Admin) Apply(ctx context.Context, account, spool string, declared Declarations) (Difference, error) {
	call := a.call(fasthttp.MethodPost, "", account, "spools", spool, "apply").jsonBody(declared)
	if declared.DryRun {
		call.onlyReads()
	}
	return fetchJSON[Difference](ctx, call)
}
