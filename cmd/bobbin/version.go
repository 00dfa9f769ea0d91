package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
)

// version is set by the linker in a release. Any other build has the one that Go recorded.
var version string

type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitzero"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() build {
	b := build{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, found := debug.ReadBuildInfo(); found {
		b.Version = cmp.Or(version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	b.Version = cmp.Or(b.Version, "(devel)")
	return b
}

func (b build) String() string {
	if b.Commit != "" {
		b.Version += fmt.Sprintf(" commit %.12s", b.Commit)
	}
	return fmt.Sprintf("%s %s %s", b.Version, b.Go, b.Platform)
}

func versionCommand() *cobra.Command {
	s := new(cli.Session)
	command := &cobra.Command{Use: "version", Short: "Print this binary's version", Example: "  bobbin version --json"}
	return s.Offline(command, func(context.Context, []string) error {
		if s.JSON {
			return s.PrintJSON(thisBuild())
		}
		return s.Done("bobbin", thisBuild())
	})
}
