package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/bench"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
)

func trialCommand(command *cobra.Command, run func(bench.Trial) error) *cobra.Command {
	var trial bench.Trial
	command.Args = cobra.NoArgs
	command.RunE = func(*cobra.Command, []string) (err error) {
		trial.Binary, err = binaryForBench()
		if err != nil {
			return err
		}
		trial.Progress = command.ErrOrStderr()
		return run(trial)
	}
	command.Flags().StringVar(&trial.Dir, "dir", ".", "`directory` for the data and logs of the servers it starts")
	return command
}

func chaosCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "chaos",
		Short: "Harm a cluster under traffic, and check what its clients were told",
		Long: `Harm a cluster under traffic, and check what its clients were told. It starts
three nodes of its own on loopback, and uses all three APIs.

Faults:
  kill        SIGKILL for one node, two or all
  stop        SIGTERM
  pause       SIGSTOP
  partition   links are cut, both ways or one
  full        a disk is filled (needs Linux with user namespaces; the nodes then use 768 MiB of tmpfs)
  damage      a file is changed, cut or deleted
  wipe        a data directory is deleted
  hang        a disk's syncs do not return (needs Linux 5.8)
  slow        links carry 100 Mbit/s, under batches of 6 MB
  files       400 long polls on each node, which has 1,024 open files
  return      a node is paused for 8 to 10 seconds, and catches up
  leases      a backlog is leased and times out on full disks (needs what full does)

While a fault has touched at most one node, the others must answer within 5 seconds.`,
		Example: "  bobbin bench chaos --duration 30m\n  bobbin bench chaos --faults kill,partition --seed 7",
	}
	length := command.Flags().Duration("duration", time.Minute, "how long to inject faults")
	faults := command.Flags().StringSlice("faults", nil, "the `kinds` to inject (default all)")
	seed := command.Flags().Uint64("seed", 0, "chooses the faults (default random)")
	return trialCommand(command, func(trial bench.Trial) error {
		return trial.Chaos(command.Context(), command.OutOrStdout(), *length, *seed, *faults...)
	})
}

func soakCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "soak",
		Short:   "Check that memory, disk, goroutines and files level off under steady traffic (Linux)",
		Example: "  bobbin bench soak --duration 2h",
	}
	length := command.Flags().Duration("duration", 30*time.Minute, "how long the traffic lasts")
	return trialCommand(command, func(trial bench.Trial) error { return trial.Soak(command.Context(), command.OutOrStdout(), *length) })
}

func stallsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "stalls",
		Short: "Measure how long a send waits while another part of a cluster is in trouble",
		Long: `Measure how long a send waits while another part of a cluster is in trouble.
Each scenario starts three nodes of its own on loopback.

Scenarios:
  quiet            nothing happens
  paused-follower  a follower is paused for 10 seconds, and catches up
  hung-disk        the primary's syncs do not return (needs Linux 5.8)
  slow-links       links carry 100 Mbit/s, under four producers of 6 MB batches
  few-files        400 long polls on each node, which has 1,024 open files
  expiry, purge, deletion, lease-expiry, redrive
                   that befalls the backlog of another queue`,
		Example: "  bobbin bench stalls\n  bobbin bench stalls --scenarios purge,redrive --messages 1000000",
	}
	scenarios := command.Flags().StringSlice("scenarios", nil, "the `names` to run (default all)")
	var messages int
	cli.NumberVar(command.Flags(), &messages, "messages", "", 16_000_000, "size of a backlog")
	return trialCommand(command, func(trial bench.Trial) error {
		return trial.Stalls(command.Context(), command.OutOrStdout(), messages, *scenarios...)
	})
}

func deepCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "deep",
		Short:   "Load, restart and drain a backlog of 10 GiB in under 512 MB of memory (Linux)",
		Example: "  bobbin bench deep --dir /var/tmp",
	}
	messages := command.Flags().Int("messages", 10<<30/4096, "how many of 4 KiB")
	return trialCommand(command, func(trial bench.Trial) error { return trial.Deep(command.Context(), command.OutOrStdout(), *messages) })
}
