package server

import (
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/native"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// health answers /healthz, and refuses in the words of the front end it embeds.
type health struct {
	web.FrontEnd
	node *engine.Node
	gate *access.Gate
}

// Serve answers 200 on a disk that is nearly full: a balancer or supervisor that
// took the node away would also cut off the workers who can empty it.
func (h health) Serve(ctx *fasthttp.RequestCtx, _ web.Head) {
	if !allowOnlyGet(ctx, h, "/healthz") {
		return
	}
	report := h.node.Health()
	code, status := fasthttp.StatusOK, "ok"
	if !report.Serving {
		code, status = fasthttp.StatusServiceUnavailable, "unavailable"
	} else if len(report.Problems) > 0 {
		status = "degraded"
	}
	// The problems name the spools of every account.
	if caller, _ := h.gate.IdentifyBearer(ctx, native.Bearer(&ctx.Request.Header)); !caller.IsOperator() {
		report.Problems = nil
	}
	web.WriteJSON(ctx, code, struct {
		Status   string   `json:"status"`
		Problems []string `json:"problems,omitempty"`
	}{status, report.Problems})
}

func allowOnlyGet(ctx *fasthttp.RequestCtx, front web.FrontEnd, path string) (allowed bool) {
	allowed = ctx.IsGet() || ctx.IsHead()
	if !allowed {
		ctx.Response.Header.Set(fasthttp.HeaderAllow, "GET, HEAD")
		front.Refuse(ctx, fasthttp.StatusMethodNotAllowed, path+" takes GET")
	}
	return allowed
}
