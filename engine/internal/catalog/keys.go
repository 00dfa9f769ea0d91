package catalog

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// Role is what a key may do.
type Role string

// The roles are stored.
const (
	RoleAdmin       Role = "admin"
	RoleFull        Role = "full"
	RoleSendOnly    Role = "send-only"
	RoleReceiveOnly Role = "receive-only"
	RoleReadOnly    Role = "read-only"
	// These two need format 2.
	RoleWorker  Role = "worker"
	RoleMetrics Role = "metrics"
)

// Roles lists them all.
var Roles = []Role{RoleAdmin, RoleFull, RoleWorker, RoleSendOnly, RoleReceiveOnly, RoleReadOnly, RoleMetrics}

const (
	// maxKeys counts an account's revoked keys too, which are kept for good.
	maxKeys       = 10_000
	maxLabelBytes = 256
	maxPatterns   = 64
)

var (
	keyIDPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{3,64}$`)
	queuePattern = regexp.MustCompile(`^[A-Za-z0-9_:.*-]{1,256}$`)
	// SecretPattern is for the secret of a key, and of a cluster.
	SecretPattern = regexp.MustCompile(`^[!-~]{20,128}$`)
)

// NewCredentials returns a random id and secret for a key.
func NewCredentials() (id, secret string) {
	return "BK" + rand.Text()[:18], "bobbin_" + rand.Text() + rand.Text()[:7]
}

// Revoked reports whether the key has been stored without its secret.
func (k *Key) Revoked() bool { return k.Secret == "" }

// IsOperator reports whether the key can manage every account, for good.
func (k *Key) IsOperator() bool {
	return !k.Revoked() && k.Account == DefaultAccount && k.Role == RoleAdmin && k.ExpiresAt.IsZero()
}

// Format returns the oldest that can store the key. A node that ignored these terms would allow too much.
func (k *Key) Format() event.Format {
	if k.Role == RoleWorker || k.Role == RoleMetrics || k.Queues != "" || !k.ExpiresAt.IsZero() || k.OldSecret != "" {
		return event.Format2
	}
	return event.Format1
}

// CheckPatterns refuses those that a key of a role cannot have.
func CheckPatterns(role Role, patterns []string) error {
	switch bad := slices.IndexFunc(patterns, func(pattern string) bool { return !queuePattern.MatchString(pattern) }); {
	case len(patterns) > maxPatterns:
		return fault.New(fault.Invalid, "a key has at most %d patterns (fixed bound, scope: key)", maxPatterns)
	case bad >= 0:
		return fault.New(fault.Invalid, "a pattern is the name of a queue or a topic, with * for any run of characters, and not %.80q", patterns[bad])
	case len(patterns) > 0 && (role == RoleAdmin || role == RoleMetrics):
		return fault.New(fault.Invalid, "a key with the role %s cannot be kept to some queues", role)
	}
	return nil
}

// KeysOf lists an account's keys by id, revoked ones too.
func (s *Snapshot) KeysOf(account string) (keys []*Key) {
	for _, key := range s.Keys {
		if key.Account == account {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b *Key) int { return strings.Compare(a.ID, b.ID) })
	return keys
}

func (s *Snapshot) countKeys(matches func(*Key) bool) (count int) {
	for _, key := range s.Keys {
		if matches(key) {
			count++
		}
	}
	return count
}

// isLastOperator reports whether nobody could manage the server without the key.
func (s *Snapshot) isLastOperator(key *Key) bool {
	return key.IsOperator() && s.countKeys((*Key).IsOperator) == 1
}

func errLastOperator(id string) error {
	return fault.New(fault.Invalid, "key %s is the last operator key, and without it nobody could manage the server; first make another admin key of the account %q", id, DefaultAccount)
}

// keyWithDigest returns the key that has a secret or once had it, or nil.
func (s *Snapshot) keyWithDigest(digest [32]byte) *Key {
	for _, key := range s.Keys {
		if key.Digest == digest || (key.OldSecret != "" && sha256.Sum256([]byte(key.OldSecret)) == digest) {
			return key
		}
	}
	return nil
}

// DeclareKey stores a key, or brings the one with its id up to date, and returns
// the result. If the id has ever been revoked, or the secret revoked or replaced,
// nothing changes and the result is that revoked key.
func (c *Change) DeclareKey(key Key) (*Key, error) {
	key.Digest = sha256.Sum256([]byte(key.Secret))
	sameID, sameSecret := c.Base.Keys[key.ID], c.Base.keyWithDigest(key.Digest)
	for _, earlier := range []*Key{sameID, sameSecret} {
		if earlier != nil && earlier.Revoked() {
			return earlier, nil
		}
	}
	// In a rolling rotation, a node that has yet to be given the new secret must not end it.
	if sameID != nil && sameID.OldSecret == key.Secret && key.OldSecret == "" {
		key.Secret, key.Digest, key.OldSecret = sameID.Secret, sameID.Digest, sameID.OldSecret
	}
	if err := c.Base.checkKey(&key, sameID, sameSecret); err != nil {
		return nil, err
	}
	if err := c.Base.checkOldSecret(&key, sameID); err != nil {
		return nil, err
	}
	if sameID != nil {
		key.CreatedAt = sameID.CreatedAt
	}
	if sameID == nil || key != *sameID {
		c.Put(key)
	}
	if sameID != nil {
		for _, secret := range []string{sameID.Secret, sameID.OldSecret} {
			if secret != "" && secret != key.Secret && secret != key.OldSecret {
				c.Put(replacedSecret(sameID, secret))
			}
		}
	}
	return &key, nil
}

// checkOldSecret drops one that has been replaced already, so that a node which still
// declares it cannot bring it back.
func (s *Snapshot) checkOldSecret(key, sameID *Key) error {
	if key.OldSecret == "" {
		return nil
	}
	switch holder := s.keyWithDigest(sha256.Sum256([]byte(key.OldSecret))); {
	case !SecretPattern.MatchString(key.OldSecret):
		return fault.New(fault.Invalid, "a key's old secret must be 20 to 128 ASCII characters, without spaces (fixed bound, scope: key)")
	case key.OldSecret == key.Secret || (holder != nil && holder.Revoked()):
		key.OldSecret = ""
	case holder != nil && holder != sameID:
		return fault.New(fault.Invalid, "the old secret of key %q is another key's", key.ID)
	}
	return nil
}

// replacedSecret returns the record that keeps a key's secret from being
// declared again. It is an ordinary revoked key, so nodes of format 1 obey it too.
// The dot keeps its id apart from any that a user can choose.
func replacedSecret(key *Key, secret string) Key {
	digest := sha256.Sum256([]byte(secret))
	return Key{ID: fmt.Sprintf("%s.%x", key.ID, digest[:8]), CreatedAt: key.CreatedAt, Digest: digest}
}

func (s *Snapshot) checkKey(key, sameID, sameSecret *Key) error {
	switch {
	case !keyIDPattern.MatchString(key.ID):
		return fault.New(fault.Invalid, "a key's id must match %s (fixed bound, scope: key)", keyIDPattern)
	case !SecretPattern.MatchString(key.Secret):
		return fault.New(fault.Invalid, "a key's secret must be 20 to 128 ASCII characters, without spaces (fixed bound, scope: key)")
	case !slices.Contains(Roles, key.Role):
		return fault.New(fault.Invalid, "a key's role must be one of %v, not %.40q", Roles, key.Role)
	case len(key.Label) > maxLabelBytes:
		return fault.New(fault.Invalid, "a key's label is at most %d bytes (fixed bound, scope: key)", maxLabelBytes)
	case key.Role == RoleAdmin && key.Spool != "":
		return fault.New(fault.Invalid, "an admin key makes other keys, so it cannot be bound to one spool")
	case key.Role == RoleMetrics && (key.Account != DefaultAccount || key.Spool != ""):
		return fault.New(fault.Invalid, "metrics cover the whole server, so their key must be of the account %q, and bound to no spool", DefaultAccount)
	case sameID != nil && sameID.Account != key.Account:
		return fault.New(fault.Invalid, "a key of another account has the id %q", key.ID)
	case sameSecret != nil && sameSecret != sameID:
		return fault.New(fault.Invalid, "key %q has the same secret as another key", key.ID)
	case sameID != nil && !key.IsOperator() && s.isLastOperator(sameID):
		return errLastOperator(key.ID)
	case sameID == nil && s.countKeys(func(other *Key) bool { return other.Account == key.Account }) >= maxKeys:
		return fault.New(fault.Invalid, "the account has had its maximum of %d keys (fixed bound, scope: account)", maxKeys)
	}
	_, err := s.Spool(key.Account, cmp.Or(key.Spool, DefaultSpool))
	return err
}

// RevokeKey revokes one of an account's keys, unless it is the last operator key.
func (c *Change) RevokeKey(account, id string) error {
	key := c.Base.Keys[id]
	if key == nil || key.Account != account {
		return fault.New(fault.KeyNotFound, "the account has no key with that id")
	}
	if c.Base.isLastOperator(key) {
		return errLastOperator(id)
	}
	c.Revoke(*key)
	return nil
}

// KeepDeclared replaces a node's earlier lists of declared keys with a new one,
// and revokes the keys that have been dropped. The last operator key is spared,
// and stays listed so that a later start revokes it once there is another.
func (c *Change) KeepDeclared(earlier []Declared, now Declared) (revoked, spared []string) {
	operators := c.Base.countKeys((*Key).IsOperator)
	for _, list := range earlier {
		for _, id := range list.Keys {
			key := c.Base.Keys[id]
			switch {
			case key == nil || key.Revoked() || slices.Contains(now.Keys, id):
				continue
			case key.IsOperator() && operators == 1:
				spared = append(spared, id)
				continue
			case key.IsOperator():
				operators--
			}
			c.Revoke(*key)
			revoked = append(revoked, id)
		}
	}

	now.Keys = slices.Concat(now.Keys, spared)
	slices.Sort(now.Keys)
	if len(earlier) == 1 && earlier[0].Node == now.Node && slices.Equal(earlier[0].Keys, now.Keys) {
		return revoked, spared
	}
	for _, list := range earlier {
		c.Remove(list)
	}
	if len(now.Keys) > 0 {
		c.Put(now)
	}
	return revoked, spared
}
