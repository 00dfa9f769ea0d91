package peer

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// opening is the first thing that each side of a connection sends:
//
//	| Format | has a certificate, 0 or 1 | use | tlsMark, 8 bytes | nonce, 24 bytes |
//
// The release of format 1 speaks version 1. It uses TLS only if both sides have
// a certificate, and takes the last 32 bytes for a nonce. So a node whose cluster
// may still have such members sends version 1 too, and newer nodes know each
// other by the mark. The proofs cover both openings, so nobody between two newer
// nodes can remove the marks and have them talk in the clear.
type opening [disk.FormatSize + 2 + 32]byte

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

func newOpening(use byte, upgrade Upgrade) (o opening) {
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

func (o opening) speaks(version disk.Format) bool { return bytes.HasPrefix(o[:], version.Append(nil)) }
func (o opening) hasCertificate() bool            { return o[certificateAt] != 0 }
func (o opening) use() byte                       { return o[useAt] }
func (o opening) marked() bool                    { return bytes.HasPrefix(o[markAt:], []byte(tlsMark)) }

// agreeOnTLS returns false only for an old member of a cluster that is being upgraded.
func agreeOnTLS(ours, theirs opening) (encrypted bool, err error) {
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
