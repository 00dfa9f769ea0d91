package client

import (
	"context"
	"time"

	"github.com/valyala/fasthttp"
)

// Identity is who the server takes a client for.
type Identity struct {
	Account Account `json:"account"`
	// KeyID is empty on a server that has no keys, where the Role is "admin".
	KeyID string `json:"keyId,omitzero"`
	Role  string `json:"role"`
	// Rights are some of "describe", "read", "send", "receive", "manage" and "administer".
	Rights []string `json:"rights"`
	// Queues has the patterns of a key that is kept to some queues and topics.
	Queues []string `json:"queues,omitempty"`
	// Spools names those that the key may use.
	Spools []string `json:"spools"`
	// Time is that of the server's clock, by which keys expire.
	Time time.Time `json:"time"`
}

// WhoAmI describes the client's key and its account.
func (c *Client) WhoAmI(ctx context.Context) (Identity, error) {
	return fetchJSON[Identity](ctx, c.newCallUnder(c.root, fasthttp.MethodGet, "/v1/whoami"))
}
