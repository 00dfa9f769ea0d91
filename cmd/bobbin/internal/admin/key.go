package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

const secretNotice = `
Secret: %s

It is shown only this once. To use it:
  native  the header Authorization: Bearer SECRET
  SQS     AWS_ACCESS_KEY_ID=%s AWS_SECRET_ACCESS_KEY=SECRET
  Zaqar   the header X-Auth-Token: SECRET
`

const roles = "admin, full, worker, send-only, receive-only, read-only or metrics"

func statusOf(key client.Key) string {
	switch {
	case key.Revoked:
		return "revoked"
	case key.ExpiresAt.IsZero():
		return "active"
	case key.ExpiresAt.After(time.Now()):
		return "active until " + key.ExpiresAt.UTC().Format(time.RFC3339)
	}
	return "expired"
}

func keyCommand() *cobra.Command {
	s := new(session)
	show := cli.NewTable(&s.Session, "ID ROLE SPOOL QUEUES CREATED USED STATUS LABEL", func(key client.Key) []any {
		return []any{key.ID, key.Role, key.Spool, strings.Join(key.Queues, ","), key.CreatedAt, key.LastUsedAt, statusOf(key), key.Label}
	})
	list := s.inAccount("list", "List the keys, without their secrets", "bobbin key list", func(ctx context.Context, _ string) error {
		return show.All(s.Admin().Keys(ctx, s.account))
	})

	var terms client.KeyTerms
	create := s.inAccount("create", "Make a key, and print its secret once", "bobbin key create --role worker --queues 'orders-*' --expires 90d", func(ctx context.Context, _ string) error {
		key, err := s.Admin().CreateKey(ctx, s.account, terms)
		if err := show.One(key, err); err != nil || s.JSON {
			return err
		}
		_, err = fmt.Fprintf(s.Out, secretNotice, cli.Printable(key.Secret), cli.Printable(key.ID))
		return err
	})
	create.Flags().StringVar(&terms.Role, "role", "", "`role`: "+roles+" (required)")
	create.Flags().StringVar(&terms.Spool, "spool", "", "`name` of the one spool that it may use (default: all of the account's)")
	create.Flags().StringVar(&terms.Label, "label", "", "`text` that tells people what it is for")
	create.Flags().Func("queues", "`names` of the only queues and topics that it may use, with commas; * is any run of characters", func(text string) error {
		terms.Queues = append(terms.Queues, strings.Split(strings.ReplaceAll(text, ", ", ","), ",")...) // The server refuses an empty one.
		return nil
	})
	create.Flags().Func("expires", "`time` at which it ends: RFC 3339, or a duration from now", func(text string) (err error) {
		terms.ExpiresAt, err = parseExpiry(text)
		return err
	})
	create.PreRunE = func(*cobra.Command, []string) error {
		if terms.Role == "" {
			return cli.Misuse("give --role: %s; a server's first key must be admin", roles)
		}
		return nil
	}

	revoke := s.inAccount("revoke ID", "End a key at once and for good", "bobbin key revoke acme-worker --yes",
		s.forGood("ends key %s", "revoked", func(ctx context.Context, id string) error { return s.Admin().RevokeKey(ctx, s.account, id) }))
	return group("key", "Manage an account's keys", list, create, s.Destructive(revoke))
}

func parseExpiry(text string) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	life, err := cli.ParseDuration(text)
	if err != nil {
		return time.Time{}, errors.New("a time looks like 2030-01-31T09:30:00Z, or like 90d for so long from now")
	}
	return time.Now().Add(life).UTC().Truncate(time.Second), nil
}
