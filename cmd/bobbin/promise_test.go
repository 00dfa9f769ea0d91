package main

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/config"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

const promisedFile = "testdata/promised.txt"

var promise = flag.Bool("promise", false, "add the new names to "+promisedFile)

func TestNoPromisedNameHasVanished(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(promisedFile)
	require.NoError(t, err)
	promised := linesOf(string(text))
	interfaces := slices.Concat(routeNames(t), commandNames(rootCommand()), configNames(t))
	exported, inExamples := goNames(t)

	added := lacking(slices.Concat(interfaces, inExamples), promised)
	if *promise {
		all := slices.Compact(slices.Sorted(slices.Values(append(added, promised...))))
		require.NoError(t, os.WriteFile(promisedFile, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	} else if len(added) > 0 {
		t.Errorf("these are new; to promise them, run\n\tgo test ./cmd/bobbin -run Promised -promise\n%s", strings.Join(added, "\n"))
	}
	if vanished := lacking(promised, slices.Concat(interfaces, exported)); len(vanished) > 0 {
		t.Errorf("these were promised, and have vanished or changed:\n%s", strings.Join(vanished, "\n"))
	}
}

func linesOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func lacking(names, from []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(from, name) })
}

func goTool(t *testing.T, args ...string) []string {
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir = "../.."
	return linesOf(outputOf(t, command))
}

func routeNames(t *testing.T) []string {
	names, server := goTool(t, "run", "./server/testdata/routes"), startCommand(t, serveIn(t, t.TempDir()))
	for _, path := range []string{"/healthz", "/readyz", "/metrics", "/openapi.yaml", "/console/"} {
		reply, err := http.Get(server.url() + path)
		require.NoError(t, err)
		if require.NoError(t, reply.Body.Close()); reply.StatusCode == http.StatusOK {
			names = append(names, "route GET "+path)
		}
	}
	return names
}

func commandNames(command *cobra.Command) []string {
	names := []string{"command " + command.CommandPath()}
	for _, flags := range []*pflag.FlagSet{command.LocalFlags(), command.InheritedFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			if flag.Hidden {
				return
			}
			if names = append(names, "flag "+command.CommandPath()+" --"+flag.Name); flag.Shorthand != "" {
				names = append(names, "flag "+command.CommandPath()+" -"+flag.Shorthand)
			}
		})
	}
	for _, inner := range command.Commands() {
		names = append(names, commandNames(inner)...)
	}
	return names
}

// configNames learns each table's keys from the refusal of an unknown one.
func configNames(t *testing.T) (names []string) {
	for _, variable := range config.Variables() {
		names = append(names, "variable "+variable)
	}
	const queue = "[[queues]]\nname = 'q'\n"
	openings := map[string]string{"": "", "plans.": "[[plans]]\n", "accounts.": "[[accounts]]\n", "keys.": "[[keys]]\n", "queues.": queue}
	for _, d := range settings.All {
		if d.Kind == settings.Group {
			openings["queues."+d.ConfigKey()+"."] = queue + "[queues." + d.ConfigKey() + "]\n"
		}
	}
	for table, opening := range openings {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		config.AddFlags(flags)
		require.NoError(t, flags.Set("config", saveFile(t, t.TempDir(), "b.toml", opening+"unknown = 1")))
		_, refusal := config.Load(flags)
		known := regexp.MustCompile(`"unknown"; the keys here are ([^;]+)`).FindStringSubmatch(fmt.Sprint(refusal))
		require.NotNil(t, known, "%s: %v", table, refusal)
		for key := range strings.SplitSeq(known[1], ", ") {
			names = append(names, "config "+table+key)
		}
	}
	return names
}
