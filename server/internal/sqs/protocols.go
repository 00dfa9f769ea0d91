package sqs

import (
	"bytes"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const targetHeader = "X-Amz-Target"

type protocol interface {
	// open returns the action that a request names, and a way to read its input.
	open(ctx *fasthttp.RequestCtx, path string) (action string, read func(input any) error, err error)
	writeOutput(ctx *fasthttp.RequestCtx, requestID, action string, output any)
	writeError(ctx *fasthttp.RequestCtx, requestID string, refusal *aws.Refusal)
}

// FrontEnd returns the protocol that a request speaks, or nil if it is not SQS.
// Any POST may be, as its action can be in a body that is yet to be read.
func (api *API) FrontEnd(head web.Head) web.FrontEnd {
	header := head.Header
	if header == nil {
		return nil
	}
	hasTarget := len(header.Peek(targetHeader)) > 0
	if hasTarget && !hasMediaType(header.ContentType(), "application/x-www-form-urlencoded") {
		return api.json
	}
	query := api.query
	if hasMediaType(header.Peek(fasthttp.HeaderAccept), "application/json") {
		query = api.queryAnsweredInJSON
	}
	switch {
	case hasTarget:
		return formOrJSON{FrontEnd: query, json: api.json}
	case header.IsPost() || bytes.Contains(header.RequestURI(), []byte("Action=")):
		return query
	case header.IsGet() && isQueuePath(head.Path):
		return noAction{query}
	}
	return nil
}

// hasMediaType reports whether a header names that type alone, with any parameters.
func hasMediaType(header []byte, mediaType string) bool {
	named, _, _ := bytes.Cut(header, []byte(";"))
	return bytes.EqualFold(bytes.TrimSpace(named), []byte(mediaType))
}

// formOrJSON serves a request that has a target header, as JSON does, and calls
// its body a form. Perl's client does send a form, while curl gives any body that type.
type formOrJSON struct {
	web.FrontEnd
	json web.FrontEnd
}

func (f formOrJSON) Serve(ctx *fasthttp.RequestCtx, head web.Head) {
	body := bytes.TrimSpace(ctx.PostBody())
	if len(body) == 0 || body[0] == '{' {
		f.json.Serve(ctx, head)
	} else {
		f.FrontEnd.Serve(ctx, head)
	}
}

// noAction answers a bare GET of a queue's URL. The answer needs no key, as it
// is the same whether or not the queue exists.
type noAction struct{ web.FrontEnd }

func (noAction) Serve(ctx *fasthttp.RequestCtx, _ web.Head) {
	web.Refused(ctx, "sqs", fasthttp.StatusNotFound, "UnknownOperationException")
	aws.NewRequestID(ctx)
	aws.StartXML(ctx, fasthttp.StatusNotFound)
	ctx.Response.AppendBodyString("<UnknownOperationException/>")
}
