package admin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/config"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
)

const rescueLoses = "loses every send after that, and delivers again what was acked after it"

func (s *session) remnantsTable() cli.Table[client.Remnant] {
	return cli.NewTable(&s.Session, "ACCOUNT SPOOL MESSAGES ENTRY LAST-EVENT", func(r client.Remnant) []any {
		if !r.HasCopy {
			return []any{r.Account, r.Spool, "no copy: all is lost", "", ""}
		}
		return []any{r.Account, r.Spool, r.Messages, r.Entry, r.At}
	})
}

func (s *session) rescueSpool(ctx context.Context, name, node string) error {
	if err := s.remnantsTable().One(s.Admin().Remnant(ctx, s.account, name, node)); err != nil {
		return err
	}
	if err := s.Confirm(ctx, "puts spool %s back to what node %s has of it, which %s", name, node, rescueLoses); err != nil {
		return err
	}
	_, err := s.Admin().Rescue(ctx, s.account, name, node)
	if err == nil {
		fmt.Fprintln(s.Err, "The spool serves again, in a new epoch.")
	}
	return err
}

func rescueNodeCommand() *cobra.Command {
	s := new(session)
	command := &cobra.Command{
		Use:   "rescue",
		Short: "Make a lone node of a stopped one, when most of its cluster is lost for good",
		Long: `Make a lone node of a stopped one, when most of its cluster is lost for good.

It first says what the node has of each spool. Run it without --yes on each
survivor, and choose the one that has most. It takes the settings of serve.`,
		Example: "  bobbin cluster rescue --data /var/lib/bobbin",
	}
	config.AddOfflineFlags(command.Flags())
	return s.Destructive(s.Offline(command, func(ctx context.Context, _ []string) error {
		dir, options, err := config.LoadOffline(command.Flags())
		if err != nil {
			return err
		}
		var refusal error
		err = engine.Rescue(dir, options, func(found []engine.Remnant) bool {
			refusal = s.confirmRemnants(ctx, found, "keeps the spools as they are above, which "+rescueLoses+"; keys revoked since then work again")
			return refusal == nil
		})
		if err = cmp.Or(err, refusal); err == nil {
			fmt.Fprintln(s.Err, "The directory is now that of a lone node. Serve it alone, or with --node and peers that are empty.")
		}
		return err
	}))
}

func (s *session) confirmRemnants(ctx context.Context, found []engine.Remnant, consequence string) error {
	shapes := make([]client.Remnant, len(found))
	for i := range found {
		shapes[i] = client.Remnant(found[i])
	}
	if err := s.remnantsTable().All(shapes, nil); err != nil {
		return err
	}
	return s.Confirm(ctx, "%s", consequence)
}
