package engine

import (
	"strconv"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/fault"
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
