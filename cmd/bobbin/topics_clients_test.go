//go:build clients

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClientBoto3OnTopics(t *testing.T) {
	openAndKeyed(t, func(t *testing.T, start serverStarter) {
		require.Contains(t, start(t, t.TempDir()).runClient(t, condaProgram(t, "python"), "testdata/sqs/boto3_topics.py"), "passed")
	})
}

func TestClientMessageQueueToolkit(t *testing.T) {
	t.Parallel()
	require.Contains(t, startKeyedTLSServer(t, t.TempDir()).runClient(t, "node", "testdata/sqs/toolkit.js"), "passed")
}

func TestClientGoCloud(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "gocloud")
	outputOf(t, exec.CommandContext(t.Context(), "go", "-C", "testdata/gocloud", "build", "-o", program, "."))
	require.Equal(t, strings.Repeat(`"\xff\x00" map[a b:c]`+"\n", 2), startKeyedTLSServer(t, t.TempDir()).runClient(t, program))
}

func TestClientsVerifyPushes(t *testing.T) {
	t.Parallel()
	server := startKeyedTLSServer(t, t.TempDir(), "--push-allow", "127.0.0.1")
	require.Contains(t, server.runClient(t, "node", "testdata/sqs/signatures.js"), "passed")
}

func TestClientZaqarIsCalledBack(t *testing.T) {
	openAndKeyed(t, func(t *testing.T, start serverStarter) {
		require.Contains(t, start(t, t.TempDir(), "--push-allow", "127.0.0.1").runClient(t, debianPython, "testdata/zaqar/webhooks.py"), "passed")
	})
}

// The provider spends minutes waiting, to see that what it has made or deleted stays so.
// The test's name keeps it apart from the other clients', so that CI can run it in the background.
func TestOpenTofuStack(t *testing.T) {
	server, dir := startServer(t, t.TempDir()), t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/tofu")))
	home, url := filepath.Join(condaProgram(t, ""), "../../tofu"), "-var=url="+server.url()
	tofu := func(args ...string) string {
		return server.runClient(t, filepath.Join(home, "bin/tofu"), slices.Concat([]string{"-chdir=" + dir}, args, []string{"-no-color", "-input=false"})...)
	}
	tofu("init", "-plugin-dir="+filepath.Join(home, "plugins"))
	require.Contains(t, tofu("apply", url, "-auto-approve"), "6 added")
	outputOf(t, server.admin(t, "publish", "orders", `{"order":{"total":500}}`))
	require.Regexp(t, `(?s)large +1 .*paid +0 `, outputOf(t, server.admin(t, "queue", "list")))
	require.Contains(t, tofu("plan", url, "-detailed-exitcode"), "No changes")
	require.Contains(t, tofu("destroy", url, "-auto-approve"), "6 destroyed")
	for _, kind := range []string{"topic", "queue"} {
		require.Equal(t, "[]\n", outputOf(t, server.admin(t, kind, "list", "--json")))
	}
}
