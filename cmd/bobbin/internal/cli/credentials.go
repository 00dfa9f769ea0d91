package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/textfile"
	"github.com/bobbin-queue/bobbin/server/client"
)

// Credentials are what a command shows to a server, and what it trusts.
type Credentials struct{ keyFile, caFile string }

// AddFlags adds --key-file and --ca-file.
func (c *Credentials) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.keyFile, "key-file", "", "`file` that holds a key's secret (default: the secret in BOBBIN_KEY)")
	flags.StringVar(&c.caFile, "ca-file", "", "PEM `file` of the authorities to trust (default: BOBBIN_CA_FILE, or the system's)")
}

// Options reads the files or the variables.
func (c *Credentials) Options() (options client.Options, err error) {
	options.Key = strings.TrimSpace(os.Getenv("BOBBIN_KEY"))
	if c.keyFile != "" {
		options.Key, err = textfile.ReadSecret(c.keyFile)
		if err != nil {
			return options, fmt.Errorf("--key-file: %w", err)
		}
	}
	if path := cmp.Or(c.caFile, os.Getenv("BOBBIN_CA_FILE")); path != "" {
		authorities, err := textfile.Read(path)
		if err != nil {
			return options, fmt.Errorf("%s: %w", path, err)
		}
		options.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !options.TLS.RootCAs.AppendCertsFromPEM(authorities) {
			return options, fmt.Errorf("%s: the file holds no PEM certificate", path)
		}
	}
	return options, nil
}
