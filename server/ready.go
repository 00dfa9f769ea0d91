package server

import (
	"context"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// ready answers /readyz, and refuses in the words of the front end it embeds.
type ready struct {
	web.FrontEnd
	node *engine.Node
}

func (r ready) Serve(ctx *fasthttp.RequestCtx, _ web.Head) {
	if !allowOnlyGet(ctx, r, "/readyz") {
		return
	}
	if err := r.node.Ready(context.Background()); err != nil {
		r.Refuse(ctx, fasthttp.StatusServiceUnavailable, err.Error())
		return
	}
	web.WriteJSON(ctx, fasthttp.StatusOK, map[string]string{"status": "ready"})
}

// starting refuses every request of a front end. A node that has yet to learn
// of its keys would take it for one that needs none.
type starting struct{ web.FrontEnd }

func (s starting) Serve(ctx *fasthttp.RequestCtx, _ web.Head) {
	s.Refuse(ctx, fasthttp.StatusServiceUnavailable, "the node has yet to join its cluster, or to hear from the server that it follows; see its log")
}
