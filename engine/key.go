package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
)

// Role is what a key may do. The engine only records it.
type Role string

// The roles. docs/security.md says what each allows.
const (
	RoleAdmin       Role = "admin"
	RoleFull        Role = "full"
	RoleSendOnly    Role = "send-only"
	RoleReceiveOnly Role = "receive-only"
	RoleReadOnly    Role = "read-only"
)

var roles = []Role{RoleAdmin, RoleFull, RoleSendOnly, RoleReceiveOnly, RoleReadOnly}

const (
	// maxKeys counts the revoked ones, which are kept for good.
	maxKeys       = 10_000
	maxLabelBytes = 256
)

var (
	keyIDPattern  = regexp.MustCompile(`^[A-Za-z0-9_-]{3,64}$`)
	secretPattern = regexp.MustCompile(`^[!-~]{20,128}$`)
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

// Key is a key that was good when it was looked up.
type Key struct {
	record  catalog.Key
	account *Account
	// ended is set once it is revoked, or declared anew on other terms.
	ended atomic.Bool
}

// Info describes the key.
func (k *Key) Info() KeyInfo {
	r := &k.record
	return KeyInfo{ID: r.ID, Role: Role(r.Role), Spool: r.Spool, Label: r.Label, CreatedAt: r.CreatedAt, Revoked: r.Secret == ""}
}

// Account returns the key's owner.
func (k *Key) Account() *Account { return k.account }

// Secret returns what a signature is checked with.
func (k *Key) Secret() string { return k.record.Secret }

// Valid reports whether the key is still good.
func (k *Key) Valid() bool { return !k.ended.Load() }

// HasKeys reports whether any key was ever made. Revoking keys does not undo that.
func (n *Node) HasKeys() bool { return n.hasKeys.Load() }

// KeyWithSecret returns nil unless a key that is not revoked has the secret. It
// goes by a digest, so its timing tells nothing of any secret.
func (n *Node) KeyWithSecret(secret []byte) *Key {
	return findKey(n, n.keysBySecret, sha256.Sum256(secret))
}

// KeyWithID returns nil unless a key that is not revoked has the id.
func (n *Node) KeyWithID(id string) *Key { return findKey(n, n.keys, id) }

func findKey[K comparable](n *Node, index map[K]*Key, by K) *Key {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if key := index[by]; key != nil && key.Valid() {
		return key
	}
	return nil
}

// Keys lists the account's, revoked ones too, ordered by id.
func (a *Account) Keys() (all []KeyInfo) {
	name := a.Info().Name
	a.node.mu.RLock()
	for _, key := range a.node.keys {
		if key.record.Account == name {
			all = append(all, key.Info())
		}
	}
	a.node.mu.RUnlock()
	slices.SortFunc(all, func(x, y KeyInfo) int { return strings.Compare(x.ID, y.ID) })
	return all
}

// CreateKey makes a key of the given role, spool and label, with a random id and
// secret. An account can have had 10,000.
func (a *Account) CreateKey(info KeyInfo) (created KeyInfo, secret string, err error) {
	info.ID, secret = newKeyCredentials()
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
func (a *Account) DeclareKey(info KeyInfo, secret string) (declared KeyInfo, err error) {
	err = a.change(func(change *catalog.Change) error {
		record := catalog.Key{
			ID: info.ID, Account: a.Info().Name, Spool: info.Spool, Role: string(info.Role), Label: info.Label,
			CreatedAt: a.node.options.Clock.Wall().UTC(), Secret: secret, Digest: sha256.Sum256([]byte(secret)),
		}
		sameID, sameSecret := a.node.keys[info.ID], a.node.keysBySecret[record.Digest]
		for _, earlier := range []*Key{sameID, sameSecret} {
			if earlier != nil && earlier.Info().Revoked {
				declared = earlier.Info()
				return nil
			}
		}
		if err := a.checkKey(info, secret, sameID, sameSecret); err != nil {
			return err
		}
		if sameID != nil {
			record.CreatedAt = sameID.record.CreatedAt
		}
		declared = (&Key{record: record}).Info()
		if sameID == nil || record != sameID.record {
			change.Put(record)
		}
		if sameID != nil && sameID.record.Digest != record.Digest {
			change.Put(replacedSecret(sameID.record))
		}
		return nil
	})
	if err != nil {
		return KeyInfo{}, err
	}
	return declared, nil
}

// replacedSecret returns the record that keeps a key's present secret from being
// declared again. It is an ordinary revoked key, so nodes of format 1 obey it too.
// The dot keeps its id apart from any that a user can choose.
func replacedSecret(key catalog.Key) catalog.Key {
	return catalog.Key{ID: fmt.Sprintf("%s.%x", key.ID, key.Digest[:8]), CreatedAt: key.CreatedAt, Digest: key.Digest}
}

// isOperator reports whether the key can manage every account.
func (k *Key) isOperator() bool {
	return k.Valid() && k.record.Account == DefaultAccount && Role(k.record.Role) == RoleAdmin
}

// operatorKeys counts those that are good. It is called under either of the view's mutexes.
func (n *Node) operatorKeys() (count int) {
	for _, key := range n.keys {
		if key.isOperator() {
			count++
		}
	}
	return count
}

func (n *Node) isLastOperator(key *Key) bool { return key.isOperator() && n.operatorKeys() == 1 }

func errLastOperator(id string) error {
	return fault.New(fault.Invalid, "key %s is the last operator key, and without it nobody could manage the server; first make another admin key of the account %q", id, DefaultAccount)
}

func (a *Account) checkKey(info KeyInfo, secret string, sameID, sameSecret *Key) error {
	switch {
	case !keyIDPattern.MatchString(info.ID):
		return fault.New(fault.Invalid, "a key's id must match %s (fixed bound, scope: key)", keyIDPattern)
	case !secretPattern.MatchString(secret):
		return fault.New(fault.Invalid, "a key's secret must be 20 to 128 ASCII characters, without spaces (fixed bound, scope: key)")
	case !slices.Contains(roles, info.Role):
		return fault.New(fault.Invalid, "a key's role must be one of %v, not %.40q", roles, info.Role)
	case len(info.Label) > maxLabelBytes:
		return fault.New(fault.Invalid, "a key's label is at most %d bytes (fixed bound, scope: key)", maxLabelBytes)
	case info.Role == RoleAdmin && info.Spool != "":
		return fault.New(fault.Invalid, "an admin key makes other keys, so it cannot be bound to one spool")
	case sameID != nil && sameID.account != a:
		return fault.New(fault.Invalid, "a key of another account has the id %q", info.ID)
	case sameSecret != nil && sameSecret != sameID:
		return fault.New(fault.Invalid, "key %q has the same secret as another key", info.ID)
	case sameID != nil && info.Role != RoleAdmin && a.node.isLastOperator(sameID):
		return errLastOperator(info.ID)
	case sameID == nil && len(a.Keys()) >= maxKeys:
		return fault.New(fault.Invalid, "the account has had its maximum of %d keys (fixed bound, scope: account)", maxKeys)
	}
	_, err := a.Spool(cmp.Or(info.Spool, DefaultSpool))
	return err
}

// RevokeKey ends a key at once and for good, on every node that can be reached.
// Revoking it again does nothing. If that cannot be stored, this node stops
// taking the key all the same. The last operator key, which is an admin key of
// the default account, is refused.
func (a *Account) RevokeKey(id string) error {
	err := a.change(func(change *catalog.Change) error {
		key := a.node.keys[id]
		if key == nil || key.record.Account != a.Info().Name {
			return fault.New(fault.KeyNotFound, "the account has no key with that id")
		}
		if a.node.isLastOperator(key) {
			return errLastOperator(id)
		}
		change.Revoke(key.record)
		return nil
	})
	if kind := fault.KindOf(err); kind != fault.Unavailable && kind != fault.Unconfirmed {
		return err
	}
	a.node.mu.Lock()
	defer a.node.mu.Unlock()
	if key := a.node.keys[id]; key != nil && key.account == a {
		if a.node.isLastOperator(key) {
			return err
		}
		key.ended.Store(true)
	}
	return fault.New(fault.Unconfirmed, "this node refuses key %.64s from now on, but may take it after a restart; revoke it again: %v", id, err)
}
