package aws

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// oneOrMany is a list that a policy may write as its only item.
type oneOrMany[T any] []T

func (list *oneOrMany[T]) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() == '[' {
		return json.UnmarshalDecode(d, (*[]T)(list))
	}
	*list = make([]T, 1)
	return json.UnmarshalDecode(d, &(*list)[0])
}

func (list oneOrMany[T]) MarshalJSONTo(e *jsontext.Encoder) error {
	if len(list) == 1 {
		return json.MarshalEncode(e, list[0])
	}
	return json.MarshalEncode(e, []T(list))
}

// principals is "*", or names by their kind, such as AWS or Service.
type principals map[string]oneOrMany[string]

func (p *principals) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() == '"' {
		var anyone oneOrMany[string]
		err := json.UnmarshalDecode(d, &anyone)
		*p = principals{"AWS": anyone}
		return err
	}
	return json.UnmarshalDecode(d, (*map[string]oneOrMany[string])(p))
}

type statement struct {
	Sid                     string
	Effect                  string
	Principal, NotPrincipal principals                           `json:",omitzero"`
	Action, NotAction       oneOrMany[string]                    `json:",omitzero"`
	Resource                oneOrMany[string]                    `json:",omitzero"`
	Condition               map[string]map[string]jsontext.Value `json:",omitzero"`
}

// PolicyLimits bound a service's policy documents. What passes one is a fault.TooLarge.
type PolicyLimits struct{ Bytes, Statements, Principals, Conditions, Actions int }

func tooLarge(format string, args ...any) error { return fault.New(fault.TooLarge, format, args...) }

// Check refuses a text that is no policy, or is too large.
func (limits PolicyLimits) Check(given string) error {
	if len(given) > limits.Bytes {
		return tooLarge("a policy is at most %d bytes", limits.Bytes)
	}
	var document struct{ Statement oneOrMany[statement] }
	if err := json.Unmarshal([]byte(given), &document); err != nil {
		return invalid("it is not a policy: %s", web.DescribeJSONError(err))
	} else if document.Statement == nil {
		return invalid("a policy must have a Statement")
	}
	named := 0
	for _, s := range document.Statement {
		named += s.Principal.count() + s.NotPrincipal.count()
		conditions := 0
		for _, keys := range s.Condition {
			conditions += len(keys)
		}
		switch {
		case s.Effect != "Allow" && s.Effect != "Deny":
			return invalid("the Effect of a statement must be Allow or Deny")
		case conditions > limits.Conditions || len(s.Action)+len(s.NotAction) > limits.Actions:
			return tooLarge("a statement has at most %d conditions and %d actions", limits.Conditions, limits.Actions)
		}
	}
	if len(document.Statement) > limits.Statements || named > limits.Principals {
		return tooLarge("a policy has at most %d statements and %d principals", limits.Statements, limits.Principals)
	}
	return nil
}

func (p principals) count() (names int) {
	for _, ofKind := range p {
		names += len(ofKind)
	}
	return names
}

// Permission is a statement that AddPermission asks for.
type Permission struct {
	Label             string
	Accounts, Actions []string
	// Service starts the name of each action, and Knows reports whether it has one.
	Service string
	Knows   func(action string) bool
}

// Check refuses a permission that no policy would take.
func (p *Permission) Check(limits PolicyLimits) error {
	if len(p.Accounts) > limits.Principals || len(p.Actions) > limits.Actions {
		return tooLarge("a permission names at most %d accounts and %d actions", limits.Principals, limits.Actions)
	}
	for _, account := range p.Accounts {
		if !AccountPattern.MatchString(account) {
			return invalid("an account id is 12 digits, not %.40q", account)
		}
	}
	for _, name := range p.Actions {
		if name != "*" && !p.Knows(name) {
			return invalid("%s has no action %.80q to permit", p.Service, name)
		}
	}
	return nil
}

// AddTo returns a policy with the permission on a resource added.
func (p *Permission) AddTo(policy, resource string) (string, error) {
	added := statement{Sid: p.Label, Effect: "Allow", Principal: principals{}, Resource: []string{resource}}
	for _, account := range p.Accounts {
		added.Principal["AWS"] = append(added.Principal["AWS"], "arn:aws:iam::"+account+":root")
	}
	for _, name := range p.Actions {
		added.Action = append(added.Action, p.Service+":"+name)
	}
	return editStatements(policy, p.Label, func(statements []jsontext.Value, labelled int) ([]jsontext.Value, error) {
		if labelled >= 0 {
			return nil, invalid("the policy has a statement labelled %q already", p.Label)
		}
		encoded, err := json.Marshal(added)
		return append(statements, encoded), err
	})
}

// RemovePermission returns a policy without the statement that has a label, and whether it had one.
func RemovePermission(policy, label string) (edited string, found bool, err error) {
	edited, err = editStatements(policy, label, func(statements []jsontext.Value, labelled int) ([]jsontext.Value, error) {
		found = labelled >= 0
		if !found {
			return statements, nil
		}
		return slices.Delete(statements, labelled, labelled+1), nil
	})
	return edited, found, err
}

// editStatements leaves alone every member of the policy that edit does not touch. Edit
// is told the place of the statement with the label, or -1. If it leaves none, the result is "".
func editStatements(stored, label string, edit func(statements []jsontext.Value, labelled int) ([]jsontext.Value, error)) (string, error) {
	if !IsWord(label) {
		return "", invalid("a Label must be %s", WordRule)
	}
	var policy map[string]any
	var raw struct{ Statement oneOrMany[jsontext.Value] }
	var parsed struct{ Statement oneOrMany[statement] }
	for _, view := range []any{&policy, &raw, &parsed} {
		if err := json.Unmarshal([]byte(stored), view); err != nil {
			return "", invalid("the policy cannot be edited, so set it anew: %s", web.DescribeJSONError(err))
		}
	}
	statements, err := edit(raw.Statement, slices.IndexFunc(parsed.Statement, func(s statement) bool { return s.Sid == label }))
	if err != nil || len(statements) == 0 {
		return "", err
	}
	policy["Statement"] = statements
	edited, err := json.Marshal(policy, json.Deterministic(true))
	return string(edited), err
}
