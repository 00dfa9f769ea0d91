package client

import (
	"context"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"
)

// Account describes a tenant of the server.
type Account struct {
	Name string `json:"name"`
	// Number is the 12 digits that SQS knows it by.
	Number string `json:"number"`
	// Plan is empty if the account follows the server's default.
	Plan string `json:"plan"`
	// Status is "active", "suspended" or "blocked".
	Status string `json:"status"`
	Caps   Caps   `json:"caps"`
}

// Caps are those of an account's plan, with 0 for none. Spools and
// RequestsPerSecond are for the account, and the rest for each spool.
type Caps struct {
	Spools            int   `json:"spools"`
	Replicas          int   `json:"replicas"`
	Queues            int   `json:"queues"`
	Messages          int64 `json:"messages"`
	DataBytes         int64 `json:"dataBytes"`
	RetentionSeconds  int   `json:"retentionSeconds"`
	RequestsPerSecond int   `json:"requestsPerSecond"`
}

// AccountChange sets the fields that are not nil.
type AccountChange struct {
	Number *string `json:"number,omitzero"`
	Plan   *string `json:"plan,omitzero"`
	Status *string `json:"status,omitzero"`
}

// KeyTerms say what a key is for.
type KeyTerms struct {
	// Role is "admin", "full", "worker", "send-only", "receive-only", "read-only" or "metrics".
	Role string `json:"role"`
	// Spool binds the key to one. Without it the key is for the whole account.
	Spool string `json:"spool,omitzero"`
	Label string `json:"label,omitzero"`
	// Queues keeps the key to the queues and topics of these names, in which * is any run of characters.
	Queues []string `json:"queues,omitzero"`
	// ExpiresAt is zero for a key that lasts until it is revoked.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// Key describes a key. Its ID is also its SQS access key.
type Key struct {
	ID string `json:"id"`
	KeyTerms
	CreatedAt time.Time `json:"createdAt"`
	// LastUsedAt may be up to 10 minutes behind.
	LastUsedAt time.Time `json:"lastUsedAt,omitzero"`
	Revoked    bool      `json:"revoked"`
	// Secret is given by CreateKey, and never again.
	Secret string `json:"secret,omitzero"`
}

// Admin manages accounts, spools and keys. It needs an admin key: one of the
// account "default" for everything, or of another account for its own spools and keys.
type Admin struct{ client *Client }

// Admin returns the client's calls for operators.
func (c *Client) Admin() Admin { return Admin{c} }

// call never repeats a change whose reply was lost, as that could make a second key.
func (a Admin) call(method, query string, names ...string) *call {
	path := "/admin/v1/accounts"
	for _, name := range names {
		path += "/" + url.PathEscape(name)
	}
	call := a.client.newCallUnder(a.client.root, method, path, query)
	call.unsafe = method != fasthttp.MethodGet
	return call
}

func listAll[T any](ctx context.Context, a Admin, names ...string) (all []T, err error) {
	for page := (Page[T]{}); ; {
		page, err = fetchJSON[Page[T]](ctx, a.call(fasthttp.MethodGet, queryString("after", page.Next), names...))
		if err != nil {
			return nil, err
		}
		all = append(all, page.Items...)
		if page.Next == "" {
			return all, nil
		}
	}
}

const forced = "?mode=force"

// Accounts lists all that the key may see.
func (a Admin) Accounts(ctx context.Context) ([]Account, error) { return listAll[Account](ctx, a) }

// Account describes one.
func (a Admin) Account(ctx context.Context, name string) (Account, error) {
	return fetchJSON[Account](ctx, a.call(fasthttp.MethodGet, "", name))
}

// CreateAccount makes an account, with its default spool and no key.
func (a Admin) CreateAccount(ctx context.Context, name string, terms AccountChange) (Account, error) {
	return fetchJSON[Account](ctx, a.call(fasthttp.MethodPut, "", name).jsonBody(terms))
}

// UpdateAccount changes an account. A plan that would expire stored messages or
// delete copies of a spool is refused as "consent_needed", whose detail "drops" counts them.
func (a Admin) UpdateAccount(ctx context.Context, name string, change AccountChange) (Account, error) {
	return fetchJSON[Account](ctx, a.call(fasthttp.MethodPatch, "", name).jsonBody(change))
}

// ForceUpdateAccount is UpdateAccount with consent to what the new plan drops.
func (a Admin) ForceUpdateAccount(ctx context.Context, name string, change AccountChange) (Account, error) {
	return fetchJSON[Account](ctx, a.call(fasthttp.MethodPatch, forced, name).jsonBody(change))
}

// DeleteAccount revokes an account's keys, and removes it with all its messages.
func (a Admin) DeleteAccount(ctx context.Context, name string) error {
	return a.call(fasthttp.MethodDelete, forced, name).finish(ctx)
}

// Spools lists an account's.
func (a Admin) Spools(ctx context.Context, account string) ([]Spool, error) {
	return listAll[Spool](ctx, a, account, "spools")
}

// CreateSpool makes a spool with no queues.
func (a Admin) CreateSpool(ctx context.Context, account, name string) (Spool, error) {
	return fetchJSON[Spool](ctx, a.call(fasthttp.MethodPut, "", account, "spools", name))
}

// DeleteSpool removes a spool with all its messages, and revokes the keys that are bound to it.
func (a Admin) DeleteSpool(ctx context.Context, account, name string) error {
	return a.call(fasthttp.MethodDelete, forced, account, "spools", name).finish(ctx)
}

// Keys lists an account's, revoked ones too, without their secrets.
func (a Admin) Keys(ctx context.Context, account string) ([]Key, error) {
	return listAll[Key](ctx, a, account, "keys")
}

// CreateKey makes a key. From the first one on, every request needs a key.
func (a Admin) CreateKey(ctx context.Context, account string, terms KeyTerms) (Key, error) {
	return fetchJSON[Key](ctx, a.call(fasthttp.MethodPost, "", account, "keys").jsonBody(terms))
}

// RevokeKey ends a key at once and for good. The last operator key is refused.
func (a Admin) RevokeKey(ctx context.Context, account, id string) error {
	return a.call(fasthttp.MethodDelete, "", account, "keys", id).finish(ctx)
}
