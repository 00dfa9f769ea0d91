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
)

// lane is a queue, with a sender and a worker on each node.
type lane struct {
	audit.Queue
	spool, queue string
	// backlog lanes are mostly read at the end, so their messages must outlast many faults.
	backlog bool
	bulky   bool
	// latestStored is when the send that was last acknowledged began.
	latestStored atomic.Int64
}

func (l *lane) String() string { return l.spool + "/" + l.queue }

// noise is what payloads are cut from.
var noise = func() string {
	text, random := make([]byte, 1<<17), rand.New(rand.NewPCG(1, 1))
	for i := range text {
		text[i] = byte('a' + random.IntN(26))
	}
	return string(text)
}()

// payload is a JSON string, which all three APIs pass unchanged. One in 16 is
// large, or every other one in a bulky lane, so that checkpoints come often.
func (l *lane) payload(number int) string {
	size := number * 31 % 200
	if (number%16 == 0 && !l.backlog) || (number%2 == 0 && l.bulky) {
		size = number * 7919 % 60_000
	}
	return fmt.Sprintf(`"%d %s %s"`, number, l, noise[number%(1<<16):][:size])
}

// numberOf returns -1 for a payload that is not exactly one of the lane's.
func (l *lane) numberOf(payload string) int {
	digits, _, _ := strings.Cut(strings.TrimPrefix(payload, `"`), " ")
	if number, err := strconv.ParseUint(digits, 10, 31); err == nil && payload == l.payload(int(number)) {
		return int(number)
	}
	return -1
}

// meanPause is between the calls of a client. It sets the load.
const meanPause = 120 * time.Millisecond

// traffic is the clients of a run, and what they were told.
type traffic struct {
	lanes []*lane
	urls  []string
	http  *http.Transport
	began time.Time

	mu         sync.Mutex
	violations []error
}

func (t *traffic) now() time.Duration { return time.Since(t.began) }

func (t *traffic) complain(l *lane, err error) { t.record(fmt.Errorf("%s: %w", l, err)) }

func (t *traffic) record(violation error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.violations = append(t.violations, violation)
}

// apis are those that can reach a lane. SQS serves only the default spool, and Zaqar has no groups.
func (t *traffic) apis(l *lane, url string) []api {
	d := door{l, t, url}
	apis := []api{native{d}}
	if l.spool == "default" {
		apis = append(apis, sqs{d})
	}
	if !l.FIFO {
		apis = append(apis, zaqar{d})
	}
	return apis
}

// start keeps each client on one node, so that a node which hangs holds up only its own.
func (t *traffic) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var clients sync.WaitGroup
	for _, l := range t.lanes {
		for node, url := range t.urls {
			apis, sendPause, workPause := t.apis(l, url), meanPause, meanPause
			if l.backlog {
				sendPause, workPause = 4*meanPause, 100*meanPause
			}
			clients.Go(func() {
				for pause(ctx, rand.N(2*sendPause)) {
					t.send(ctx, l, apis[rand.N(len(apis))], 2*node+rand.N(2))
				}
			})
			clients.Go(func() {
				for pause(ctx, rand.N(2*workPause)) {
					t.work(l, apis[rand.N(len(apis))], 1+rand.N(10), true)
				}
			})
		}
	}
	return func() {
		cancel()
		clients.Wait()
	}
}

func pause(ctx context.Context, length time.Duration) (goOn bool) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// send repeats a call that has a key, and has to on a FIFO queue, where one in doubt could land late.
func (t *traffic) send(ctx context.Context, l *lane, through api, group int) {
	count := 1 + rand.N(3)
	if _, single := through.(sqs); single {
		count = 1
	}
	send := l.Begin(count, group)
	payloads := make([]string, count)
	for i := range payloads {
		payloads[i] = l.payload(send.First + i)
	}
	var groupName, key string
	if _, hasKeys := through.(native); l.FIFO || (hasKeys && rand.N(2) == 0) {
		key = strconv.Itoa(send.First)
	}
	if l.FIFO {
		groupName = strconv.Itoa(group)
	}
	began := t.now()
	send.Outcome = through.send(payloads, groupName, key)
	for key != "" && send.Outcome == audit.Unknown && pause(ctx, meanPause) {
		send.Outcome = max(audit.Unknown, through.send(payloads, groupName, key))
	}
	if send.Outcome == audit.Done {
		l.latestStored.Store(int64(began))
	}
}

// work acks what it receives. A careless worker now and then gives a message back, or walks away.
func (t *traffic) work(l *lane, through api, count int, careless bool) {
	r := &audit.Receive{Call: audit.Call{Began: t.now(), Outcome: audit.Done}}
	messages, lease := through.receive(count)
	r.Ended, r.Lease = t.now(), lease-stampSlack
	for _, m := range messages {
		r.Deliveries = append(r.Deliveries, audit.Delivery{Number: l.numberOf(m.payload)})
	}
	if err := l.Received(r); err != nil {
		t.complain(l, err)
	}
	_, claimed := through.(zaqar)
	live := func() bool { return t.now() < r.Began+r.Lease }
	for i, m := range messages {
		switch chance, began := rand.N(200), t.now(); {
		case careless && chance == 0 && !claimed:
			return
		case careless && chance < 5:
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
