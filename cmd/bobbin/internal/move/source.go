package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
)

// callTimeout bounds a call to SQS with its retries, which the SDK does not.
const callTimeout = time.Minute

// source is a queue in SQS.
type source struct {
	api                 *sqs.Client
	url, name, endpoint string
}

// awsHost finds one of AWS's own, and any region in it.
var awsHost = regexp.MustCompile(`(?:^|\.)(?:([a-z]+(?:-[a-z]+)+-[0-9]+)\.)?(?:queue\.|vpce\.)?(?:amazonaws\.com(?:\.cn)?|amazonaws\.eu|api\.aws)$`)

// openSource reads the SDK's variables and files, and calls nobody.
func openSource(ctx context.Context, queueURL string) (*source, error) {
	parsed, err := url.Parse(queueURL)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || strings.Trim(parsed.Path, "/") == "" {
		return nil, cli.Misuse("--from-sqs takes a queue's URL, as in https://sqs.eu-west-1.amazonaws.com/111122223333/jobs")
	}
	settings, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("the AWS configuration cannot be read: %w", err)
	}
	api := sqs.NewFromConfig(settings)
	region, err := chooseRegion(parsed, settings.Region, api.Options().BaseEndpoint != nil)
	if err != nil {
		return nil, err
	}
	settings.Region = region
	api = sqs.NewFromConfig(settings)
	options := api.Options()
	endpoint, err := options.EndpointResolverV2.ResolveEndpoint(ctx, sqs.EndpointParameters{
		Region: &region, Endpoint: options.BaseEndpoint,
		UseFIPS:      new(options.EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled),
		UseDualStack: new(options.EndpointOptions.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled),
	})
	if err != nil {
		return nil, fmt.Errorf("the endpoint of SQS: %w", err)
	}
	return &source{api: api, url: queueURL, name: path.Base(parsed.Path), endpoint: endpoint.URI.Redacted()}, nil
}

// chooseRegion keeps the calls from a queue that was not meant. The SDK never goes to the host of
// a queue's URL, but to its own endpoint, where another queue may have the same name.
func chooseRegion(queue *url.URL, configured string, hasEndpoint bool) (string, error) {
	match := awsHost.FindStringSubmatch(queue.Hostname())
	if match == nil && !hasEndpoint {
		return "", fmt.Errorf("the queue is not at AWS, where the calls would go; set AWS_ENDPOINT_URL_SQS=%s://%s", queue.Scheme, queue.Host)
	}
	if match != nil {
		configured = cmp.Or(match[1], configured)
	}
	if configured == "" {
		return "", errors.New("the region of SQS is not known; set AWS_REGION")
	}
	return configured, nil
}

// callSQS lets a call outlast a signal, so that no message is left hidden there.
func callSQS[In, Out any](ctx context.Context, call func(context.Context, In, ...func(*sqs.Options)) (Out, error), input In) (Out, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	output, err := call(ctx, input)
	if err != nil {
		// The cause is not wrapped, or a fault of SQS's connection would be explained as the server's.
		return output, errors.New(err.Error())
	}
	return output, nil
}

// attributes are a queue's, by their names in SQS.
type attributes map[string]string

var countNames = []types.QueueAttributeName{"ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible", "ApproximateNumberOfMessagesDelayed"}

// messages counts them in any state.
func (a attributes) messages() (total int) {
	for _, name := range countNames {
		count, _ := strconv.Atoi(a[string(name)]) // One that is not given is 0.
		total += count
	}
	return total
}

func (s *source) attributes(ctx context.Context, names ...types.QueueAttributeName) (attributes, error) {
	reply, err := callSQS(ctx, s.api.GetQueueAttributes, &sqs.GetQueueAttributesInput{QueueUrl: &s.url, AttributeNames: names})
	if err != nil {
		return nil, err
	}
	return reply.Attributes, nil
}

func (s *source) tags(ctx context.Context) (map[string]string, error) {
	reply, err := callSQS(ctx, s.api.ListQueueTags, &sqs.ListQueueTagsInput{QueueUrl: &s.url})
	if err != nil {
		return nil, err
	}
	return reply.Tags, nil
}

// receive waits a second, since a poll that does not wait looks at only some of AWS's servers.
func (s *source) receive(ctx context.Context, visibility time.Duration) ([]types.Message, error) {
	reply, err := callSQS(ctx, s.api.ReceiveMessage, &sqs.ReceiveMessageInput{
		QueueUrl: &s.url, MaxNumberOfMessages: 10, WaitTimeSeconds: 1, VisibilityTimeout: int32(visibility / time.Second),
		MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
	})
	if err != nil {
		return nil, err
	}
	return reply.Messages, nil
}

// delete returns the messages that SQS has agreed to delete. It refuses one whose
// timeout has run out, which will then be received again.
func (s *source) delete(ctx context.Context, messages []types.Message) (deleted []types.Message, err error) {
	input := &sqs.DeleteMessageBatchInput{QueueUrl: &s.url}
	for i := range messages {
		input.Entries = append(input.Entries, types.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: messages[i].ReceiptHandle})
	}
	reply, err := callSQS(ctx, s.api.DeleteMessageBatch, input)
	if err != nil {
		return nil, err
	}
	for _, entry := range reply.Successful {
		if at, err := strconv.ParseUint(aws.ToString(entry.Id), 10, 8); err == nil && int(at) < len(messages) {
			deleted = append(deleted, messages[at])
		}
	}
	return deleted, nil
}
