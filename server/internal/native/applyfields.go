package native

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/policy"
	"github.com/bobbin-queue/bobbin/server/internal/zaqar"
)

// fields describe a thing by the keys of the configuration file, so that two can be compared.
type fields map[string]field

// tagsField starts the name of each tag among them.
const tagsField = "tags."

// field has a secret if what is shown leaves something out.
type field struct{ shown, secret string }

func (f fields) changesTo(to fields) (changes []client.FieldChange) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(f)), maps.Keys(to))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if f[name] != to[name] {
			changes = append(changes, client.FieldChange{Name: name, From: f[name].shown, To: to[name].shown})
		}
	}
	return changes
}

func (f fields) set(name string, value any) {
	if text, isText := value.(string); isText {
		value = strconv.Quote(text)
	}
	f[name] = field{shown: fmt.Sprint(value)}
}

// setUnlessZero leaves out what a file would.
func (f fields) setUnlessZero(values map[string]any) fields {
	for name, value := range values {
		if !slices.Contains([]any{"", false, 0, int64(0)}, value) {
			f.set(name, value)
		}
	}
	return f
}

// setJSON makes nothing of white space, which the same text has more or less of as it is saved and sent.
func (f fields) setJSON(name, text string) {
	if value := jsontext.Value(text); value.Compact() == nil {
		f[name] = field{shown: string(value)}
	} else if text != "" {
		f.set(name, text)
	}
}

// setProperties sets the tags, and the attributes that SQS or SNS keeps under a prefix.
func (f fields) setProperties(properties engine.Properties, prefix, policyProperty string) {
	for key, value := range aws.TagsOf(properties) {
		f.set(tagsField+key, value)
	}
	for key, value := range properties.All() {
		if key == policyProperty {
			f.setJSON("policy", value)
		} else if strings.HasPrefix(key, prefix) {
			f.setJSON(key, value)
		}
	}
}

func wholeSeconds(d time.Duration) int64 { return int64(d / time.Second) }

func spoolFields(config engine.SpoolConfig) fields {
	f, h := fields{}, config.History
	f.set("replicas", config.Replication.Replicas)
	f.set("refuse_single_copy", config.Replication.RefuseSingleCopy)
	f.set("history.enabled", h.Enabled)
	f.set("history.keep_payloads", h.KeepPayloads)
	f.set("history.max_age_seconds", wholeSeconds(h.MaxAge))
	f.set("history.max_bytes", h.MaxBytes)
	return f
}

func queueFields(config engine.Config) fields {
	f := fields{}
	for _, d := range settings.All {
		if d.Kind != settings.Group {
			f.set(d.ConfigKey(), d.Get(&config.Settings))
		}
		for _, part := range d.Parts {
			f.setUnlessZero(map[string]any{d.ConfigKey() + "." + part.ConfigKey(): part.Get(&config.Settings)})
		}
	}
	if config.DedupPerGroup {
		f.set("sqs.DeduplicationScope", "messageGroup")
	}
	if push := config.Push; push.URL != "" {
		shown := pushShape(push)
		f.set("push.concurrency", shown.Concurrency)
		f.set("push.timeout_seconds", shown.TimeoutSeconds)
		f["push.url"] = field{strconv.Quote(shown.URL), push.URL}
		f["push.secret"] = field{settings.Hidden, push.Secret}
		for name, value := range push.HeaderMap() {
			f["push.headers."+name] = field{settings.Hidden, value}
		}
	}
	for key, value := range zaqar.StoredMetadata(config.Properties) {
		f.setJSON("zaqar."+key, string(value))
	}
	f.setProperties(config.Properties, "sqs.", policy.Property)
	return f
}

func scheduleFields(s engine.Schedule) fields {
	m := &s.Message
	f := fields{}.setUnlessZero(map[string]any{
		"cron": s.Cron, "time_zone": cmp.Or(s.TimeZone, "UTC"), "paused": s.Paused,
		"delay_seconds": wholeSeconds(m.Delay), "group": m.Group, "priority": m.Priority, "unique_key": m.UniqueKey,
	})
	if utf8.Valid(m.Payload) {
		f.setUnlessZero(map[string]any{"body": string(m.Payload)})
	} else {
		f.set("body_base64", base64.StdEncoding.EncodeToString(m.Payload))
	}
	texts := textsOf(m.Headers)
	for name, value := range texts.Headers {
		f.set("headers."+name, value)
		f.setUnlessZero(map[string]any{"header_types." + name: texts.Types[name]})
	}
	return f
}

func topicFields(config engine.TopicConfig) fields {
	f := fields{}.setUnlessZero(map[string]any{"fifo": config.FIFO, "max_message_bytes": config.MaxMessageBytes, "archive_seconds": wholeSeconds(config.Archive)})
	if config.DedupPerGroup {
		f.set("sns.FifoThroughputScope", "MessageGroup")
	}
	f.setProperties(config.Properties, "sns.", policy.TopicProperty)
	return f
}

func subscriptionFields(sub *engine.Subscription) fields {
	f := fields{}.setUnlessZero(map[string]any{"filter_on_body": sub.FilterOnBody, "envelope": sub.Wrapped, "dead_letter_queue": sub.DeadLetterQueue})
	f.setJSON("filter", sub.Filter)
	return f
}
