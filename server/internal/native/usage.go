package native

import (
	"slices"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// spoolUsage has a spool's counts, or else the reason that it refuses to give them. It has neither
// if the key is kept to some queues and another node is the primary, since only that can count them.
type spoolUsage struct {
	Name       string       `json:"name"`
	QueueCount *int         `json:"queueCount,omitzero"`
	Stats      client.Stats `json:"stats,omitzero"`
	Refusal    string       `json:"refusal,omitzero"`
}

// listUsage describes the spools that the key may use. One that cannot answer does not hide the others.
func (c *call) listUsage() error {
	limit, limitErr := c.queryCount("limit", defaultPageSize)
	match, matchErr := matcher(c.query("match"))
	if err := firstError(limitErr, matchErr); err != nil {
		return err
	}
	after, bound := string(c.query("after")), c.caller.BoundTo()
	spools := slices.DeleteFunc(slices.Clone(c.caller.Account.Spools()), func(spool *engine.Spool) bool {
		name := spool.Name()
		return name <= after || (bound != "" && name != bound) || (match != nil && !match(name))
	})
	var page client.Page[spoolUsage]
	if len(spools) > limit {
		spools, page.Next = spools[:limit], spools[limit-1].Name()
	}
	page.Items = make([]spoolUsage, len(spools))
	var asking sync.WaitGroup // Each spool that has no primary waits for one.
	for i, spool := range spools {
		asking.Go(func() { page.Items[i] = c.usageOf(spool) })
	}
	asking.Wait()
	web.WriteJSON(c.ctx, fasthttp.StatusOK, page)
	return nil
}

func (c *call) usageOf(spool *engine.Spool) spoolUsage {
	usage := spoolUsage{Name: spool.Name()}
	info, err := spool.DescribeSome(uninterrupted, c.caller.Narrowing())
	if err == nil {
		usage.QueueCount, usage.Stats = &info.Queues, client.Stats(info.Stats)
	} else if fault.KindOf(err) != fault.NotPrimary {
		usage.Refusal = c.api.errorShape(err).Message
	}
	return usage
}
