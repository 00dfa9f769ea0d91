package replica

import (
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
)

// maxMailBytes is more than a leader has in flight. Past it packets are dropped, and Raft sends them again.
const maxMailBytes = 64 << 20

// mailbox is how other goroutines have the loop do something.
type mailbox struct {
	nudged chan struct{}

	mu     sync.Mutex
	tasks  []func() error
	bytes  int
	closed bool
}

func (l *loop) nudge() {
	select {
	case l.mail.nudged <- struct{}{}:
	default:
	}
}

// post never blocks. An error from the task stops the replica.
func (l *loop) post(task func() error) { l.postSized(0, task) }

func (l *loop) postSized(bytes int, task func() error) {
	m := &l.mail
	m.mu.Lock()
	if !m.closed && (bytes == 0 || m.bytes < maxMailBytes) {
		m.tasks, m.bytes = append(m.tasks, task), m.bytes+bytes
	}
	m.mu.Unlock()
	l.nudge()
}

func (l *loop) readMail() error {
	m := &l.mail
	m.mu.Lock()
	tasks := m.tasks
	m.tasks, m.bytes = nil, 0
	m.mu.Unlock()
	for _, task := range tasks {
		if err := task(); err != nil {
			return err
		}
	}
	return nil
}

func (m *mailbox) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tasks, m.closed = nil, true
}

// Deliver takes in a packet from another node's replica, and keeps no hold on it.
func (r *Replica) Deliver(from string, data []byte) {
	const overhead = 256
	packet, err := consensus.ParsePacket(data)
	if err != nil {
		r.Log.Warn().Err(err).Str("from", from).Msg("dropped a packet that cannot be read")
		return
	}
	r.loop.postSized(overhead+len(data), func() error { return r.loop.group.Step(from, packet) })
}

func (h host) Now() time.Time { return h.Clock.Wall() }

func (r *Replica) tell(news func(*consensus.Group)) {
	r.loop.post(func() error {
		news(r.loop.group)
		r.loop.publish()
		return nil
	})
}

// Place says where the catalog wants the spool.
func (r *Replica) Place(placement consensus.Placement) {
	r.tell(func(g *consensus.Group) { g.Place(placement) })
}

// NodesChanged is for when any node has come, gone, or begun to leave.
func (r *Replica) NodesChanged() { r.tell((*consensus.Group).NodesChanged) }

// Wake is for when some node cannot find the primary.
func (r *Replica) Wake() { r.tell((*consensus.Group).Wake) }
