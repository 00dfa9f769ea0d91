package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/bench"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/config"
)

func benchCommand() *cobra.Command {
	var options bench.Options
	command := &cobra.Command{
		Use:   "bench [workload ...]",
		Short: "Measure a server, and check that it loses nothing",
		Long: `Measure a server, and check that it loses nothing. Without --url, each run
starts a server of its own on loopback. Payloads are 256 bytes.

Workloads:
  send1         64 connections, one message a request
  send100       8 connections, 100 messages a request
  cycle1        32 producers and 32 workers that send, receive and ack singly
  cycle100      4 producers and 4 workers, in batches of 100
  latency       one connection, one message a request
  sqs-send1     SendMessage, on 64 connections
  sqs-send10    SendMessageBatch of 10, on 64 connections
  sqs-cycle10   32 producers and 32 workers, in SQS batches of 10
  fifo-send1, fifo-send10, fifo-cycle10
                the same on a FIFO queue with 1,000 groups
  zaqar-post20  Zaqar v2 posts of 20, on 64 connections
  backlog       memory, disk and restart time with 1,000,000 messages (not with --url)
  churn         disk use as 10,000,000 pass one that stays (only if named; not with --url)
  spools        the cost of 1,000 idle spools (only if named; not with --url)

docs/benchmarks.md has more that run only if named: a fixed rate, large payloads,
many queues or connections, pipelining, TLS, signatures, a packed backlog,
a follower, and three nodes.`,
		Example: "  bobbin bench\n  bobbin bench send100 cycle100 --duration 10s --runs 3\n  bobbin bench --url http://127.0.0.1:9324",
		Args:    cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, workloads []string) (err error) {
			options.Workloads, options.Progress = workloads, command.ErrOrStderr()
			if options.URL == "" {
				options.Binary, err = binaryForBench()
				if err != nil {
					return err
				}
			}
			return bench.Run(command.Context(), command.OutOrStdout(), options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.URL, "url", "", "a running server to measure")
	flags.StringVar(&options.Dir, "dir", ".", "`directory` on the disk to measure, for the data of the servers it starts")
	flags.DurationVar(&options.Duration, "duration", 5*time.Second, "length of a timed run")
	flags.IntVar(&options.Runs, "runs", 1, "runs of each workload; the table gives their median")
	flags.IntVar(&options.Messages, "messages", 0, "size of the backlog and churn workloads")
	command.AddCommand(chaosCommand(), stallsCommand(), soakCommand(), deepCommand())
	return command
}

// binaryForBench returns this program's path. It also unsets the BOBBIN_ variables,
// so that the servers which it starts cannot take on a real server's data or peers.
func binaryForBench() (string, error) {
	for _, name := range config.Variables() {
		if err := os.Unsetenv(name); err != nil {
			return "", err
		}
	}
	return os.Executable()
}
