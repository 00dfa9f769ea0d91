package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/config"
)

// configured gives a command the server's settings.
func configured(command *cobra.Command, run func(*cobra.Command, *config.Config) error) *cobra.Command {
	config.AddFlags(command.Flags())
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error {
		settings, err := config.Load(command.Flags())
		if err != nil {
			return err
		}
		return run(command, settings)
	}
	return command
}

func configCommand() *cobra.Command {
	return cli.Group("config", "Check a server's configuration", configured(&cobra.Command{
		Use:   "check",
		Short: "Print the settings that serve would run with, and where each came from",
	}, func(command *cobra.Command, settings *config.Config) error {
		for _, warning := range settings.Warnings {
			fmt.Fprintf(command.ErrOrStderr(), "warning: %s: %s\n", warning.Subject, warning.Message)
		}
		return settings.Report(command.OutOrStdout())
	}))
}
