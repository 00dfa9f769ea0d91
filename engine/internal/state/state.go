// Package state is a spool's state machine, and the only home of queue rules.
//
// A command runs in two steps. A [Decision] reads the state and a time, and either
// refuses or records events; it changes nothing. [State.Apply] then makes each
// event part of the state. Apply cannot refuse, reads no clock and is the only
// writer, so the primary, its followers and a replay after a crash reach the same
// state from the same events. Nothing here touches a disk or takes a lock.
//
// Where to look:
//
//	send.go, receive.go, settle.go   the commands on messages
//	delivery.go, deadletters.go      attempts, backoff and dead letters, for every API
//	visibility.go, claims.go         the options of a delivery that SQS and Zaqar use
//	commit.go                        acks and sends that happen together
//	order.go, caps.go                which message goes next, and what holds it back
//	notes.go                         unique keys and last errors
//	replay.go, progress.go           replays from history, and how far each has come
//	schedules.go                     messages that are sent by the clock
//	topics.go, subscriptions.go      topics, and who gets copies of their messages
//	routes.go, fanout.go, archive.go a publish, before the lock and under it, and its replay
//	push.go                          deliveries that the server makes to URLs
//	timers.go, overdue.go            what happens as time passes
//	apply*.go                        what each event does
//	image.go, loader.go, layouts.go  checkpoints
//	clock.go                         the spool's time and the wall clock
//
// Three numbers keep an id or a token from being issued twice:
//
//   - A message's version rises each time it is delivered, settled or recovered. A
//     lease or a handle names one version, and is stale once that has passed.
//   - The spool's epoch rises after a stop that may have lost the end of the log,
//     and with it messages and versions that clients have seen. It is the first
//     part of a message's id. It is not Raft's term, which this package never sees.
//   - The epoch byte is the low byte of the epoch in which a message got its
//     version. A token carries it, so a version that was lost does not match the
//     one that reuses its number.
package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
	"github.com/bobbin-queue/bobbin/engine/internal/sorted"
)

// Caps are what decisions need to know from outside the spool: its plan's limits,
// where 0 means no cap, and two facts from the catalog. They are not stored.
type Caps struct {
	Queues      int
	Messages    int64
	StoredBytes int64
	Retention   time.Duration
	// Format is the newest that every member of the cluster reads.
	Format event.Format
	// AccountNumber is the 12 digits by which an ARN names the spool's account.
	AccountNumber string
}

// State is everything that a spool knows, less its payloads.
type State struct {
	spoolRecord
	caps Caps

	byID   map[event.QueueID]*queue
	byName map[string]*queue
	// names has those of the queues that are not hidden, and topics those of the topics.
	names, topics sorted.Set[string]
	// sources indexes the dead-letter rules. Each key is the name of a dead-letter
	// queue, a NUL, and the name of a queue whose rule names it.
	sources   sorted.Set[string]
	deletedAt map[string]event.Instant // the tombstones, by name
	redriving map[event.QueueID]*queue
	// pushing has the queues and outboxes that are pushed from.
	pushing     map[event.QueueID]*queue
	pushChanges uint64
	// archiving has the topics that have an archive.
	archiving map[event.QueueID]*queue
	timers    timerHeap
	// sweeps counts the calls of Sweep since the start of the process.
	sweeps uint64

	gauges     Gauges
	keys       int // dedup keys, idempotency keys, claims and the token buckets of groups
	noteSizes  index.NoteSizes
	schedules  scheduleIndex
	subscribed subscriptionIndex
	// hasCopies is false only if no message shares another's payload.
	hasCopies     bool
	propertyBytes int
	// progress has that of the replays from history, by name.
	progress sorted.Map[string, event.Progress]
}

// spoolRecord is what a checkpoint stores of the spool itself.
type spoolRecord struct {
	identity  event.Identity
	epochs    []epoch
	createdAt event.Instant
	now       event.Instant
	heldUntil event.Instant
	timeline  event.Timeline
	lastSeq   event.Seq
	nextStart uint32
	lastQueue event.QueueID
	counters  Counters
	// tombstones are the queues deleted lately, oldest first.
	tombstones []tombstone
	// undosForgotten is the latest entry with a purge or deletion whose undo has been dropped from progress.
	undosForgotten uint64
}

// tombstone remembers a deletion, for SQS's rule that a name cannot be reused at once.
type tombstone struct {
	name string
	at   event.Instant
}

type epoch struct {
	number uint32
	after  event.Seq // the last message of the epochs before it
}

type queue struct {
	queueRecord
	gauges   Gauges
	messages index.Tree
	groups   *index.Groups // nil while no message has a group
	// displaced counts the visible messages with no group that were delayed, have come
	// back or have a priority. While it is 0, the order of delivery is send order, which is quicker to walk.
	displaced   int
	dedup       index.Keys
	idempotency index.Keys
	// Each of these is nil until it is needed.
	claims        *index.Expiring[event.ClaimID, event.Claim]
	groupBuckets  *index.Expiring[string, event.Bucket]
	notes         *index.Notes
	schedules     sorted.Map[string, *event.Schedule]
	subscriptions *subscriptions
	// routes is nil again after each change to the config or the subscriptions.
	routes *Routes
	// revision counts changes of config since the start of the process.
	revision uint64

	// dueAt is when to look at the queue's timers next. It is never later than the
	// next timer or, if that is overdue, than now. It may be too early: an event only
	// ever lowers it, which is cheap, and Due makes it exact when that time comes.
	dueAt     event.Instant
	heapIndex int
	// lastSweep is the number of the last Sweep that took this queue.
	lastSweep uint64
}

