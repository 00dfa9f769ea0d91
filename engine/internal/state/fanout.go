package state

import (
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// target returns the queue or the topic that a send is to.
func (d *Decision) target(send *Send) (*queue, error) {
	if send.Publish == nil {
		return d.queue(send.Queue)
	}
	q, err := d.topic(send.Publish.Topic)
	if err == nil && send.Publish.routes.base != q.routes {
		return nil, ErrRoutesChanged
	}
	return q, err
}

// lookUp is target for a retry, which is answered whatever has changed since. It may return nil.
func (s *State) lookUp(send *Send) *queue {
	if send.Publish != nil {
		return s.byName[event.TopicQueue(send.Publish.Topic)]
	}
	return s.ordinary(send.Queue)
}

// fanner works out the copies of one send.
type fanner struct {
	*Decision
	send   *Send
	plan   *sendPlan
	layout *layout
	// originals has the index in the send of each message that the plan keeps, or is nil if it keeps all.
	originals []int
	// shownSizes remembers the size of a message's body in a form.
	shownSizes map[[2]int]int
}

// planFanout adds to a plan the copies for its queue's subscriptions, and adds them to the layout.
func (d *Decision) planFanout(plan *sendPlan, send *Send, l *layout) error {
	q, fanout := plan.queue, new(event.Fanout)
	plan.sent.Fanout = fanout
	f := fanner{Decision: d, send: send, plan: plan, layout: l, originals: plan.originals(len(send.Messages))}
	if p := send.Publish; p != nil {
		if l.copies += p.Copies; l.copies > maxCopies { // Those that will fail take work too.
			return errTooManyCopies
		}
		fanout.Replayed, fanout.Offered = p.routes.only != nil, len(p.routes.active)
		fanout.Unkept = q.settings.Retention == 0 || fanout.Replayed
		f.stampNotices()
		for i := range p.matches {
			f.route(&p.matches[i])
		}
		return nil
	}
	f.routeToAll()
	l.copies += plan.sent.Copies()
	if l.copies > maxCopies {
		return errTooManyCopies
	}
	return nil
}

// routeToAll is for a send to a queue, whose subscriptions have no filters.
func (f *fanner) routeToAll() {
	for sub := range f.plan.queue.subscriptions.after("") {
		if sub.Active() {
			f.plan.sent.Fanout.Offered++
			f.route(&match{subscription: sub})
		}
	}
}

func (p *sendPlan) originals(sent int) (kept []int) {
	if len(p.sent.Messages) == sent {
		return nil
	}
	at := 0
	for _, run := range p.runs {
		for range run.Count {
			if !run.Duplicate {
				kept = append(kept, at)
			}
			at++
		}
	}
	return kept
}

func (f *fanner) original(at int) int {
	if f.originals == nil {
		return at
	}
	return f.originals[at]
}

// stampNotices gives each notice its publish's id and time. A replay keeps those of the first publish.
func (f *fanner) stampNotices() {
	sent := &f.plan.sent
	if sent.Fanout.Replayed || !hasNotice(sent.Messages[0]) {
		return
	}
	for i := range sent.Messages {
		m, id := &sent.Messages[i], f.IDOf(sent.First+event.Seq(i))
		envelope.Stamp{Epoch: id.Epoch, Seq: id.Seq, At: int64(f.Wall(f.now))}.Overwrite(m.Payload[m.Size-m.AttributeBytes:])
	}
}

// route adds the routes of one subscription: one for the messages that it gets, and one for each way in which others fail.
func (f *fanner) route(m *match) {
	wanted := event.Route{Subscription: m.Number, Picks: f.kept(m.picks), Form: f.formFor(m.subscription)}
	if wanted.Picks != nil && len(wanted.Picks) == 0 {
		return
	}
	target := f.open(m.Name)
	if m.URL != "" {
		target = f.state.outbox(f.plan.queue, m.subscription)
	}
	switch {
	case m.denied:
		f.fail(wanted, m, event.QueueDenied)
	case target == nil:
		f.fail(wanted, m, event.QueueMissing)
	case m.URL != "" || !f.maySomeFail(target):
		f.deliver(wanted, target)
	default:
		f.routeEach(wanted, m, target)
	}
}

// kept turns picks among the messages of the send into picks among those that are not duplicates.
func (f *fanner) kept(picks []uint32) []uint32 {
	if picks == nil || f.originals == nil {
		return picks
	}
	kept := []uint32{}
	for _, pick := range picks {
		if at, found := slices.BinarySearch(f.originals, int(pick)); found {
			kept = append(kept, uint32(at))
		}
	}
	return kept
}

func (f *fanner) formFor(sub *subscription) (form event.Form) {
	switch {
	case f.send.Publish == nil || !hasNotice(f.plan.sent.Messages[0]):
		return event.AsStored
	case sub.URL == "":
		form = event.ForQueue
	case strings.HasPrefix(strings.ToLower(sub.URL), "https"):
		form = event.ForHTTPS
	default:
		form = event.ForHTTP
	}
	if sub.Wrapped {
		form |= event.Wrapped
	}
	return form
}

// open returns a queue that takes messages, or nil.
func (d *Decision) open(name string) *queue {
	if q := d.state.ordinary(name); q != nil && !q.draining {
		return q
	}
	return nil
}

func (f *fanner) maySomeFail(target *queue) bool {
	return target.settings.MaxMessageBytes != 0 || f.send.Publish.headerCounts != nil || (target.settings.FIFO && f.send.DedupKeys != nil)
}

func (f *fanner) routeEach(wanted event.Route, m *match, target *queue) {
	var byFailure [event.DuplicateInQueue + 1][]uint32
	next := f.layout.nextSeq
	for nth := range wanted.Count(len(f.plan.sent.Messages)) {
		at := wanted.Pick(nth)
		failure := f.check(at, wanted.Form, target)
		if failure == 0 && !f.takeDedupKey(at, target, next) {
			failure = event.DuplicateInQueue
		}
		if failure == 0 {
			next++
		}
		byFailure[failure] = append(byFailure[failure], uint32(at))
	}
	for failure, picks := range byFailure {
		wanted.Picks = picks
		switch {
		case picks == nil:
		case failure == 0:
			f.deliver(wanted, target)
		default:
			f.fail(wanted, m, event.Failure(failure))
		}
	}
}

func (f *fanner) check(at int, form event.Form, target *queue) event.Failure {
	counts := f.send.Publish.headerCounts
	switch {
	case counts != nil && counts[f.original(at)] > 0 && form&event.Wrapped == 0:
		return event.TooManyHeaders
	case target.settings.MaxMessageBytes != 0 && !f.fits(at, form, target.settings.MaxMessageBytes):
		return event.TooLargeForQueue
	}
	return 0
}

// fits shows a message only if it might be too large, as that takes time under the lock.
func (f *fanner) fits(at int, form event.Form, limit int) bool {
	const worstEscape, wrapping = 6, 1 << 10
	m := f.plan.sent.Messages[at]
	if form == event.AsStored {
		return int(m.Size-m.AttributeBytes) <= limit
	}
	if worstEscape*int(m.Size)+wrapping <= limit {
		return true
	}
	key := [2]int{at, int(form)}
	if f.shownSizes[key] == 0 {
		if f.shownSizes == nil {
			f.shownSizes = map[[2]int]int{}
		}
		m.Form = form
		body, _, _ := Show(&m, &f.state.identity)
		f.shownSizes[key] = len(body)
	}
	return f.shownSizes[key] <= limit
}

// takeDedupKey has a FIFO queue remember a copy's dedup key, unless it knows that already.
func (f *fanner) takeDedupKey(at int, target *queue, copied event.Seq) bool {
	key := f.send.dedupKey(f.original(at), target)
	if key == nil || !target.settings.FIFO {
		return true
	}
	if target.dedup.Answer(*key, f.now) != nil {
		return false
	}
	f.plan.keys = append(f.plan.keys, event.KeyRemembered{QueueID: target.id, Key: *key, Until: f.now.Add(topicDedupWindow), Answer: []event.Run{{First: copied, Count: 1}}})
	return true
}

// deliver adds a route to a queue or an outbox.
func (f *fanner) deliver(route event.Route, target *queue) {
	source, sent := f.plan.queue, &f.plan.sent
	route.Queue, route.DelayMillis, route.Immediate = target.id, WholeMillis(target.settings.Delay), !source.isTopic()
	route.Ungrouped = event.IsHidden(target.name) || (source.settings.FIFO && !target.settings.FIFO)
	count := route.Count(len(sent.Messages))
	for nth := range count {
		f.layout.gauges.Bytes += int64(sent.Messages[route.Pick(nth)].Size)
	}
	f.layout.nextSeq, f.layout.gauges.Total = f.layout.nextSeq+event.Seq(count), f.layout.gauges.Total+int64(count)
	sent.Fanout.Routes = append(sent.Fanout.Routes, route)
}

// fail adds a route to the subscription's dead-letter queue, or else to nowhere.
func (f *fanner) fail(route event.Route, m *match, failure event.Failure) {
	route.Failure, route.Name = failure, m.Name
	if deadLetters := f.open(m.DeadLetterQueue); deadLetters != nil && !m.deadLetterDenied && failure != event.DuplicateInQueue {
		f.deliver(route, deadLetters)
	} else {
		f.plan.sent.Fanout.Routes = append(f.plan.sent.Fanout.Routes, route)
	}
}
