package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

const (
	workQueue  = "work"   // leases, delays and keys
	fifoQueue  = "fifo"   // holds on ordered groups
	claimQueue = "claims" // claims, whose dead letters a move task brings back
	deadQueue  = "dead"

	leaseLength = 1500 * time.Millisecond
	// maxSkew is the most that two wall clocks differ by.
	maxSkew = 100 * time.Millisecond
)

var simQueues = []struct {
	name     string
	settings engine.Settings
}{
	{workQueue, engine.Settings{LeaseTimeout: leaseLength, MaxRetries: 65535, DedupWindow: 5 * time.Minute}},
	{fifoQueue, engine.Settings{FIFO: true}},
	{deadQueue, engine.Settings{}},
	{claimQueue, engine.Settings{DeadLetter: engine.DeadLetter{Queue: deadQueue, MaxAttempts: 1}}},
}

func oneOf[T any](chance *rand.Rand, choices ...T) T { return choices[chance.IntN(len(choices))] }

// client keeps to one node until that fails it, and so goes on asking a primary that has been cut off.
type client struct {
	*cluster
	*record
	chance *rand.Rand
	at     string
	// diligent has it ack all that it gets, at once.
	diligent bool
	// retryKey is that of a send which is in doubt.
	retryKey string
	// position is how far it has read the feed.
	position engine.Position
}