// queueRecord is what a checkpoint stores of a queue itself.
type queueRecord struct {
	id                              event.QueueID
	name                            string
	createdAt, modifiedAt, purgedAt event.Instant
	settings                        event.Config
	draining                        bool
	bucket                          event.Bucket
	counters                        Counters
	fanout                          FanoutCounters
	// origins names the queues that its dead letters came from.
	origins []string
	// redrives is replaced, never changed, and has the latest first.
	redrives []event.Redrive
}

// Gauges measure the messages that are stored now.
type Gauges struct {
	ByState      [event.StateCount]int64
	Total, Bytes int64
}

// Counters count what has happened since a queue or spool was made.
type Counters struct {
	Added, Acked, Nacked, Released, Failed, Discarded, Expired int64
}

// New returns the state before a spool's first event.
func New(caps Caps) *State {
	return &State{
		names: sorted.NewSet(cmp.Less[string]), topics: sorted.NewSet(cmp.Less[string]), sources: sorted.NewSet(cmp.Less[string]),
		subscribed: subscriptionIndex{replaying: sorted.NewMap[uint64, subscriptionAt]()}, progress: sorted.NewMap[string, event.Progress](),
		caps: caps, byID: map[event.QueueID]*queue{}, byName: map[string]*queue{},
		deletedAt: map[string]event.Instant{}, redriving: map[event.QueueID]*queue{},
		pushing: map[event.QueueID]*queue{}, archiving: map[event.QueueID]*queue{},
	}
}

// SetCaps changes the caps from the next decision on.
func (s *State) SetCaps(caps Caps) {
	s.caps = caps
	s.sweepEveryQueue() // Retention may have shrunk.
}

// Now returns the latest stamp.
func (s *State) Now() event.Instant { return s.now }

// LastSeq returns the number of the latest message.
func (s *State) LastSeq() event.Seq { return s.lastSeq }

// CreatedAt returns when the spool's first epoch started.
func (s *State) CreatedAt() event.Instant { return s.createdAt }

// Gauges returns the sums over all queues.
func (s *State) Gauges() Gauges { return s.gauges }

// Weight estimates the bytes of the indexes, which is what a checkpoint costs.
func (s *State) Weight() int64 {
	text := s.propertyBytes + s.schedules.bytes + s.subscribed.bytes + s.noteSizes.ErrorBytes + maxKeyLength*s.noteSizes.Keys
	return 64*(s.gauges.Total+int64(s.keys)) + 512*int64(len(s.byID)) + 128*int64(s.progress.Len()) + int64(text)
}

// RetentionHeldUntil returns the end of the latest hold on retention.
func (s *State) RetentionHeldUntil() event.Instant { return s.heldUntil }

// ID is a message's public name.
type ID struct {
	Epoch uint32
	Seq   uint64
}

func (s *State) epoch() uint32 {
	if len(s.epochs) == 0 {
		return 0
	}
	return s.epochs[len(s.epochs)-1].number
}

// IDOf returns the id of a message, sent or about to be.
func (s *State) IDOf(seq event.Seq) ID { return idOf(s.epochs, seq) }

// idOf returns epoch 0 for a number that no epoch covers. Only damaged history has such a number.
func idOf(epochs []epoch, seq event.Seq) ID {
	if len(epochs) == 0 || seq <= epochs[0].after {
		return ID{0, uint64(seq)}
	}
	if last := epochs[len(epochs)-1]; seq > last.after {
		return ID{last.number, uint64(seq)}
	}
	later, _ := slices.BinarySearchFunc(epochs, seq, func(e epoch, seq event.Seq) int { return cmp.Compare(e.after, seq) })
	return ID{epochs[later-1].number, uint64(seq)}
}

func (id ID) String() string { return fmt.Sprintf("%d-%d", id.Epoch, id.Seq) }

// Ref names a message at one version. It is what a lease or a handle says.
type Ref struct {
	Queue     event.QueueID
	Seq       event.Seq
	Version   uint32
	EpochByte uint8
}

func (q *queue) ref(m *index.Message) Ref {
	return Ref{Queue: q.id, Seq: m.Seq, Version: m.Version, EpochByte: m.EpochByte}
}

// uid tells apart the queues that have had one name, across restores too.
func (s *State) uid(q *queue) string {
	return fmt.Sprintf("%x-%x-%x", s.identity.SpoolID[:4], q.createdAt, q.id)
}

// retention returns how long the queue keeps a message, or 0 for ever.
func (s *State) retention(q *queue) time.Duration {
	if setting := q.settings.Retention; setting != 0 && (s.caps.Retention == 0 || setting < s.caps.Retention) {
		return setting
	}
	return s.caps.Retention
}

// expiry returns when a message expires: by its queue's retention or at the end of
// its own lifetime, whichever is first, but not while retention is on hold.
func (s *State) expiry(q *queue, firstVisibleAt, own event.Instant) event.Instant {
	if retention := s.retention(q); retention != 0 {
		own = min(own, s.timeline.Add(firstVisibleAt, retention))
	}
	return max(own, s.heldUntil)
}

func (s *State) firstExpiry(q *queue, of index.Summary) event.Instant {
	return s.expiry(q, of.FirstVisibleAt, of.ExpiresAt)
}
