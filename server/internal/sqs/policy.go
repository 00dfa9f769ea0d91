package sqs

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

var accountPattern = regexp.MustCompile(`^[0-9]{12}$`)

const (
	maxPolicyBytes = 8192
	maxStatements  = 20
	maxPrincipals  = 50
	maxConditions  = 10
	maxActions     = 7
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

// checkPolicy returns the policy as it was given, which is how it is kept.
func checkPolicy(given string) (string, error) {
	if given == "" {
		return "", nil
	}
	if len(given) > maxPolicyBytes {
		return "", overLimit.with("a policy is at most %d bytes", maxPolicyBytes)
	}
	var document struct{ Statement oneOrMany[statement] }
	if err := json.Unmarshal([]byte(given), &document); err != nil {
		return "", invalidAttributeValue.with("it is not a policy: %s", web.DescribeJSONError(err))
	} else if document.Statement == nil {
		return "", invalidAttributeValue.with("a policy must have a Statement")
	}
	named := 0
	for _, s := range document.Statement {
		named += count(s.Principal) + count(s.NotPrincipal)
		conditions := 0
		for _, keys := range s.Condition {
			conditions += len(keys)
		}
		switch {
		case s.Effect != "Allow" && s.Effect != "Deny":
			return "", invalidAttributeValue.with("the Effect of a statement must be Allow or Deny")
		case conditions > maxConditions || len(s.Action)+len(s.NotAction) > maxActions:
			return "", overLimit.with("a statement has at most %d conditions and %d actions", maxConditions, maxActions)
		}
	}
	if len(document.Statement) > maxStatements || named > maxPrincipals {
		return "", overLimit.with("a policy has at most %d statements and %d principals", maxStatements, maxPrincipals)
	}
	return given, nil
}

func count(p principals) (names int) {
	for _, ofKind := range p {
		names += len(ofKind)
	}
	return names
}

// editStatements leaves alone every member of the policy that edit does not
// touch. Edit is told the place of the statement with the label, or -1.
func (c *call) editStatements(in onQueue, label string, edit func(queue string, statements []jsontext.Value, labelled int) ([]jsontext.Value, error)) error {
	if label == "" {
		return required("Label")
	}
	if !isWord(label) {
		return invalidParameter.with("a Label must be %s", wordRule)
	}
	return c.configure(in, func(queue string, config *engine.Config) error {
		empty := fmt.Sprintf(`{"Version":"2008-10-17","Id":"%s/SQSDefaultPolicy","Statement":[]}`, c.arn(queue))
		stored := []byte(cmp.Or(accessPolicy.in(config.Properties), empty))
		var policy map[string]any
		var raw struct{ Statement oneOrMany[jsontext.Value] }
		var parsed struct{ Statement oneOrMany[statement] }
		for _, view := range []any{&policy, &raw, &parsed} {
			if err := json.Unmarshal(stored, view); err != nil {
				return invalidParameter.with("the queue's policy cannot be edited, so set it anew: %s", web.DescribeJSONError(err))
			}
		}
		labelled := slices.IndexFunc(parsed.Statement, func(s statement) bool { return s.Sid == label })
		statements, err := edit(queue, raw.Statement, labelled)
		if err != nil {
			return err
		}
		if len(statements) == 0 {
			accessPolicy.store(config, "")
			return nil
		}
		policy["Statement"] = statements
		edited, err := json.Marshal(policy, json.Deterministic(true))
		if err != nil {
			return err
		}
		return accessPolicy.setter(checkPolicy)(&change{value: string(edited), config: config})
	})
}

type addPermissionInput struct {
	onQueue
	Label    string
	Accounts []string `json:"AWSAccountIds" query:"AWSAccountId"`
	Actions  []string `query:"ActionName"`
}

func (c *call) addPermission(in *addPermissionInput) error {
	if len(in.Accounts) == 0 || len(in.Actions) == 0 {
		return required("AWSAccountIds and Actions")
	}
	if len(in.Accounts) > maxPrincipals || len(in.Actions) > maxActions {
		return overLimit.with("a permission names at most %d accounts and %d actions", maxPrincipals, maxActions)
	}
	added := statement{Sid: in.Label, Effect: "Allow", Principal: principals{}}
	for _, account := range in.Accounts {
		if !accountPattern.MatchString(account) {
			return invalidParameter.with("an account id is 12 digits, not %.40q", account)
		}
		added.Principal["AWS"] = append(added.Principal["AWS"], "arn:aws:iam::"+account+":root")
	}
	for _, name := range in.Actions {
		if _, known := actions[name]; !known && name != "*" {
			return invalidParameter.with("SQS has no action %.80q to permit", name)
		}
		added.Action = append(added.Action, "SQS:"+name)
	}
	return c.editStatements(in.onQueue, in.Label, func(queue string, statements []jsontext.Value, labelled int) ([]jsontext.Value, error) {
		if labelled >= 0 {
			return nil, invalidParameter.with("the policy has a statement labelled %q already", in.Label)
		}
		added.Resource = []string{c.arn(queue)}
		encoded, err := json.Marshal(added)
		return append(statements, encoded), err
	})
}

type removePermissionInput struct {
	onQueue
	Label string
}

func (c *call) removePermission(in *removePermissionInput) error {
	return c.editStatements(in.onQueue, in.Label, func(_ string, statements []jsontext.Value, labelled int) ([]jsontext.Value, error) {
		if labelled < 0 {
			return nil, invalidParameter.with("the policy has no statement labelled %q", in.Label)
		}
		return slices.Delete(statements, labelled, labelled+1), nil
	})
}
