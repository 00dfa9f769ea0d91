package load

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
)

// Encrypted returns a Bobbin system whose servers have a master key.
func (s System) Encrypted() System {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It never fails.
	return s.startedWith(func(command *exec.Cmd, _ *fleet.Node) error {
		command.Env = append(command.Environ(), "BOBBIN_MASTER_KEY="+hex.EncodeToString(key))
		return nil
	})
}

// overTLS returns a Bobbin system that serves only TLS, under a certificate of its own.
func overTLS(s System) (System, error) {
	certificate, key, err := selfSigned()
	if err != nil {
		return s, err
	}
	s = s.startedWith(func(command *exec.Cmd, n *fleet.Node) error {
		path := filepath.Join(n.Disk, "tls.pem")
		command.Args = append(command.Args, "--tls-cert", path, "--tls-key", path)
		return os.WriteFile(path, slices.Concat(certificate, key), 0o600)
	})
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(certificate)
	s.url = func(address string) string { return "https://" + address }
	return s.through(func(ctx context.Context, url, queue string) (Queue, error) {
		return connectTrusting(ctx, url, queue, trust)
	}), nil
}

func (s System) startedWith(edit func(*exec.Cmd, *fleet.Node) error) System {
	program := s.Command
	s.Command = func(n *fleet.Node) (*exec.Cmd, error) {
		command, err := program(n)
		if err != nil {
			return nil, err
		}
		return command, edit(command, n)
	}
	return s
}

// selfSigned returns a certificate for loopback and its key, in PEM.
func selfSigned() (certificate, key []byte, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err = x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), err
}
