package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// These are the attributes that no other key of a table stands for.
var (
	sqsAttributes = []string{"ContentBasedDeduplication", "DeduplicationScope", "FifoThroughputLimit", "ReceiveMessageWaitTimeSeconds", "RedriveAllowPolicy"}
	snsAttributes = []string{"ContentBasedDeduplication", "DeliveryPolicy", "DisplayName", "FifoThroughputScope", "SignatureVersion", "TracingConfig"}
)

// extras are what a queue or a topic has from SQS or SNS: its tags, and its attributes with the policy.
type extras struct{ attributes, tags map[string]string }

func (x extras) isEmpty() bool { return len(x.attributes)+len(x.tags) == 0 }

// readExtras reads a table's policy, its tags, and its attributes, which are under the key service.
// Try refuses them as that service would.
func (p position) readExtras(policy string, tags map[string]string, service string, given map[string]any, known []string, try func(extras) error) extras {
	x := extras{map[string]string{}, tags}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch value := given[name]; value.(type) {
		case string, bool, float64:
			x.attributes[name] = fmt.Sprint(value)
		default:
			p.key(service).refuse(name, "it must be text, a number, or true or false; JSON goes in quotes")
		}
		if !slices.Contains(known, name) {
			p.key(service).key(name).refuseUnknown(known)
		}
	}
	if p.err != nil {
		return x
	}
	p.check(service, try(extras{attributes: x.attributes}))
	p.check("tags", try(extras{tags: tags}))
	if p.has("policy") {
		x.attributes["Policy"] = strings.TrimSpace(policy)
		p.check("policy", try(x))
	}
	return x
}

func (x extras) show() (shown string) {
	if len(x.attributes) > 0 {
		shown += " attributes=" + strings.Join(slices.Sorted(maps.Keys(x.attributes)), ",")
	}
	if len(x.tags) > 0 {
		shown += fmt.Sprintf(" tags=%q", slices.Sorted(maps.Keys(x.tags)))
	}
	return shown
}
