package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// awsCommand matches a call of the AWS CLI for SQS, to the end of its line or code span.
var awsCommand = regexp.MustCompile("\\baws( +-[^`\n]*)? +sqs +[a-z][^`\n]*")

// Version 1 of the CLI ignores AWS_ENDPOINT_URL for SQS, so an example without
// the flag would send its reader's messages to Amazon.
func TestEveryAWSCLIExampleGivesTheEndpoint(t *testing.T) {
	t.Parallel()
	repository := os.DirFS("../..")
	examples := 0
	err := fs.WalkDir(repository, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		if !entry.Type().IsRegular() || !mayHoldExamples(path) {
			return nil
		}
		text, err := fs.ReadFile(repository, path)
		if err != nil {
			return err
		}
		for _, command := range awsCommand.FindAllString(strings.ReplaceAll(string(text), "\\\n", " "), -1) {
			require.Contains(t, command, "--endpoint-url", "in %s", path)
			examples++
		}
		return nil
	})
	require.NoError(t, err)
	require.NotZero(t, examples, "docs/sqs.md has examples, so the pattern is wrong")
}

// mayHoldExamples picks docs, scripts, and the source of help texts and of the console.
func mayHoldExamples(path string) bool {
	extensions := []string{".md", ".sh", ".py", ".js", ".html", ".yaml", ".yml", ".go"}
	return strings.HasPrefix(path, ".ci/") || slices.Contains(extensions, filepath.Ext(path))
}
