package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine/memory"
	"github.com/bobbin-queue/bobbin/server"
)

// settings declares the server's own settings. Each is a flag, a variable and a key of the file.
func (c *Config) settings() []setting {
	options := &c.Server
	return []setting{
		{name: "data", kind: pathKind, otherwise: "./bobbin-data", usage: "`directory` that holds the queues", set: text(&c.Data, notEmpty)},
		{name: "listen", otherwise: "127.0.0.1:9324", usage: "`host:port` to serve on", set: text(&c.Listen, notEmpty, checkAddress)},
		{name: "node", usage: "this node's `name` in a cluster, which also needs --peers and BOBBIN_CLUSTER_SECRET", set: text(&c.node)},
		{name: "peers", kind: listKind, usage: "the cluster's nodes as `name=host:port`, with commas, and this one among them", set: list(&c.peers, checkPeers)},
		{name: "peer-listen", usage: "`host:port` to listen for peers on (default: this node's address in --peers)", set: text(&c.PeerListen, checkOptionalAddress)},
		{name: "insecure", kind: switchKind, otherwise: "false", usage: "serve with no key beyond loopback, behind a proxy, and under .local and .svc names", set: boolean(&c.Insecure)},
		{name: "first-key-file", kind: pathKind, usage: "`file` in which a server that has no key yet saves the secret of an operator key that it makes", set: text(&c.FirstKeyFile)},
		{name: "master-key-file", kind: pathKind, usage: "`file` with the key that encrypts the data, in place of BOBBIN_MASTER_KEY", set: text(&c.masterKeyFile, checkNotAKey)},
		{name: "old-master-key-file", kind: pathKind, usage: "`file` with the key that this start replaces, in place of BOBBIN_OLD_MASTER_KEY", set: text(&c.oldMasterKeyFile, checkNotAKey)},
		{name: "tls-cert", kind: pathKind, usage: "PEM `file` of the certificate and its chain; SIGHUP reloads it", set: text(&c.TLSCert)},
		{name: "tls-key", kind: pathKind, usage: "PEM `file` of the certificate's private key", set: text(&c.TLSKey)},
		{name: "public-url", usage: "`URL` that starts each queue's, such as a proxy's (default: the Host of the request)", set: text(&options.PublicURL)},
		{name: "allowed-hosts", kind: listKind, usage: "`names` that the server answers to, with commas, or * for any", set: list(&options.AllowedHosts, nil)},
		{name: "trusted-proxies", kind: listKind, usage: "`networks` or addresses, with commas, whose X-Forwarded headers are believed", set: list(&options.TrustedProxies, nil)},
		{name: "push-allow", kind: listKind, usage: "loopback or private `networks` or addresses, with commas, that the server may push to", set: list(&options.PushAllow, nil)},
		{name: "max-connections", kind: numberKind, otherwise: "20000", usage: "`number` of connections to serve at once", set: number(2, func(n int) { options.MaxConnections = n })},
		{name: "memory-mib", kind: numberKind, usage: "`MiB` of memory to keep within, from 128 (default: no limit but the container's)", set: number(memory.MinBytes>>20, func(n int) { c.MemoryBytes = int64(n) << 20 })},
		{name: "plan", otherwise: "unlimited", usage: "`name` of the plan of each account that names none: starter, pro, business, unlimited or a declared one", set: text(&c.Plan)},
		{name: "request-rate", kind: numberKind, usage: "`requests` a second for each account under every plan, or 0 for no cap (default: each plan's own)", set: number(0, func(n int) { c.requestRate = &n })},
		{name: "spool", kind: repeatedKind, usage: "`name` of a spool to make beside default, if it is missing; may be repeated", set: list(&c.spools, spoolName.check)},
		{name: "follower-log-mib", kind: numberKind, otherwise: "1024", usage: "`MiB` of log that each spool keeps for a follower that is behind", set: number(1, func(n int) { c.Engine.StandbyLogBytes = int64(n) << 20 })},
		{name: "log-level", otherwise: "info", usage: "least `level` to log: debug, info, warn or error", set: c.setLogLevel},
		{name: "log-format", otherwise: "auto", usage: "`format` of the log: json, text, or auto for text on a terminal", set: text(&c.LogFormat, oneOf("auto", "json", "text"))},
		{name: "sqs-region", otherwise: "us-east-1", usage: "`region` in the ARNs of queues", set: text(&options.SQS.Region)},
		{name: "sqs-account", usage: "12 `digits` that SQS knows the default account by (at first 000000000000)", set: text(&c.sqsAccount, func(number string) error { return accountNumber.check(number) })},
		{name: "sqs-no-cooldowns", kind: switchKind, otherwise: "false", usage: "let a queue be purged twice, or deleted and created, within a minute", set: boolean(&options.SQS.NoCoolDowns)},
		{name: "sns-sign-envelopes", kind: switchKind, otherwise: "false", usage: "sign what a topic delivers to a queue, as is always done for a URL", set: boolean(&options.SignEnvelopes)},
		{name: "zaqar-require-confirmation", kind: switchKind, otherwise: "false", usage: "give a new Zaqar subscription nothing until it is confirmed", set: boolean(&options.ZaqarConfirmation)},
		{name: "marconi-conf", kind: pathKind, usage: "a marconi.conf `file` whose [limits:transport] sets the limits of the Zaqar API", set: text(&c.marconiConf)},
		{name: "zaqar-limit", kind: repeatedKind, usage: "one of those limits, as `name=value`, over the file; may be repeated", set: list(&c.zaqarLimits, checkZaqarLimits)},
	}
}

