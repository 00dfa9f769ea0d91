package state

import (
	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/filter"
)

// Matched names the subscriptions that Prepare found to want any of the messages, and those of them that are of URLs.
func (p *Publish) Matched() (names, ofURLs []string) {
	for _, m := range p.matches {
		names = append(names, m.Name)
		if m.URL != "" {
			ofURLs = append(ofURLs, m.Name)
		}
	}
	return names, ofURLs
}

// Passes reports whether a subscription with a filter would want a message.
func Passes(m *event.Message, text string, onBody bool) (bool, error) {
	policy, err := filter.Parse(text, onBody)
	if err != nil {
		return false, CheckFilter(text, onBody)
	}
	if policy == nil {
		return true, nil
	}
	body, _, attributes := Split(m)
	matcher := filter.NewIndex([]*filter.Policy{policy}).Matcher()
	return len(matcher.Match(body, envelope.Decode(attributes).Headers)) > 0, nil
}
