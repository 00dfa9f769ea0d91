package web

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
)

func TestOnlyAReadIsRelayedAgainAfterALostReply(t *testing.T) {
	for request, repeatable := range map[string]bool{
		"GET /v1/spools/default/queues":                       true,
		"HEAD /v1/queues/jobs":                                true,
		"GET /v1.1/queues/jobs/messages":                      true,
		"GET /v2/queues":                                      true,
		"GET /admin/v1/accounts/default/spools/eu/replicas":   true,
		"POST /v1/spools/default/queues/jobs/recv":            false,
		"DELETE /v2/queues/jobs/messages?pop=1":               false,
		"GET /000000000000/jobs?Action=ReceiveMessage":        false,
		"GET /v2.fifo?Action=SendMessage&MessageBody=payload": false,
	} {
		method, target, _ := strings.Cut(request, " ")
		var header fasthttp.RequestHeader
		header.SetMethod(method)
		header.SetRequestURI(target)
		require.Equal(t, repeatable, onlyReads(new(Server).headOf(&header)), request)
	}
}
