package event

import "github.com/bobbin-queue/bobbin/engine/internal/wire"

// All in this file needs Format2.

// Progress is how far a replay from history has come.
type Progress struct {
	// Name is the position that an undo takes back, or else the replay's queue and key.
	Name string
	// Undo is set if Entry has the purge or deletion. Otherwise Entry is where the log ended at the first run.
	Undo  bool
	Entry uint64
	// Terms stands for what a replay with a key was first asked to send.
	Terms Key
	Into  string
	// After is the last old message that has been dealt with, and Through the last that may be.
	After, Through Seq
	Sent           int64
	Done           bool
}

// Code codes the progress.
func (p *Progress) Code(c *wire.Codec) {
	c.Flags(&p.Undo, &p.Done)
	c.String(&p.Name)
	wire.Uint(c, &p.Entry)
	c.Fixed(p.Terms[:])
	c.String(&p.Into)
	wire.Uint(c, &p.After)
	wire.Uint(c, &p.Through)
	wire.Int(c, &p.Sent)
}

// ProgressSaved replaces a replay's progress. It is in the same entry as the messages
// that it counts, so a crash or a failover keeps both or neither.
type ProgressSaved struct {
	onSpool
	Progress Progress
}

func (*ProgressSaved) kind() kind           { return kindProgressSaved }
func (e *ProgressSaved) code(c *wire.Codec) { e.Progress.Code(c) }

// Record is what a message's attempts have left on it.
type Record struct {
	LastError string
	// Origin is the queue that a dead letter came from. Only a dead letter has the two counts.
	Origin   string
	Retries  uint16
	Receives uint32
}

// RecordsRestored gives the messages that an undo has just sent what their originals had.
type RecordsRestored struct {
	QueueID
	Messages []RestoredRecord
}

// RestoredRecord is one message of a RecordsRestored event.
type RestoredRecord struct {
	Seq Seq
	Record
}

func (*RecordsRestored) kind() kind { return kindRecordsRestored }
func (e *RecordsRestored) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	wire.Count(c, &e.Messages)
	var previous Seq
	for i := range e.Messages {
		m := &e.Messages[i]
		wire.Delta(c, &m.Seq, previous)
		previous = m.Seq
		c.String(&m.LastError)
		c.String(&m.Origin)
		wire.Uint(c, &m.Retries)
		wire.Uint(c, &m.Receives)
	}
}
