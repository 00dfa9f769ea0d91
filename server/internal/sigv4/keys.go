package sigv4

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"
	"strings"
	"sync"
)

const maxCachedKeys = 1024

// derivation is all that a signing key depends on. The cache is keyed by it, and
// not by a key's id, so a secret that has been replaced cannot go on working.
type derivation struct{ secret, scope string }

// signingKey pools keyed HMACs, which cost more to set up than to use.
type signingKey struct{ macs sync.Pool }

func (d derivation) derive() *signingKey {
	key := []byte("AWS4" + d.secret)
	for part := range strings.SplitSeq(d.scope, "/") {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return &signingKey{macs: sync.Pool{New: func() any { return hmac.New(sha256.New, key) }}}
}

func (k *signingKey) appendSignature(dst, text []byte) []byte {
	mac := k.macs.Get().(hash.Hash)
	defer k.macs.Put(mac)
	mac.Reset()
	mac.Write(text)
	return mac.Sum(dst)
}

type keyCache struct {
	mu   sync.RWMutex
	keys map[derivation]*signingKey
}

func (c *keyCache) find(d derivation) (key *signingKey, found bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	key, found = c.keys[d]
	return key, found
}

// keep makes room by dropping an arbitrary key: one still in use is soon back.
func (c *keyCache) keep(d derivation, key *signingKey) {
	d.scope = strings.Clone(d.scope) // It is a substring, which would keep the whole header in memory.
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.keys == nil {
		c.keys = map[derivation]*signingKey{}
	}
	for other := range c.keys {
		if len(c.keys) < maxCachedKeys {
			break
		}
		delete(c.keys, other)
	}
	c.keys[d] = key
}
