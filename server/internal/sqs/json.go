package sqs

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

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
		return "", nil, invalidAction.with("%s must start with AmazonSQS., not %.80q", targetHeader, target)
	}
	return name, func(input any) error {
		if len(ctx.PostBody()) == 0 {
			return nil
		}
		if err := json.Unmarshal(ctx.PostBody(), input, jsonInput); err != nil {
			return invalidParameter.with("%s", web.DescribeJSONError(err))
		}
		return nil
	}, nil
}

func (jsonProtocol) writeOutput(ctx *fasthttp.RequestCtx, _, _ string, output any) {
	web.WriteJSON(ctx, fasthttp.StatusOK, output)
	ctx.SetContentType(jsonContentType)
}

func (jsonProtocol) writeError(ctx *fasthttp.RequestCtx, _ string, r *refusal) {
	web.Refused(ctx, "sqs", r.status, r.shape)
	web.WriteJSON(ctx, r.status, map[string]string{"__type": "com.amazonaws.sqs#" + r.shape, "message": r.message})
	ctx.SetContentType(jsonContentType)
	ctx.Response.Header.SetCanonical([]byte("x-amzn-query-error"), []byte(r.code+";"+r.party()))
}

// text is a string that stays invalid UTF-8 if it was sent as bad Unicode. Decoding a
// plain string turns a lone surrogate into U+FFFD, and the altered message would be stored.
type text string

func (t *text) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() != '"' {
		return json.UnmarshalDecode(d, (*string)(t))
	}
	quoted, err := d.ReadValue()
	if err != nil {
		return err
	}
	unquoted, notUnicode := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	if notUnicode != nil {
		unquoted = append(unquoted, 0xff)
	}
	*t = text(unquoted)
	return nil
}
