package server

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/native"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// metrics answers /metrics, and refuses in the words of the native API.
type metrics struct {
	*native.API
	node     *engine.Node
	gate     *access.Gate
	registry *prometheus.Registry
	// scraping keeps many scrapes at once from taking more than one core.
	scraping sync.Mutex
}

func newMetrics(api *native.API, node *engine.Node, gate *access.Gate) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &metrics{API: api, node: node, gate: gate, registry: registry}
}

var errNotScraper = fault.New(fault.Forbidden, "metrics need an admin or read-only key of the account %q, bound to no spool", engine.DefaultAccount)

// mayScrape admits a read-only key so that a monitor need not hold the operator's.
func mayScrape(c access.Caller) bool {
	return c.IsOperator() || (c.Account.Info().Name == engine.DefaultAccount && c.BoundTo() == "" && c.Key.Info().Role == engine.RoleReadOnly)
}

// Serve does not count against the account's rate: a busy server most needs watching.
func (m *metrics) Serve(ctx *fasthttp.RequestCtx, _ web.Head) {
	if !allowOnlyGet(ctx, m, "/metrics") {
		return
	}
	caller, err := m.gate.IdentifyBearer(ctx, native.Bearer(&ctx.Request.Header))
	if err == nil && !mayScrape(caller) {
		err = errNotScraper
	} else if err == nil {
		err = m.write(ctx)
	}
	if err != nil {
		m.Fail(ctx, err)
	}
}

func (m *metrics) write(ctx *fasthttp.RequestCtx) error {
	m.scraping.Lock()
	defer m.scraping.Unlock()
	ctx.SetContentType(string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	families, err := m.registry.Gather()
	if err == nil {
		err = m.node.WriteMetrics(ctx)
	}
	for _, family := range families {
		if err == nil {
			_, err = expfmt.MetricFamilyToText(ctx, family)
		}
	}
	return err
}
