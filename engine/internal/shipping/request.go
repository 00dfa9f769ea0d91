// Package shipping is the protocol by which a follower or a backup copies one
// spool from a server, and the backup file. docs/followers.md describes the stream.
//
// A stream is a greeting, a snapshot if the reader needs one, and then batches
// of committed entries. It says nothing of Raft, and nothing flows back: a
// follower tells how far it has come by asking again.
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
	// Follower is 0 for a backup, whose stream ends after the snapshot and the history.
	Follower uint64
	// Cluster is 0 until the reader has anything of one.
	Cluster, Generation uint64
	consensus.Mark
	// Format is the newest that the reader reads.
	Format event.Format
}

func (r *Request) fields() map[string]*uint64 {
	return map[string]*uint64{
		"follower": &r.Follower, "cluster": &r.Cluster, "generation": &r.Generation,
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

// ParseQuery takes a number that is absent for 0.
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
