package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

var (
	topics             = describe("topics", "Topics of the spools that this node is the primary of.")
	subscriptions      = describe("subscriptions", "Subscriptions to those topics.")
	topicSubscriptions = describe("topic_subscriptions", "Subscriptions to the topic.", "account", "spool", "topic")
	topicEvents        = describe("topic_message_events_total", "Messages published to the topic, and what became of them at each subscription.", "account", "spool", "topic", "event")
)

type topic struct {
	account, spool string
	state.TopicTally
}

// AddTopics takes in a spool's topics, a step at a time.
func (s *Scrape) AddTopics(spool Spool, tallies func(dst []state.TopicTally, after string) []state.TopicTally) {
	buffer := make([]state.TopicTally, 0, 64)
	for step := tallies(buffer, ""); len(step) > 0; step = tallies(buffer, step[len(step)-1].Name) {
		for _, tally := range step {
			s.topics, s.subscriptions = s.topics+1, s.subscriptions+tally.Subscriptions
			s.topTopics[0].offer(tally.Published, topic{spool.Account, spool.Name, tally})
			s.topTopics[1].offer(tally.Dropped+tally.DeadLettered, topic{spool.Account, spool.Name, tally})
		}
	}
}

func (s *Scrape) reportTopics(r *report) {
	r.gauge(topics, float64(s.topics))
	r.gauge(subscriptions, float64(s.subscriptions))
	reported := map[[3]string]bool{}
	for _, ranked := range slices.Concat(s.topTopics[0].best(), s.topTopics[1].best()) {
		t := ranked.item
		labels := [...]string{t.account, t.spool, t.Name}
		if reported[labels] {
			continue
		}
		reported[labels] = true
		r.gauge(topicSubscriptions, float64(t.Subscriptions), labels[:]...)
		events := map[string]int64{"published": t.Published, "delivered": t.Delivered, "filtered": t.Filtered, "dead_lettered": t.DeadLettered, "dropped": t.Dropped}
		for name, count := range events {
			r.add(topicEvents, prometheus.CounterValue, float64(count), t.account, t.spool, t.Name, name)
		}
	}
}
