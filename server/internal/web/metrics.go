package web

import (
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"
)

// count records a request that has been answered, and readies its connection for the next.
func (s *Server) count(ctx *fasthttp.RequestCtx, client *conn, took time.Duration) {
	s.requests.count(client, ctx.Response.StatusCode(), took)
	s.refused.count(client)
}

// refusal is the labels of one series. Each comes from a fixed list and never from
// the request, so clients cannot make the number of series grow.
type refusal struct {
	api, kind string
	status    int
}

// Refused has a request counted as refused, with the kind that its client is
// told. A reply that is only relayed is counted by the node that made it.
func Refused(ctx *fasthttp.RequestCtx, api string, status int, kind string) {
	connOf(ctx).refused = refusal{api, kind, status}
}

// refusals maps each refusal to its *atomic.Int64.
type refusals struct{ counts sync.Map }

// count counts the refusal of the request that has just been answered, if it was one.
func (all *refusals) count(client *conn) {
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
	into <- prometheus.MustNewConstMetric(connectionsDesc, prometheus.GaugeValue, float64(s.clients.size.Load()))
	into <- prometheus.MustNewConstMetric(maxConnectionsDesc, prometheus.GaugeValue, float64(s.clients.limit))
	into <- prometheus.MustNewConstMetric(waitingDesc, prometheus.GaugeValue, float64(s.Polls.waiting.Load()))
	s.requests.collect(into)
	for key, count := range s.refused.counts.Range {
		r := key.(refusal)
		into <- prometheus.MustNewConstMetric(refusalsDesc, prometheus.CounterValue, float64(count.(*atomic.Int64).Load()), r.api, strconv.Itoa(r.status), r.kind)
	}
}
