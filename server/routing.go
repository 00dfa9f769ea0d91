package server

import (
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/console"
	"github.com/bobbin-queue/bobbin/server/internal/native"
	"github.com/bobbin-queue/bobbin/server/internal/sigv4"
	"github.com/bobbin-queue/bobbin/server/internal/web"
	"github.com/bobbin-queue/bobbin/server/internal/zaqar"
)

func (s *Server) route(request web.Head) web.FrontEnd {
	if s.held.Load() && request.Path != healthPath {
		return starting{s.frontEndOf(request)}
	}
	return s.frontEndOf(request)
}

// frontEndOf tells the APIs apart, as they share one port. SQS and SNS are asked
// last, since they have no paths of their own and take any POST.
func (s *Server) frontEndOf(request web.Head) web.FrontEnd {
	path := request.Path
	switch {
	case strings.HasPrefix(path, "/v1/spools") || strings.HasPrefix(path, "/admin/") || path == native.WhoAmIPath:
		return s.native
	case s.endpoints[path] != nil:
		return s.endpoints[path]
	case console.Serves(request):
		return console.Files{FrontEnd: s.native}
	case zaqar.Serves(path):
		return s.zaqar
	}
	if protocol := s.sqs.FrontEnd(request); protocol != nil {
		return s.sns.Before(protocol)
	}
	if path == "/" { // It has Zaqar's list of versions.
		return s.zaqar
	}
	return s.native
}

// starting refuses every request, in the form of the front end that it wraps. A
// node that has yet to learn its cluster's keys would otherwise let anyone in.
type starting struct{ web.FrontEnd }

func (s starting) Serve(ctx *fasthttp.RequestCtx, _ web.Head) {
	s.Refuse(ctx, fasthttp.StatusServiceUnavailable, "the node has yet to join its cluster, or to hear from the server that it follows; see its log")
}

// tenantOf names the share of the upload budget that a request's body counts
// towards, which is its account's. An SQS signature cannot be checked until the
// body has come, so those requests have a share apart. Otherwise anyone who knew
// a key's id, which is no secret, could use up the share of that key's account.
func (s *Server) tenantOf(header *fasthttp.RequestHeader) string {
	for _, secret := range [][]byte{native.Bearer(header), header.Peek(zaqar.TokenHeader)} {
		if key := s.node.KeyWithSecret(secret); key != nil {
			return key.Account().Info().Name
		}
	}
	if key := s.node.KeyWithID(sigv4.KeyID(header)); key != nil {
		return key.Account().Info().Name + " (unverified)"
	}
	return ""
}
