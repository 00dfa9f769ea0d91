// Package sigv4 verifies AWS Signature Version 4 on requests to a service, whether it
// comes in the Authorization header or in a presigned URL.
package sigv4

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

// KeyID returns the access key that a request claims, from its head alone, or "".
func KeyID(header *fasthttp.RequestHeader) string {
	_, query, _ := splitTarget(header) // Saying what is wrong is left to Verify.
	c, _ := readAuthorization(header, query)
	return c.keyID
}

// Service returns the one that a request claims to be signed for, from its head alone, or "".
func Service(header *fasthttp.RequestHeader) string {
	_, query, _ := splitTarget(header)
	c, _ := readAuthorization(header, query)
	parts := strings.Split(c.scope, "/")
	return parts[max(0, len(parts)-2)]
}

// Verifier checks signatures. Its zero value is ready, and safe for concurrent use.
type Verifier struct {
	// PathPrefix, such as "/mq", is what a proxy may have cut from a request's
	// path after the client signed it.
	PathPrefix string

	cache keyCache
}

// Verify returns the access key id, or an *Error. SecretsOf returns "" for each secret that a key lacks.
func (v *Verifier) Verify(request *fasthttp.Request, service string, now time.Time, secretsOf func(keyID string) (secret, oldSecret string)) (keyID string, err error) {
	path, query, err := splitTarget(&request.Header)
	if err != nil {
		return "", err
	}
	c, err := readAuthorization(&request.Header, query)
	if err != nil {
		return "", err
	}
	if err := c.check(&request.Header, service, now); err != nil {
		return "", err
	}
	secret, oldSecret := secretsOf(c.keyID)
	if secret == "" {
		return "", unknownKey()
	}
	if c.presigned {
		query.Del("X-Amz-Signature")
	}

	s := scratches.Get().(*scratch)
	defer s.release()
	// A presigned request's body is hashed like any other, so a link that was
	// signed without a body accepts none.
	bodyHash := sha256.Sum256(request.Body())
	signedWith := func(secret string) bool {
		from := derivation{secret: secret, scope: c.scope}
		key, cached := v.cache.find(from)
		if !cached {
			key = from.derive()
		}
		signedFor := func(path []byte) bool {
			s.text = appendCanonicalRequest(s.text[:0], request, path, query, c.signedHeaders, bodyHash)
			s.text = appendStringToSign(s.text[:0], &c, sha256.Sum256(s.text))
			return s.isSignedBy(key, c.signature)
		}
		signed := signedFor(path) || slices.ContainsFunc(v.pathsBeforeProxy(path), signedFor)
		if signed && !cached { // Only a verified key is kept, so forged requests cannot push others out.
			v.cache.keep(from, key)
		}
		return signed
	}
	if !signedWith(secret) && (oldSecret == "" || !signedWith(oldSecret)) {
		return "", mismatch("the signature is not that of this request: the secret key is wrong, or the method, path, query, signed headers or body changed after signing")
	}
	return c.keyID, nil
}

// pathsBeforeProxy returns the paths that become the given one when the prefix is cut.
func (v *Verifier) pathsBeforeProxy(path []byte) [][]byte {
	if v.PathPrefix == "" {
		return nil
	}
	whole := append([]byte(v.PathPrefix), path...)
	if string(path) == "/" {
		return [][]byte{whole, []byte(v.PathPrefix)}
	}
	return [][]byte{whole}
}

const maxPooledText = 16 << 10

type scratch struct {
	text []byte
	mac  [sha256.Size]byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (s *scratch) isSignedBy(key *signingKey, signature []byte) bool {
	var expected [2 * sha256.Size]byte
	hex.Encode(expected[:], key.appendSignature(s.mac[:0], s.text))
	return hmac.Equal(expected[:], signature)
}

func (s *scratch) release() {
	if cap(s.text) <= maxPooledText {
		scratches.Put(s)
	}
}
