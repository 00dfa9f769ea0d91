package native

import (
	"sync"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
)

// noteRefusals asks each spool that is down to one copy what a client would be told. Its
// status cannot say: one that grows from one replica serves, and one that has lost copies does not.
func (c *call) noteRefusals(spools []client.SpoolReplicas) {
	var asking sync.WaitGroup
	for i := range spools {
		if shape := &spools[i]; shape.Degraded {
			asking.Go(func() {
				if spool, err := c.spoolOf(shape); err == nil { // It may have been deleted since.
					shape.Refusal = c.refusalOf(spool)
				}
			})
		}
	}
	asking.Wait()
}

func (c *call) spoolOf(shape *client.SpoolReplicas) (*engine.Spool, error) {
	account, err := c.api.node.Account(shape.Account)
	if err != nil {
		return nil, err
	}
	return account.Spool(shape.Name)
}

// refusalOf returns "" for a spool that answers.
func (c *call) refusalOf(spool *engine.Spool) string {
	if _, err := spool.Describe(uninterrupted); err != nil {
		return c.api.errorShape(err).Message
	}
	return ""
}
