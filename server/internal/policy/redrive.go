package policy

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/bobbin-queue/bobbin/engine"
)

// RedriveAllowProperty is the property that holds a queue's RedriveAllow, as JSON.
const RedriveAllowProperty = "sqs.RedriveAllowPolicy"

// RedriveAllow says which queues may name a queue as their dead-letter queue.
type RedriveAllow struct {
	// Permission is allowAll, denyAll or byQueue.
	Permission string   `json:"redrivePermission"`
	Sources    []string `json:"sourceQueueArns"`
}

// AllowsDeadLetters reports whether the queue with the properties in target
// takes dead letters from a queue of the account with the given 12 digits.
func AllowsDeadLetters(target engine.Properties, account, sourceQueue string) bool {
	stored := target.Get(RedriveAllowProperty)
	if stored == "" {
		return true
	}
	var allow RedriveAllow
	if err := json.Unmarshal([]byte(stored), &allow); err != nil {
		return false
	}
	return allow.Permission == "allowAll" || slices.ContainsFunc(allow.Sources, func(listed string) bool {
		arn := ParseARN(listed)
		return arn.Account == account && arn.Queue == sourceQueue
	})
}
