//go:build clients

package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestClientCurlAsInTheREADME(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	lines := regexp.MustCompile("(?s)```sh\n(B=.*?)```").FindSubmatch(readme)
	require.NotNil(t, lines)

	server := startServer(t, t.TempDir())
	shell := exec.Command("sh", "-e", "-c", strings.ReplaceAll(string(lines[1]), "127.0.0.1:9324", server.address))
	shell.Dir = t.TempDir()
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "hello")
	spool, err := server.client(t, client.Options{}).Spool(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 1, spool.Stats.AckedTotal)
}