// call returns fault.Unconfirmed if the node died before it answered.
func (cl *client) call(s *span, run func(*engine.Spool) error) (err error) {
	var p *process
	var node *engine.Node
	cl.locked(func() { s.began, s.ended, p = cl.now, worldEnd, cl.machines[cl.at].process })
	cl.wait(between(cl.chance, 50*time.Microsecond, time.Millisecond), cl.chance.Uint64(), p)
	cl.locked(func() {
		if p != nil && !p.dead {
			node = p.node
		}
	})
	var spool *engine.Spool
	if node != nil {
		spool, _ = node.Spool(cl.record.spool) // A node that lacks the catalog has none.
	}
	if err = fault.New(fault.Unavailable, "nothing listens"); spool != nil {
		if err = run(spool); p.isDead() {
			err = fault.New(fault.Unconfirmed, "the connection was lost")
		}
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	s.ended, s.outcome = cl.now, outcomeOf(err)
	cl.seen[[...]string{"calls in doubt", "calls confirmed", "calls refused"}[s.outcome]]++
	cl.trace += mix(uint64(s.began), uint64(s.ended), uint64(s.outcome))
	switch fault.KindOf(err) {
	case fault.NotPrimary, fault.Unavailable, fault.Unconfirmed:
		cl.at = machineNames[(slices.Index(machineNames, cl.at)+1)%len(machineNames)]
	case fault.StaleToken, fault.Held, fault.Invalid, fault.NotKept, fault.HistoryDisabled, fault.KeyReused:
	default:
		if err != nil {
			cl.violate("at %s, %s answered: %v", cl.now, cl.at, err)
		}
	}
	return err
}

func outcomeOf(err error) outcome {
	if err == nil {
		return confirmed
	} else if fault.KindOf(err) == fault.Unconfirmed {
		return inDoubt
	}
	return refused
}

// ask looks for the primary, for as long as the answer is that it is elsewhere.
func (cl *client) ask(s *span, run func(*engine.Spool) error) (err error) {
	for range machineNames {
		if err = cl.call(s, run); fault.KindOf(err) != fault.NotPrimary && fault.KindOf(err) != fault.Unavailable {
			return err
		}
	}
	cl.sleep(between(cl.chance, 50*time.Millisecond, 200*time.Millisecond))
	return err
}

func (cl *client) act() {
	switch roll := cl.chance.IntN(100); {
	case roll < 40:
		cl.send()
	case roll < 60:
		cl.receive(workQueue, nil)
	case roll < 70:
		cl.receive(fifoQueue, &engine.Visibility{Timeout: leaseLength})
	case roll < 80:
		cl.claim()
	case roll < 83:
		cl.moveDeadLetters()
	case roll < 87:
		cl.follow()
	case roll < 89:
		cl.readMessageHistory()
	default:
		cl.list()
	}
}

func (cl *client) send() {
	var m *tracked
	queue, size := oneOf(cl.chance, workQueue, workQueue, fifoQueue, claimQueue), oneOf(cl.chance, 0, 100, 3000, 12000)
	if cl.retryKey != "" {
		queue = workQueue
	}
	cl.locked(func() { m = cl.track(queue, size) })
	switch roll := cl.chance.IntN(4); {
	case queue == fifoQueue:
		m.message.Group = oneOf(cl.chance, "a", "b", "c")
	case queue == claimQueue:
	case cl.retryKey != "":
		m.key = cl.retryKey
	case roll == 0:
		m.message.Delay = between(cl.chance, time.Millisecond, 2*time.Second)
	case roll < 3:
		m.key = fmt.Sprint(oneOf(cl.chance, "dedup", "once"), cl.chance.IntN(1+m.number))
	}
	var receipt engine.Receipt
	var copies int
	err := cl.ask(&m.send, func(s *engine.Spool) (err error) {
		copies = cl.countCopies(s, m.message.Payload, func() { receipt, err = m.sendTo(s) })
		return err
	})
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.retryKey = ""
	if fault.KindOf(err) == fault.KeyReused {
		cl.reusedKeys = append(cl.reusedKeys, m.key)
		return
	} else if err != nil {
		cl.retryKey = m.key
		return
	}
	if m.key != "" {
		cl.answers[m.key] = append(cl.answers[m.key], receipt.IDs[0])
	}
	if receipt.Repeat || len(receipt.Duplicates) > 0 {
		m.send.outcome = refused
	} else {
		cl.identify(m, receipt.IDs[0])
		cl.checkCopies(m, copies)
		cl.lastStored = m.send.began
	}
}

func (cl *client) checkCopies(m *tracked, copies int) {
	if !cl.replicated || cl.masterKey != "" { // Copies are found by their bytes.
		return
	}
	cl.seen["sends held to two copies"]++
	if copies < 2 {
		cl.violate("one copy: message %d (%s) was acknowledged at %s, when %d machines had synced it", m.number, m.id, m.send.ended, copies)
	}
}

func (m *tracked) sendTo(s *engine.Spool) (engine.Receipt, error) {
	message := m.message
	if m.key != "" && m.key[0] == 'o' {
		return s.SendOnce(ctx, m.queue, m.key, message)
	}
	message.DedupKey = m.key
	return s.Send(ctx, m.queue, message)
}

// dawdle reports whether the client goes on to settle what it has, which may be after a failover.
func (cl *client) dawdle() bool {
	if !cl.diligent && cl.chance.IntN(8) == 0 {
		cl.sleep(between(cl.chance, 0, leaseLength))
	}
	return cl.diligent || cl.chance.IntN(6) > 0
}

// settleOne checks that a token is honoured for as long as its lease lasts.
func (cl *client) settleOne(h *handout, s *span, run func(*engine.Spool) error) {
	kind := fault.KindOf(cl.ask(s, run))
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if live := epoch.Add(s.ended + maxSkew).Before(h.until); live && (kind == fault.StaleToken || kind == fault.Held) {
		cl.violate("a lease from %s was called stale at %s", h.receive.ended, s.ended)
	}
}

func (cl *client) receive(queue string, hold *engine.Visibility) {
	options := engine.ReceiveOptions{Max: 1 + cl.chance.IntN(4), Visibility: hold}
	if !cl.diligent {
		options.Wait = oneOf(cl.chance, 0, 0, 0, 300*time.Millisecond)
	}
	var got []engine.Delivery
	receive := new(span)
	if cl.ask(receive, func(s *engine.Spool) (err error) { got, err = s.Receive(ctx, queue, options); return err }) != nil {
		return
	}
	handouts := make([]*handout, len(got))
	cl.locked(func() {
		for i, d := range got {
			handouts[i] = &handout{receive: receive, place: i, from: d.LeaseExpiresAt.Add(-leaseLength), until: d.LeaseExpiresAt, retries: d.Retries}
			cl.delivered(queue, d.ID, d.Payload, handouts[i])
		}
	})
	for i, h := range handouts {
		switch lease := got[i].Lease; {
		case !cl.dawdle():
			return
		case hold != nil:
			h.ack = new(span)
			cl.settleOne(h, h.ack, func(s *engine.Spool) error { return ackHold(s, queue, lease) })
			cl.doubtIfLate(h)
		case !cl.diligent && cl.chance.IntN(5) == 0:
			h.giveBack = new(span)
			cl.settleOne(h, h.giveBack, func(s *engine.Spool) error { return s.Nack(ctx, lease) })
		default:
			h.ack = new(span)
			cl.settleOne(h, h.ack, func(s *engine.Spool) error { return s.Ack(ctx, lease) })
		}
	}
}

func ackHold(s *engine.Spool, queue string, lease engine.Lease) error {
	refusals, err := s.SettleReceiptHandles(ctx, queue, engine.Settlement{Lease: lease, Ack: true})
	if err != nil {
		return err
	}
	return refusals[0]
}

// doubtIfLate is for holds and claims, whose ack also succeeds if the message is no longer in the queue.
func (cl *client) doubtIfLate(h *handout) {
	if h.ack.outcome == confirmed && epoch.Add(h.ack.ended+maxSkew).After(h.until) {
		h.ack.outcome = inDoubt
	}
}

func (cl *client) claim() {
	var claim engine.Claim
	receive, count := new(span), 1+cl.chance.IntN(4)
	if cl.ask(receive, func(s *engine.Spool) (err error) {
		claim, err = s.Claim(ctx, claimQueue, count, engine.ClaimTerms{Length: leaseLength})
		return err
	}) != nil {
		return
	}
	handouts := make([]*handout, len(claim.Messages))
	cl.locked(func() {
		for i, m := range claim.Messages {
			handouts[i] = &handout{receive: receive, from: m.LeaseExpiresAt.Add(-leaseLength), until: m.LeaseExpiresAt}
			cl.delivered(claimQueue, m.ID, m.Payload, handouts[i])
		}
	})
	for i, h := range handouts {
		if cl.dawdle() {
			h.ack = new(span)
			cl.settleOne(h, h.ack, func(s *engine.Spool) error { return s.AckClaimed(ctx, claimQueue, claim.Messages[i].ID, claim.ID) })
			cl.doubtIfLate(h)
		}
	}
}

func (cl *client) moveDeadLetters() {
	perSecond := oneOf(cl.chance, 0, 5)
	_ = cl.ask(new(span), func(s *engine.Spool) error { return errOf(s.StartRedrive(ctx, deadQueue, "", perSecond)) }) // One may be running.
}

func (cl *client) list() {
	var l listing
	if cl.ask(&l.span, func(s *engine.Spool) error {
		page, _, err := s.Messages(ctx, workQueue, engine.MessageQuery{Limit: 1000})
		for _, m := range page {
			l.ids = append(l.ids, m.ID)
		}
		return err
	}) == nil {
		cl.locked(func() { cl.listings = append(cl.listings, l) })
	}
}

// empty takes what it can, and returns an error while anything is left.
func (cl *client) empty() error {
	cl.receive(workQueue, nil)
	cl.receive(fifoQueue, &engine.Visibility{Timeout: leaseLength})
	cl.claim()
	cl.moveDeadLetters()
	return cl.ask(new(span), func(s *engine.Spool) error {
		info, err := s.Describe(ctx)
		if err == nil && info.Stats.Total > 0 {
			return fault.New(fault.Held, "spool %s still has %+v", s.Name(), info.Stats)
		}
		return err
	})
}
