package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/audit"
	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
)

// auditedQueue is a queue whose every call is recorded. It has a sender and a worker on each node.
type auditedQueue struct {
	audit.Queue
	spool, name string
	// backlog is set for a queue that is mostly read at the end, so its messages must outlast many faults.
	backlog bool
	// steady is set in a soak. Every other payload is then large, and senders wait for the workers.
	steady bool
	// newestStored and newestDelivered are the highest numbers of such messages so far.
	newestStored, newestDelivered atomic.Int64
	// latestStored is when the send that was last acknowledged began.
	latestStored atomic.Int64
}

func (q *auditedQueue) String() string { return q.spool + "/" + q.name }

// maxSteadyBacklog is how far the newest message stored in a steady queue may be
// ahead of the newest that was delivered.
const maxSteadyBacklog = 100

// workersAreBehind reports whether a sender must skip its turn. Workers ack one
// message at a time and senders send batches, so on a busy machine the senders
// pull ahead. The growing backlog would take memory, which looks like a leak.
func (q *auditedQueue) workersAreBehind() bool {
	return q.steady && q.newestStored.Load()-q.newestDelivered.Load() > maxSteadyBacklog
}

// raise sets a counter to a number, unless it is higher already.
func raise(counter *atomic.Int64, number int) {
	for {
		old := counter.Load()
		if old >= int64(number) || counter.CompareAndSwap(old, int64(number)) {
			return
		}
	}
}

// noise is what payloads are cut from.
var noise = func() string {
	text, random := make([]byte, 1<<17), rand.New(rand.NewPCG(1, 1))
	for i := range text {
		text[i] = byte('a' + random.IntN(26))
	}
	return string(text)
}()

// payload is a JSON string, which all three APIs pass unchanged. One in 16 is
// large, or every other one in a steady queue, so that checkpoints come often.
func (q *auditedQueue) payload(number int) string {
	size := number * 31 % 200
	if (number%16 == 0 && !q.backlog) || (number%2 == 0 && q.steady) {
		size = number * 7919 % 60_000
	}
	return fmt.Sprintf(`"%d %s %s"`, number, q, noise[number%(1<<16):][:size])
}

// numberOf returns -1 for a payload that is not exactly one of the queue's.
func (q *auditedQueue) numberOf(payload string) int {
	digits, _, _ := strings.Cut(strings.TrimPrefix(payload, `"`), " ")
	if number, err := strconv.ParseUint(digits, 10, 31); err == nil && payload == q.payload(int(number)) {
		return int(number)
	}
	return -1
}

// meanPause is the mean time between the calls of a client. It sets the load.
const meanPause = 120 * time.Millisecond

// traffic is the clients of a run, and what they were told.
type traffic struct {
	queues []*auditedQueue
	urls   []string
	http   *http.Transport
	began  time.Time

	mu         sync.Mutex
	violations []error
}

func (t *traffic) now() time.Duration { return time.Since(t.began) }

func (t *traffic) recordFor(q *auditedQueue, err error) { t.record(fmt.Errorf("%s: %w", q, err)) }

func (t *traffic) record(violation error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.violations = append(t.violations, violation)
}

// apis are those that can reach a queue. SQS serves only the default spool, and Zaqar has no groups.
func (t *traffic) apis(q *auditedQueue, url string) []api {
	d := endpoint{q, t, url}
	apis := []api{native{d}}
	if q.spool == "default" {
		apis = append(apis, sqs{d})
	}
	if !q.FIFO {
		apis = append(apis, zaqar{d})
	}
	return apis
}

// start keeps each client on one node, so that a node which hangs holds up only its own.
func (t *traffic) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var clients sync.WaitGroup
	for _, q := range t.queues {
		for node, url := range t.urls {
			apis, sendPause, workPause := t.apis(q, url), meanPause, meanPause
			if q.backlog {
				sendPause, workPause = 4*meanPause, 100*meanPause
			}
			clients.Go(func() {
				for fleet.Sleep(ctx, rand.N(2*sendPause)) {
					if !q.workersAreBehind() {
						t.send(ctx, q, apis[rand.N(len(apis))], 2*node+rand.N(2))
					}
				}
			})
			clients.Go(func() {
				for fleet.Sleep(ctx, rand.N(2*workPause)) {
					t.work(q, apis[rand.N(len(apis))], 1+rand.N(10), true)
				}
			})
		}
	}
	return func() {
		cancel()
		clients.Wait()
	}
}

// send repeats a call with an idempotency key until its outcome is known. Every
// send to a FIFO queue has a key: one left in doubt could be stored after the
// next, and would then seem to be out of order.
func (t *traffic) send(ctx context.Context, q *auditedQueue, through api, group int) {
	count := 1 + rand.N(3)
	if _, single := through.(sqs); single {
		count = 1
	}
	send := q.Begin(count, group)
	payloads := make([]string, count)
	for i := range payloads {
		payloads[i] = q.payload(send.First + i)
	}
	var groupName, key string
	if _, hasKeys := through.(native); q.FIFO || (hasKeys && rand.N(2) == 0) {
		key = strconv.Itoa(send.First)
	}
	if q.FIFO {
		groupName = strconv.Itoa(group)
	}
	began := t.now()
	send.Outcome = through.send(payloads, groupName, key)
	for key != "" && send.Outcome == audit.Unknown && fleet.Sleep(ctx, meanPause) {
		send.Outcome = max(audit.Unknown, through.send(payloads, groupName, key))
	}
	if send.Outcome == audit.Done {
		q.latestStored.Store(int64(began))
		raise(&q.newestStored, send.First+count-1)
	}
}

// work acks what it receives. With unreliable set, it now and then releases
// a message, or abandons the rest of its batch.
func (t *traffic) work(q *auditedQueue, through api, count int, unreliable bool) {
	r := &audit.Receive{Call: audit.Call{Began: t.now(), Outcome: audit.Done}}
	messages, lease := through.receive(count)
	r.Ended, r.Lease = t.now(), lease-stampSlack
	for _, m := range messages {
		number := q.numberOf(m.payload)
		r.Deliveries = append(r.Deliveries, audit.Delivery{Number: number})
		raise(&q.newestDelivered, number)
	}
	if err := q.Received(r); err != nil {
		t.recordFor(q, err)
	}
	_, claimed := through.(zaqar)
	live := func() bool { return t.now() < r.Began+r.Lease }
	for i, m := range messages {
		switch chance, began := rand.N(200), t.now(); {
		case unreliable && chance == 0 && !claimed:
			return
		case unreliable && chance < 5:
			release := audit.Call{Began: began, Outcome: through.release(m), Ended: t.now()}
			r.Deliveries[i].Release = release
			if claimed {
				for each := range r.Deliveries {
					r.Deliveries[each].Release = release
				}
				return
			}
		default:
			r.Deliveries[i].Ack = audit.Call{Began: began, Outcome: through.ack(m, live), Ended: t.now()}
		}
	}
}
