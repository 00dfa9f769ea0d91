package engine

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Outcome is how an Act ended.
type Outcome string

// The outcomes are stored.
const (
	Done    Outcome = "done"
	Refused Outcome = "refused"
	// Unknown is for an act that may or may not have taken effect.
	Unknown Outcome = "unknown"
)

// Act is one line of the audit log. The engine records none by itself: that is for
// whoever serves it, and so knows who is asking. Its JSON is stored.
type Act struct {
	// Position rises from one act to the next. It, Time and Node are filled in by the log.
	Position uint64    `json:"-"`
	Time     time.Time `json:"time"`
	Node     string    `json:"node,omitzero"`
	// Action is such as "queue.purge".
	Action  string  `json:"action"`
	Outcome Outcome `json:"outcome"`
	// Key is the id of the key that asked, From its address, and API the way that it came.
	Key  string `json:"key,omitzero"`
	From string `json:"from,omitzero"`
	API  string `json:"api,omitzero"`
	// Account, Spool and Target say what it was on.
	Account string `json:"account,omitzero"`
	Spool   string `json:"spool,omitzero"`
	Target  string `json:"target,omitzero"`
	// Detail says more, or why it was refused. It must hold no secret.
	Detail string `json:"detail,omitzero"`
	// Skipped counts the acts just before this one that were left out, to bound the log.
	Skipped int `json:"skipped,omitzero"`
	// Minor keeps it among the refusals. That is for what any key may do at will, and so must not push other acts out.
	Minor bool `json:"-"`
}

// storedAct tells an account from a deleted one of the same name.
type storedAct struct {
	Act
	Owner string `json:"owner,omitzero"`
}

const (
	maxActText = 512
	// auditWait is how long an act's caller waits for the catalog. Queues work without that.
	auditWait       = time.Second
	retryAuditAfter = time.Second
	maxWaitingActs  = 10_000
)

// auditor has the acts that could not be stored at once.
type auditor struct {
	mu      sync.Mutex
	waiting []catalog.AuditEntry
	skipped int
}

var appendAudit = cluster.NewWrite("append audit", func(ctx context.Context, s *host.Spool, entries []catalog.AuditEntry) (struct{}, error) {
	r, err := s.Replica()
	if err != nil {
		return struct{}{}, err
	}
	return struct{}{}, catalog.AppendAudit(ctx, r, entries)
})

// Audit adds an act to the audit log, and returns once that is on a majority of the nodes.
// While the catalog cannot be written, the act goes to Options.Logger and waits in
// memory instead. A refusal is always stored in the background. A standby records nothing.
func (n *Node) Audit(act Act) {
	if n.Standby() != nil {
		return
	}
	behind := n.auditor.takeSkipped(&act)
	entry := n.newAuditEntry(act)
	if entry.Refusal || behind || n.storeActs([]catalog.AuditEntry{entry}) != nil {
		n.storeActLater(entry, act.Skipped)
	}
}

// takeSkipped has an act carry the count of those that were left out, and reports whether the catalog is behind with others.
func (a *auditor) takeSkipped(act *Act) (behind bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	act.Skipped, a.skipped = act.Skipped+a.skipped, 0
	return len(a.waiting) > 0 && !a.waiting[0].Refusal
}

func (n *Node) newAuditEntry(act Act) catalog.AuditEntry {
	stored := storedAct{Act: act}
	stored.Time, stored.Node = n.Clock().Wall().UTC(), n.host.Name()
	for _, text := range []*string{&stored.Action, &stored.Key, &stored.From, &stored.API, &stored.Account, &stored.Spool, &stored.Target, &stored.Detail} {
		*text = state.CutError(*text, maxActText)
	}
	if account, err := n.Account(act.Account); err == nil {
		stored.Owner = account.uid()
	}
	entry := catalog.AuditEntry{Key: event.KeyOf(rand.Text()), Refusal: act.Outcome == Refused || act.Minor}
	entry.Text, _ = json.Marshal(stored) // Its text has been made valid.
	return entry
}

// uid is that of the account's default spool, which lasts as long as the account does.
func (a *Account) uid() string {
	if spool, err := a.Spool(DefaultSpool); err == nil {
		return spool.UID()
	}
	return "none"
}

