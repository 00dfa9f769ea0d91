package client

import (
	"context"

	"github.com/valyala/fasthttp"
)

// Scrub says what a scrub has done for each copy of a spool.
type Scrub struct {
	// Complete is set if no copy has a Problem.
	Complete bool           `json:"complete"`
	Copies   []ScrubbedCopy `json:"copies"`
}

// ScrubbedCopy is one replica of a spool, or a follower.
type ScrubbedCopy struct {
	// Node is empty on a lone node. For a Follower it is an id.
	Node     string `json:"node,omitzero"`
	Follower bool   `json:"follower,omitzero"`
	// Problem is why the copy may still hold removed messages.
	Problem string `json:"problem,omitzero"`
}

// Scrub removes from every replica's disk what is left of the messages that are gone, and
// erases the spool's history. It returns when that is done, which takes as long as copying the live messages.
func (a Admin) Scrub(ctx context.Context, account, spool string) (Scrub, error) {
	return fetchJSON[Scrub](ctx, a.call(fasthttp.MethodPost, forced, account, "spools", spool, "scrub"))
}

// Encryption says how far the data of each node is encrypted.
type Encryption struct {
	// Complete is set if every node has answered, has a master key, and holds no clear data.
	Complete bool             `json:"complete"`
	Nodes    []NodeEncryption `json:"nodes"`
}

// NodeEncryption is one node's part of an Encryption.
type NodeEncryption struct {
	// Node is empty on a lone node.
	Node string `json:"node,omitzero"`
	// MasterKey is the fingerprint of its key, or empty if it has none.
	MasterKey string `json:"masterKey,omitzero"`
	// Clear names the spools of which it may have clear files.
	Clear []string `json:"clear,omitempty"`
	// Problem is why it could not be asked.
	Problem string `json:"problem,omitzero"`
}

// Encryption asks every node of the cluster.
func (a Admin) Encryption(ctx context.Context) (Encryption, error) {
	return fetchJSON[Encryption](ctx, a.client.newCallUnder(a.client.root, fasthttp.MethodGet, "/admin/v1/encryption", ""))
}
