package server

import (
	"github.com/prometheus/common/expfmt"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/native"
)

// serveMetrics does not count against the account's request rate, since a server
// that is at that cap most needs watching.
func (s *Server) serveMetrics(ctx *fasthttp.RequestCtx) error {
	caller, err := s.gate.IdentifyBearer(ctx, native.Bearer(&ctx.Request.Header))
	if err == nil && !caller.MayMonitor() {
		err = fault.New(fault.Forbidden, "metrics need a metrics, read-only or admin key of the account %q, bound to no spool or queues", engine.DefaultAccount)
	}
	if err != nil {
		s.gate.Audit(ctx, caller, &access.Act{API: "native", Action: "GET /metrics"}, err)
		return err
	}
	s.scraping.Lock()
	defer s.scraping.Unlock()
	families, err := s.metrics.Gather()
	if err != nil {
		return err
	}
	ctx.SetContentType(string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	if err := s.node.WriteMetrics(ctx); err != nil {
		return err
	}
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(ctx, family); err != nil {
			return err
		}
	}
	return nil
}
