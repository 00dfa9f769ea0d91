package client

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

// Follower is how far a log-shipping follower has come.
type Follower struct {
	// Current and LagSeconds are those of the worst among the catalog and the spools.
	Current    bool        `json:"current"`
	LagSeconds float64     `json:"lagSeconds"`
	Catalog    Following   `json:"catalog"`
	Spools     []Following `json:"spools"`
}

// Following is how far a follower has come with one spool.
type Following struct {
	Account string `json:"account"`
	Name    string `json:"name"`
	// Entry is the last that it has stored, and Behind counts those that it knows to come after.
	Entry  uint64 `json:"entry"`
	Behind uint64 `json:"behind"`
	// LagSeconds is how old the oldest change is that it may lack.
	LagSeconds float64 `json:"lagSeconds"`
	// Current is set while it hears from the server, and has caught up since it began to.
	Current bool `json:"current"`
	// Snapshot is set while it takes one.
	Snapshot bool `json:"snapshot"`
	// Problem is why its last try failed, unless one has worked since.
	Problem string `json:"problem,omitzero"`
}

// Follower asks a follower for its lag. Any other server refuses.
func (a Admin) Follower(ctx context.Context) (Follower, error) {
	return fetchJSON[Follower](ctx, a.client.newCallUnder(a.client.root, fasthttp.MethodGet, "/admin/v1/follower"))
}

// Log opens the stream from which package engine makes a follower or a backup.
func (a Admin) Log(ctx context.Context, spool uint64, query string) (io.ReadCloser, error) {
	c := a.client.newCallUnder(a.client.root, fasthttp.MethodGet, "/admin/v1/log/", strconv.FormatUint(spool, 10), "?", query)
	defer c.release()
	c.streamed, c.headTimeout = true, 10*time.Second
	if strings.ContainsFunc(query, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the query must be escaped")
	}
	if err := c.do(ctx); err != nil {
		return nil, err
	}
	return c.stream, nil
}
