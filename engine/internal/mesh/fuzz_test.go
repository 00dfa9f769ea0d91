package mesh

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/fuzztest"
	"github.com/bobbin-queue/bobbin/engine/internal/peer"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

const ourCluster, theirRun = 7, 9

// nullNetwork is a network that reaches nobody, and a host that notes who gets through.
type nullNetwork struct{ admitted []string }

func (*nullNetwork) Start(peer.Receiver)                            {}
func (*nullNetwork) Send(string, []byte)                            {}
func (*nullNetwork) SendBulk(string, uint64, []byte)                {}
func (*nullNetwork) HangUp(string)                                  {}
func (*nullNetwork) Dial(context.Context, string) (net.Conn, error) { return nil, net.ErrClosed }
func (*nullNetwork) Close()                                         {}
func (*nullNetwork) PrimaryWanted(uint64)                           {}
func (*nullNetwork) NodesChanged()                                  {}
func (*nullNetwork) Restored()                                      {}

func (i *nullNetwork) Deliver(_ uint64, from string, _ []byte) { i.admitted = append(i.admitted, from) }

func (i *nullNetwork) Stream(from string, _ Use, _ uint64, _ net.Conn) {
	i.admitted = append(i.admitted, from)
}

func packetFromB(kind packetKind, body func(*wire.Codec)) []byte {
	c := wire.Encoder(nil)
	(&envelope{kind: kind, cluster: ourCluster, run: theirRun, from: "b", spool: 1}).code(&c)
	body(&c)
	return c.Bytes()
}

func FuzzMeshPackets(f *testing.F) {
	hello := packetFromB(pingPacket, (&ping{Incarnation: Incarnation{DiskID: 1, Starts: 1, RunID: theirRun}, address: "b.test", member: true}).code)
	for kind := range streamOpening + 1 {
		f.Add(hello, packetFromB(kind, func(c *wire.Codec) { codeAnnouncement(c, &primary{term: 2}, new(true)) }))
	}
	f.Add([]byte{}, []byte{byte(groupPacket), ourCluster, 0, 1, 'c', 1})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		fuzztest.Bound(t, len(first)+len(second), 0)
		files, outside, ticks := disktest.New(), new(nullNetwork), clock.NewManual(time.Time{})
		require.NoError(t, files.MakeDir("/node"))
		self, _ := LoadIdentity(files, "/node")
		require.NoError(t, self.Update(func(s *Identity) { s.Cluster = ourCluster }))
		m := New(Config{Identity: self, Name: "a", Network: outside, Addresses: map[string]string{"a": "a.test", "b": "b.test"}, Clock: ticks, Host: outside})
		require.NoError(t, m.Start())
		defer m.Close()

		m.Deliver(first)
		m.Deliver(second)
		near, far := net.Pipe()
		go func() {
			_, _ = far.Write(append([]byte{byte(len(second))}, second[:byte(len(second))]...))
			_, _ = far.Read(make([]byte, 1))
		}()
		if byte(len(second)) > 0 {
			m.Accept(near)
		}
		require.NoError(t, far.Close())
		ticks.Advance(PingEvery)
		for _, from := range outside.admitted {
			require.Contains(t, self.Get().Peers, from, "a node was admitted whose ping has not passed")
		}
	})
}
