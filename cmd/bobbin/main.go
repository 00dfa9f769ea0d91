// Command bobbin is a durable message queue server.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/admin"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/apply"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/move"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/past"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/queues"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/recovery"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	os.Exit(cli.Execute(ctx, rootCommand()))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "bobbin",
		Short: "A durable message queue that you run yourself",
		Example: `  bobbin serve
  bobbin queue create jobs
  bobbin send jobs hello
  bobbin receive jobs --ack`,
		Version: thisBuild().String(),
	}
	root.AddCommand(serveCommand(), configCommand(), apply.Command(), benchCommand(), versionCommand())
	root.AddCommand(admin.Commands()...)
	queues.AddTo(root)
	move.AddTo(root)
	past.AddTo(root)
	recovery.AddTo(root, followCommand())
	return root
}
