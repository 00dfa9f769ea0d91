package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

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
	show := view[client.Key]{s, "ID ROLE SPOOL CREATED STATUS LABEL", func(key client.Key) []any {
		status := "active"
		if key.Revoked {
			status = "revoked"
		}
		return []any{key.ID, key.Role, key.Spool, key.CreatedAt.UTC().Format(time.RFC3339), status, key.Label}
	}}
	list := s.command("list", "List the keys, without their secrets", func(ctx context.Context, _ string) error { return show.all(s.Keys(ctx, s.account)) })

	var terms client.KeyTerms
	create := s.command("create", "Make a key, and print its secret once", func(ctx context.Context, _ string) error {
		key, err := s.CreateKey(ctx, s.account, terms)
		if err := show.one(key, err); err != nil || s.json {
			return err
		}
		_, err = fmt.Fprintf(s.output, secretNotice, printable(key.Secret), printable(key.ID))
		return err
	})
	create.Flags().StringVar(&terms.Role, "role", "", "`role`: admin, full, send-only, receive-only or read-only (required)")
	create.Flags().StringVar(&terms.Spool, "spool", "", "`name` of the one spool that it may use (default: all of the account's)")
	create.Flags().StringVar(&terms.Label, "label", "", "`text` that tells people what it is for")
	create.PreRunE = func(*cobra.Command, []string) error {
		if terms.Role == "" {
			return errors.New("give --role: admin, full, send-only, receive-only or read-only; a server's first key must be admin")
		}
		return nil
	}

	revoke := s.command("revoke ID", "End a key at once and for good", func(ctx context.Context, id string) error {
		if err := s.RevokeKey(ctx, s.account, id); err != nil {
			return err
		}
		return s.confirm("revoked", id)
	})
	return s.groupInAccount("key", "Manage an account's keys", list, create, revoke)
}
