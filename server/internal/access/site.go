package access

import (
	"bytes"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// Site is how the server is reached: by which names, and through which proxies.
type Site struct {
	publicURL string
	hosts     []string
	// listed is set if the operator gave hosts, which then hold even with keys.
	listed  bool
	proxies []netip.Prefix
}

// NewSite checks the options that server.Options documents.
func NewSite(publicURL string, allowedHosts, trustedProxies []string) (Site, error) {
	site := Site{publicURL: strings.TrimSuffix(publicURL, "/"), listed: len(allowedHosts) > 0}
	if publicURL != "" {
		public, err := url.Parse(publicURL)
		if err != nil || public.Host == "" || (public.Scheme != "http" && public.Scheme != "https") || site.publicURL != public.Scheme+"://"+public.Host {
			return site, fmt.Errorf("the public URL must look like https://queue.example.com:9324, with nothing after the port")
		}
		site.hosts = append(site.hosts, hostName(public.Host))
	}
	for _, host := range allowedHosts {
		if host == "" || (strings.ContainsAny(host, "/*, ") && host != "*") {
			return site, fmt.Errorf("an allowed host must be a name such as queue.example.com, or * for any, not %q", host)
		}
		site.hosts = append(site.hosts, hostName(host))
	}
	for _, proxy := range trustedProxies {
		network, err := netip.ParsePrefix(proxy)
		if address, notAddress := netip.ParseAddr(proxy); notAddress == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return site, fmt.Errorf("a trusted proxy must be an address or a network such as 10.0.0.0/8, not %q", proxy)
		}
		site.proxies = append(site.proxies, network)
	}
	return site, nil
}

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// screen turns away what a web page of another origin has made a browser send.
// A page that has pointed its own name at this server passes for the same
// origin, so the name is tested too, unless a key is needed anyway.
func (s *Site) screen(header *fasthttp.RequestHeader, locked bool) error {
	if fromAnotherOrigin(header, s.publicURL) {
		return fault.New(fault.Forbidden, "the server takes no requests from web pages of another origin")
	}
	if host := header.Host(); (!locked || s.listed) && !bytes.HasPrefix(host, []byte("127.0.0.1:")) && !s.knowsHost(hostName(string(host))) {
		return fault.New(fault.Forbidden, "the server does not answer to the name %.100q; add it to its allowed hosts", host)
	}
	return nil
}

func fromAnotherOrigin(header *fasthttp.RequestHeader, publicURL string) bool {
	if site := header.Peek("Sec-Fetch-Site"); len(site) > 0 {
		return string(site) != "same-origin" && string(site) != "none"
	}
	origin := header.Peek(fasthttp.HeaderOrigin)
	_, host, _ := bytes.Cut(origin, []byte("://"))
	return len(origin) > 0 && !bytes.EqualFold(host, header.Host()) && !strings.EqualFold(string(origin), publicURL)
}

// privateSuffixes end the names that nobody can register in public DNS.
var privateSuffixes = []string{".localhost", ".local", ".internal", ".test"}

func (s *Site) knowsHost(name string) bool {
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" || slices.Contains(s.hosts, name) || slices.Contains(s.hosts, "*") {
		return true
	}
	private := !strings.Contains(name, ".") || slices.ContainsFunc(privateSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	return private && !s.listed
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

// ClientAddress is the nearest hop that is no trusted proxy, as a client can
// write whatever it likes before that. It is invalid if that hop is unreadable.
func (s *Site) ClientAddress(ctx *fasthttp.RequestCtx) netip.Addr {
	address := web.Peer(ctx)
	for _, hop := range forwarded(ctx, fasthttp.HeaderXForwardedFor) {
		if !s.trusts(address) {
			break
		}
		withPort, err := netip.ParseAddrPort(hop)
		if address = withPort.Addr(); err != nil {
			address, _ = netip.ParseAddr(hop)
		}
		address = address.Unmap()
	}
	return address
}

// Secure reports whether the client spoke TLS, to this server or to a trusted proxy.
func (s *Site) Secure(ctx *fasthttp.RequestCtx) bool {
	if s.trusts(web.Peer(ctx)) {
		if schemes := forwarded(ctx, fasthttp.HeaderXForwardedProto); len(schemes) > 0 {
			return !slices.ContainsFunc(schemes, func(scheme string) bool { return !strings.EqualFold(scheme, "https") })
		}
	}
	return web.OverTLS(ctx)
}

// BaseURL is the public one, or else the one that the client used and can therefore reach.
func (s *Site) BaseURL(ctx *fasthttp.RequestCtx) string {
	switch {
	case s.publicURL != "":
		return s.publicURL
	case s.Secure(ctx):
		return "https://" + string(ctx.Request.Header.Host())
	}
	return "http://" + string(ctx.Request.Header.Host())
}
