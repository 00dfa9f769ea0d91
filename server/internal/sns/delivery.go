package sns

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/push"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// delivery is a subscription's DeliveryPolicy. A part that is nil comes from the topic's, or else is the default.
type delivery struct {
	Retry      *retryPolicy    `json:"healthyRetryPolicy"`
	Sickly     jsontext.Value  `json:"sicklyRetryPolicy"`
	Throttle   *throttlePolicy `json:"throttlePolicy"`
	Request    *requestPolicy  `json:"requestPolicy"`
	Guaranteed *bool           `json:"guaranteed"`
}

// topicDelivery is a topic's.
type topicDelivery struct {
	HTTP struct {
		Retry       *retryPolicy    `json:"defaultHealthyRetryPolicy"`
		NoOverrides bool            `json:"disableSubscriptionOverrides"`
		Throttle    *throttlePolicy `json:"defaultThrottlePolicy,omitzero"`
		Request     *requestPolicy  `json:"defaultRequestPolicy"`
	} `json:"http"`
}

type retryPolicy struct {
	MinDelay   int    `json:"minDelayTarget"`
	MaxDelay   int    `json:"maxDelayTarget"`
	Retries    *int   `json:"numRetries"`
	AtMaxDelay int    `json:"numMaxDelayRetries"`
	NoDelay    int    `json:"numNoDelayRetries"`
	AtMinDelay int    `json:"numMinDelayRetries"`
	Function   string `json:"backoffFunction"`
}

type throttlePolicy struct {
	PerSecond *int `json:"maxReceivesPerSecond"`
}

type requestPolicy struct {
	ContentType string `json:"headerContentType"`
}

var (
	defaultRetry   = &retryPolicy{MinDelay: 20, MaxDelay: 20, Retries: new(3), Function: "linear"}
	defaultRequest = &requestPolicy{"text/plain; charset=UTF-8"}

	wrappedTypes = []string{"text/plain", "application/json"}
	rawTypes     = []string{
		"text/css", "text/csv", "text/html", "text/xml", "application/xml", "application/atom+xml", "application/soap+xml",
		"application/xhtml+xml", "application/octet-stream", "application/x-www-form-urlencoded",
	}
)

func decodePolicy(text string, into any) error {
	if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), into); err != nil {
		return errors.New(web.DescribeJSONError(err))
	}
	return nil
}

func parseDelivery(text string) (d delivery, err error) {
	err = decodePolicy(text, &d)
	return d, cmp.Or(err, d.check())
}

func checkTopicDelivery(text string) error {
	var t topicDelivery
	err := decodePolicy(text, &t)
	return cmp.Or(err, t.parts().check())
}

func (t *topicDelivery) parts() delivery {
	return delivery{Retry: t.HTTP.Retry, Throttle: t.HTTP.Throttle, Request: t.HTTP.Request}
}

func (d delivery) check() error {
	switch {
	case d.Throttle != nil && d.Throttle.PerSecond != nil && *d.Throttle.PerSecond < 1:
		return errors.New("maxReceivesPerSecond must be at least 1")
	case d.Request != nil && d.Request.ContentType != "" && !d.Request.isAmong(slices.Concat(wrappedTypes, rawTypes)):
		return errors.New("headerContentType must be one of " + strings.Join(slices.Concat(wrappedTypes, rawTypes), ", "))
	case d.Retry != nil:
		return d.Retry.check()
	}
	return nil
}

func (r *requestPolicy) isAmong(types []string) bool {
	return slices.Contains(types, strings.TrimSuffix(r.ContentType, "; charset=UTF-8"))
}

// checkContentType refuses a type that an envelope, which is JSON, cannot have.
func checkContentType(sub *engine.Subscription) error {
	d, _ := parseDelivery(sub.Properties.Get(property("DeliveryPolicy"))) // It has been checked.
	if sub.Wrapped && d.Request != nil && d.Request.isAmong(rawTypes) {
		return invalid("the headerContentType %s needs RawMessageDelivery", d.Request.ContentType)
	}
	return nil
}

func (r *retryPolicy) check() error {
	switch {
	case r.MinDelay < 1 || r.MaxDelay < r.MinDelay || r.MaxDelay > 3600:
		return errors.New("minDelayTarget must be at least 1, and maxDelayTarget from that to 3600")
	case r.Retries == nil || *r.Retries < 0 || *r.Retries > 100:
		return errors.New("numRetries must be 0 to 100")
	case min(r.NoDelay, r.AtMinDelay, r.AtMaxDelay) < 0 || max(r.NoDelay, r.AtMinDelay, r.AtMaxDelay) > 100 || r.phases().Rising < 0:
		return errors.New("the retries of the phases cannot be negative, or add up to more than numRetries")
	case r.Function != "" && !slices.Contains(push.Curves, strings.ToLower(r.Function)):
		return errors.New("backoffFunction must be one of " + strings.Join(push.Curves, ", "))
	}
	var total time.Duration
	for attempt := 1; attempt <= *r.Retries; attempt++ {
		total += *r.phases().After(attempt)
	}
	if total > time.Hour {
		return errors.New("the delays must add up to at most 3600 seconds")
	}
	return nil
}

func (r *retryPolicy) phases() push.Retries {
	return push.Retries{
		Immediate: r.NoDelay, AtShortest: r.AtMinDelay, Rising: *r.Retries - r.NoDelay - r.AtMinDelay - r.AtMaxDelay, AtLongest: r.AtMaxDelay,
		Shortest: float64(r.MinDelay), Longest: float64(r.MaxDelay), Curve: strings.ToLower(r.Function),
	}
}

// over fills in the parts that a policy lacks from another.
func (d delivery) over(other delivery) delivery {
	if d.Request != nil && d.Request.ContentType == "" {
		d.Request = nil
	}
	d.Retry, d.Throttle, d.Request = cmp.Or(d.Retry, other.Retry), cmp.Or(d.Throttle, other.Throttle), cmp.Or(d.Request, other.Request)
	if d.Retry.Function == "" {
		d.Retry.Function = defaultRetry.Function
	}
	return d
}

func deliveryOfTopic(topic engine.Properties) (t topicDelivery) {
	_ = decodePolicy(topic.Get(property("DeliveryPolicy")), &t) // It has been checked.
	full := t.parts().over(delivery{Retry: defaultRetry, Request: defaultRequest})
	t.HTTP.Retry, t.HTTP.Request = full.Retry, full.Request
	return t
}

func effectiveForTopic(topic engine.Properties) string { return encodePolicy(deliveryOfTopic(topic)) }

func effectiveDelivery(topic engine.Properties, sub *engine.Subscription) delivery {
	t, own := deliveryOfTopic(topic), delivery{}
	if !t.HTTP.NoOverrides {
		_ = decodePolicy(sub.Properties.Get(property("DeliveryPolicy")), &own) // It has been checked.
	}
	own.Sickly, own.Guaranteed = nil, new(false)
	return own.over(t.parts())
}

func (d delivery) String() string { return encodePolicy(d) }

func encodePolicy(policy any) string {
	text, _ := json.Marshal(policy) // It has come from JSON.
	return string(text)
}
