package push

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

const (
	// After patience calls in a row that a receiver has not taken, its worker pauses
	// before each further call: for firstPause, and then twice as long each time.
	patience                 = 5
	firstPause, longestPause = time.Second, time.Minute
)

// worker pushes for one target.
type worker struct {
	workerKey
	pusher  *Pusher
	account *engine.Account
	form    Form
	// wanted is set when the target is listed while the worker runs. The pusher's mutex guards it.
	wanted bool
	// limiter is nil unless the form bounds the rate. It and nextBytes, which is a PushTarget's, belong to run.
	limiter   *rate.Limiter
	nextBytes int
	// finished tells run that a call has.
	finished chan struct{}

	mu     sync.Mutex
	latest *engine.PushTarget
	// window is how many calls it may have under way, and calls how many it has.
	window, calls int
	status        Status
	// answering is set if the last call was taken by the receiver, whatever that answered.
	answering bool
	// untaken counts the calls in a row that were not.
	untaken   int
	notBefore time.Duration
}

func newWorker(p *Pusher, account *engine.Account, key workerKey, target *engine.PushTarget, form Form) *worker {
	return &worker{workerKey: key, pusher: p, account: account, form: form, latest: target, window: 1, finished: make(chan struct{}, 1)}
}

func (w *worker) run() {
	p := w.pusher
	for {
		err := w.takeAndPush()
		switch {
		case err == nil:
		case !p.isOver(err, w.account, w.spool):
			p.sleep(retryAfter)
		case p.retire(w):
			return
		}
	}
}

// takeAndPush starts as many calls as it may, or else waits until there may be a message.
// It does all its waiting for the budget first, so that no lease runs out meanwhile.
func (w *worker) takeAndPush() error {
	p := w.pusher
	// A suspended account's workers are refused, and this stands in for one.
	if w.account.Info().Status != engine.AccountActive {
		return fault.New(fault.Suspended, "the account is not active")
	}
	room, pool := w.awaitRoom()
	if room == 0 {
		return p.taking.Err()
	}
	room = w.withinRate(room)
	drawn := pool.takeBytes(p.taking, w.nextBytes)
	slots := pool.takeCalls(p.taking, room)
	if slots == 0 {
		return p.taking.Err()
	}
	deliveries, target, err := w.spool.TakeForPush(p.taking, w.target, slots, slots*smallPayload+drawn)
	held := min(drawn, bytesPastSmall(deliveries))
	pool.calls.Release(int64(slots - len(deliveries)))
	pool.bytes.Release(int64(drawn - held))
	w.nextBytes = target.NextBytes
	if len(deliveries) == 0 {
		if err != nil || w.nextBytes > 0 {
			return err
		}
		return w.spool.AwaitPush(p.taking, w.target)
	}
	w.begin(&target, len(deliveries))
	var left atomic.Int64
	left.Store(int64(len(deliveries)))
	for i := range deliveries {
		p.running.Go(func() {
			w.push(&Job{Account: w.account, Spool: w.spool, Target: &target, Delivery: &deliveries[i], Now: p.node.Clock().Wall()}, pool)
			if left.Add(-1) == 0 { // The payloads share one buffer.
				pool.bytes.Release(int64(held))
			}
		})
	}
	return nil
}

func bytesPastSmall(deliveries []engine.Delivery) (bytes int) {
	for i := range deliveries {
		bytes += len(deliveries[i].Payload) - smallPayload
	}
	return max(0, bytes)
}

// awaitRoom returns how many more calls the worker may make, and the budget that they draw on. It returns 0 at a stop.
func (w *worker) awaitRoom() (room int, pool *budget) {
	p := w.pusher
	for p.taking.Err() == nil {
		w.mu.Lock()
		room, pool = min(w.window, w.latest.Push.Concurrency, p.healthy.share)-w.calls, p.suspect
		pause := w.notBefore - p.node.Clock().Elapsed()
		if w.answering {
			pool = p.healthy
		}
		w.mu.Unlock()
		switch {
		case pause > 0:
			p.sleep(pause)
		case room > 0:
			return room, pool
		default:
			select {
			case <-w.finished:
			case <-p.taking.Done():
			}
		}
	}
	return 0, nil
}

func (w *worker) limiterTime() time.Time { return time.Unix(0, 0).Add(w.pusher.node.Clock().Elapsed()) }

// withinRate waits until the form's rate allows a call, and returns how many of the wanted ones it allows.
func (w *worker) withinRate(wanted int) int {
	for w.limiter != nil && w.pusher.taking.Err() == nil {
		tokens := w.limiter.TokensAt(w.limiterTime())
		if tokens >= 1 {
			return min(wanted, int(tokens))
		}
		w.pusher.sleep(time.Microsecond + time.Duration((1-tokens)/float64(w.limiter.Limit())*float64(time.Second)))
	}
	return wanted
}

func (w *worker) begin(target *engine.PushTarget, calls int) {
	switch perSecond := w.form.Rate(target); {
	case perSecond == 0:
		w.limiter = nil
	case w.limiter == nil || w.limiter.Burst() != perSecond:
		w.limiter = rate.NewLimiter(rate.Limit(perSecond), perSecond)
	}
	if w.limiter != nil {
		w.limiter.ReserveN(w.limiterTime(), min(calls, w.limiter.Burst()))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.latest, w.calls = target, w.calls+calls
}

// push makes one call, and stores its outcome. If that cannot be stored, the lease runs out instead.
func (w *worker) push(job *Job, pool *budget) {
	defer pool.calls.Release(1)
	p, ctx := w.pusher, context.Background()
	result := p.call(w.form, job)
	if result.Status == 0 && p.calling.Err() != nil {
		_ = w.spool.Release(ctx, job.Lease, 0)
		return
	}
	verdict := w.form.Judge(job, result)
	w.finish(result, verdict)
	switch {
	case verdict.Done:
		_ = w.spool.Ack(ctx, job.Lease)
	case verdict.GiveUp:
		_ = w.spool.GiveUp(ctx, job.Lease, result.Error, verdict.Keep)
	default:
		_ = w.spool.NackWith(ctx, job.Lease, engine.Failure{Error: result.Error, Delay: verdict.Delay})
	}
}

// finish lets the next call begin while this one's outcome is being stored.
func (w *worker) finish(result Result, verdict Verdict) {
	p := w.pusher
	p.counts[outcomeOf(result, verdict)].Add(1)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls, w.answering = w.calls-1, result.wasTaken()
	w.status.note(result, p.node.Clock().Wall())
	if w.answering {
		w.window, w.untaken, w.notBefore = min(w.window+1, w.latest.Push.Concurrency), 0, 0
	} else if now := p.node.Clock().Elapsed(); now >= w.notBefore { // The calls that were under way at a pause do not lengthen it.
		w.window, w.untaken = max(1, w.window/2), w.untaken+1
		if w.untaken >= patience {
			w.window, w.notBefore = 1, now+min(firstPause<<min(w.untaken-patience, 10), longestPause)
		}
	}
	select {
	case w.finished <- struct{}{}:
	default:
	}
}
