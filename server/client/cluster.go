package client

import (
	"context"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"
)

// Cluster is a cluster as the node that answered sees it. A lone node has no name and no Nodes.
type Cluster struct {
	Node string `json:"node"`
	// Format is the one that the cluster writes. It rises once every node reads a newer one.
	Format  int             `json:"format"`
	Nodes   []Node          `json:"nodes"`
	Catalog SpoolReplicas   `json:"catalog"`
	Spools  []SpoolReplicas `json:"spools"`
}

// Node is a member of a cluster.
type Node struct {
	Name string `json:"name"`
	// Address is where its peers reach it.
	Address string `json:"address"`
	Up      bool   `json:"up"`
	// Removing is set while its replicas move elsewhere, and Draining while it stops.
	Removing bool `json:"removing"`
	Draining bool `json:"draining"`
	// Format is the newest that its release reads, or 0 if it has not been heard from.
	Format int `json:"format"`
}

// Replication is what a spool asks for. In a change, nil fields stay as they are.
type Replication struct {
	// Replicas is 1 to 5, or 0 for as many as the plan and the nodes allow, up to 3.
	// A spool of 2 keeps a third copy if there is a third node.
	Replicas *int `json:"replicas,omitzero"`
	// RefuseSingleCopy has the spool answer 503 while it grows from one replica, until the second has filled.
	RefuseSingleCopy *bool `json:"refuseSingleCopy,omitzero"`
}

// SpoolReplicas is a spool as its primary sees it.
type SpoolReplicas struct {
	Account string `json:"account"`
	Name    string `json:"name"`
	Replication
	// Nodes are where its copies should be, with the preferred primary first.
	Nodes []string `json:"nodes"`

	// Available is false if no primary could be reached. Nothing below is known then.
	Available bool   `json:"available"`
	Primary   string `json:"primary"`
	// Committed counts the entries of its log.
	Committed uint64 `json:"committed"`
	// Degraded is set while it should have several copies, and only one is current.
	// It then stores nothing new, unless it is growing from one replica.
	Degraded bool `json:"degraded"`
	// Refusal is the error that clients get from a degraded spool, and is empty if that serves them. Only a Cluster has it.
	Refusal string `json:"refusal,omitzero"`
	// Settled is set when every member is where it should be, and current.
	Settled bool     `json:"settled"`
	Members []Member `json:"members"`
}

// Member is one node's part in a spool.
type Member struct {
	Node string `json:"node"`
	// Witness marks a voter with no data, which the first release made. A full copy will replace it.
	Witness bool `json:"witness"`
	// Voting is false until a new member has caught up.
	Voting bool `json:"voting"`
	// Lag counts the committed entries that it is not known to have.
	Lag uint64 `json:"lag"`
	// LagUnknown is set if the primary knows nothing of its log. Lag then counts from the primary's election.
	LagUnknown bool `json:"lagUnknown,omitzero"`
	// LastSeen is when one that is not current was last heard from, if it has been. Lag counts from where it was then.
	LastSeen time.Time `json:"lastSeen,omitzero"`
	// Current is false once it has been silent or stuck for a second, until it has caught up.
	Current   bool `json:"current"`
	Refilling bool `json:"refilling"`
}

// NodeAddress is the body of a request to add a node.
type NodeAddress struct {
	Address string `json:"address"`
}

// Removal says how many spools still count on a node that is being removed.
type Removal struct {
	Remaining int `json:"remaining"`
}

// NodeChoice is the body of a request to move a primary, or to rescue a spool.
type NodeChoice struct {
	Node string `json:"node"`
}

// RecoveryPoint is what one node has of a spool. A rescue loses whatever came after it.
type RecoveryPoint struct {
	Account string `json:"account"`
	Spool   string `json:"spool"`
	// HasCopy is false if the spool would start again with no queues.
	HasCopy bool `json:"hasCopy"`
	// Entry is the last that it knows to be committed, and At the time of its last event.
	Entry    uint64    `json:"entry"`
	At       time.Time `json:"at,omitzero"`
	Messages int64     `json:"messages"`
}

func (a Admin) clusterCall(method, path string) *call {
	return a.client.newCallUnder(a.client.root, method, "/admin/v1/cluster"+path, "")
}

// Cluster describes the nodes, and the replicas of every spool.
func (a Admin) Cluster(ctx context.Context) (Cluster, error) {
	return fetchJSON[Cluster](ctx, a.clusterCall(fasthttp.MethodGet, ""))
}

// AddNode makes a member of an empty node, or changes a member's address.
func (a Admin) AddNode(ctx context.Context, name, address string) error {
	return a.clusterCall(fasthttp.MethodPut, "/nodes/"+url.PathEscape(name)).jsonBody(NodeAddress{address}).finish(ctx)
}

// RemoveNode has a node's replicas move elsewhere. Call it again until nothing
// remains, or it fails with node_not_found: the node can then be switched off.
func (a Admin) RemoveNode(ctx context.Context, name string) (Removal, error) {
	return fetchJSON[Removal](ctx, a.clusterCall(fasthttp.MethodDelete, "/nodes/"+url.PathEscape(name)))
}

// CreateReplicated is CreateSpool with a choice of replicas.
func (a Admin) CreateReplicated(ctx context.Context, account, name string, replication Replication) (Spool, error) {
	return fetchJSON[Spool](ctx, a.call(fasthttp.MethodPut, "", account, "spools", name).jsonBody(replication))
}

// Replicas describes those of a spool.
func (a Admin) Replicas(ctx context.Context, account, spool string) (SpoolReplicas, error) {
	return fetchJSON[SpoolReplicas](ctx, a.call(fasthttp.MethodGet, "", account, "spools", spool, "replicas"))
}

// SetReplication changes what a spool asks for. New replicas fill in the background.
func (a Admin) SetReplication(ctx context.Context, account, spool string, change Replication) (SpoolReplicas, error) {
	return fetchJSON[SpoolReplicas](ctx, a.call(fasthttp.MethodPatch, "", account, "spools", spool, "replicas").jsonBody(change))
}

// MovePrimary makes a node the spool's primary, now and whenever it can be. It
// waits up to 10 seconds, which a node that needs a copy first may outlast.
func (a Admin) MovePrimary(ctx context.Context, account, spool, node string) (SpoolReplicas, error) {
	return fetchJSON[SpoolReplicas](ctx, a.call(fasthttp.MethodPost, "", account, "spools", spool, "primary").jsonBody(NodeChoice{node}))
}

// RecoveryPoint says what Rescue would keep, and changes nothing.
func (a Admin) RecoveryPoint(ctx context.Context, account, spool, node string) (RecoveryPoint, error) {
	return fetchJSON[RecoveryPoint](ctx, a.call(fasthttp.MethodPost, "", account, "spools", spool, "rescue").jsonBody(NodeChoice{node}))
}

// Rescue has a spool that has lost most of its replicas go on from what one node has of it.
func (a Admin) Rescue(ctx context.Context, account, spool, node string) (RecoveryPoint, error) {
	return fetchJSON[RecoveryPoint](ctx, a.call(fasthttp.MethodPost, forced, account, "spools", spool, "rescue").jsonBody(NodeChoice{node}))
}
