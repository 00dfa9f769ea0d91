package admin

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func clusterCommand() *cobra.Command {
	s := new(session)
	add := s.Command(&cobra.Command{
		Use: "add NODE ADDRESS", Short: "Make a member of an empty node, and spread the spools over it", Example: "  bobbin cluster add n4 10.0.0.4:9431",
	}, func(ctx context.Context, args []string) error {
		if err := s.Admin().AddNode(ctx, args[0], args[1]); err != nil {
			return err
		}
		return s.Done("added", args[0])
	})
	remove := s.command("remove NODE", "Move a node's replicas elsewhere, wait for that, and end its membership", "bobbin cluster remove n2 --yes", s.removeNode)
	return group("cluster", "Manage the nodes of a cluster", s.statusCommand(), add, s.Destructive(remove), rescueNodeCommand())
}

func (s *session) statusCommand() *cobra.Command {
	var command *cobra.Command
	wait, timeout := false, 10*time.Minute
	command = s.command("status", "Show the nodes, and each spool's replicas with their lag",
		"bobbin cluster status\n  systemctl restart bobbin && bobbin cluster status --wait", func(ctx context.Context, _ string) error {
			switch {
			case timeout == 0:
				return cli.Misuse("--timeout must be above 0")
			case wait:
				return s.showCluster(s.awaitCluster(ctx, timeout))
			case command.Flags().Changed("timeout"):
				return cli.Misuse("--timeout is for --wait")
			}
			return s.showCluster(s.Admin().Cluster(ctx))
		})
	command.Flags().BoolVar(&wait, "wait", false, "first wait until every node is up and every spool is ok, as between the restarts of two nodes")
	cli.DurationVar(command.Flags(), &timeout, "timeout", "how long to wait before failing")
	return command
}

func (s *session) showCluster(cluster client.Cluster, err error) error {
	if err != nil {
		return err
	} else if s.JSON {
		return s.PrintJSON(cluster)
	}
	if len(cluster.Nodes) > 0 {
		err = cli.NewTable(&s.Session, "NODE ADDRESS STATE FORMAT", func(n client.Node) []any {
			return []any{n.Name, n.Address, nodeState(n), n.Format}
		}).All(cluster.Nodes, nil)
		fmt.Fprintln(s.Out)
	}
	newest := 0
	for _, node := range cluster.Nodes {
		newest = max(newest, node.Format)
	}
	written := max(1, cluster.Format) // The first release does not say.
	if written < newest {
		fmt.Fprintf(s.Out, "The cluster writes format %d until every node reads format %d.\n\n", written, newest)
	}
	return s.replicasTable().All(append([]client.SpoolReplicas{cluster.Catalog}, cluster.Spools...), err)
}

func nodeState(n client.Node) string {
	state := "down"
	if n.Draining {
		state = "stopping"
	} else if n.Up {
		state = "up"
	}
	if n.Removing {
		state += ", being removed"
	}
	return state
}

func (s *session) replicasTable() cli.Table[client.SpoolReplicas] {
	return cli.NewTable(&s.Session, "ACCOUNT SPOOL STATE PRIMARY ENTRIES OTHERS", func(spool client.SpoolReplicas) []any {
		var others []string
		for _, m := range spool.Members {
			if m.Node != spool.Primary {
				others = append(others, memberState(m, spool.Committed))
			}
		}
		return []any{spool.Account, spool.Name, spoolState(spool), spool.Primary, spool.Committed, strings.Join(others, ", ")}
	})
}

func spoolState(spool client.SpoolReplicas) string {
	switch {
	case !spool.Available:
		return "no primary"
	case spool.Refusal != "":
		return "refusing"
	case spool.Degraded:
		return "one copy"
	case !spool.Settled:
		return "unsettled"
	}
	return "ok"
}

func memberState(m client.Member, committed uint64) string {
	state := m.Node
	if m.Witness {
		state += " witness"
	}
	switch {
	case m.Refilling:
		state += " refilling"
	case !m.Voting:
		state += " joining"
	case !m.Current:
		state += " behind"
	}
	switch {
	case m.LagUnknown:
		return state + " (lag unknown)"
	case !m.LastSeen.IsZero():
		return fmt.Sprintf("%s (lag %d; at entry %d on %s)", state, m.Lag, committed-min(m.Lag, committed), m.LastSeen.Format(time.RFC3339))
	}
	return fmt.Sprintf("%s (lag %d)", state, m.Lag)
}

func (s *session) removeNode(ctx context.Context, name string) error {
	if err := s.Confirm(ctx, "takes node %s out of the cluster, and deletes its replicas once they have moved", name); err != nil {
		return err
	}
	for reported := 0; ; {
		removal, err := s.Patient.Admin().RemoveNode(ctx, name)
		finishedMeanwhile := reported > 0 && client.KindOf(err) == "node_not_found"
		if err != nil && !finishedMeanwhile {
			return err
		} else if removal.Remaining == 0 {
			return s.Done("removed", name)
		}
		if removal.Remaining != reported {
			reported = removal.Remaining
			fmt.Fprintf(s.Err, "waiting for %d of its replicas, which takes the other nodes to be up; they go on moving if you stop, and `bobbin cluster status` shows them\n", reported)
		}
		select {
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// replicationFlags returns what reads the flags that were given.
func replicationFlags(command *cobra.Command) func() client.Replication {
	flags := command.Flags()
	replicas := flags.Int("replicas", 0, "`number` of copies, from 1 to 5, or 0 for as many as the plan and the nodes allow, up to 3; 2 keeps a third if there is a third node")
	refuse := flags.Bool("refuse-single-copy", false, "when growing from 1 replica, answer 503 until the second has filled")
	return func() (change client.Replication) {
		if flags.Changed("replicas") {
			change.Replicas = replicas
		}
		if flags.Changed("refuse-single-copy") {
			change.RefuseSingleCopy = refuse
		}
		return change
	}
}

func (s *session) replicaCommands() []*cobra.Command {
	var asked func() client.Replication
	replicas := s.inAccount("replicas NAME", "Show a spool's replicas, or change them", "bobbin spool replicas default --replicas 2", func(ctx context.Context, name string) error {
		if asked() == (client.Replication{}) {
			return s.replicasTable().One(s.Admin().Replicas(ctx, s.account, name))
		}
		return s.replicasTable().One(s.Admin().SetReplication(ctx, s.account, name, asked()))
	})
	asked = replicationFlags(replicas)

	var node string
	move := s.inAccount("move NAME", "Make a node the spool's primary", "bobbin spool move default --node n2", func(ctx context.Context, name string) error {
		return s.replicasTable().One(s.Admin().MovePrimary(ctx, s.account, name, node))
	})
	rescue := s.inAccount("rescue NAME", "Go on from what one node has of a spool that has lost most of its replicas", "bobbin spool rescue eu --node n3",
		func(ctx context.Context, name string) error { return s.rescueSpool(ctx, name, node) })
	for _, command := range []*cobra.Command{move, rescue} {
		command.Flags().StringVar(&node, "node", "", "the node's `name`")
		_ = command.MarkFlagRequired("node") // It exists.
	}
	return []*cobra.Command{replicas, move, s.Destructive(rescue)}
}
