package web

import (
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"
)

// refusal labels a count. Each part comes from a fixed list, never from the request.
type refusal struct {
	api, kind string
	status    int
}

// Refused has a request counted as refused, with the kind that its client is
// told. A reply that is only passed on is counted by the node that made it.
func Refused(ctx *fasthttp.RequestCtx, api string, status int, kind string) {
	ctx.Conn().(*conn).refused = refusal{api, kind, status}
}

// refusals maps each refusal to its *atomic.Int64.
type refusals struct{ counts sync.Map }

func (all *refusals) take(client *conn) {
	if client.refused.status == 0 {
		return
	}
	count, known := all.counts.Load(client.refused)
	if !known {
		count, _ = all.counts.LoadOrStore(client.refused, new(atomic.Int64))
	}
	count.(*atomic.Int64).Add(1)
	client.refused = refusal{}
}

var (
	refusalsDesc       = prometheus.NewDesc("bobbin_refusals_total", "Requests answered with an error, by what the client was told.", []string{"api", "code", "kind"}, nil)
	connectionsDesc    = prometheus.NewDesc("bobbin_connections", "Open connections of clients.", nil, nil)
	maxConnectionsDesc = prometheus.NewDesc("bobbin_max_connections", "Limit on connections. Half of them may wait in a receive.", nil, nil)
	waitingDesc        = prometheus.NewDesc("bobbin_waiting_requests", "Receives that may wait, event feeds and replays under way.", nil, nil)
)

// Describe implements prometheus.Collector.
func (*Server) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s *Server) Collect(into chan<- prometheus.Metric) {
	open := s.crowd.size.Load()
	into <- prometheus.MustNewConstMetric(connectionsDesc, prometheus.GaugeValue, float64(open))
	into <- prometheus.MustNewConstMetric(maxConnectionsDesc, prometheus.GaugeValue, float64(s.crowd.limit))
	into <- prometheus.MustNewConstMetric(waitingDesc, prometheus.GaugeValue, float64(s.polls.waiting.Load()))
	for key, count := range s.refused.counts.Range {
		r := key.(refusal)
		into <- prometheus.MustNewConstMetric(refusalsDesc, prometheus.CounterValue, float64(count.(*atomic.Int64).Load()), r.api, strconv.Itoa(r.status), r.kind)
	}
}
