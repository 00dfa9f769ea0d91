package sqs

import (
	"cmp"
	"fmt"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
)

// checkPolicy returns the policy as it was given, which is how it is kept.
func checkPolicy(given string) (string, error) {
	if given == "" {
		return "", nil
	}
	return given, aws.Recast(aws.Recast(aws.QueuePolicyLimits.Check(given), fault.TooLarge, overLimit), fault.Invalid, invalidAttributeValue)
}

// editPolicy gives edit an empty policy if the queue has none.
func (c *call) editPolicy(in onQueue, label string, edit func(policy, resource string) (string, error)) error {
	if label == "" {
		return required("Label")
	}
	return c.configure(in, func(queue string, config *engine.Config) error {
		empty := fmt.Sprintf(`{"Version":"2008-10-17","Id":"%s/SQSDefaultPolicy","Statement":[]}`, c.arn(queue))
		edited, err := edit(cmp.Or(accessPolicy.in(config.Properties), empty), c.arn(queue))
		if err != nil {
			return err
		}
		return accessPolicy.setter(checkPolicy)(&change{value: edited, config: config})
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
	knows := func(name string) bool { return actions[name].serve != nil }
	added := aws.Permission{Label: in.Label, Accounts: in.Accounts, Actions: in.Actions, Service: "SQS", Knows: knows}
	if err := added.Check(aws.QueuePolicyLimits); err != nil {
		return aws.Recast(err, fault.TooLarge, overLimit)
	}
	return c.editPolicy(in.onQueue, in.Label, added.AddTo)
}

type removePermissionInput struct {
	onQueue
	Label string
}

func (c *call) removePermission(in *removePermissionInput) error {
	return c.editPolicy(in.onQueue, in.Label, func(policy, _ string) (string, error) {
		edited, found, err := aws.RemovePermission(policy, in.Label)
		if err == nil && !found {
			err = invalidParameter.With("the policy has no statement labelled %q", in.Label)
		}
		return edited, err
	})
}
