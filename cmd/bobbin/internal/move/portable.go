package move

import (
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
)

// portable translates a message, and returns about how many bytes it takes in a request.
func portable(m *types.Message, intoFIFO bool) (_ client.PortableMessage, bytes int) {
	moved := client.PortableMessage{
		Body: m.Body, Group: m.Attributes["MessageGroupId"], SQSDedupID: m.Attributes["MessageDeduplicationId"], XRayTrace: m.Attributes["AWSTraceHeader"],
		Origin: nameInARN(m.Attributes["DeadLetterQueueSourceArn"]), Headers: client.Headers{}, HeaderTypes: client.HeaderTypes{},
	}
	if m.Attributes["BobbinBodyEncoding"] == "data-url" { // The source is another Bobbin, and the payload is no text.
		_, encoded, _ := strings.Cut(aws.ToString(m.Body), ",")
		if payload, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			moved.Body, moved.BodyBase64 = nil, payload
		}
	}
	bytes = len(aws.ToString(m.Body)) + len(moved.XRayTrace)
	for name, attribute := range m.MessageAttributes {
		value := aws.ToString(attribute.StringValue)
		if attribute.BinaryValue != nil {
			value = base64.StdEncoding.EncodeToString(attribute.BinaryValue)
		}
		moved.Headers[name], moved.HeaderTypes[name] = value, aws.ToString(attribute.DataType)
		bytes += 2*len(name) + len(value) + len(moved.HeaderTypes[name])
	}
	if !intoFIFO { // Such a queue takes neither option.
		setJobOptions(&moved, time.Now())
	}
	return moved, bytes
}

// setJobOptions reads the two attributes that a send through SQS would. A value that such a
// send is refused for stays a mere header, or one message could stop the whole move.
func setJobOptions(m *client.PortableMessage, now time.Time) {
	if priority, err := strconv.Atoi(m.Headers["BobbinPriority"]); err == nil && priority >= 0 && priority <= 9 {
		m.Priority = priority
	}
	if at, err := time.Parse(time.RFC3339, m.Headers["BobbinDeliverAt"]); err == nil && at.After(now) && at.Sub(now) <= engine.MaxDeliveryLead {
		m.DeliverAt = at
	}
}

func nameInARN(arn string) string { return arn[strings.LastIndexByte(arn, ':')+1:] }
