package native

import (
	"cmp"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const clusterPrefix = "/admin/v1/cluster"

func forOperator(r route) route {
	return forAdmin(func(c *call) error {
		if !c.caller.IsOperator() {
			return errNotOperator
		}
		return r.serve(c)
	})
}

func onAccountSpool(serve func(*call, *engine.Spool) error) route {
	return onAccount(func(c *call, account *engine.Account) error {
		spool, err := account.Spool(c.item)
		if err != nil {
			return err
		}
		return serve(c, spool)
	})
}

func replicasShape(status admin.SpoolStatus) client.SpoolReplicas {
	shape := client.SpoolReplicas{
		Account: status.Account, Name: status.Name, Nodes: status.Nodes,
		Replication: client.Replication{Replicas: &status.Replication.Replicas, RefuseSingleCopy: &status.Replication.RefuseSingleCopy},
		Available:   status.Available, Primary: status.Primary, Committed: status.Committed, Degraded: status.Degraded, Settled: status.Settled,
	}
	for _, member := range status.Replicas {
		shape.Members = append(shape.Members, client.Member(member))
	}
	return shape
}

var errFollower = fault.New(fault.Invalid, "this server is a follower, with no replicas of its own; see `bobbin follow status`, or ask the server that it follows")

func (c *call) describeCluster() error {
	if c.api.node.Standby() != nil {
		return errFollower
	}
	status := c.api.node.Cluster().Status(uninterrupted)
	shape := client.Cluster{Node: status.Node, Format: status.Format, Catalog: replicasShape(status.Catalog)}
	for _, node := range status.Nodes {
		shape.Nodes = append(shape.Nodes, client.Node(node))
	}
	for _, spool := range status.Spools {
		shape.Spools = append(shape.Spools, replicasShape(spool))
	}
	c.noteRefusals(shape.Spools)
	web.WriteJSON(c.ctx, fasthttp.StatusOK, shape)
	return nil
}

func (c *call) addNode() error {
	var body client.NodeAddress
	if err := c.readJSON(&body); err != nil {
		return err
	}
	return c.done(c.api.node.Cluster().AddNode(c.item, body.Address))
}

func (c *call) removeNode() error {
	remaining, err := c.api.node.Cluster().RemoveNode(uninterrupted, c.item)
	web.WriteJSON(c.ctx, statusOfProgress(remaining == 0), client.Removal{Remaining: remaining})
	return err
}

func statusOfProgress(done bool) int {
	if done {
		return fasthttp.StatusOK
	}
	return fasthttp.StatusAccepted
}

func (c *call) readReplication() (edit func(*engine.Replication), err error) {
	var change client.Replication
	return func(r *engine.Replication) {
		r.Replicas, r.RefuseSingleCopy = *cmp.Or(change.Replicas, &r.Replicas), *cmp.Or(change.RefuseSingleCopy, &r.RefuseSingleCopy)
	}, c.readJSON(&change)
}

func (c *call) describeReplicas(spool *engine.Spool) error {
	if c.api.node.Standby() != nil {
		return errFollower
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, replicasShape(spool.Replicas().Status(uninterrupted)))
	return nil
}

func (c *call) updateReplicas(spool *engine.Spool) error {
	edit, err := c.readReplication()
	if err == nil {
		err = spool.Replicas().SetReplication(edit)
	}
	if err != nil {
		return err
	}
	return c.describeReplicas(spool)
}

func (c *call) movePrimary(spool *engine.Spool) error {
	var choice client.NodeChoice
	if err := c.readJSON(&choice); err != nil {
		return err
	}
	done, err := spool.Replicas().MovePrimary(uninterrupted, choice.Node)
	if err == nil {
		web.WriteJSON(c.ctx, statusOfProgress(done), replicasShape(spool.Replicas().Status(uninterrupted)))
	}
	return err
}

// rescue only says what it would keep, unless it is forced.
func (c *call) rescue(spool *engine.Spool) error {
	var choice client.NodeChoice
	if err := c.readJSON(&choice); err != nil {
		return err
	}
	return spool.Replicas().Rescue(uninterrupted, choice.Node, func(found admin.RecoveryPoint) bool {
		web.WriteJSON(c.ctx, fasthttp.StatusOK, client.RecoveryPoint(found))
		return c.checkForced() == nil
	})
}
