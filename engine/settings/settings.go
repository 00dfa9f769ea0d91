// Package settings declares what can be set on a queue.
//
// Each setting is declared once, in [All]. The range checks, the native API's
// JSON, the command line's flags and the config file's keys read that list as
// they run. The Go client's struct, the OpenAPI schema, the console's form and
// the tables in docs/native-api.md and docs/cli.md are generated from it, and a
// test fails if one of them is out of date.
//
// To add a setting:
//
//  1. Give it a field in [Settings] and an entry in [All], both in this file.
//  2. Store the field: add it to addedFields in engine/internal/event/config.go. Queues
//     that exist read it as zero, and a cluster refuses it until every node can read it.
//  3. Write the rule that reads it, in engine/internal/state.
//
// Then run `go generate ./engine/settings`.
//
// Programs that embed the engine need not import this package: package engine
// has the same types under the same names.
package settings

import (
	"math"
	"time"
)

//go:generate go test -run TestGeneratedFilesMatchTheDeclaration -update

// Settings are the rules of one queue. [All] gives the meaning and the range of
// each. Nodes send them to one another as JSON, so a field that is renamed must
// keep its key.
type Settings struct {
	LeaseTimeout time.Duration
	MaxRetries   int
	Backoff      Backoff
	DeadLetter   DeadLetter
	RateLimit    RateLimit
	Delay        time.Duration
	DedupWindow  time.Duration
	Retention    time.Duration
	FIFO         bool

	MaxMessageBytes    int       `json:",omitzero"`
	MaxPending         int       `json:",omitzero"`
	MaxPendingPerGroup int       `json:",omitzero"`
	GroupRateLimit     RateLimit `json:",omitzero"`
	Paused             bool      `json:",omitzero"`

	// Push is not in All, because its secrets are never shown, as other settings are.
	Push Push `json:",omitzero"`

	// DedupPerGroup makes a dedup key count only within its message's group.
	// It is not in All, because only SQS has it, as DeduplicationScope.
	DedupPerGroup bool
}

// Backoff delays a message before each retry. The zero value is no delay.
type Backoff struct{ Initial, Max time.Duration }

// RateLimit is a token bucket on the deliveries of a queue or a group. The zero value is no limit.
type RateLimit struct {
	// Interval is the time to earn one delivery.
	Interval time.Duration
	Burst    int
}

// DeadLetter moves a message to another queue once it has been delivered
// MaxAttempts times. The message keeps its id and its count. The zero value is off.
type DeadLetter struct {
	Queue       string
	MaxAttempts int `json:"MaxHolds"`
	// TTL, unless it is 0, becomes the message's lifetime, counted from the move.
	TTL time.Duration
	// Create makes the queue when it is first needed, FIFO if this one is.
	// Without it, messages stay and are delivered while the queue is missing.
	Create bool
}

// RedriveAllowProperty is the property in which a queue keeps SQS's
// RedriveAllowPolicy, as JSON. It says which queues may send it dead letters.
const RedriveAllowProperty = "sqs.RedriveAllowPolicy"

// Default returns the settings of a queue that chooses none.
func Default() Settings { return Settings{LeaseTimeout: 5 * time.Minute, MaxRetries: 10} }

// These bounds also hold for a message that has a value of its own.
const (
	MaxDelay       = week * time.Second
	MaxDedupWindow = 300 * time.Second
)

// LargestMessage is the most that a queue's MaxMessageBytes can be.
const LargestMessage = 1 << 20

const week, year = 7 * 86_400, 365 * 86_400 // in seconds

