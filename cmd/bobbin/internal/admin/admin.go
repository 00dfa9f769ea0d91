// Package admin has the commands that manage a running server's accounts, spools and keys.
package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/textfile"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
)

// Commands returns `account`, `spool` and `key`.
func Commands() []*cobra.Command {
	return []*cobra.Command{accountCommand(), spoolCommand(), keyCommand()}
}

// session is one run of a command.
type session struct {
	client.Admin
	url, keyFile, caFile, account string
	json, yes                     bool
	output                        io.Writer
}

// group takes the flags that its commands share.
func (s *session) group(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		Long: short + ". A server that has keys needs an admin key, from BOBBIN_KEY or --key-file.",
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	flags := group.PersistentFlags()
	flags.StringVar(&s.url, "url", "", "the server's `URL` (default: BOBBIN_URL, or http://127.0.0.1:9324)")
	flags.StringVar(&s.keyFile, "key-file", "", "`file` that holds an admin key's secret (default: the secret in BOBBIN_KEY)")
	flags.StringVar(&s.caFile, "ca-file", "", "PEM `file` of the authorities to trust (default: BOBBIN_CA_FILE, or the system's)")
	flags.BoolVar(&s.json, "json", false, "print JSON")
	group.AddCommand(commands...)
	return group
}

// groupInAccount is a group whose commands act on one account.
func (s *session) groupInAccount(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := s.group(name, short, commands...)
	group.PersistentFlags().StringVar(&s.account, "account", "", "the account's `name` (default: the key's own)")
	return group
}

// command takes one argument if its usage names one.
func (s *session) command(usage, short string, run func(ctx context.Context, argument string) error) *cobra.Command {
	return &cobra.Command{Use: usage, Short: short, Args: cobra.ArbitraryArgs, RunE: func(command *cobra.Command, args []string) error {
		if len(args) != strings.Count(usage, " ") || (len(args) > 0 && args[0] == "") {
			return fmt.Errorf("usage: %s", command.UseLine())
		}
		c, err := s.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		s.Admin, s.output = c.Admin(), command.OutOrStdout()
		if command.Flags().Lookup("account") != nil {
			err = s.chooseAccount(command.Context())
		}
		if err == nil {
			err = run(command.Context(), command.Flags().Arg(0))
		}
		return explain(err)
	}}
}

// deletion is a command that asks for --yes before it calls the server.
func (s *session) deletion(short string, run func(ctx context.Context, name string) error) *cobra.Command {
	command := s.command("delete NAME", short, func(ctx context.Context, name string) error {
		if err := run(ctx, name); err != nil {
			return err
		}
		return s.confirm("deleted", name)
	})
	command.Flags().BoolVar(&s.yes, "yes", false, "go ahead; it cannot be undone")
	command.PreRunE = func(*cobra.Command, []string) error {
		if !s.yes {
			return errors.New("this drops every queue and message in it, for good; give --yes to go ahead")
		}
		return nil
	}
	return command
}

func (s *session) connect() (c *client.Client, err error) {
	s.url = cmp.Or(s.url, os.Getenv("BOBBIN_URL"), "http://127.0.0.1:9324")
	options := client.Options{Key: strings.TrimSpace(os.Getenv("BOBBIN_KEY")), Attempts: 2}
	if s.keyFile != "" {
		if options.Key, err = textfile.ReadSecret(s.keyFile); err != nil {
			return nil, fmt.Errorf("--key-file: %w", err)
		}
	}
	if path := cmp.Or(s.caFile, os.Getenv("BOBBIN_CA_FILE")); path != "" {
		authorities, err := textfile.Read(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		options.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !options.TLS.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s: the file holds no PEM certificate", path)
		}
	}
	return client.New(s.url, options)
}

// chooseAccount finds the key's own: only the default account's keys see any other.
func (s *session) chooseAccount(ctx context.Context) error {
	if s.account != "" {
		return nil
	}
	visible, err := s.Accounts(ctx)
	if s.account = engine.DefaultAccount; len(visible) == 1 {
		s.account = visible[0].Name
	}
	return err
}

// explain makes an error, which may hold the server's words, fit for a terminal.
func explain(err error) error {
	if err == nil {
		return nil
	}
	message := printable(err.Error())
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == 401 {
		message += "; put an admin key's secret in BOBBIN_KEY, or give --key-file"
	} else if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		message += "; name the authority with --ca-file or BOBBIN_CA_FILE"
	}
	return errors.New(message)
}
