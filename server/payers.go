package server

import (
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/native"
	"github.com/bobbin-queue/bobbin/server/internal/sigv4"
	"github.com/bobbin-queue/bobbin/server/internal/zaqar"
)

// payerOf names whose share of memory a request's body takes: its account's. A
// signature cannot be checked before the body has come, so SQS requests have a
// share apart, lest whoever knows a key's id use up the account's own.
func payerOf(node *engine.Node, header *fasthttp.RequestHeader) string {
	for _, secret := range [][]byte{native.Bearer(header), header.Peek(zaqar.TokenHeader)} {
		if key := node.KeyWithSecret(secret); key != nil {
			return key.Account().Info().Name
		}
	}
	if key := node.KeyWithID(sigv4.KeyID(header)); key != nil {
		return key.Account().Info().Name + " (unverified)"
	}
	return ""
}