// All declares the settings, in the order in which they are shown.
var All = []Setting{
	{
		Name: "leaseTimeoutSeconds", Flag: "lease-timeout", Example: "90s", Label: "Lease timeout", Kind: Seconds, Max: year, Zero: "no end",
		Meaning: "How long a receiver has to settle a message. With 0 a lease lasts until it is settled, the server restarts, or the spool's primary changes.",
		Field:   func(s *Settings) any { return &s.LeaseTimeout },
	},
	{
		Name: "maxRetries", Flag: "max-retries", Example: "3", Label: "Max retries", Kind: Count, Max: math.MaxUint16,
		Meaning: "Redeliveries before a message fails. A dead-letter rule takes its place.",
		Field:   func(s *Settings) any { return &s.MaxRetries },
	},
	{
		Name: "retryBackoff", Flag: "backoff", Example: "1s,5m", Label: "Backoff", Kind: Group, Optional: true, Zero: "off",
		Meaning: "Delays each retry, doubling from the first delay to the longest. Jitter takes up to a quarter off.",
		Field:   func(s *Settings) any { return &s.Backoff },
		Parts: []Setting{
			{Name: "initialSeconds", Label: "First backoff", Kind: Seconds, Min: 1, Max: week, Field: func(s *Settings) any { return &s.Backoff.Initial }},
			{Name: "maxSeconds", Label: "Longest backoff", Kind: Seconds, Min: 1, Max: week, Field: func(s *Settings) any { return &s.Backoff.Max }},
		},
		Conflict: func(s *Settings) string {
			if s.Backoff.Max < s.Backoff.Initial {
				return "starts at its first delay, so its longest must be from that up"
			}
			return ""
		},
	},
	{
		Name: "deadLetter", Flag: "dead-letter", Example: "jobs-dead,5", Label: "Dead letters", Kind: Group, Optional: true, Zero: "off", OmitZero: true,
		Meaning: "Moves a message to another queue after so many deliveries. It counts those of every API, and takes the place of maxRetries.",
		Field:   func(s *Settings) any { return &s.DeadLetter },
		Parts: []Setting{
			{Name: "queue", Label: "Dead-letter queue", Kind: QueueName, Field: func(s *Settings) any { return &s.DeadLetter.Queue }},
			{Name: "maxAttempts", Key: "max_receive_count", Label: "Max attempts", Kind: Count, Min: 1, Field: func(s *Settings) any { return &s.DeadLetter.MaxAttempts }},
		},
	},
	{
		Name: "recvRateLimit", Flag: "rate-limit", Example: "20ms,10", Label: "Rate limit", Kind: Group, Optional: true, Zero: "off",
		Meaning: "Paces deliveries, with an interval between them and a burst. All receivers share it, and wait for it.",
		Field:   func(s *Settings) any { return &s.RateLimit },
		Parts: []Setting{
			{Name: "intervalMicros", Label: "Time between deliveries", Kind: Micros, Min: 10_000, Max: year * 1e6, Field: func(s *Settings) any { return &s.RateLimit.Interval }},
			{Name: "burst", Label: "Burst", Kind: Count, Min: 1, Max: math.MaxInt32, Field: func(s *Settings) any { return &s.RateLimit.Burst }},
		},
	},
	{
		Name: "groupRateLimit", Flag: "group-rate-limit", Example: "1s,5", Label: "Group rate limit", Kind: Group, Optional: true, Zero: "off",
		Meaning: "Paces the deliveries of each group, as the rate limit does the queue's.",
		Field:   func(s *Settings) any { return &s.GroupRateLimit },
		Parts: []Setting{
			{Name: "intervalMicros", Label: "Time between a group's deliveries", Kind: Micros, Min: 10_000, Max: year * 1e6, Field: func(s *Settings) any { return &s.GroupRateLimit.Interval }},
			{Name: "burst", Label: "Burst of a group", Kind: Count, Min: 1, Max: math.MaxInt32, Field: func(s *Settings) any { return &s.GroupRateLimit.Burst }},
		},
	},
	{
		Name: "maxPending", Flag: "max-pending", Example: "50", Label: "Max pending", Kind: Count, Max: math.MaxInt32, Optional: true, Zero: "no cap",
		Meaning: "Most messages in flight, over all receivers and APIs.",
		Field:   func(s *Settings) any { return &s.MaxPending },
	},
	{
		Name: "maxPendingPerGroup", Flag: "max-pending-per-group", Example: "2", Label: "Max pending per group", Kind: Count, Max: math.MaxInt32, Optional: true, Zero: "no cap",
		Meaning: "Most messages of one group in flight. A group at its cap holds no other back.",
		Field:   func(s *Settings) any { return &s.MaxPendingPerGroup },
	},
	{
		Name: "paused", Flag: "paused", Label: "Paused", Kind: Switch,
		Meaning: "Delivers nothing, while sends go on.",
		Field:   func(s *Settings) any { return &s.Paused },
	},
	{
		Name: "maxMessageBytes", Flag: "max-message-bytes", Example: "1048576", Label: "Max message bytes", Kind: Count, Min: 1024, Max: LargestMessage, Optional: true, Zero: "each API's", OmitZero: true,
		Meaning: "Largest payload that the queue takes. It replaces the native API's 64 KiB, and is SQS's MaximumMessageSize.",
		Field:   func(s *Settings) any { return &s.MaxMessageBytes },
	},
	{
		Name: "delaySeconds", Flag: "delay", Example: "30s", Label: "Delay", Kind: Seconds, Max: int64(MaxDelay / time.Second),
		Meaning: "Delays each message that is sent with no delay of its own.",
		Field:   func(s *Settings) any { return &s.Delay },
	},
	{
		Name: "dedupWindowSeconds", Flag: "dedup-window", Example: "5m", Label: "Dedup window", Kind: Seconds, Max: int64(MaxDedupWindow / time.Second),
		Meaning: "How long a dedup key is remembered. With 0 keys are refused. A change forgets all keys, except on a FIFO queue.",
		Field:   func(s *Settings) any { return &s.DedupWindow },
	},
	{
		// The state checks the upper bound, which depends on the plan.
		Name: "retentionSeconds", Flag: "retention", Example: "7d", Label: "Retention", Kind: Seconds, Min: 60, Optional: true, Zero: "the plan's",
		Meaning: "How long a message is kept after it first becomes visible. At most the plan's cap, or 100 years.",
		Field:   func(s *Settings) any { return &s.Retention },
	},
	{
		Name: "fifo", Flag: "fifo", Label: "FIFO", Kind: Switch, Fixed: true,
		Meaning: "Delivers each group in order, and cannot be changed later.",
		Field:   func(s *Settings) any { return &s.FIFO },
	},
}
