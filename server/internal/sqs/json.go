package sqs

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const jsonContentType = "application/x-amz-json-1.0"

type jsonProtocol struct{}

// jsonInput lets bad Unicode past the parser, so that it fails one entry and not the whole batch.
var jsonInput = jsontext.AllowInvalidUTF8(true)

func (jsonProtocol) open(ctx *fasthttp.RequestCtx, _ string) (string, func(any) error, error) {
	target := string(ctx.Request.Header.Peek(targetHeader))
	name, isSQS := strings.CutPrefix(target, "AmazonSQS.")
	if !isSQS {
		return "", nil, invalidAction.With("%s must start with AmazonSQS., not %.80q", targetHeader, target)
	}
	return name, func(input any) error {
		if len(ctx.PostBody()) == 0 {
			return nil
		}
		if err := json.Unmarshal(ctx.PostBody(), input, jsonInput); err != nil {
			return invalidParameter.With("%s", web.DescribeJSONError(err))
		}
		return nil
	}, nil
}

func (jsonProtocol) writeOutput(ctx *fasthttp.RequestCtx, _, _ string, output any) {
	web.WriteJSON(ctx, fasthttp.StatusOK, output)
	ctx.SetContentType(jsonContentType)
}

func (jsonProtocol) writeError(ctx *fasthttp.RequestCtx, _ string, r *aws.Refusal) {
	web.Refused(ctx, "sqs", r.Status, r.Shape)
	web.WriteJSON(ctx, r.Status, map[string]string{"__type": "com.amazonaws.sqs#" + r.Shape, "message": r.Message})
	ctx.SetContentType(jsonContentType)
	ctx.Response.Header.SetCanonical([]byte("x-amzn-query-error"), []byte(r.Code+";"+r.Party()))
}
