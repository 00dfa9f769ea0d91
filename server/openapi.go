package server

import (
	_ "embed"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const openAPIPath = "/openapi.yaml"

//go:embed openapi.yaml
var openAPIDocument []byte

// openAPI gives its document to anyone, and refuses in the words of the front end it embeds.
type openAPI struct{ web.FrontEnd }

func (o openAPI) Serve(ctx *fasthttp.RequestCtx, _ web.Head) {
	if allowOnlyGet(ctx, o, openAPIPath) {
		ctx.SetContentType("application/yaml")
		ctx.SetBody(openAPIDocument)
	}
}
