package native

import (
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const encryptionPath = "/admin/v1/encryption"

func (c *call) scrub(spool *engine.Spool) error {
	if err := c.checkForced(); err != nil {
		return err
	}
	copies, err := spool.Scrub(uninterrupted)
	if err != nil {
		return err
	}
	shape := client.Scrub{Complete: true, Copies: make([]client.ScrubbedCopy, len(copies))}
	for i, copied := range copies {
		shape.Copies[i] = client.ScrubbedCopy{Node: copied.Node, Follower: copied.Standby, Problem: copied.Problem}
		shape.Complete = shape.Complete && copied.Problem == ""
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, shape)
	return nil
}

func (c *call) describeEncryption() error {
	shape := client.Encryption{Complete: true}
	for _, node := range c.api.node.Cluster().Encryption(uninterrupted) {
		shape.Nodes = append(shape.Nodes, client.NodeEncryption(node))
		shape.Complete = shape.Complete && node.MasterKey != "" && len(node.Clear) == 0 && node.Problem == ""
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, shape)
	return nil
}
