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

// settings is the one place that declares them.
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
		{name: "tls-cert", kind: pathKind, usage: "PEM `file` of the certificate and its chain; SIGHUP reloads it", set: text(&c.TLSCert)},
		{name: "tls-key", kind: pathKind, usage: "PEM `file` of the certificate's private key", set: text(&c.TLSKey)},
		{name: "public-url", usage: "`URL` that starts each queue's, such as a proxy's (default: the Host of the request)", set: text(&options.PublicURL)},
		{name: "allowed-hosts", kind: listKind, usage: "`names` that the server answers to, with commas, or * for any", set: list(&options.AllowedHosts)},
		{name: "trusted-proxies", kind: listKind, usage: "`networks` or addresses, with commas, whose X-Forwarded headers are believed", set: list(&options.TrustedProxies)},
		{name: "max-connections", kind: numberKind, otherwise: "20000", usage: "`number` of connections to serve at once", set: c.setMaxConnections},
		{name: "memory-mib", kind: numberKind, usage: "`MiB` of memory to keep within, from 128 (default: no limit but the container's)", set: c.setMemory},
		{name: "plan", otherwise: "unlimited", usage: "`name` of the plan of each account that names none: starter, pro, business, unlimited or a declared one", set: text(&c.Plan)},
		{name: "request-rate", kind: numberKind, usage: "`requests` a second for each account under every plan, or 0 for no cap (default: each plan's own)", set: c.setRequestRate},
		{name: "spool", kind: repeatedKind, usage: "`name` of a spool to make beside default, if it is missing; may be repeated", set: list(&c.spools, spoolName.check)},
		{name: "follower-log-mib", kind: numberKind, otherwise: "1024", usage: "`MiB` of log that each spool keeps for a follower that is behind", set: c.setFollowerLog},
		{name: "log-level", otherwise: "info", usage: "least `level` to log: debug, info, warn or error", set: c.setLogLevel},
		{name: "log-format", otherwise: "auto", usage: "`format` of the log: json, text, or auto for text on a terminal", set: text(&c.LogFormat, checkLogFormat)},
		{name: "sqs-region", otherwise: "us-east-1", usage: "`region` in the ARNs of queues", set: text(&options.SQS.Region)},
		{name: "sqs-account", usage: "12 `digits` that SQS knows the default account by (at first 000000000000)", set: text(&c.sqsAccount, checkOptionalNumber)},
		{name: "sqs-no-cooldowns", kind: switchKind, otherwise: "false", usage: "let a queue be purged twice, or deleted and created, within a minute", set: boolean(&options.SQS.NoCoolDowns)},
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
		return firstRefusal(checks, func(check func(string) error) error { return check(*into) })
	}
}

func list(into *[]string, checks ...func(...string) error) setter {
	return func(values []string) error {
		*into = values
		return firstRefusal(checks, func(check func(...string) error) error { return check(values...) })
	}
}

func firstRefusal[T any](items []T, try func(T) error) error {
	for _, item := range items {
		if err := try(item); err != nil {
			return err
		}
	}
	return nil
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

func parseCount(value string) (int, error) {
	count, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("it must be a plain whole number from 0 to 2147483647, not %.40q", value)
	}
	return int(count), nil
}

func (c *Config) setMaxConnections(values []string) (err error) {
	c.Server.MaxConnections, err = parseCount(values[0])
	if err == nil && c.Server.MaxConnections == 0 { // The server would take it for the default.
		return errors.New("the limit on connections must be at least 2")
	}
	return err
}

func (c *Config) setMemory(values []string) error {
	mebibytes, err := parseCount(values[0])
	if err != nil {
		return err
	}
	c.MemoryBytes = int64(mebibytes) << 20
	if c.MemoryBytes < memory.MinBytes {
		return fmt.Errorf("the limit on memory must be at least %d MiB", memory.MinBytes>>20)
	}
	return nil
}

func (c *Config) setFollowerLog(values []string) error {
	mebibytes, err := parseCount(values[0])
	c.Engine.FollowerLogBytes = int64(mebibytes) << 20
	if err == nil && mebibytes == 0 { // The engine would take it for the default.
		return errors.New("the log for followers must be at least 1 MiB")
	}
	return err
}

func (c *Config) setRequestRate(values []string) error {
	rate, err := parseCount(values[0])
	c.requestRate = &rate
	return err
}

func (c *Config) setLogLevel(values []string) (err error) {
	if !slices.Contains([]string{"debug", "info", "warn", "error"}, values[0]) {
		return fmt.Errorf("it must be debug, info, warn or error, not %.40q", values[0])
	}
	c.LogLevel, err = zerolog.ParseLevel(values[0])
	return err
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

func checkOptionalNumber(number string) error {
	if number == "" {
		return nil
	}
	return accountNumber.check(number)
}

func checkZaqarLimits(pairs ...string) error { return setZaqarLimits(new(server.ZaqarLimits), pairs) }

func setZaqarLimits(limits *server.ZaqarLimits, pairs []string) error {
	return firstRefusal(pairs, func(pair string) error {
		name, value, _ := strings.Cut(pair, "=")
		return limits.Set(name, value)
	})
}
