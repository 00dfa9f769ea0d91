package catalog

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"
)

// Record is an Account, a Key or a Spool. Their JSON is stored, and a release
// refuses a kind or a member that it does not know.
type Record interface{ identity() (kind, id string) }

// Account is a tenant.
type Account struct {
	Name   string `json:"name"`
	Number string `json:"number"`
	Plan   string `json:"plan"`
	Status string `json:"status"`
	// Deleted is set until its keys are revoked and its spools are gone.
	Deleted bool `json:"deleted,omitzero"`
}

// Key keeps its secret in the clear, as checking a signature needs it. A revoked
// key keeps only its digest, so that it can never be declared again. It has
// no Account once that is deleted.
type Key struct {
	ID        string    `json:"id"`
	Account   string    `json:"account"`
	Spool     string    `json:"spool,omitzero"`
	Role      string    `json:"role"`
	Label     string    `json:"label,omitzero"`
	CreatedAt time.Time `json:"createdAt"`
	Secret    string    `json:"secret,omitzero"`
	Digest    [32]byte  `json:"digest"`
}

// Spool gives a spool its directory. That is a number and not its name, since
// names differ by case and file systems may not.
type Spool struct {
	Account string `json:"account"`
	Name    string `json:"name"`
	Number  uint64 `json:"number"`
	// Deleted is set until its files are gone.
	Deleted bool `json:"deleted,omitzero"`
}

func (a Account) identity() (kind, id string) { return "account", a.Name }
func (k Key) identity() (kind, id string)     { return "key", k.ID }
func (s Spool) identity() (kind, id string)   { return "spool", s.Account + "/" + s.Name }

// Contents is all that a catalog holds.
type Contents struct {
	Accounts []Account
	Keys     []Key
	Spools   []Spool
}

func (c *Contents) add(kind string, text []byte) error {
	switch kind {
	case "account":
		return decodeInto(&c.Accounts, text)
	case "key":
		return decodeInto(&c.Keys, text)
	case "spool":
		return decodeInto(&c.Spools, text)
	}
	return errors.ErrUnsupported
}

func decodeInto[R Record](list *[]R, text []byte) error {
	var record R
	err := json.Unmarshal(text, &record, json.RejectUnknownMembers(true))
	*list = append(*list, record)
	return err
}
