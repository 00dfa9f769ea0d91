package aws

// MaxTopicTags bounds a topic's tags. A queue's count only towards its properties.
const MaxTopicTags = 50

// The limits on a policy, in whichever API it is set.
var (
	QueuePolicyLimits = PolicyLimits{Bytes: 8192, Statements: 20, Principals: 50, Conditions: 10, Actions: 7}
	TopicPolicyLimits = PolicyLimits{Bytes: 30 << 10, Statements: 100, Principals: 200, Conditions: 20, Actions: 30}
)
