package main

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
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
)

const (
	promisedFile = "testdata/promised.txt"
	importPrefix = "github.com/bobbin-queue/bobbin/"
)

var promise = flag.Bool("promise", false, "add the new names to "+promisedFile)

func TestNoPromisedNameHasVanished(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(promisedFile)
	require.NoError(t, err)
	promised := linesOf(string(text))
	present := slices.Concat(goNames(t), routeNames(t), commandNames(rootCommand()), configNames(t))

	added := lacking(present, promised)
	if *promise {
		all := slices.Compact(slices.Sorted(slices.Values(append(added, promised...))))
		require.NoError(t, os.WriteFile(promisedFile, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	} else if len(added) > 0 {
		t.Errorf("these are new; to promise them, run\n\tgo test ./cmd/bobbin -run Promised -promise\n%s", strings.Join(added, "\n"))
	}
	if vanished := lacking(promised, present); len(vanished) > 0 {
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

// goNames goes by what the compiler exports of each package that another module can import.
func goNames(t *testing.T) (names []string) {
	var public []string
	compiled := map[string]string{}
	for _, line := range goTool(t, "list", "-export", "-f", "{{.ImportPath}} {{.Name}} {{.Export}}", "./...") {
		fields := strings.SplitN(line, " ", 3)
		if compiled[fields[0]] = fields[2]; fields[1] != "main" && !strings.Contains(fields[0], "/internal") {
			public = append(public, fields[0])
		}
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range public {
		pkg, err := packages.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, fact := range factsOf(object) {
					names = append(names, "go "+strings.TrimPrefix(path, importPrefix)+"."+name+fact)
				}
			}
		}
	}
	return names
}

func factsOf(object types.Object) (facts []string) {
	switch object := object.(type) {
	case *types.Const:
		return []string{" " + spell(object.Type()) + " = " + object.Val().ExactString()}
	case *types.TypeName:
	default:
		return []string{" " + spell(object.Type())}
	}
	switch shape := object.Type().Underlying().(type) {
	case *types.Struct:
		facts = []string{" struct"}
		for i := range shape.NumFields() {
			if field := shape.Field(i); field.Exported() {
				facts = append(facts, strings.TrimSpace(fmt.Sprintf(".%s %s %s", field.Name(), spell(field.Type()), shape.Tag(i))))
			}
		}
	case *types.Interface: // It is one line, as a new method would break those who implement it.
		var methods []string
		for method := range shape.Methods() {
			methods = append(methods, method.Name()+" "+spell(method.Type()))
		}
		return []string{" interface { " + strings.Join(methods, "; ") + " }"}
	default:
		facts = []string{" " + spell(shape)}
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			facts = append(facts, "."+method.Obj().Name()+" "+spell(method.Type()))
		}
	}
	return facts
}

// spell leaves out the names of parameters, which are free to change.
func spell(t types.Type) string {
	signature, isFunc := t.(*types.Signature)
	if !isFunc {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple, variadic bool) string {
		var all []string
		for v := range tuple.Variables() {
			all = append(all, spell(v.Type()))
		}
		if variadic {
			all[len(all)-1] = "..." + strings.TrimPrefix(all[len(all)-1], "[]")
		}
		return "(" + strings.Join(all, ", ") + ")"
	}
	return "func" + list(signature.Params(), signature.Variadic()) + strings.TrimSuffix(" "+list(signature.Results(), false), " ()")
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
	for table, opening := range map[string]string{
		"": "", "plans.": "[[plans]]\n", "accounts.": "[[accounts]]\n", "keys.": "[[keys]]\n", "queues.": queue,
		"queues.recv_rate_limit.": queue + "[queues.recv_rate_limit]\n",
		"queues.retry_backoff.":   queue + "[queues.retry_backoff]\n",
		"queues.dead_letter.":     queue + "[queues.dead_letter]\n",
	} {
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
