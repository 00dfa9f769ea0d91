package access

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// checkSource refuses the requests by which a stranger could use a server that
// has no keys, and so trusts whoever can connect to it. There are three ways:
//
//   - A web page makes the user's browser post to the server. The browser says so,
//     in Sec-Fetch-Site or Origin.
//   - The page's owner points its own DNS name at the server (DNS rebinding), so
//     that the browser sees one origin. That name then shows in Host.
//   - A proxy or a tunnel on this machine forwards requests from elsewhere.
//
// With keys the last two gain nothing, so only an operator's own list of hosts is then enforced.
func (s *Site) checkSource(ctx *fasthttp.RequestCtx, hasKeys bool) error {
	header := &ctx.Request.Header
	if fromAnotherOrigin(header, s.origin) {
		return fault.New(fault.Forbidden, "the server takes no requests from web pages of another origin")
	}
	if host := header.Host(); (!hasKeys || s.onlyListedHosts) && !s.answersTo(host) {
		return fault.New(fault.Forbidden, "the server does not answer to the name %.100q; add it to its allowed hosts", host)
	}
	if hasKeys || s.insecure {
		return nil
	}
	for name, value := range header.All() {
		if s.showsRemoteClient(name, value) && !s.trusts(web.RemoteAddress(ctx)) {
			return fault.New(fault.Forbidden, "the server has no key, and %s shows that a proxy forwarded this request from elsewhere; "+
				"make a key, or add the proxy to the server's trusted proxies", name)
		}
	}
	return nil
}

func fromAnotherOrigin(header *fasthttp.RequestHeader, publicOrigin string) bool {
	if site := header.PeekCanonical([]byte("Sec-Fetch-Site")); len(site) > 0 {
		return string(site) != "same-origin" && string(site) != "none"
	}
	origin := header.PeekCanonical([]byte(fasthttp.HeaderOrigin))
	_, host, _ := bytes.Cut(origin, []byte("://"))
	return len(origin) > 0 && !bytes.EqualFold(host, header.Host()) && !strings.EqualFold(string(origin), publicOrigin)
}

var (
	// privateSuffixes end the names that nobody can register in public DNS.
	privateSuffixes = []string{".localhost", ".internal", ".test"}
	// networkSuffixes are as private, but a neighbour can claim such a name: by
	// multicast DNS, or as a Kubernetes service.
	networkSuffixes = []string{".local", ".svc"}
)

func (s *Site) answersTo(host []byte) bool {
	if bytes.HasPrefix(host, []byte("127.0.0.1:")) { // The usual case needs no parsing.
		return true
	}
	name := hostName(string(host))
	address, _ := netip.ParseAddr(name)
	if address.IsValid() || name == "localhost" || slices.Contains(s.hosts, name) || slices.Contains(s.hosts, "*") {
		return true
	}
	if s.onlyListedHosts {
		return false
	}
	return !strings.Contains(name, ".") || endsInAny(name, privateSuffixes) || (s.insecure && endsInAny(name, networkSuffixes))
}

func endsInAny(name string, suffixes []string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// showsRemoteClient reports whether a header is a proxy's, and names a client
// that is not on this machine or a host that the server does not answer to.
// Every value counts, as a client can write its own ahead of the proxy's.
func (s *Site) showsRemoteClient(name, value []byte) bool {
	switch string(name) {
	case fasthttp.HeaderXForwardedFor, "X-Real-Ip", "True-Client-Ip", "Cf-Connecting-Ip":
		return slices.ContainsFunc(splitList(value), isRemote)
	case fasthttp.HeaderXForwardedHost:
		return slices.ContainsFunc(splitList(value), s.isForeignHost)
	case fasthttp.HeaderForwarded:
		return slices.ContainsFunc(splitList(value), func(pair string) bool {
			key, quoted, _ := strings.Cut(strings.ToLower(pair), "=")
			text := strings.Trim(quoted, `"`)
			return (key == "for" && isRemote(text)) || (key == "host" && s.isForeignHost(text))
		})
	}
	return false
}

func splitList(value []byte) []string {
	return strings.FieldsFunc(string(value), func(r rune) bool { return strings.ContainsRune(",; \t", r) })
}

// isRemote counts an address that is hidden or unreadable as remote.
func isRemote(hop string) bool { return !parseHop(hop).IsLoopback() }

func (s *Site) isForeignHost(host string) bool { return !s.answersTo([]byte(host)) }
