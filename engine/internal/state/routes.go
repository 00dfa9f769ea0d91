package state

import (
	"cmp"
	"slices"
	"sync"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/filter"
)

// Filters can be slow, so a publish is matched before the spool is locked, against
// Routes that never change. The decision then checks that those are still the topic's.

// maxCopies bounds the work of one send under the lock.
const maxCopies = 200_000

var errTooManyCopies = fault.New(fault.TooLarge, "a request makes at most %d copies for subscriptions (fixed bound, scope: request); send smaller batches", maxCopies)

// ErrRoutesChanged asks the caller to prepare a publish again. A user meets it only after many tries.
var ErrRoutesChanged = fault.New(fault.Unavailable, "the topic's subscriptions have just changed; try again")

// Routes are a topic's config and subscriptions at one moment. Any goroutine may use them.
type Routes struct {
	Config event.Config
	all    *subscriptions
	// only, unless it is nil, is the one subscription that a replay goes to. Base is then what the topic has.
	only *subscription
	base *Routes

	compile sync.Once
	active  []*subscription
	// unfiltered are places in active.
	unfiltered []int
	// filters is nil if none has a filter.
	filters      *filter.Index
	needsNotices bool
}

// Routes returns nil if there is no such topic.
func (s *State) Routes(topic string) *Routes {
	q := s.byName[event.TopicQueue(topic)]
	if q == nil {
		return nil
	}
	return q.currentRoutes()
}

func (q *queue) currentRoutes() *Routes {
	if q.routes == nil {
		q.routes = &Routes{Config: q.settings, all: q.subscriptions.freeze()}
		q.routes.base = q.routes
	}
	return q.routes
}

// Only returns routes to the subscription that has a number, active or not. It returns nil if there is none.
func (r *Routes) Only(name string, number uint64) *Routes {
	sub := r.all.get(name)
	if sub == nil || sub.Number != number {
		return nil
	}
	return &Routes{Config: r.Config, only: sub, base: r.base}
}

// Paused reports whether the one subscription of Only is.
func (r *Routes) Paused() bool { return r.only.Paused }

func (r *Routes) compileFilters() {
	r.active = slices.DeleteFunc(slices.Collect(r.all.after("")), func(sub *subscription) bool { return !sub.Active() })
	if r.only != nil {
		r.active = []*subscription{r.only}
	}
	r.needsNotices = r.Config.Retention != 0
	policies := make([]*filter.Policy, len(r.active))
	for i, sub := range r.active {
		r.needsNotices = r.needsNotices || sub.Wrapped || sub.URL != ""
		policies[i] = sub.policy()
		if policies[i] == nil {
			r.unfiltered = append(r.unfiltered, i)
		}
	}
	if len(r.unfiltered) < len(r.active) {
		r.filters = filter.NewIndex(policies)
	}
}

// Publish is what makes a Send one to a topic.
type Publish struct {
	Topic string
	// Site goes into the notices that the messages lack.
	Site envelope.Site
	// Allows, unless it is nil, says whether the topic may deliver to a queue.
	Allows func(queue string) bool
	// MaxRawHeaders, unless it is 0, fails the delivery of a message with more to a queue that takes it unwrapped.
	MaxRawHeaders int

	routes  *Routes
	matches []match
	// headerCounts is nil unless some message has over MaxRawHeaders.
	headerCounts []int
	// Copies is how many Prepare found to make.
	Copies int
}

// match is the messages that one subscription wants.
type match struct {
	*subscription
	// picks is nil for all.
	picks                    []uint32
	denied, deadLetterDenied bool
}

