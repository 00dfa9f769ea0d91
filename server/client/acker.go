package client

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/valyala/fasthttp"
)

var errStaleAck = &Error{Status: fasthttp.StatusGone, Kind: "stale_token", Message: "the lease has ended: it was settled, it timed out, or its message is gone"}

// acker gathers a worker's acks as a Producer does messages: a lone one leaves
// at once, and the next batch fills while it is on its way. A worker never has
// more leases than one batch can take.
type acker struct {
	client  *Client
	running *sync.WaitGroup
	done    func(id string, err error)

	mu          sync.Mutex
	ids, leases []string
	sending     bool
}

func (a *acker) add(d Delivery) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ids, a.leases = append(a.ids, d.ID), append(a.leases, d.Lease)
	if !a.sending {
		a.sending = true
		a.running.Go(a.sendAll)
	}
}

func (a *acker) sendAll() {
	var ids, leases []string
	for {
		a.mu.Lock()
		ids, leases, a.ids, a.leases = a.ids, a.leases, ids[:0], leases[:0]
		a.sending = len(ids) > 0
		a.mu.Unlock()
		if len(ids) == 0 {
			return
		}
		a.send(ids, leases)
	}
}

// send outlasts a stop; the client's attempts bound it.
func (a *acker) send(ids, leases []string) {
	call := a.client.ackBatchCall(leases)
	defer call.release()
	var result AckResult
	err := call.fetch(context.Background(), &result)
	var stale error = errStaleAck
	if call.inDoubt { // An attempt whose reply was lost may have acked them.
		stale = fmt.Errorf("%w: %w", ErrUnconfirmed, stale)
	}
	for place, id := range ids {
		if err == nil && slices.Contains(result.Stale, place) {
			a.done(id, stale)
		} else {
			a.done(id, err)
		}
	}
}
