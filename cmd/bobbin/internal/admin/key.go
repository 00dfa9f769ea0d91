package admin

import (
	"context"
	"fmt"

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

func keyCommand() *cobra.Command {
	s := new(session)
	show := cli.NewTable(&s.Session, "ID ROLE SPOOL CREATED STATUS LABEL", func(key client.Key) []any {
		status := "active"
		if key.Revoked {
			status = "revoked"
		}
		return []any{key.ID, key.Role, key.Spool, key.CreatedAt, status, key.Label}
	})
	list := s.inAccount("list", "List the keys, without their secrets", "bobbin key list", func(ctx context.Context, _ string) error {
		return show.All(s.Admin().Keys(ctx, s.account))
	})

	var terms client.KeyTerms
	create := s.inAccount("create", "Make a key, and print its secret once", "bobbin key create --role send-only --label shop", func(ctx context.Context, _ string) error {
		key, err := s.Admin().CreateKey(ctx, s.account, terms)
		if err := show.One(key, err); err != nil || s.JSON {
			return err
		}
		_, err = fmt.Fprintf(s.Out, secretNotice, cli.Printable(key.Secret), cli.Printable(key.ID))
		return err
	})
	create.Flags().StringVar(&terms.Role, "role", "", "`role`: admin, full, send-only, receive-only or read-only (required)")
	create.Flags().StringVar(&terms.Spool, "spool", "", "`name` of the one spool that it may use (default: all of the account's)")
	create.Flags().StringVar(&terms.Label, "label", "", "`text` that tells people what it is for")
	create.PreRunE = func(*cobra.Command, []string) error {
		if terms.Role == "" {
			return cli.Misuse("give --role: admin, full, send-only, receive-only or read-only; a server's first key must be admin")
		}
		return nil
	}

	revoke := s.inAccount("revoke ID", "End a key at once and for good", "bobbin key revoke acme-worker --yes",
		s.forGood("ends key %s", "revoked", func(ctx context.Context, id string) error { return s.Admin().RevokeKey(ctx, s.account, id) }))
	return group("key", "Manage an account's keys", list, create, s.Destructive(revoke))
}
