package engine

import (
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
)

// ID names a message within its spool. Seq rises in send order. Epoch rises after
// an unclean stop or a rescue, which may lose the end of the log, so that no id
// is issued twice.
type ID struct {
	Epoch uint32
	Seq   uint64
}

// AppendText adds the id in the form 1-17. It never fails.
func (id ID) AppendText(dst []byte) ([]byte, error) {
	return strconv.AppendUint(append(strconv.AppendUint(dst, uint64(id.Epoch), 10), '-'), id.Seq, 10), nil
}

func (id ID) String() string {
	text, _ := id.AppendText(make([]byte, 0, 32))
	return string(text)
}

// ParseID reads what String wrote.
func ParseID(text string) (ID, error) {
	epochText, seqText, _ := strings.Cut(text, "-")
	epoch, epochErr := strconv.ParseUint(epochText, 10, 32)
	seq, seqErr := strconv.ParseUint(seqText, 10, 64)
	if epochErr != nil || seqErr != nil {
		return ID{}, fault.New(fault.Invalid, "%.64q is not a message id, which looks like 1-17", text)
	}
	return ID{uint32(epoch), seq}, nil
}

// UUID spells an id as SQS and SNS do. No two spools share one.
func (s *Spool) UUID(id ID) string { return envelope.UUID(s.identity.SpoolID, id.Epoch, id.Seq) }

// ParseAnyID reads what ID.String or UUID wrote.
func (s *Spool) ParseAnyID(text string) (ID, error) {
	if uuid.Validate(text) != nil {
		return ParseID(text)
	}
	epoch, seq := envelope.ParseUUID(s.identity.SpoolID, text)
	if seq == 0 {
		return ID{}, fault.New(fault.MessageNotFound, "%s is not the id of a message of spool %q", text, s.Name())
	}
	return ID{epoch, seq}, nil
}

// SequenceNumber spells an id as a FIFO queue or topic of AWS does. It sorts as text.
func (id ID) SequenceNumber() string { return envelope.SequenceNumber(id.Seq) }
