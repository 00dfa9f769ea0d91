package engine_test

import (
	"go/build"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// layers has the packages under internal, from the top down. Each may import only those in a later row.
var layers = [][]string{
	{"recovery", "fuzztest"},
	{"cluster", "standby"},
	{"host"},
	{"catalog", "shipping", "mesh"},
	{"replica"},
	{"commit", "history", "metrics"},
	{"store", "token"},
	{"consensus", "state"},
	{"index", "filter"},
	{"event"},
	{"wire", "envelope", "cron", "peer", "space", "sorted"},
}

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(row []string) bool { return slices.Contains(row, name) })
}

func TestImportsGoOneWay(t *testing.T) {
	const module = "github.com/bobbin-queue/bobbin/"
	for _, dir := range must(os.ReadDir("internal")) {
		name := dir.Name()
		require.NotEqual(t, -1, layerOf(name), "give %s a layer, here and in docs/architecture.md", name)
		for _, path := range must(build.ImportDir(filepath.Join("internal", name), 0)).Imports {
			if imported, found := strings.CutPrefix(path, module+"engine/internal/"); found {
				require.Greater(t, layerOf(imported), layerOf(name), "%s imports %s", name, imported)
			}
			require.False(t, strings.HasPrefix(path, module+"server"), "%s imports %s", name, path)
		}
	}
}
