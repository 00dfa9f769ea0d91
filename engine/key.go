package engine

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"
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
	RoleWorker      = catalog.RoleWorker
	RoleMetrics     = catalog.RoleMetrics
	RoleSendOnly    = catalog.RoleSendOnly
	RoleReceiveOnly = catalog.RoleReceiveOnly
	RoleReadOnly    = catalog.RoleReadOnly
)

// Roles lists them all.
func Roles() []Role { return slices.Clone(catalog.Roles) }

// CheckPatterns refuses a KeyInfo's Queues that a key of the role cannot have.
func CheckPatterns(role Role, patterns []string) error { return catalog.CheckPatterns(role, patterns) }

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
	// Queues, unless it is empty, has the names of the only queues and topics that it may
	// use: up to 64, with * for any run of characters. The engine only records them.
	Queues []string
	// ExpiresAt is zero for a key that lasts until it is revoked.
	ExpiresAt time.Time
	// LastUsedAt is set only by Account.Keys. Uses through other nodes show up to 10 minutes late.
	LastUsedAt time.Time
}

func newKeyInfo(k *catalog.Key) KeyInfo {
	info := KeyInfo{ID: k.ID, Role: k.Role, Spool: k.Spool, Label: k.Label, CreatedAt: k.CreatedAt, Revoked: k.Revoked(), ExpiresAt: k.ExpiresAt}
	if k.Queues != "" {
		info.Queues = strings.Split(k.Queues, ",")
	}
	return info
}

// Key is a key that was good when it was looked up.
type Key struct {
	record  *catalog.Key
	info    KeyInfo
	account *Account
	// ended is set once it is revoked, or declared anew on other terms.
	ended atomic.Bool
	// usedAt is in seconds since 1970.
	usedAt atomic.Int64
}

// Info describes the key. The caller must not change its Queues.
func (k *Key) Info() KeyInfo { return k.info }

// Role is Info().Role.
func (k *Key) Role() Role { return k.info.Role }

// Patterns is Info().Queues.
func (k *Key) Patterns() []string { return k.info.Queues }

// Account returns the key's owner.
func (k *Key) Account() *Account { return k.account }

// Secret returns what a signature is checked with.
func (k *Key) Secret() string { return k.record.Secret }

// OldSecret returns one that the key takes as well, or "".
func (k *Key) OldSecret() string { return k.record.OldSecret }

// Valid reports whether the key is still good.
func (k *Key) Valid() bool {
	return !k.ended.Load() && (k.info.ExpiresAt.IsZero() || k.account.node.Clock().Wall().Before(k.info.ExpiresAt))
}

// HasKeys reports whether any key was ever made. Revoking keys does not undo that.
func (n *Node) HasKeys() bool { return len(n.index.Load().keys) > 0 }

// KeyWithSecret returns nil unless a key that is not revoked has the secret. It
// goes by a digest, so its timing tells nothing of any secret.
func (n *Node) KeyWithSecret(secret []byte) *Key {
	return ifValid(n.index.Load().keysByDigest[sha256.Sum256(secret)])
}

// KeyWithID returns nil unless a key that is not revoked has the id.
func (n *Node) KeyWithID(id string) *Key { return ifValid(n.index.Load().keys[id]) }

// KeyTag stands for a key's id in less room.
type KeyTag [8]byte

// Tag returns the key's.
func (k *Key) Tag() KeyTag { return tagOf(k.info.ID) }

func tagOf(id string) KeyTag {
	sum := sha256.Sum256([]byte(id))
	return KeyTag(sum[:])
}

// KeyWithTag is KeyWithID for a tag.
func (n *Node) KeyWithTag(tag KeyTag) *Key { return ifValid(n.index.Load().keysByTag[tag]) }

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
		info := newKeyInfo(key)
		info.LastUsedAt = a.node.lastUse(key.ID)
		all = append(all, info)
	}
	return all
}

// CreateKey makes a key of the given terms, with a random id and
// secret. An account can have had 10,000.
func (a *Account) CreateKey(info KeyInfo) (created KeyInfo, secret string, err error) {
	if !info.ExpiresAt.IsZero() && !info.ExpiresAt.After(a.node.Clock().Wall()) {
		return KeyInfo{}, "", fault.New(fault.Invalid, "a key must expire in the future")
	}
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
	return a.DeclareRotatingKey(info, secret, "")
}

// DeclareRotatingKey is DeclareKey for a key that also takes an old secret, until it is declared without.
func (a *Account) DeclareRotatingKey(info KeyInfo, secret, oldSecret string) (KeyInfo, error) {
	key := catalog.Key{
		ID: info.ID, Account: a.ref.Name, Spool: info.Spool, Role: info.Role, Label: info.Label, CreatedAt: a.node.Clock().Wall().UTC(),
		Secret: secret, OldSecret: oldSecret, Queues: strings.Join(info.Queues, ","), ExpiresAt: info.ExpiresAt.UTC(),
	}
	if err := cmp.Or(CheckPatterns(info.Role, info.Queues), a.node.host.Format().Require(key.Format(), "a key on these terms")); err != nil {
		return KeyInfo{}, err
	}
	var declared *catalog.Key
	err := a.change(func(change *catalog.Change) (err error) {
		declared, err = change.DeclareKey(key)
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
