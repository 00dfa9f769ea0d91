package push

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// Network is how a Guard reaches the outside. Tests give it a fake.
type Network interface {
	LookUp(ctx context.Context, host string) ([]netip.Addr, error)
	Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	// OwnAddresses lists this machine's.
	OwnAddresses() ([]netip.Addr, error)
}

// Guard decides where the server may connect. Whoever sets a URL could otherwise have it
// reach what only the server can, such as a cloud's metadata or a database next door.
type Guard struct {
	Network Network
	// Allowed are the private networks that an operator has listed.
	Allowed []netip.Prefix
	// HasKeys is asked anew each time, as a server can get its first key while it runs.
	HasKeys func() bool

	mu        sync.Mutex
	listeners []netip.AddrPort
	// exposed is set once clients can come from beyond loopback.
	exposed bool
}

func networks(texts ...string) []netip.Prefix {
	parsed, err := web.ParseNetworks("a network", texts)
	if err != nil {
		panic(err)
	}
	return parsed
}

var (
	// forbidden are link-local and multicast addresses, those that name no single host,
	// and the other places where clouds serve their metadata.
	forbidden = networks("0.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "255.255.255.255", "100.100.100.200", "168.63.129.16", "192.0.0.192",
		"::", "fe80::/10", "ff00::/8", "fd00:ec2::/32", "fd20:ce::254", "2001::/32")
	private = networks("10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "240.0.0.0/4",
		"::1", "fc00::/7", "fec0::/10", "64:ff9b:1::/48")

	// These IPv6 addresses lead to the IPv4 address that they hold.
	endInIPv4 = networks("::/96", "::ffff:0:0:0/96", "64:ff9b::/96", "64:ff9b:1::/48")
	sixToFour = networks("2002::/16")
)

func within(address netip.Addr, list []netip.Prefix) bool {
	return slices.ContainsFunc(list, func(network netip.Prefix) bool { return network.Contains(address) })
}

// leadsTo returns the IPv4 address inside an IPv6 one, or else the address itself.
func leadsTo(address netip.Addr) netip.Addr {
	bytes := address.As16()
	switch {
	case within(address, endInIPv4) && !address.IsLoopback() && !address.IsUnspecified():
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case within(address, sixToFour):
		return netip.AddrFrom4([4]byte(bytes[2:]))
	}
	return address
}

// NoteListener tells the guard of one of the server's own. ForClients is false for that of a cluster's peers.
func (g *Guard) NoteListener(address net.Addr, forClients bool) {
	tcp, isTCP := address.(*net.TCPAddr)
	g.mu.Lock()
	defer g.mu.Unlock()
	if isTCP {
		g.listeners = append(g.listeners, tcp.AddrPort())
	}
	g.exposed = g.exposed || (forClients && (!isTCP || !tcp.IP.IsLoopback()))
}

// trusting reports whether all who can set a URL are on this machine, and could reach any address themselves.
func (g *Guard) trusting() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !g.exposed && !g.HasKeys()
}

// check returns why an address may not be dialled, or nil.
func (g *Guard) check(to netip.AddrPort) error {
	written := to.Addr().Unmap().WithZone("")
	for _, address := range []netip.Addr{written, leadsTo(written)} {
		switch {
		case within(address, forbidden):
			return fault.New(fault.Forbidden, "%s is a link-local, multicast or metadata address, which the server never connects to", written)
		case within(address, private) && !within(address, g.Allowed) && !g.trusting():
			return fault.New(fault.Forbidden, "%s is a loopback or private address, which the server connects to only if --push-allow lists it", written)
		case g.isOwn(netip.AddrPortFrom(address, to.Port())):
			return fault.New(fault.Forbidden, "%s is where the server itself listens", to)
		}
	}
	return nil
}

func (g *Guard) isOwn(to netip.AddrPort) bool {
	g.mu.Lock()
	listeners := g.listeners
	g.mu.Unlock()
	return slices.ContainsFunc(listeners, func(own netip.AddrPort) bool {
		bound := own.Addr().Unmap().WithZone("")
		if own.Port() != to.Port() || (bound.IsValid() && !bound.IsUnspecified()) {
			return netip.AddrPortFrom(bound, own.Port()) == to
		}
		addresses, err := g.Network.OwnAddresses()
		return err != nil || to.Addr().IsLoopback() || slices.Contains(addresses, to.Addr())
	})
}

// CheckURL refuses early a URL whose host is an address that would be refused. A name
// is checked only when it is dialled, since its answer can change.
func (g *Guard) CheckURL(text string) error {
	parsed, err := url.Parse(text)
	if err != nil {
		return nil //nolint:nilerr // The engine refuses it, in its own words.
	}
	port := cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme])
	if to, _ := netip.ParseAddrPort(net.JoinHostPort(parsed.Hostname(), port)); to.IsValid() {
		return g.check(to)
	}
	return nil
}

// dial looks a name up once, and dials only addresses of that answer which it has
// checked. So no later answer can lead it elsewhere.
func (g *Guard) dial(ctx context.Context, _, hostPort string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, err
	}
	addresses, err := g.Network.LookUp(ctx, host)
	if err != nil {
		return nil, err
	}
	failure := errors.New("the name has no address")
	for i, address := range addresses {
		to := netip.AddrPortFrom(address.Unmap(), uint16(port))
		if refusal := g.check(to); refusal != nil {
			if i == 0 {
				failure = refusal
			}
			continue
		}
		conn, err := g.Network.Dial(ctx, to)
		if err == nil {
			return conn, nil
		}
		failure = err
	}
	return nil, failure
}

// SystemNetwork is the machine's own.
type SystemNetwork struct{}

// dialTimeout leaves time to try a name's next address.
const dialTimeout = 5 * time.Second

// LookUp implements Network. An address is its own answer.
func (SystemNetwork) LookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

// Dial implements Network.
func (SystemNetwork) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", to.String())
}

// OwnAddresses implements Network.
func (SystemNetwork) OwnAddresses() (all []netip.Addr, err error) {
	found, err := net.InterfaceAddrs()
	for _, address := range found {
		if network, err := netip.ParsePrefix(address.String()); err == nil {
			all = append(all, network.Addr().Unmap())
		}
	}
	return all, err
}
