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

// requireFirstScreen runs the README's steps where ./bobbin is, and then the steps in curl that it links to.
func requireFirstScreen(t *testing.T, dir string) {
	blocks := shellBlocks(t, "README.md")
	_, serve, _ := strings.Cut(blocks[0], "\n")
	// Only the port differs from the reader's, as theirs may be in use here.
	server := startCommand(t, withEnv(shellIn(t, dir, "exec "+serve), "BOBBIN_LISTEN=127.0.0.1:0"))
	require.Contains(t, outputOf(t, withEnv(shellIn(t, dir, blocks[1]), "BOBBIN_URL="+server.url())), "hello")
	requireAcked(t, server, 1)
	require.DirExists(t, dir+"/bobbin-data")

	reference := shellBlocks(t, "docs/native-api.md")
	example := reference[slices.IndexFunc(reference, func(block string) bool { return strings.HasPrefix(block, "B=") })]
	// By itself curl exits 0 after an error's reply.
	example = strings.NewReplacer("127.0.0.1:9324", server.address, "curl ", "curl --fail --noproxy '*' ").Replace(example)
	require.Contains(t, outputOf(t, shellIn(t, dir, example)), "hello")
	requireAcked(t, server, 2)
	server.stop(t)
}

func TestClientTheREADMELeadsToAnAckedMessage(t *testing.T) {
	clone, start := cloneOf(t, releaseRepository(t)), time.Now()
	build, _, _ := strings.Cut(shellBlocks(t, "README.md")[0], "\n")
	outputOf(t, shellIn(t, clone, build))
	requireFirstScreen(t, clone)
	require.Less(t, time.Since(start), 2*time.Minute)
}

func TestClientAPurgeIsUndoneOnlyAsTheREADMESays(t *testing.T) {
	const keep, undo = "spool history --keep-payloads", "replay inbox --undo"
	for _, command := range []string{keep, undo} {
		require.Contains(t, shippedFile(t, "../../README.md"), "bobbin "+command+"`")
	}
	d := newDesk(t)
	d.run("queue create inbox")
	d.run("send inbox lost")
	d.run("queue purge inbox --yes")
	d.exits(1, "history_disabled", undo)
	d.run("send inbox saved")
	d.run(keep)
	d.exits(1, "not_kept", undo)
	d.run("queue purge inbox --yes")
	d.run(undo)
	require.Equal(t, "saved", d.run("work inbox --until-empty -- cat"))
}