// Prepare matches a publish against the subscriptions. It may be called again, with newer routes.
func (r *Routes) Prepare(send *Send) error {
	r.compile.Do(r.compileFilters)
	p := send.Publish
	p.routes, p.matches, p.Copies = r, make([]match, 0, len(r.unfiltered)), len(r.unfiltered)*len(send.Messages)
	for _, place := range r.unfiltered {
		p.matches = append(p.matches, match{subscription: r.active[place]})
	}
	if r.filters != nil || p.MaxRawHeaders > 0 {
		r.examine(send)
	}
	if p.Copies > maxCopies {
		return errTooManyCopies
	}
	for i := range p.matches {
		if m := &p.matches[i]; p.Allows != nil {
			m.denied, m.deadLetterDenied = m.URL == "" && !p.Allows(m.Name), m.DeadLetterQueue != "" && !p.Allows(m.DeadLetterQueue)
		}
	}
	if r.needsNotices || slices.ContainsFunc(send.Messages, hasNotice) {
		for i := range send.Messages {
			if m := &send.Messages[i]; !hasNotice(*m) {
				SetNotice(m, envelope.Notice{Site: p.Site, FIFO: r.Config.FIFO})
			}
		}
	}
	return nil
}

// examine adds the matches of the filters, and counts each message's headers.
func (r *Routes) examine(send *Send) {
	p := send.Publish
	var matcher *filter.Matcher
	if r.filters != nil {
		matcher = r.filters.Matcher()
	}
	matched := map[int]int{} // from a place in r.active to one in p.matches
	for i := 0; i < len(send.Messages) && p.Copies <= maxCopies; i++ {
		body, _, attributes := Split(&send.Messages[i])
		headers := envelope.Decode(attributes).Headers
		if p.MaxRawHeaders > 0 && len(headers) > p.MaxRawHeaders {
			p.headerCounts = append(p.headerCounts, make([]int, len(send.Messages)-len(p.headerCounts))...)
			p.headerCounts[i] = len(headers)
		}
		if matcher == nil {
			continue
		}
		for _, place := range matcher.Match(body, headers) {
			at, found := matched[place]
			if !found {
				at, p.matches = len(p.matches), append(p.matches, match{subscription: r.active[place]})
				matched[place] = at
			}
			p.matches[at].picks, p.Copies = append(p.matches[at].picks, uint32(i)), p.Copies+1
		}
	}
	slices.SortFunc(p.matches, func(a, b match) int { return cmp.Compare(a.Name, b.Name) })
}

func hasNotice(m event.Message) bool { return m.Form != event.AsStored }

// Split takes apart a message that has its payload. The notice is zero if it has none.
func Split(m *event.Message) (body []byte, notice envelope.Notice, attributes []byte) {
	end := m.Size - m.AttributeBytes
	body, attributes = m.Payload[:end:end], m.Payload[end:]
	if hasNotice(*m) {
		notice, attributes = envelope.CutNotice(attributes)
	}
	return body, notice, attributes
}

// SetNotice gives a message a new payload, with the notice in place of any that it had.
func SetNotice(m *event.Message, notice envelope.Notice) {
	body, _, attributes := Split(m)
	payload := make([]byte, 0, len(m.Payload)+128+len(notice.TopicARN)+len(notice.BaseURL))
	m.Payload = append(notice.Append(append(payload, body...)), attributes...)
	m.Size, m.AttributeBytes, m.Form = uint32(len(m.Payload)), uint32(len(m.Payload)-len(body)), event.ForQueue
}

// Show returns a message in its form: the body and the attributes that a receiver gets
// and, if it has a notice, the notification.
func Show(m *event.Message, spool *event.Identity) (body, attributes []byte, n *envelope.Notification) {
	body, notice, attributes := Split(m)
	if !hasNotice(*m) {
		return body, attributes, nil
	}
	bodies := [...]string{event.ForQueue: notice.ForQueue, event.ForHTTP: notice.ForHTTP, event.ForHTTPS: notice.ForHTTPS}
	if chosen := bodies[m.Form&^event.Wrapped]; chosen != "" {
		body = []byte(chosen)
	}
	e := envelope.Decode(attributes)
	n = notice.Notification(spool.SpoolID, spool.SubscriptionID(m.Sender), body, e.Headers)
	if m.Form&event.Wrapped == 0 {
		return body, attributes, n
	}
	e.Headers, n.Wraps = nil, true
	return n.JSON(), e.Encode(), n
}
