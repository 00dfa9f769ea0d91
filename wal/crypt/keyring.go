package crypt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

const keyBytes = 32

// ErrKey is wrapped by every failure that a wrong or missing key causes. None is damage.
var ErrKey = errors.New("the data is encrypted")

var (
	errNoMasterKey = fmt.Errorf("%w, and no master key is given; set BOBBIN_MASTER_KEY", ErrKey)
	errNoDataKey   = fmt.Errorf("%w with a data key that is not in the file %s, which is missing, out of date or another directory's", ErrKey, keyringName)
)

// MasterKeys are the operator's keys, each of 64 hex digits. The zero value is none.
type MasterKeys struct {
	// Current encrypts the keyring. Old only opens one, during a rotation.
	Current, Old string
}

// Check reports a key of the wrong form. Its error never shows a key.
func (m MasterKeys) Check() error {
	if m.Current == "" && m.Old != "" {
		return errors.New("an old master key is given, but no master key to replace it")
	}
	for _, key := range []string{m.Current, m.Old} {
		if raw, err := hex.DecodeString(key); key != "" && (err != nil || len(raw) != keyBytes) {
			return errors.New("a master key is 64 hex digits; make one with `openssl rand -hex 32`")
		}
	}
	return nil
}

// masterKey has passed MasterKeys.Check.
type masterKey string

func (m masterKey) derive(purpose string) []byte {
	raw, _ := hex.DecodeString(string(m))
	return must(hkdf.Key(sha256.New, raw, nil, purpose, keyBytes))
}

func (m masterKey) fingerprint() string {
	return hex.EncodeToString(m.derive("bobbin fingerprint")[:4])
}

func (m masterKey) cipher() cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(m.derive("bobbin keyring")))))
}

func newCipher(dataKey, salt []byte) cipher.AEAD {
	return must(cipher.NewGCM(must(aes.NewCipher(must(hkdf.Key(sha256.New, dataKey, salt, "bobbin run", keyBytes))))))
}

func idOf(dataKey []byte) uint32 {
	return binary.LittleEndian.Uint32(must(hkdf.Key(sha256.New, dataKey, nil, "bobbin key id", 4)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("crypt: the standard library refuses a key of a fixed size: %v", err))
	}
	return value
}

func newDataKey() []byte {
	key := make([]byte, keyBytes)
	_, _ = rand.Read(key) // It never fails.
	return key
}

// Keyring holds data keys, and encrypts with the last. It is safe for concurrent use.
type Keyring struct {
	dataKeys [][]byte
	master   masterKey
	wrapped  Wrapped

	// run names this process's key, and boxes counts its uses.
	run    runID
	cipher cipher.AEAD
	boxes  atomic.Uint64
	// earlierRuns has a cipher.AEAD for each other runID that has been read.
	earlierRuns sync.Map
}

// Wrapped is a keyring as it is stored.
type Wrapped struct {
	// MasterKey is the fingerprint of the key that opens it.
	MasterKey string `json:"masterKey"`
	DataKeys  []byte `json:"dataKeys"`
}

func newKeyring(dataKeys ...[]byte) *Keyring {
	k := &Keyring{dataKeys: dataKeys}
	last := dataKeys[len(dataKeys)-1]
	k.run.setDataKey(idOf(last))
	_, _ = rand.Read(k.run.salt()) // It never fails.
	k.cipher = newCipher(last, k.run.salt())
	return k
}

// extend returns a keyring under a master key, with a new data key after some others.
func extend(master masterKey, dataKeys [][]byte) *Keyring {
	k := newKeyring(append(dataKeys, newDataKey())...)
	k.master = master
	k.wrapped = Wrapped{master.fingerprint(), master.cipher().Seal(nil, nil, bytes.Join(k.dataKeys, nil), nil)}
	return k
}

// Unwrap opens a keyring. If that takes the old master key, the result is under the
// current one, and has a new data key.
func (m MasterKeys) Unwrap(w Wrapped) (*Keyring, error) {
	if err := m.Check(); err != nil {
		return nil, err
	}
	if m.Current == "" {
		return nil, errNoMasterKey
	}
	current := masterKey(m.Current)
	for _, master := range []masterKey{current, masterKey(m.Old)} {
		if master == "" {
			break
		}
		joined, err := master.cipher().Open(nil, nil, w.DataKeys, nil)
		if err != nil || len(joined) == 0 {
			continue
		}
		dataKeys := slices.Collect(slices.Chunk(joined, keyBytes))
		if master != current {
			return extend(current, dataKeys), nil
		}
		k := newKeyring(dataKeys...)
		k.master, k.wrapped = master, w
		return k, nil
	}
	return nil, fmt.Errorf("%w under another master key: it needs the one with fingerprint %.8s, and was given %s", ErrKey, w.MasterKey, current.fingerprint())
}

// Wrapped returns the keyring under its master key.
func (k *Keyring) Wrapped() Wrapped { return k.wrapped }

// Fingerprint tells the master key from others, and reveals nothing of it. It is empty for a nil keyring.
func (k *Keyring) Fingerprint() string {
	if k == nil {
		return ""
	}
	return k.wrapped.MasterKey
}

// Loan lets a program that lacks the master key write a stream which only that key opens.
type Loan struct {
	DataKey []byte
	Wrapped Wrapped
}

// Lend makes a data key that is used for nothing else.
func (k *Keyring) Lend() Loan {
	lent := extend(k.master, nil)
	return Loan{lent.dataKeys[0], lent.wrapped}
}
