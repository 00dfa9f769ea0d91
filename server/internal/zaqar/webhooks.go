package zaqar

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/internal/push"
)

// FormName marks the subscriptions that are pushed in the API's Form.
const FormName = "zaqar"

// The options of a subscription that mean something. Any other is only kept.
const (
	postHeadersKey = "post_headers"
	postDataKey    = "post_data"
)

func optionsOf(sub *engine.Subscription) metadata {
	return parseStored(sub.Properties.Get(optionsProperty))
}

func (m metadata) postHeaders() (headers map[string]string, err error) {
	if decode(m[postHeadersKey], &headers) != nil {
		return nil, invalid("%s must be a JSON object of strings", postHeadersKey)
	}
	return headers, nil
}

func (m metadata) setPostHeaders(headers map[string]string) {
	if len(headers) > 0 {
		m[postHeadersKey], _ = json.Marshal(headers, json.Deterministic(true)) // They have been parsed once.
	}
}

// shownOptions hides the headers whose names speak of credentials.
func shownOptions(sub *engine.Subscription) metadata {
	options := optionsOf(sub)
	headers, _ := options.postHeaders() // They were checked when they were set.
	for name := range headers {
		if settings.NamesCredential(name) {
			headers[name] = settings.Hidden
		}
	}
	options.setPostHeaders(headers)
	return options
}

// storedOptions checks the options that are to replace a subscription's, whose URL has been storedURL.
func storedOptions(given jsontext.Value, sub *engine.Subscription, storedURL string) (string, error) {
	options := metadata{}
	if len(given) > 0 {
		if err := cmp.Or(wantKind("options", given, jsontext.KindBeginObject), decode(given, &options)); err != nil {
			return "", err
		}
	}
	if data := options[postDataKey]; data != nil && data.Kind() != jsontext.KindString {
		return "", invalid("%s must be a string", postDataKey)
	}
	_, policyErr := readRetryPolicy(options[retryPolicyKey])
	headers, err := options.postHeaders()
	if err := cmp.Or(policyErr, err); err != nil {
		return "", err
	}
	stored, _ := optionsOf(sub).postHeaders() // They were checked when they were set.
	headers, err = push.Unhide(headers, stored, storedURL, sub.URL)
	options.setPostHeaders(headers)
	if copies := strings.Count(options.text(postDataKey), placeholder); copies > maxPlaceholders {
		return "", invalid("%s may name the message at most %d times (fixed bound, scope: subscription)", postDataKey, maxPlaceholders)
	}
	return encodeStored(options), cmp.Or(err, settings.CheckPushHeaders(headers))
}

const (
	// placeholder stands for the notification in post_data.
	placeholder     = `"$zaqar_message$"`
	maxPlaceholders = 4
)

// Form returns how Zaqar speaks to a URL.
func (api *API) Form() push.Form { return form{api} }

type form struct{ *API }

func (f form) Request(job *push.Job) (http.Header, []byte, error) {
	options, header := optionsOf(job.Target.Subscription), http.Header{"Content-Type": {"application/json"}, "User-Agent": {"Bobbin"}}
	own, err := options.postHeaders()
	for name, value := range own {
		header.Set(name, value)
	}
	body := job.Payload
	if err == nil && !job.IsNotice() {
		body, err = json.Marshal(f.notification(job), lenient, json.Deterministic(true))
	}
	if options[postDataKey] != nil {
		body = bytes.ReplaceAll([]byte(options.text(postDataKey)), []byte(placeholder), body)
	}
	return header, body, err
}

func (f form) notification(job *push.Job) object {
	posted := job.Details.TTL != 0 // No other API gives a message one.
	told := object{
		"Message_Type": "Notification", "queue_name": job.Target.Source.Queue,
		"body": bodyOf(job.Payload, posted), "ttl": cmp.Or(seconds(job.Details.TTL), f.MessageTTL),
	}
	if delay := parseStored(job.Target.Properties.Get(postingProperty)).number(defaultDelayKey); delay > 0 {
		told["delay"] = delay
	}
	return told
}

func (form) Judge(job *push.Job, result push.Result) push.Verdict {
	if result.Succeeded() {
		return push.Verdict{Done: true}
	}
	delay := retriesOf(job.Target).After(job.Attempt)
	return push.Verdict{Delay: delay, GiveUp: delay == nil || (result.Status != 0 && result.Status < 500)}
}

func (form) Rate(*engine.PushTarget) int { return 0 }

// retryPolicy is the value of _retry_policy.
type retryPolicy struct {
	Immediate  int    `json:"retries_with_no_delay"`
	AtShortest int    `json:"minimum_delay_retries"`
	AtLongest  int    `json:"maximum_delay_retries"`
	Shortest   int    `json:"minimum_delay"`
	Longest    int    `json:"maximum_delay"`
	Curve      string `json:"retry_backoff_function"`
	QueueWins  bool   `json:"ignore_subscription_override"`
}

const (
	// retryStep is the seconds from the shortest delay to the longest that earn one retry.
	retryStep     = 5
	maxRetries    = 1000
	maxRetryDelay = 86_400
)

// readRetryPolicy returns the default for no value.
func readRetryPolicy(value jsontext.Value) (retryPolicy, error) {
	p := retryPolicy{Immediate: 3, AtShortest: 3, AtLongest: 3, Shortest: 5, Longest: 30, Curve: "linear"}
	if value == nil || isNull(value) {
		return p, nil
	}
	switch err := cmp.Or(wantKind(retryPolicyKey, value, jsontext.KindBeginObject), decode(value, &p)); {
	case err != nil:
		return p, err
	case min(p.Immediate, p.AtShortest, p.AtLongest) < 0 || max(p.Immediate, p.AtShortest, p.AtLongest) > maxRetries:
		return p, invalid("each count of %s must be from 0 to %d (fixed bound, scope: subscription)", retryPolicyKey, maxRetries)
	case p.Shortest < 0 || p.Shortest > maxRetryDelay || p.Longest > maxRetryDelay || p.Longest < p.Shortest+2*retryStep:
		return p, invalid("the delays of %s must be from 0 to %d, with maximum_delay at least %d above minimum_delay", retryPolicyKey, maxRetryDelay, 2*retryStep)
	case !slices.Contains(push.Curves, p.Curve):
		return p, invalid("retry_backoff_function must be one of %s", strings.Join(push.Curves, ", "))
	}
	return p, nil
}

func retriesOf(target *engine.PushTarget) push.Retries {
	own := optionsOf(target.Subscription)[retryPolicyKey]
	p, _ := readRetryPolicy(own) // It was checked when it was set.
	ofQueue, err := readRetryPolicy(parseStored(target.Properties.Get(metadataProperty))[retryPolicyKey])
	if err == nil && (own == nil || p.QueueWins || ofQueue.QueueWins) {
		p = ofQueue
	}
	return push.Retries{
		Immediate: p.Immediate, AtShortest: p.AtShortest, Rising: (p.Longest - p.Shortest) / retryStep, AtLongest: p.AtLongest,
		Shortest: float64(p.Shortest), Longest: float64(p.Longest), Curve: p.Curve, StopsShort: p.Curve == "linear",
	}
}
