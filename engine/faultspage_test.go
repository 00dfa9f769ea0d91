package engine_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheDocsNameATestThatExistsForEachFault(t *testing.T) {
	exists, declaration := map[string]bool{}, regexp.MustCompile(`(?m)^func (Test\w+)\(`)
	require.NoError(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			for _, match := range declaration.FindAllSubmatch(must(os.ReadFile(path)), -1) {
				exists[string(match[1])] = true
			}
		}
		return err
	}))
	pages := string(must(os.ReadFile("../docs/faults.md"))) + string(must(os.ReadFile("../docs/architecture.md")))
	for _, name := range regexp.MustCompile(`Test[A-Z]\w+`).FindAllString(pages, -1) {
		require.True(t, exists[name], "there is no %s", name)
	}
	for fault := 1; fault <= 28; fault++ {
		require.True(t, regexp.MustCompile(fmt.Sprintf("(?m)^\\| F%d \\|.*`Test", fault)).MatchString(pages), "F%d has no test", fault)
	}
}
