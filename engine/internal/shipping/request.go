// Package shipping is the protocol by which a standby or a backup copies one spool from a
// server, and the format of a backup file. A standby is what users know as a follower;
// docs/storage.md describes the stream for them.
//
// Invariant: a stream has only committed entries, and never replaces entries that the
// server has lost and the reader still has.
//
// A stream is a header, and then either a snapshot or batches of entries. It involves no
// Raft, and nothing flows back. A standby acknowledges what it has stored by asking for a
// new stream from there, so the server ends each stream before long.
package shipping

import (
	"net/url"
	"strconv"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// Request says who asks for a stream, and what it has already.
type Request struct {
	// Standby is the id of the standby that asks. It is 0 for a backup, whose stream ends
	// after the snapshot and the history.
	Standby uint64
	// Cluster, Generation and Mark say what the reader has so far. All are 0 if it has
	// nothing.
	Cluster, Generation uint64
	consensus.EntryID
	// Format is the newest format that the reader understands.
	Format event.Format
}

func (r *Request) fields() map[string]*uint64 {
	return map[string]*uint64{
		"follower": &r.Standby, "cluster": &r.Cluster, "generation": &r.Generation,
		"index": &r.Index, "term": &r.Term, "format": (*uint64)(&r.Format),
	}
}

// Query returns the request as the query of a URL.
func (r Request) Query() string {
	query := url.Values{}
	for name, field := range r.fields() {
		query.Set(name, strconv.FormatUint(*field, 10))
	}
	return query.Encode()
}

// ParseQuery is the inverse of Query. A missing number counts as 0.
func ParseQuery(text string) (r Request, err error) {
	query, err := url.ParseQuery(text)
	if err != nil {
		return r, fault.New(fault.Invalid, "the query cannot be read")
	}
	for name, field := range r.fields() {
		if !query.Has(name) {
			continue
		}
		*field, err = strconv.ParseUint(query.Get(name), 10, 63)
		if err != nil {
			return r, fault.New(fault.Invalid, "%s must be a whole number, not %.40q", name, query.Get(name))
		}
	}
	return r, nil
}
