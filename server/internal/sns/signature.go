package sns

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	_ "crypto/sha1" // SignatureVersion 1 is defined with it.
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
)

// CertificatePath is where anyone can fetch the certificate that notifications are signed under.
const CertificatePath = "/SimpleNotificationService.pem"

// signer has the key that all the nodes of a server share. It is made when it is first needed.
type signer struct {
	node   *engine.Node
	loaded atomic.Pointer[tls.Certificate]
}

var errNoSigningKey = errors.New("this node has yet to get the key that signs notifications")

func (s *signer) load(mayCreate bool) (*tls.Certificate, error) {
	if loaded := s.loaded.Load(); loaded != nil {
		return loaded, nil
	}
	create := newSigningKey
	if !mayCreate {
		create = nil
	}
	stored, err := s.node.SharedSecret("sns signing key", create)
	if err != nil || stored == "" {
		return nil, cmp.Or(err, errNoSigningKey)
	}
	pair, err := tls.X509KeyPair([]byte(stored), []byte(stored))
	if err == nil {
		s.loaded.Store(&pair)
	}
	return &pair, err
}

// newSigningKey returns a key and its self-signed certificate, as PEM. Neither step can fail with these fixed inputs.
func newSigningKey() string {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Bobbin notifications"}, KeyUsage: x509.KeyUsageDigitalSignature,
		NotBefore: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), NotAfter: time.Date(2220, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	certificate, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return string(certificatePEM(certificate)) + string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// Certificate returns nil until the server has signed anything.
func (api *API) Certificate() []byte {
	pair, err := api.signer.load(false)
	if err != nil {
		return nil
	}
	return certificatePEM(pair.Certificate[0])
}

// Sign adds a signature to a notification that a queue has had from one of a spool's topics.
func (api *API) Sign(spool *engine.Spool, n *engine.Notification) error {
	_, topic, _ := parseTopicARN(n.TopicARN)
	config, _ := spool.TopicConfig(uninterrupted, topic) // A topic that has gone has the default version.
	return api.signer.sign(n, config.Properties, true)
}

func (s *signer) sign(n *engine.Notification, topic engine.Properties, mayCreate bool) error {
	pair, err := s.load(mayCreate)
	if err != nil {
		return err
	}
	version := cmp.Or(topic.Get(property("SignatureVersion")), "1")
	hash := map[string]crypto.Hash{"1": crypto.SHA1, "2": crypto.SHA256}[version]
	digest := hash.New()
	signed := [][2]string{
		{"Message", n.Message}, {"MessageId", n.MessageID}, {"Subject", n.Subject}, {"SubscribeURL", n.SubscribeURL},
		{"Timestamp", n.Timestamp}, {"Token", n.Token}, {"TopicArn", n.TopicARN}, {"Type", n.Type},
	}
	for _, field := range signed {
		if field[1] != "" {
			_, _ = io.WriteString(digest, strings.Join(field[:], "\n")+"\n") // It never fails.
		}
	}
	signature, err := pair.PrivateKey.(crypto.Signer).Sign(rand.Reader, digest.Sum(nil), hash)
	if err == nil {
		n.SignatureVersion, n.Signature, n.SigningCertURL = version, base64.StdEncoding.EncodeToString(signature), n.BaseURL+CertificatePath
	}
	return err
}
