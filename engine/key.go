package engine

import (
	"crypto/sha256"
	"sync/atomic"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
)

// Role is what a key may do. The engine only records it.
type Role = catalog.Role

// The roles. docs/security.md says what each allows.
const (
	RoleAdmin       = catalog.RoleAdmin
	RoleFull        = catalog.RoleFull
	RoleSendOnly    = catalog.RoleSendOnly
	RoleReceiveOnly = catalog.RoleReceiveOnly
	RoleReadOnly    = catalog.RoleReadOnly
)

// KeyInfo describes a key, without its secret.
type KeyInfo struct {
	// ID is public: 3 to 64 letters, digits, underscores and hyphens.
	ID   string
	Role Role
	// Spool is the one that it is bound to, or empty for the whole account.
	Spool string
	// Label is for people: up to 256 bytes.
	Label     string
	CreatedAt time.Time
	Revoked   bool
}

func newKeyInfo(k *catalog.Key) KeyInfo {
	return KeyInfo{ID: k.ID, Role: k.Role, Spool: k.Spool, Label: k.Label, CreatedAt: k.CreatedAt, Revoked: k.Revoked()}
}

// Key is a key that was good when it was looked up.
type Key struct {
	record  *catalog.Key
	account *Account
	// ended is set once it is revoked, or declared anew on other terms.
	ended atomic.Bool
}

// Info describes the key.
func (k *Key) Info() KeyInfo { return newKeyInfo(k.record) }

// Account returns the key's owner.
func (k *Key) Account() *Account { return k.account }

// Secret returns what a signature is checked with.
func (k *Key) Secret() string { return k.record.Secret }

// Valid reports whether the key is still good.
func (k *Key) Valid() bool { return !k.ended.Load() }

// HasKeys reports whether any key was ever made. Revoking keys does not undo that.
func (n *Node) HasKeys() bool { return len(n.index.Load().keys) > 0 }

// KeyWithSecret returns nil unless a key that is not revoked has the secret. It
// goes by a digest, so its timing tells nothing of any secret.
func (n *Node) KeyWithSecret(secret []byte) *Key {
	return ifValid(n.index.Load().keysByDigest[sha256.Sum256(secret)])
}

// KeyWithID returns nil unless a key that is not revoked has the id.
func (n *Node) KeyWithID(id string) *Key { return ifValid(n.index.Load().keys[id]) }

func ifValid(key *Key) *Key {
	if key == nil || !key.Valid() {
		return nil
	}
	return key
}

// Keys lists the account's, revoked ones too, ordered by id.
func (a *Account) Keys() (all []KeyInfo) {
	view := a.node.host.View()
	if _, err := view.Account(a.ref); err != nil { // Any keys of that name are a later account's.
		return nil
	}
	for _, key := range view.KeysOf(a.ref.Name) {
		all = append(all, newKeyInfo(key))
	}
	return all
}

// CreateKey makes a key of the given role, spool and label, with a random id and
// secret. An account can have had 10,000.
func (a *Account) CreateKey(info KeyInfo) (created KeyInfo, secret string, err error) {
	info.ID, secret = catalog.NewCredentials()
	created, err = a.DeclareKey(info, secret)
	if err != nil {
		return KeyInfo{}, "", err
	}
	return created, secret, nil
}

// DeclareKey makes a key with a chosen id and secret, or brings the one with that
// id up to date. A secret is 20 to 128 ASCII characters, without spaces. If the id
// has ever been revoked, or the secret revoked or replaced, nothing changes and
// the result says Revoked.
func (a *Account) DeclareKey(info KeyInfo, secret string) (KeyInfo, error) {
	var declared *catalog.Key
	err := a.change(func(change *catalog.Change) (err error) {
		declared, err = change.DeclareKey(catalog.Key{
			ID: info.ID, Account: a.ref.Name, Spool: info.Spool, Role: info.Role, Label: info.Label,
			CreatedAt: a.node.Clock().Wall().UTC(), Secret: secret,
		})
		return err
	})
	if err != nil {
		return KeyInfo{}, err
	}
	return newKeyInfo(declared), nil
}

// RevokeKey ends a key at once and for good, on every node that can be reached.
// Revoking it again does nothing. If that cannot be stored, this node stops
// taking the key all the same. The last operator key, which is an admin key of
// the default account, is refused.
func (a *Account) RevokeKey(id string) error {
	err := a.change(func(change *catalog.Change) error { return change.RevokeKey(a.ref.Name, id) })
	if kind := fault.KindOf(err); kind != fault.Unavailable && kind != fault.Unconfirmed {
		return err
	}
	index := a.node.index.Load()
	if key := index.keys[id]; key != nil && key.account == a {
		if index.isLastOperator(key) {
			return err
		}
		key.ended.Store(true)
	}
	return fault.New(fault.Unconfirmed, "this node refuses key %.64s from now on, but may take it after a restart; revoke it again: %v", id, err)
}

// isLastOperator is the catalog's rule for the keys that this node still takes.
func (x *index) isLastOperator(key *Key) bool {
	isOperator := func(k *Key) bool { return k.Valid() && k.record.IsOperator() }
	for _, other := range x.keys {
		if other != key && isOperator(other) {
			return false
		}
	}
	return isOperator(key)
}
