package access

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// Site is how the server is reached: by which names, and through which proxies.
type Site struct {
	// origin and pathPrefix make up the public URL, if there is one.
	origin, pathPrefix string

	hosts []string
	// onlyListedHosts is set if the operator gave hosts. The list then applies with keys too.
	onlyListedHosts bool
	proxies         []netip.Prefix
	insecure        bool
}

// NewSite checks the options that server.Options documents.
func NewSite(publicURL string, allowedHosts, trustedProxies []string, insecure bool) (Site, error) {
	site := Site{onlyListedHosts: len(allowedHosts) > 0, insecure: insecure}
	if publicURL != "" {
		if err := site.setPublicURL(strings.TrimSuffix(publicURL, "/")); err != nil {
			return site, err
		}
	}
	for _, host := range allowedHosts {
		if host == "" || (strings.ContainsAny(host, "/*, ") && host != "*") {
			return site, fmt.Errorf("an allowed host must be a name such as queue.example.com, or * for any, not %q", host)
		}
		site.hosts = append(site.hosts, hostName(host))
	}
	var err error
	site.proxies, err = web.ParseNetworks("a trusted proxy", trustedProxies)
	return site, err
}

var (
	// pathPrefixPattern admits only segments that no client or proxy would escape or fold away.
	pathPrefixPattern = regexp.MustCompile(`^(/[A-Za-z0-9_~-][A-Za-z0-9_.~-]*)*$`)
	// routeRoots start the server's own paths. A prefix that started with one would make a path ambiguous.
	routeRoots = []string{"v1", "v1.1", "v2", "admin", "console", "healthz", "readyz", "metrics", "openapi.yaml", "SimpleNotificationService.pem"}

	errPublicURL = errors.New("the public URL must look like https://queue.example.com:9324 or https://example.com/mq, with no query")
)

func (s *Site) setPublicURL(text string) error {
	public, err := url.Parse(text)
	if err != nil || public.Host == "" || (public.Scheme != "http" && public.Scheme != "https") {
		return errPublicURL
	}
	s.origin, s.pathPrefix = public.Scheme+"://"+public.Host, public.Path
	if text != s.origin+s.pathPrefix || !pathPrefixPattern.MatchString(s.pathPrefix) {
		return errPublicURL
	}
	root, _ := web.CutSegment(s.pathPrefix)
	if slices.Contains(routeRoots, root) {
		return fmt.Errorf("the path of the public URL cannot start with /%s, as the server's own routes do", root)
	}
	s.hosts = append(s.hosts, hostName(public.Host))
	return nil
}

// PathPrefix is the path of the public URL, such as "/mq", or "" if it has none.
func (s *Site) PathPrefix() string { return s.pathPrefix }

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

func (s *Site) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(s.proxies, func(network netip.Prefix) bool { return network.Contains(address) })
}

// forwarded lists the values of a header that each proxy adds to, nearest first.
func forwarded(ctx *fasthttp.RequestCtx, name string) []string {
	values := strings.FieldsFunc(string(bytes.Join(ctx.Request.Header.PeekAll(name), []byte(","))), func(r rune) bool { return r == ',' || r == ' ' })
	slices.Reverse(values)
	return values
}

// ClientAddress walks X-Forwarded-For from the nearest hop, and returns the first
// address that is no trusted proxy. Anything further back may be the client's own
// invention. The result is invalid if that hop cannot be parsed.
func (s *Site) ClientAddress(ctx *fasthttp.RequestCtx) netip.Addr {
	address := web.RemoteAddress(ctx)
	for _, hop := range forwarded(ctx, fasthttp.HeaderXForwardedFor) {
		if !s.trusts(address) {
			break
		}
		address = parseHop(hop)
	}
	return address
}

// parseHop reads an address with or without a port. The result is invalid if it is neither.
func parseHop(hop string) netip.Addr {
	withPort, err := netip.ParseAddrPort(hop)
	if err == nil {
		return withPort.Addr().Unmap()
	}
	address, _ := netip.ParseAddr(strings.Trim(hop, "[]"))
	return address.Unmap()
}

// Secure reports whether the client spoke TLS, to this server or to a trusted proxy.
func (s *Site) Secure(ctx *fasthttp.RequestCtx) bool {
	if s.trusts(web.RemoteAddress(ctx)) {
		if schemes := forwarded(ctx, fasthttp.HeaderXForwardedProto); len(schemes) > 0 {
			return !slices.ContainsFunc(schemes, func(scheme string) bool { return !strings.EqualFold(scheme, "https") })
		}
	}
	return web.OverTLS(ctx)
}

// BaseURL returns the public URL, or else the one that the client used and so can reach.
func (s *Site) BaseURL(ctx *fasthttp.RequestCtx) string {
	switch {
	case s.origin != "":
		return s.origin + s.pathPrefix
	case s.Secure(ctx):
		return "https://" + string(ctx.Request.Header.Host())
	}
	return "http://" + string(ctx.Request.Header.Host())
}
