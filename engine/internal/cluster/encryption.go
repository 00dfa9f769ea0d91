package cluster

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
)

// NodeEncryption is how far one node's data is encrypted.
type NodeEncryption struct {
	// Node is empty on a lone node.
	Node string
	// MasterKey is the fingerprint of its key, or empty if it has none.
	MasterKey string
	// Clear names the spools of which it may have clear files.
	Clear []string
	// Problem is why it could not be asked.
	Problem string
}

// Encryption asks every node, and waits at most 3 seconds.
func (c *Cluster) Encryption(ctx context.Context) (nodes []NodeEncryption) {
	ctx, cancel := c.host.WithTimeout(ctx, host.PrimaryWait)
	defer cancel()
	for _, answer := range askAll(ctx, c, c.host.Catalog, readEncryption, struct{}{}) {
		answer.output.Node = answer.node
		if answer.err != nil {
			answer.output.Problem = answer.err.Error()
		}
		nodes = append(nodes, answer.output)
	}
	return nodes
}

var readEncryption = NewRead("read encryption", func(_ context.Context, s *host.Spool, _ struct{}) (NodeEncryption, error) {
	left, err := s.Host.ClearData()
	return NodeEncryption{MasterKey: s.Host.Files.Keys.Fingerprint(), Clear: left}, err
})

// Encrypts reports whether this node encrypts what it stores.
func (c *Cluster) Encrypts() bool { return c.host.Files.Keys != nil }

// CheckEncrypts fails as fault.Invalid unless this node has a master key, and so has each
// other that is up. One that is down does not count, so that it cannot stop a deployment.
func (c *Cluster) CheckEncrypts(ctx context.Context) error {
	const remedy = "start it with BOBBIN_MASTER_KEY, or leave this attribute out and use an encrypted volume"
	if !c.Encrypts() {
		return fault.New(fault.Invalid, "this server does not encrypt messages; %s", remedy)
	}
	for _, node := range c.Encryption(ctx) {
		if node.Problem == "" && node.MasterKey == "" {
			return fault.New(fault.Invalid, "node %s does not encrypt messages; %s", node.Node, remedy)
		}
	}
	return nil
}