func settingKeys() (keys []string) {
	for _, s := range new(Config).settings() {
		keys = append(keys, s.key())
	}
	return keys
}

// A setter takes one value, unless its setting is a list.
type setter func(values []string) error

func text(into *string, checks ...func(string) error) setter {
	return func(values []string) error {
		*into = values[0]
		for _, check := range checks {
			if err := check(*into); err != nil {
				return err
			}
		}
		return nil
	}
}

// list takes a check that may be nil.
func list(into *[]string, check func(...string) error) setter {
	return func(values []string) error {
		*into = values
		if check == nil {
			return nil
		}
		return check(values...)
	}
}

func boolean(into *bool) setter {
	return func(values []string) (err error) {
		*into, err = strconv.ParseBool(values[0])
		if err != nil {
			return fmt.Errorf("it must be true or false, not %.40q", values[0])
		}
		return nil
	}
}

func number(least uint64, store func(int)) setter {
	return func(values []string) error {
		n, err := strconv.ParseUint(values[0], 10, 31)
		if err != nil || n < least {
			return fmt.Errorf("it must be a plain whole number from %d to 2147483647, not %.40q", least, values[0])
		}
		store(int(n))
		return nil
	}
}

func (c *Config) setLogLevel(values []string) (err error) {
	if err := oneOf("debug", "info", "warn", "error")(values[0]); err != nil {
		return err
	}
	c.LogLevel, err = zerolog.ParseLevel(values[0])
	return err
}

func oneOf(choices ...string) func(string) error {
	return func(value string) error {
		if last := len(choices) - 1; !slices.Contains(choices, value) {
			return fmt.Errorf("it must be %s or %s, not %.40q", strings.Join(choices[:last], ", "), choices[last], value)
		}
		return nil
	}
}

func notEmpty(value string) error {
	if value == "" {
		return errors.New("it cannot be empty")
	}
	return nil
}

func checkAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("the port must be a number from 0 to 65535, not %.40q", port)
	}
	return nil
}

func checkZaqarLimits(pairs ...string) error { return setZaqarLimits(new(server.ZaqarLimits), pairs) }

func setZaqarLimits(limits *server.ZaqarLimits, pairs []string) error {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if err := limits.Set(name, value); err != nil {
			return err
		}
	}
	return nil
}
