package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func TestEveryReadOfADamagedPayloadFailsUntilItIsRepaired(t *testing.T) {
	r := withQueue(t, nil)
	ids := r.put(text("the first"), text("the victim"), text("the last")).IDs
	claim := sure(r.Claim(ctx, "q", 3, engine.ClaimTerms{Length: time.Minute}))(t)
	handle := r.list("q")[1].Handle
	reads := map[string]func() error{
		"Lookup":    func() error { return errOf(r.Lookup(ctx, "q", ids...)) },
		"Read":      func() error { return errOf(r.Read(ctx, "q", engine.MessageQuery{})) },
		"Search":    func() error { return errOf(r.Search(ctx, "q", "the", engine.MessageQuery{})) },
		"FindClaim": func() error { return errOf(r.FindClaim(ctx, "q", claim.ID)) },
		"Inspect": func() error {
			_, _, err := r.Inspect(ctx, handle)
			return err
		},
	}
	path, offset := r.locate(".seg", "the victim")
	r.flip(path, offset)
	for name, read := range reads {
		t.Run(name, func(t *testing.T) {
			err := read()
			requireKind(t, fault.Unavailable, err)
			require.ErrorContains(t, err, ids[1].String())
		})
	}
	require.Len(t, r.search("the", engine.MessageQuery{Limit: 1}).Hits, 1, "a page that ends before it")
	require.Len(t, r.search("the", engine.MessageQuery{After: ids[1]}).Hits, 1, "a page that starts after it")

	r.flip(path, offset)
	for name, read := range reads {
		require.NoError(t, read(), name)
	}
}

func TestALookupOfADamagedPayloadHasAnotherReplicaTakeOver(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		id := sure(spool.Send(ctx, "q", text("the victim")))(t).IDs[0]
		c.settle()
		c.corrupt(status.Primary, "the victim", flipBit)
		requireKind(t, fault.Unavailable, errOf(spool.Lookup(ctx, "q", id)))

		c.sleep(5 * time.Second)
		spool, _ = c.primaryAmong("s", status.Nodes...)
		require.Equal(t, "the victim", string(sure(spool.Lookup(ctx, "q", id))(t)[0].Payload))
	})
}
