package admin

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/recovery"
	engineadmin "github.com/bobbin-queue/bobbin/engine/admin"
)

const rescueLoses = "loses every send after that, and delivers again what was acked after it"

func (s *session) rescueSpool(ctx context.Context, name, node string) error {
	point, err := s.Admin().RecoveryPoint(ctx, s.account, name, node)
	if err := recovery.PointsTable(&s.Session).One(point, err); err != nil {
		return err
	}
	loss := rescueLoses
	if !point.HasCopy {
		loss = "is nothing: all is lost"
	}
	if err := s.Confirm(ctx, "puts spool %s back to what node %s has of it, which %s", name, node, loss); err != nil {
		return err
	}
	if _, err := s.Admin().Rescue(ctx, s.account, name, node); err != nil {
		return err
	}
	replicas, err := s.Admin().Replicas(ctx, s.account, name)
	outcome := "The spool is in a new epoch, and serves again once `bobbin cluster status` shows a second copy."
	if err == nil && replicas.Available && !replicas.Degraded {
		outcome = "The spool serves again, in a new epoch."
	}
	fmt.Fprintln(s.Err, outcome)
	return nil
}

func rescueNodeCommand() *cobra.Command {
	return recovery.ForcedCluster{
		Force:       engineadmin.Directory.Rescue,
		Consequence: "keeps the spools as they are above, which " + rescueLoses + "; keys revoked since then work again",
	}.Command(&cobra.Command{
		Use:   "rescue",
		Short: "Make a lone node of a stopped one, when most of its cluster is lost for good",
		Long: `Make a lone node of a stopped one, when most of its cluster is lost for good.

It first says what the node has of each spool. Run it without --yes on each
survivor, and choose the one that has most. It takes the settings of serve.`,
		Example: "  bobbin cluster rescue --data /var/lib/bobbin",
	})
}
