package cluster

import (
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/peer"
)

const maxNodes = 32

// Options make a node one of several.
type Options struct {
	// Node is this node's name: 1 to 63 letters, digits, dots, underscores and hyphens.
	Node string
	// Peers has a host:port by name, for up to 32 nodes and this one among them.
	// They form a new cluster if all are empty, or if one was a lone node until now.
	Peers map[string]string
	// Secret is 20 to 128 ASCII characters, without spaces, that all nodes share.
	Secret string
	// OldSecret, unless it is empty, is used with the nodes that do not have Secret yet.
	OldSecret string
	// Listener is where the peers' connections arrive. The node closes it.
	Listener net.Listener
	// HasCertificates says whether the nodes have TLS certificates for their clients.
	// Nodes use TLS among themselves either way, but a member that still runs the
	// release of format 1 does so only if it has one.
	HasCertificates bool
	// Network, unless it is nil, takes the place of TCP.
	Network peer.Network
}

var (
	nodePattern     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	errTooManyNodes = fault.New(fault.Invalid, "a cluster has at most %d nodes (fixed bound, scope: cluster)", maxNodes)
)

// Validate reports the first setting that a start would refuse. Nil options are valid.
func (o *Options) Validate() error {
	switch {
	case o == nil:
		return nil
	case o.Peers[o.Node] == "":
		return fault.New(fault.Invalid, "the peers must include this node, %.80q, with the address that the others reach it by", o.Node)
	case len(o.Peers) > maxNodes:
		return errTooManyNodes
	case !catalog.SecretPattern.MatchString(o.Secret):
		return fault.New(fault.Invalid, "the cluster's secret must be 20 to 128 ASCII characters, without spaces")
	case o.OldSecret != "" && !catalog.SecretPattern.MatchString(o.OldSecret):
		return fault.New(fault.Invalid, "the cluster's old secret must be 20 to 128 ASCII characters, without spaces")
	}
	names := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(o.Peers)) {
		address := o.Peers[name]
		if err := checkNode(name, address); err != nil {
			return err
		}
		if names[address] != "" {
			return fault.New(fault.Invalid, "nodes %s and %s have the same address", names[address], name)
		}
		names[address] = name
	}
	return nil
}

func checkNode(name, address string) error {
	if !nodePattern.MatchString(name) {
		return fault.New(fault.Invalid, "a node's name must match %s (fixed bound, scope: name), not %.80q", nodePattern, name)
	}
	hostname, port, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 16) // A bad port does not read back as itself.
	if err != nil || hostname == "" || len(hostname) > 253 || number == 0 || strconv.FormatUint(number, 10) != port {
		return fault.New(fault.Invalid, "the address of node %s must be host:port, not %.80q", name, address)
	}
	return nil
}
