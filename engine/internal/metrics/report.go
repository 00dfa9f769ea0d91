package metrics

import (
	"io"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

var stateNames = [event.StateCount]string{
	event.Delayed: "delayed", event.Visible: "visible", event.Pending: "pending", event.Failed: "failed", event.Unavailable: "unavailable",
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("bobbin_"+name, help, labels, nil)
}

// level is the metrics that are reported alike for a node, a spool and a queue.
type level struct{ messages, bytes, oldest, events, paused, schedules, uniqueKeys *prometheus.Desc }

func newLevel(prefix string, labels ...string) level {
	return level{
		messages: describe(prefix+"messages", "Stored messages, by state.", slices.Concat(labels, []string{"state"})...),
		bytes:    describe(prefix+"payload_bytes", "Payload of the stored messages.", labels...),
		oldest:   describe(prefix+"oldest_visible_age_seconds", "Longest time that a visible message has waited, or 0.", labels...),
		events:   describe(prefix+"message_events_total", "What has happened to messages.", slices.Concat(labels, []string{"event"})...),

		paused:     describe(prefix+"paused", "Queues that are paused.", labels...),
		schedules:  describe(prefix+"schedules", "Schedules, the paused ones too.", labels...),
		uniqueKeys: describe(prefix+"unique_keys", "Stored messages that have a unique key.", labels...),
	}
}

var (
	nodeLevel  = newLevel("")
	spoolLevel = newLevel("spool_", "account", "spool")
	queueLevel = newLevel("queue_", "account", "spool", "queue")

	spoolQueues   = describe("spool_queues", "Queues of the spool.", "account", "spool")
	spoolDegraded = describe("spool_degraded", "1 while the spool should have several copies, and only one is current.", "account", "spool")
	spoolLag      = describe("spool_replica_lag_entries", "Committed entries that the spool's slowest replica is not known to have.", "account", "spool")

	spools           = describe("spools", "Spools of the whole cluster, as far as this node knows.")
	primarySpools    = describe("primary_spools", "Spools that this node is the primary of.")
	degradedSpools   = describe("degraded_spools", "Spools of this primary that are down to one copy.")
	clockWaiting     = describe("clock_waiting_spools", "Spools of this primary in which nothing expires, because the clock has leapt forward.")
	clockUnconfirmed = describe("clock_unconfirmed_spools", "Spools of this primary that wait until an operator confirms or corrects the time.")
	clockSkew        = describe("clock_skew_seconds", "Furthest that this node's clock is ahead of the stamps of a spool that it serves, or 0 within a minute.")
	queues           = describe("queues", "Queues of the spools that this node is the primary of.")
	troubledReplicas = describe("troubled_replicas", "Replicas on this node that have stopped, or cannot write.")
	peerUp           = describe("peer_up", "1 while this node can reach the peer.", "peer")
	peerLag          = describe("peer_lag_entries", "Most committed entries that the peer lacks of any spool of this primary.", "peer")
	standbyLag       = describe("follower_lag_seconds", "Age of the oldest change that this follower may lack.")
	diskSize         = describe("disk_size_bytes", "Size of the volume that holds the data directory.")
	diskFree         = describe("disk_free_bytes", "Free space on the volume that holds the data directory.")
	diskLow          = describe("disk_low", "1 while sends are refused for want of space, or soon will be.")
)

// report is a prometheus.Collector of a fixed list of readings.
type report []prometheus.Metric

func (report) Describe(chan<- *prometheus.Desc) {}

func (r report) Collect(into chan<- prometheus.Metric) {
	for _, metric := range r {
		into <- metric
	}
}

func (r *report) add(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	*r = append(*r, prometheus.MustNewConstMetric(desc, kind, value, labels...)) // Every name is ASCII.
}

func (r *report) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	r.add(desc, prometheus.GaugeValue, value, labels...)
}

func (r *report) load(of level, load Load, events [len(eventNames)]int64, labels ...string) {
	for st, name := range stateNames {
		if name != "" {
			r.gauge(of.messages, float64(load.ByState[st]), append(slices.Clip(labels), name)...)
		}
	}
	for i, name := range eventNames {
		r.add(of.events, prometheus.CounterValue, float64(events[i]), append(slices.Clip(labels), name)...)
	}
	r.gauge(of.bytes, float64(load.Bytes), labels...)
	r.gauge(of.oldest, load.oldest.Seconds(), labels...)
	if len(labels) == 0 || load.jobs != (jobs{}) { // Most spools and queues use none of these.
		r.gauge(of.paused, float64(load.paused), labels...)
		r.gauge(of.schedules, float64(load.schedules), labels...)
		r.gauge(of.uniqueKeys, float64(load.uniqueKeys), labels...)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// Write writes the report in Prometheus's text format.
func (s *Scrape) Write(w io.Writer, node Node, meter *Meter) error {
	r := report{meter.commits, meter.syncs}
	s.reportNode(&r, node, meter)
	s.reportRanked(&r)
	s.reportTopics(&r)
	registry := prometheus.NewRegistry()
	registry.MustRegister(r)
	families, err := registry.Gather()
	for _, family := range families {
		if err == nil {
			_, err = expfmt.MetricFamilyToText(w, family)
		}
	}
	return err
}

func (s *Scrape) reportNode(r *report, node Node, meter *Meter) {
	var events [len(eventNames)]int64
	for i := range events {
		events[i] = meter.events[i].Load()
	}
	r.load(nodeLevel, s.total, events)
	r.gauge(spools, float64(node.Spools))
	r.gauge(primarySpools, float64(s.spools))
	r.gauge(degradedSpools, float64(s.degraded))
	r.gauge(clockWaiting, float64(s.waiting))
	r.gauge(clockUnconfirmed, float64(s.unconfirmed))
	r.gauge(clockSkew, s.skew.Seconds())
	r.gauge(queues, float64(s.queues))
	r.gauge(troubledReplicas, float64(node.Troubled))
	r.gauge(diskSize, float64(node.Volume.Total))
	r.gauge(diskFree, float64(node.Volume.Free))
	r.gauge(diskLow, oneIf(node.DiskLow))
	if node.Standby {
		r.gauge(standbyLag, node.StandbyLag.Seconds())
	}
	for peer, up := range node.PeersUp {
		r.gauge(peerUp, oneIf(up), peer)
		r.gauge(peerLag, float64(s.lag[peer]), peer)
	}
}

func (s *Scrape) reportRanked(r *report) {
	for _, ranked := range s.topSpools.best() {
		spool, lag := ranked.item, uint64(0)
		for _, member := range spool.Members {
			lag = max(lag, member.Behind)
		}
		r.load(spoolLevel, spool.Load, byEvent(spool.Counters), spool.Account, spool.Name)
		r.gauge(spoolQueues, float64(spool.queues), spool.Account, spool.Name)
		r.gauge(spoolDegraded, oneIf(spool.Degraded), spool.Account, spool.Name)
		r.gauge(spoolLag, float64(lag), spool.Account, spool.Name)
	}
	reported := map[[3]string]bool{}
	for _, top := range s.topQueues {
		for _, ranked := range top.best() {
			q := ranked.item
			if labels := [...]string{q.account, q.spool, q.name}; !reported[labels] {
				reported[labels] = true
				r.load(queueLevel, q.Load, byEvent(q.Counters), labels[:]...)
			}
		}
	}
}
