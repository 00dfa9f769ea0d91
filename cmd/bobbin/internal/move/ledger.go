package move

import (
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

const (
	// maxUndeleted keeps a bookmark within its 64 KiB. It is three times what the most carriers hold.
	maxUndeleted = 3000
	// A ledger remembers at least this many messages after they were stored, and at most twice as many.
	remembered = 50_000
)

// ledger knows, by their keys, the messages that are stored here and that SQS may give out again.
type ledger struct {
	mu sync.Mutex
	// undeleted are those that SQS may still have, oldest first. They are the text of the
	// bookmark, so the next run knows them too.
	undeleted []string
	// recent and older also have deleted ones, since a standard queue may deliver a message twice.
	recent, older map[string]bool
}

func openLedger(text string) *ledger {
	return &ledger{undeleted: strings.Fields(text), recent: map[string]bool{}}
}

func (l *ledger) text() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.undeleted, " ")
}

// noteStored reports whether a message is new, and so has yet to be stored.
func (l *ledger) noteStored(key string) (isNew bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	isUndeleted := slices.Contains(l.undeleted, key)
	isNew = !isUndeleted && !l.recent[key] && !l.older[key]
	if !isUndeleted {
		l.undeleted = append(l.undeleted[max(0, len(l.undeleted)+1-maxUndeleted):], key)
	}
	if len(l.recent) == remembered {
		l.recent, l.older = map[string]bool{}, l.recent
	}
	l.recent[key] = true
	return isNew
}

func (l *ledger) noteDeleted(messages []types.Message) {
	keys := make([]string, len(messages))
	for i := range messages {
		keys[i] = keyOf(&messages[i])
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.undeleted = slices.DeleteFunc(l.undeleted, func(key string) bool { return slices.Contains(keys, key) })
}
