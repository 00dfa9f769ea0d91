// Package config gathers a server's settings from flags, variables and a file,
// and makes what that file declares. docs/configuration.md is its reference.
package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/textfile"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
)

// Config has passed every check that needs no stored data.
type Config struct {
	Data, Listen, Plan string
	PeerListen         string
	Insecure           bool
	// FirstKeyFile is where a server with no key saves the secret of one that it makes.
	FirstKeyFile string
	// AcceptLoss lets the plans and declarations of this start expire messages and delete copies.
	AcceptLoss      bool
	TLSCert, TLSKey string
	// Certificate is nil without TLS.
	Certificate *tls.Certificate
	LogLevel    zerolog.Level
	LogFormat   string
	MemoryBytes int64 // 0 if it is not set
	Engine      engine.Options
	Server      server.Options
	// Warnings are of what is allowed, but probably not meant.
	Warnings []Warning

	file                            *document
	requestRate                     *int
	sqsAccount, marconiConf         string
	masterKeyFile, oldMasterKeyFile string
	node                            string
	peers                           []string
	spools, zaqarLimits             []string
	// inForce has the winning source of each setting, by the setting's key.
	inForce map[string]given

	accounts []*account // the default one is first
	queues   []queue
	topics   []topic
	keys     []key
}

// Warning is about the file or the variable that Subject names.
type Warning struct{ Kind, Subject, Message string }

// Load reads the flags of AddFlags, the environment, and the files that they name.
func Load(flags *pflag.FlagSet) (*Config, error) {
	c, err := loadSettings(flags)
	if err != nil {
		return nil, err
	}
	for _, step := range []func() error{c.readAccounts, c.readQueues, c.readTopics, c.readKeys, c.checkCaps, c.readZaqarLimits, c.checkMetadata, c.readTLS, c.readCluster} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	c.warnOfStrayVariables()
	return c, nil
}

// loadSettings reads the server's settings, its master keys and the plans, which is
// all that commands need that work on a stopped server's data.
func loadSettings(flags *pflag.FlagSet) (*Config, error) {
	path := os.Getenv(fileVariable)
	if flag := flags.Lookup(fileFlag); flag.Changed {
		path = flag.Value.String()
	}
	file, err := readDocument(path)
	if err != nil {
		return nil, err
	}
	c := &Config{file: file, inForce: map[string]given{}}
	if err := c.readSettings(flags); err != nil {
		return nil, err
	}
	if err := c.readMasterKeys(); err != nil {
		return nil, err
	}
	return c, c.readPlans()
}

func (c *Config) readZaqarLimits() error {
	if c.marconiConf != "" {
		conf, err := os.Open(c.marconiConf)
		if err != nil {
			return c.Blame("marconi_conf", err)
		}
		defer func() { _ = conf.Close() }()
		if found, err := c.Server.Zaqar.ReadMarconiConf(conf); err != nil {
			return c.Blame("marconi_conf", fmt.Errorf("%s: %w", c.marconiConf, err))
		} else if !found {
			c.Warnings = append(c.Warnings, Warning{"file", c.marconiConf, "the file has no section [limits:transport], so it sets no limit"})
		}
	}
	return setZaqarLimits(&c.Server.Zaqar, c.zaqarLimits)
}

func (c *Config) readTLS() (err error) {
	switch {
	case c.TLSCert != "" && c.TLSKey != "":
		c.Certificate, err = c.ReadCertificate()
	case c.TLSCert != "":
		err = c.Blame("tls_cert", errors.New("it needs its private key; give --tls-key too"))
	case c.TLSKey != "":
		err = c.Blame("tls_key", errors.New("it needs its certificate; give --tls-cert too"))
	}
	return err
}

// ReadCertificate reads the pair of files as they are now.
func (c *Config) ReadCertificate() (*tls.Certificate, error) {
	chain, err := textfile.Read(c.TLSCert)
	if err != nil {
		return nil, c.Blame("tls_cert", err)
	}
	private, err := textfile.Read(c.TLSKey)
	if err != nil {
		return nil, c.Blame("tls_key", err)
	}
	certificate, err := tls.X509KeyPair(chain, private)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", c.origin("tls_cert"), c.origin("tls_key"), err)
	}
	return &certificate, nil
}

// warnOfStrayVariables does not refuse them, as Kubernetes sets some of its own
// for a service named bobbin.
func (c *Config) warnOfStrayVariables() {
	known := append(Variables(), secretVariable, oldSecretVariable, masterKeyVariable, oldMasterKeyVariable, "BOBBIN_URL", "BOBBIN_KEY", "BOBBIN_CA_FILE")
	for _, k := range c.keys {
		known = append(known, k.SecretEnv, k.OldSecretEnv)
	}
	for _, q := range c.queues {
		known = append(known, q.Push.variables()...)
	}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, variablePrefix) && !slices.Contains(known, name) {
			c.Warnings = append(c.Warnings, Warning{"variable", name, "the variable is no setting, and is ignored"})
		}
	}
}
