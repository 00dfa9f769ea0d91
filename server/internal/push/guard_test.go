package push

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/fault"
)

// fakeNetwork gives each lookup the next of its answers. It connects to nothing.
type fakeNetwork struct {
	answers [][]string
	dialled []string
}

func (f *fakeNetwork) LookUp(context.Context, string) (addresses []netip.Addr, _ error) {
	for _, text := range f.answers[0] {
		addresses = append(addresses, netip.MustParseAddr(text))
	}
	f.answers = f.answers[1:]
	return addresses, nil
}

var errFake = errors.New("the network is a fake")

func (f *fakeNetwork) Dial(_ context.Context, to netip.AddrPort) (net.Conn, error) {
	f.dialled = append(f.dialled, to.String())
	return nil, errFake
}

func (*fakeNetwork) OwnAddresses() ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("203.0.113.1")}, nil
}

func guardOf(network *fakeNetwork, hasKeys bool, listener string, allowed ...string) *Guard {
	g := &Guard{Network: network, Allowed: networks(allowed...), HasKeys: func() bool { return hasKeys }}
	g.NoteListener(net.TCPAddrFromAddrPort(netip.MustParseAddrPort(listener)), true)
	return g
}

func TestTheGuardGoesByTheAddressThatANameResolvesTo(t *testing.T) {
	const always, unlessTrusted, never = "always", "unless trusted", "never"
	for refused, addresses := range map[string][]string{
		always: {
			"169.254.169.254", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::", "::a9fe:a9fe", "fe80::1%eth0", "fd00:ec2::254",
			"100.100.100.200", "0.0.0.0", "::", "224.0.0.1",
		},
		unlessTrusted: {"127.0.0.2", "::1", "10.1.2.3", "172.31.0.1", "192.168.1.1", "100.64.0.1", "fc00::1", "::ffff:10.1.2.3", "64:ff9b::a01:203", "2002:7f00:2::"},
		never:         {"203.0.113.9", "2001:db8::1", "64:ff9b::cb00:7109"},
	} {
		for _, address := range addresses {
			passes := func(hasKeys bool, listener string, allowed ...string) bool {
				network := &fakeNetwork{answers: [][]string{{address}}}
				_, err := guardOf(network, hasKeys, listener, allowed...).dial(t.Context(), "tcp", "hook.test:80")
				require.Equal(t, len(network.dialled) == 0, fault.KindOf(err) == fault.Forbidden, address)
				return len(network.dialled) > 0
			}
			require.Equal(t, refused != always, passes(false, "127.0.0.1:9324"), address)
			require.Equal(t, refused != always, passes(true, "0.0.0.0:9324", "0.0.0.0/0", "::/0"), address)
			require.Equal(t, refused == never, passes(true, "127.0.0.1:9324"), address)
			require.Equal(t, refused == never, passes(false, "0.0.0.0:9324"), address)
		}
	}
}

func TestTheGuardRefusesTheServersOwnListeners(t *testing.T) {
	g := guardOf(new(fakeNetwork), true, "0.0.0.0:9324", "127.0.0.0/8")
	for _, own := range []string{"127.0.0.9", "203.0.113.1", "[::ffff:203.0.113.1]"} {
		require.ErrorContains(t, g.CheckURL("http://"+own+":9324/"), "itself listens")
		require.NoError(t, g.CheckURL("http://"+own+":9325/"))
	}
}

func TestEachDialChecksTheAnswerThatItUses(t *testing.T) {
	network := &fakeNetwork{answers: [][]string{{"203.0.113.9"}, {"169.254.169.254"}, {"10.0.0.1", "203.0.113.8"}}}
	g := guardOf(network, true, "127.0.0.1:9324")
	require.NoError(t, g.CheckURL("http://hook.test/"))
	for _, refused := range []bool{false, true, false} {
		_, err := g.dial(t.Context(), "tcp", "hook.test:80")
		require.Equal(t, refused, fault.KindOf(err) == fault.Forbidden, err)
	}
	require.Equal(t, []string{"203.0.113.9:80", "203.0.113.8:80"}, network.dialled)
}

func TestNoProxyIsTakenFromTheEnvironment(t *testing.T) {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		t.Setenv(name, "http://proxy.test:3128")
	}
	network := &fakeNetwork{answers: [][]string{{"203.0.113.9"}, {"203.0.113.9"}}}
	p := New(nil, Options{Guard: guardOf(network, true, "127.0.0.1:9324")})
	for _, url := range []string{"http://hook.test/", "https://hook.test/"} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, nil)
		require.NoError(t, err)
		_, err = p.transport().RoundTrip(request) //nolint:bodyclose // There is no reply.
		require.ErrorIs(t, err, errFake)
	}
	require.Equal(t, []string{"203.0.113.9:80", "203.0.113.9:443"}, network.dialled)
}

func TestRetriesGoThroughTheirPhases(t *testing.T) {
	delays := func(r Retries) (seconds []float64) {
		for attempt := 1; r.After(attempt) != nil; attempt++ {
			seconds = append(seconds, r.After(attempt).Seconds())
		}
		return seconds
	}
	require.Equal(t, []float64{0, 5, 5, 10, 15, 20, 25, 30}, delays(Retries{1, 1, 5, 1, 5, 30, "linear", true}))
	require.Equal(t, []float64{2, 4, 8}, delays(Retries{Rising: 3, Shortest: 2, Longest: 8, Curve: "geometric"}))
	require.Equal(t, []float64{1, 3, 9}, delays(Retries{Rising: 3, Shortest: 1, Longest: 9, Curve: "arithmetic"}))
}
