package sqs_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// A primary that cannot reach the others may have been replaced, and its queues changed.
func TestAPrimaryWithoutAMajorityShowsNoTagsOrURLs(t *testing.T) {
	t.Parallel()
	nodes := servertest.StartCluster(t, servertest.Options{})
	primary := nodes[0]
	primary.Do("POST /", "Action=CreateQueue&QueueName=q&Tag.1.Key=k&Tag.1.Value=v", formType).Want(200)
	for _, other := range nodes[1:] {
		other.Shutdown()
		require.NoError(t, other.Node.Close())
	}
	tags := primary.Go("POST /q", "Action=ListQueueTags", formType)
	url := primary.Go("POST /", "Action=GetQueueUrl&QueueName=q", formType)
	tags().Want(503)
	url().Want(503)
}
