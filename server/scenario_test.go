package server_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
)

// TestScenarios runs the files in testdata/scenarios, whose README describes the language.
func TestScenarios(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/scenarios/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			for _, s := range readScenarios(t, path) {
				for _, v := range s.variants {
					t.Run(s.name+v.name, func(t *testing.T) {
						t.Parallel()
						s.run(t, v)
					})
				}
			}
		})
	}
}

// scenario is a story that runs once for each variant, each time on a new server.
type scenario struct {
	name     string
	variants []variant
	blocks   []block
}

// block is some steps, one a line, and what they must print.
type block struct{ position, steps, expected string }

// variant is one choice of a value for each of a scenario's variables.
type variant struct {
	name   string
	values map[string]string
}

// readScenarios only parses. The steps run later, in subtests, because one
// block must be checked against many servers.
func readScenarios(t *testing.T, path string) (all []*scenario) {
	datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
		steps := d.Input
		if d.Cmd == "scenario" {
			require.NotEmpty(t, d.CmdArgs, "%s: the scenario has no name", d.Pos)
			all = append(all, &scenario{name: d.CmdArgs[0].Key, variants: variantsOf(d.CmdArgs[1:])})
		} else {
			first := d.Cmd
			for _, arg := range d.CmdArgs {
				first += " " + arg.String()
			}
			steps = first + "\n" + steps
		}
		require.NotEmpty(t, all, "%s: a file starts with a scenario", d.Pos)
		current := all[len(all)-1]
		current.blocks = append(current.blocks, block{d.Pos, steps, d.Expected})
		return d.Expected
	})
	return all
}

// variantsOf returns every combination of the variables' values.
func variantsOf(variables []datadriven.CmdArg) []variant {
	variants := []variant{{values: map[string]string{}}}
	for _, variable := range variables {
		var combined []variant
		for _, v := range variants {
			for _, value := range variable.Vals {
				values := maps.Clone(v.values)
				values[variable.Key] = value
				combined = append(combined, variant{v.name + "/" + value, values})
			}
		}
		variants = combined
	}
	return variants
}

var conditionalLine = regexp.MustCompile(`^\[([^\]]+)\] +(.*)`)

// lines replaces the variables in a text, and leaves out the lines that are for other variants.
func (v variant) lines(t *testing.T, text string) (lines []string) {
	text = os.Expand(text, func(name string) string {
		require.Contains(t, v.values, name, "the scenario has no such variable")
		return v.values[name]
	})
	chosen := slices.Collect(maps.Values(v.values))
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if match := conditionalLine.FindStringSubmatch(line); match != nil {
			applies := slices.ContainsFunc(strings.Fields(match[1]), func(value string) bool { return slices.Contains(chosen, value) })
			if !applies {
				continue
			}
			line = match[2]
		}
		if line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return lines
}

func (s *scenario) run(t *testing.T, v variant) {
	restarts := slices.ContainsFunc(s.blocks, func(b block) bool { return slices.Contains(v.lines(t, b.steps), "restart") })
	run := startScenarioRun(t, v.values["api"], restarts)
	for _, b := range s.blocks {
		expected := v.lines(t, b.expected)
		expectsRefusal := slices.ContainsFunc(expected, isRefusal)
		var printed []string
		for _, line := range v.lines(t, b.steps) {
			var before string
			if expectsRefusal {
				before = run.snapshot()
			}
			output := run.do(parseStep(t, b.position, line))
			if expectsRefusal && slices.ContainsFunc(output, isRefusal) {
				require.Equal(t, before, run.snapshot(), "%s: %q was refused, yet changed something", b.position, line)
			}
			printed = append(printed, output...)
		}
		require.Equal(t, strings.Join(expected, "\n"), strings.Join(printed, "\n"), "%s\n%s", b.position, b.steps)
	}
}

func isRefusal(line string) bool { return strings.HasPrefix(line, "refused: ") }
