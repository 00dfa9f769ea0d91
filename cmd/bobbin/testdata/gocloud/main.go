// Command gocloud makes a topic with the Go SDK, and uses it through gocloud.dev.
// It is a module of its own, so that Bobbin does not depend on either.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"gocloud.dev/pubsub"
	"gocloud.dev/pubsub/awssnssqs"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	settings := must(config.LoadDefaultConfig(ctx, config.WithBaseEndpoint(os.Getenv("BOBBIN_URL"))))
	topics, queues := sns.NewFromConfig(settings), sqs.NewFromConfig(settings)
	arn := must(topics.CreateTopic(ctx, &sns.CreateTopicInput{Name: aws.String("orders")})).TopicArn

	var subscriptions []*pubsub.Subscription
	for _, raw := range []string{"false", "true"} {
		queue := must(queues.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: aws.String("raw-" + raw)})).QueueUrl
		must(topics.Subscribe(ctx, &sns.SubscribeInput{
			TopicArn: arn, Protocol: aws.String("sqs"), Endpoint: aws.String("arn:aws:sqs:us-east-1:000000000000:raw-" + raw),
			Attributes: map[string]string{"RawMessageDelivery": raw},
		}))
		subscriptions = append(subscriptions, awssnssqs.OpenSubscription(ctx, queues, *queue, nil))
	}

	// A body that is not text makes gocloud.dev add an attribute of its own, which must come back.
	sent := &pubsub.Message{Body: []byte("\xff\x00"), Metadata: map[string]string{"a b": "c"}}
	must(0, awssnssqs.OpenSNSTopic(ctx, topics, *arn, nil).Send(ctx, sent))
	for _, subscription := range subscriptions {
		got := must(subscription.Receive(ctx))
		got.Ack()
		must(0, subscription.Shutdown(ctx))
		fmt.Printf("%q %v\n", got.Body, got.Metadata)
	}
}
