package peer

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// hello is the first thing that each side of a connection sends:
//
//	| Format | has a certificate, 0 or 1 | use | tlsMark, 8 bytes | nonce, 24 bytes |
//
// The release of format 1 speaks version 1 of the protocol. It uses TLS only if both
// sides have a certificate, and takes all of the last 32 bytes for a nonce. While a
// cluster may still have such members, newer nodes send version 1 too, and recognise each
// other by tlsMark. The proofs cover both hellos, so a man in the middle cannot remove
// the marks to make two newer nodes talk in the clear.
type hello [disk.FormatSize + 2 + 32]byte

const (
	certificateAt = disk.FormatSize
	useAt         = certificateAt + 1
	markAt        = useAt + 1
	tlsMark       = "needsTLS"
)

var (
	protocol    = disk.Format{Magic: "BOBBINPR", Version: 2}
	oldProtocol = disk.Format{Magic: protocol.Magic, Version: 1}
)

// Upgrade describes a cluster that may have members of format 1. The zero
// Upgrade is a cluster that has none.
type Upgrade struct {
	// Unfinished is asked at each connection. Once it is false, it stays so.
	Unfinished func() bool
	// Certificates says whether the old members have TLS certificates.
	Certificates bool
}

func newHello(use byte, upgrade Upgrade) (o hello) {
	version := protocol
	if upgrade.Unfinished != nil && upgrade.Unfinished() {
		version = oldProtocol
	}
	copy(o[:], version.Append(nil))
	if upgrade.Certificates {
		o[certificateAt] = 1
	}
	o[useAt] = use
	copy(o[markAt:], tlsMark)
	_, _ = rand.Read(o[markAt+len(tlsMark):]) // It never fails.
	return o
}

func (o hello) speaks(version disk.Format) bool { return bytes.HasPrefix(o[:], version.Append(nil)) }
func (o hello) hasCertificate() bool            { return o[certificateAt] != 0 }
func (o hello) use() byte                       { return o[useAt] }
func (o hello) marked() bool                    { return bytes.HasPrefix(o[markAt:], []byte(tlsMark)) }

// agreeOnTLS decides from both hellos whether the connection is encrypted. It is, unless
// the other side is an old member of a cluster that is being upgraded.
func agreeOnTLS(ours, theirs hello) (encrypted bool, err error) {
	switch {
	case !bytes.HasPrefix(theirs[:], []byte(protocol.Magic)):
		return false, errors.New("it does not speak Bobbin's peer protocol; peers and clients have separate addresses")
	case !theirs.speaks(protocol) && !theirs.speaks(oldProtocol):
		return false, fmt.Errorf("it speaks a newer version of the peer protocol than %d; upgrade this node", protocol.Version)
	case theirs.marked():
		return true, nil
	case !ours.speaks(oldProtocol):
		return false, errors.New("it runs a release that reads only format 1, and the cluster writes a newer one; upgrade that node")
	case ours.hasCertificate() != theirs.hasCertificate():
		return false, errors.New("one node has a TLS certificate and the other has none, which the release of format 1 does not allow")
	}
	return ours.hasCertificate(), nil
}
