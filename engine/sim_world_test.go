package engine_test

import (
	"cmp"
	"container/heap"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"testing/synctest"
	"time"
)

var printLog = flag.Bool("sim.log", false, "print a simulated cluster's log as it is written")

// worldEnd turns a call that never returns into a failure.
const worldEnd = 10 * time.Minute

// world runs one event at a time, and lets every goroutine come to rest before
// the next. So a test makes ordinary blocking calls, and time passes while it waits.
//
// The goroutines that one event wakes run in an order that is Go's to choose. So that
// a seed repeats its run all the same, each timer and each step of a replica's loop is
// an event of its own, and a delay or a loss is drawn by the name of whoever asks.
type world struct {
	seed uint64

	// mu guards the whole simulation, and is never held while the engine is called.
	mu      sync.Mutex
	now     time.Duration
	agenda  agenda
	added   uint64
	asked   map[uint64]uint64
	stopped bool
	// trace sums up every event so far, and its time.
	trace uint64
	log   strings.Builder
}

type happening struct {
	at          time.Duration
	rank, added uint64
	// on is the process whose pause holds it up, or nil.
	on        *process
	run       func()
	cancelled bool
}

type agenda []*happening

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(h any)   { *a = append(*a, h.(*happening)) }

func (a agenda) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a[i].at, a[j].at), cmp.Compare(a[i].rank, a[j].rank), cmp.Compare(a[i].added, a[j].added)) < 0
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func mix(values ...uint64) (sum uint64) {
	for _, value := range values {
		sum = rand.NewPCG(sum, value).Uint64()
	}
	return sum
}

func hashOf(names ...string) uint64 {
	h := fnv.New64a()
	for _, name := range names {
		_, _ = h.Write([]byte(name))
	}
	return h.Sum64()
}

// luck depends on the seed, the time, the name, and how often that has asked at this time.
func (w *world) luck(name uint64) *rand.Rand {
	w.asked[name]++
	return rand.New(rand.NewPCG(mix(w.seed, uint64(w.now)), mix(name, w.asked[name])))
}

func between(chance *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(chance.Int64N(int64(most-least)+1))
}

// schedule is called under the mutex. Run is not, and must not block.
func (w *world) schedule(at time.Duration, rank uint64, on *process, run func()) *happening {
	h := &happening{at: max(at, w.now), rank: rank, on: on, run: run}
	w.add(h)
	return h
}

func (w *world) add(h *happening) {
	w.added++
	h.added = w.added
	heap.Push(&w.agenda, h)
}

func (w *world) turn() {
	for {
		synctest.Wait()
		next := w.next()
		if next == nil {
			return
		}
		next.run()
	}
}

func (w *world) next() *happening {
	w.mu.Lock()
	defer w.mu.Unlock()
	for !w.stopped {
		if len(w.agenda) == 0 || w.now > worldEnd {
			debug.SetTraceback("all")
			panic(fmt.Sprintf("%s\nseed %d: a call never returned", &w.log, w.seed))
		}
		next := heap.Pop(&w.agenda).(*happening)
		if next.cancelled {
			continue
		}
		if next.at > w.now {
			w.now = next.at
			clear(w.asked)
		}
		if next.on != nil && next.on.paused {
			next.on.backlog = append(next.on.backlog, next)
			continue
		}
		w.trace = mix(w.trace, uint64(w.now), next.rank)
		return next
	}
	return nil
}

func (w *world) locked(run func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	run()
}

func (w *world) time() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.now
}

// wait returns after a time, or later if the process is paused then.
func (w *world) wait(length time.Duration, rank uint64, on *process) {
	woken := make(chan struct{})
	w.locked(func() { w.schedule(w.now+length, rank, on, func() { close(woken) }) })
	<-woken
}

func (w *world) sleep(length time.Duration) { w.wait(length, 0, nil) }

// within waits for a condition, but no longer than a limit.
func (w *world) within(limit time.Duration, holds func() bool) {
	for deadline := w.time() + limit; !holds() && w.time() < deadline; {
		w.sleep(20 * time.Millisecond)
	}
}

func (w *world) logf(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	line := fmt.Sprintf("%10.6f %s\n", w.now.Seconds(), strings.TrimSpace(fmt.Sprintf(format, args...)))
	if w.log.WriteString(line); *printLog {
		fmt.Fprint(os.Stderr, line)
	}
}
