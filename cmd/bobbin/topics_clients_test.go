//go:build clients

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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

// The provider mostly waits, for what it has made to stay as it is. So the test starts at
// once, and does its waiting beside the others.
func TestClientAllOfAnOpenTofuStack(t *testing.T) {
	server, dir := startServer(t, t.TempDir()), t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/tofu")))
	home := filepath.Join(condaProgram(t, ""), "../../tofu")
	tofu := func(args ...string) (string, error) {
		output, complaints, err := server.tryClient(t, filepath.Join(home, "bin/tofu"), append([]string{"-chdir=" + dir}, append(args, "-no-color", "-input=false")...)...)
		return output + complaints, err
	}
	url, finished := "-var=url="+server.url(), make(chan struct{})
	go func() {
		defer close(finished)
		for _, step := range []struct {
			args []string
			want string
		}{
			{[]string{"init", "-plugin-dir=" + filepath.Join(home, "plugins")}, "successfully initialized"},
			{[]string{"apply", url, "-auto-approve"}, "6 added"},
			{[]string{"plan", url, "-detailed-exitcode"}, "No changes"},
			{[]string{"destroy", url, "-auto-approve"}, "6 destroyed"},
		} {
			if output, err := tofu(step.args...); !assert.NoError(t, err, output) || !assert.Contains(t, output, step.want) {
				return
			}
		}
	}()
	t.Parallel()
	<-finished
	require.Equal(t, "[]\n", outputOf(t, server.admin(t, "topic", "list", "--json")))
}
