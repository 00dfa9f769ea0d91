package sns

import (
	"errors"
	"net/http"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/push"
)

// FormName marks the subscriptions that are pushed in the API's Form.
const FormName = "sns"

// Form returns how SNS speaks to a URL.
func (api *API) Form() push.Form { return form{api} }

type form struct{ *API }

func (f form) Request(job *push.Job) (http.Header, []byte, error) {
	sub := job.Target.Subscription
	n, contentType := f.confirmation(job), defaultRequest.ContentType
	if !job.IsNotice() {
		n, contentType = job.Details.Notification, effectiveDelivery(job.Target.Properties, sub).Request.ContentType
	}
	if n == nil {
		return nil, nil, errors.New("the message was not published to the topic")
	}
	header := http.Header{"Content-Type": {contentType}, "User-Agent": {"Amazon Simple Notification Service Agent"}}
	set := func(name, value string) { header["x-amz-sns-"+name] = []string{value} }
	set("message-type", n.Type)
	set("message-id", n.MessageID)
	set("topic-arn", n.TopicARN)
	if n.Type != subscriptionConfirmation {
		set("subscription-arn", n.TopicARN+":"+sub.ID)
	}
	if !n.Wraps {
		set("rawdelivery", "true")
		return header, job.Payload, nil
	}
	if n.UnsubscribeURL != "" && f.node.HasKeys() { // Any key can list the subscription's id, and only its receiver has the token.
		n.UnsubscribeURL = strings.Replace(n.UnsubscribeURL, "&SubscriptionArn=", "&Token="+tokenOf(sub)+"&SubscriptionArn=", 1)
	}
	err := f.signer.sign(n, job.Target.Properties, false)
	return header, n.JSON(), err
}

// confirmation returns the request that a notice from askToConfirm stands for, or nil for any other message.
func (f form) confirmation(job *push.Job) *engine.Notification {
	if !job.IsNotice() {
		return nil
	}
	kind, base, _ := strings.Cut(string(job.Payload), " ")
	arn, token := f.gate.TopicARN(job.Account, job.Target.Source.Topic), tokenOf(job.Target.Subscription)
	n := &engine.Notification{
		Type: kind, MessageID: job.Spool.UUID(job.ID), Token: token, TopicARN: arn, Timestamp: engine.Timestamp(job.CreatedAt), BaseURL: base, Wraps: true,
		Message:      "This URL has been subscribed to the topic " + arn + ". To get its messages, visit the SubscribeURL.",
		SubscribeURL: base + "/?Action=ConfirmSubscription&TopicArn=" + arn + "&Token=" + token,
	}
	if kind == unsubscribeConfirmation {
		n.Message = "This URL has been unsubscribed from the topic " + arn + ". To undo that, visit the SubscribeURL."
	}
	return n
}

func (form) Judge(job *push.Job, result push.Result) push.Verdict {
	if result.Succeeded() {
		return push.Verdict{Done: true}
	}
	delay := effectiveDelivery(job.Target.Properties, job.Target.Subscription).Retry.phases().After(job.Attempt)
	mayPass := result.Status == 0 || result.Status == http.StatusTooManyRequests || result.Status >= 500
	return push.Verdict{Delay: delay, GiveUp: delay == nil || !mayPass, Keep: !job.IsNotice()}
}

func (form) Rate(target *engine.PushTarget) int {
	if throttle := effectiveDelivery(target.Properties, target.Subscription).Throttle; throttle != nil && throttle.PerSecond != nil {
		return *throttle.PerSecond
	}
	return 0
}