func (n *Node) storeActs(entries []catalog.AuditEntry) error {
	if err := n.host.Format().Require(event.Format2, "the audit log"); err != nil {
		return err
	}
	ctx, cancel := n.host.WithTimeout(n.open, auditWait)
	defer cancel()
	_, err := appendAudit.OnPrimary(ctx, n.host.Catalog, entries)
	return err
}

func (n *Node) storeActLater(entry catalog.AuditEntry, skipped int) {
	if !entry.Refusal {
		n.host.Log.Warn().RawJSON("act", entry.Text).Msg("the audit log cannot be written now, so this act waits in memory")
	}
	a := &n.auditor
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiting) >= maxWaitingActs || (entry.Refusal && len(a.waiting) >= maxWaitingActs/2) {
		a.skipped += 1 + skipped
		return
	}
	a.waiting = append(a.waiting, entry)
	if len(a.waiting) == 1 {
		go n.storeWaitingActs()
	}
}

// storeWaitingActs runs from when the first act has to wait until none does.
func (n *Node) storeWaitingActs() {
	a := &n.auditor
	for stored := 0; n.open.Err() == nil; {
		a.mu.Lock()
		a.waiting = a.waiting[stored:]
		batch := a.waiting[:min(len(a.waiting), state.MaxBatchMessages)]
		a.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		stored = len(batch)
		if n.storeActs(batch) != nil {
			stored = 0
			n.host.Sleep(n.open, retryAuditAfter)
		}
	}
}

// AuditQuery picks acts. A field that is zero picks any.
type AuditQuery struct {
	// Of leaves out the acts on any other account, even an earlier one of its name.
	Of *Account
	// Account, Key, Spool, Target and Outcome must be equal. Action may also be what comes before a dot.
	Account, Key, Action, Spool, Target string
	Outcome                             Outcome
	Since, Until                        time.Time
	// After is the Next of the page before. Limit is at most 1,000, and 100 by default.
	After uint64
	Limit int
}

func (q *AuditQuery) wants(act *storedAct) bool {
	equal := func(wanted, has string) bool { return wanted == "" || wanted == has }
	return equal(q.Account, act.Account) && equal(q.Key, act.Key) && equal(q.Spool, act.Spool) && equal(q.Target, act.Target) &&
		equal(string(q.Outcome), string(act.Outcome)) && (equal(q.Action, act.Action) || strings.HasPrefix(act.Action, q.Action+".")) &&
		!act.Time.Before(q.Since) && (q.Until.IsZero() || act.Time.Before(q.Until)) && (q.Of == nil || q.Of.uid() == act.Owner)
}

var readAudit = cluster.NewRead("read audit", func(ctx context.Context, s *host.Spool, after event.Seq) ([]catalog.AuditEntry, error) {
	r, err := s.Replica()
	if err != nil {
		return nil, err
	}
	return catalog.ReadAudit(ctx, r, after)
})

// maxAuditReads bounds the work of one call of Acts.
const maxAuditReads = 20

// Acts reads the audit log, oldest first, from any node. Next is the After of the following
// page, or 0 at the end. A call looks at 20,000 acts at most, so a page may be empty and have a next.
func (n *Node) Acts(ctx context.Context, query AuditQuery) (page []Act, next uint64, err error) {
	limit, err := pageSize(query.Limit)
	if err == nil {
		err = n.host.Format().Require(event.Format2, "the audit log")
	}
	next = query.After
	for reads := 0; err == nil && reads < maxAuditReads; reads++ {
		var entries []catalog.AuditEntry
		entries, err = readAudit.OnPrimary(ctx, n.host.Catalog, event.Seq(next))
		if err == nil && len(entries) == 0 {
			return page, 0, nil
		}
		for _, entry := range entries {
			var act storedAct
			if err := json.Unmarshal(entry.Text, &act); err != nil {
				return nil, 0, err
			}
			if query.wants(&act) {
				if len(page) == limit {
					return page, next, nil
				}
				act.Position = uint64(entry.Seq)
				page = append(page, act.Act)
			}
			next = uint64(entry.Seq)
		}
	}
	return page, next, err
}
