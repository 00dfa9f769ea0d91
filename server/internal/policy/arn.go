package policy

import "regexp"

// ARN names a queue. A server has one set of queues whatever a client's region
// is, so only the account and the queue say which is meant.
type ARN struct{ Partition, Region, Account, Queue string }

var arnPattern = regexp.MustCompile(`^arn:(aws[a-z-]{0,16}):sqs:([a-z0-9-]{0,32}):([0-9]{12}):(.+)$`)

// ParseARN returns the zero ARN if the text is not that of a queue.
func ParseARN(text string) ARN {
	parts := arnPattern.FindStringSubmatch(text)
	if parts == nil {
		return ARN{}
	}
	return ARN{Partition: parts[1], Region: parts[2], Account: parts[3], Queue: parts[4]}
}

func (a ARN) String() string {
	return "arn:" + a.Partition + ":sqs:" + a.Region + ":" + a.Account + ":" + a.Queue
}
