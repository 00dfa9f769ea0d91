package server

import (
	"context"
	_ "embed"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/native"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// endpoint is a path that belongs to no API and takes only GET, such as /healthz.
// Its errors have the native API's form.
type endpoint struct {
	*native.API
	serve func(*fasthttp.RequestCtx) error
}

func (e endpoint) Serve(ctx *fasthttp.RequestCtx, head web.Head) {
	if !ctx.IsGet() && !ctx.IsHead() {
		ctx.Response.Header.Set(fasthttp.HeaderAllow, "GET, HEAD")
		e.Refuse(ctx, fasthttp.StatusMethodNotAllowed, head.Path+" takes GET")
		return
	}
	web.Leave(ctx)
	if err := e.serve(ctx); err != nil {
		e.Fail(ctx, err)
	}
}

const healthPath = "/healthz"

// serveHealth answers 200 even on a disk that is nearly full. A balancer or a
// supervisor that took the node away would cut off the workers who can empty it.
func (s *Server) serveHealth(ctx *fasthttp.RequestCtx) error {
	report := s.node.Health()
	code, status := fasthttp.StatusOK, "ok"
	if !report.Serving {
		code, status = fasthttp.StatusServiceUnavailable, "unavailable"
	} else if len(report.Problems) > 0 {
		status = "degraded"
	}
	// The problems name the spools of every account, as the metrics do.
	caller, _ := s.gate.IdentifyBearer(ctx, native.Bearer(&ctx.Request.Header))
	if !caller.MayMonitor() {
		report.Problems = nil
	}
	web.WriteJSON(ctx, code, struct {
		Status   string   `json:"status"`
		Problems []string `json:"problems,omitempty"`
	}{status, report.Problems})
	return nil
}

func (s *Server) serveReady(ctx *fasthttp.RequestCtx) error {
	if err := s.node.Ready(context.Background()); err != nil {
		s.native.Refuse(ctx, fasthttp.StatusServiceUnavailable, err.Error())
	} else {
		web.WriteJSON(ctx, fasthttp.StatusOK, map[string]string{"status": "ready"})
	}
	return nil
}

func (s *Server) serveCertificate(ctx *fasthttp.RequestCtx) error {
	certificate := s.sns.Certificate()
	if certificate == nil {
		s.native.Refuse(ctx, fasthttp.StatusNotFound, "the server has signed nothing yet")
		return nil
	}
	ctx.SetContentType("application/x-pem-file")
	ctx.SetBody(certificate)
	return nil
}

//go:embed openapi.yaml
var openAPIDocument []byte

func serveOpenAPI(ctx *fasthttp.RequestCtx) error {
	ctx.SetContentType("application/yaml")
	ctx.SetBody(openAPIDocument)
	return nil
}
