//go:build clients

package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

// shellBlocks returns the examples of a page.
func shellBlocks(t *testing.T, page string) (blocks []string) {
	text, err := os.ReadFile("../../" + page)
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}

func shellIn(t *testing.T, dir, script string) *exec.Cmd {
	return toolIn(t, dir, "sh", "-e", "-c", script)
}

func requireAcked(t *testing.T, server process, want int) {
	spool, err := server.client(t, client.Options{}).Spool(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, want, spool.Stats.AckedTotal)
}

func TestClientTheREADMELeadsToAnAckedMessage(t *testing.T) {
	clone, blocks := cloneOf(t, releaseRepository(t)), shellBlocks(t, "README.md")
	start := time.Now()
	build, serve, _ := strings.Cut(blocks[0], "\n")
	outputOf(t, shellIn(t, clone, build))
	// Only the port differs from the reader's, as theirs may be in use here.
	server := startCommand(t, withEnv(shellIn(t, clone, "exec "+serve), "BOBBIN_LISTEN=127.0.0.1:0"))
	require.Contains(t, outputOf(t, withEnv(shellIn(t, clone, blocks[1]), "BOBBIN_URL="+server.url())), "hello")
	requireAcked(t, server, 1)
	require.Less(t, time.Since(start), 2*time.Minute)
	require.DirExists(t, clone+"/bobbin-data")
}

func TestClientCurlAsInTheReference(t *testing.T) {
	blocks, server := shellBlocks(t, "docs/native-api.md"), startServer(t, t.TempDir())
	example := blocks[slices.IndexFunc(blocks, func(block string) bool { return strings.HasPrefix(block, "B=") })]
	require.Contains(t, outputOf(t, shellIn(t, t.TempDir(), strings.ReplaceAll(example, "127.0.0.1:9324", server.address))), "hello")
	requireAcked(t, server, 1)
}
