//go:build clients

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	debianPython  = "/usr/bin/python3"
	clientTimeout = 5 * time.Minute
)

// condaProgram finds a program where .ci/install-clients puts it.
func condaProgram(t *testing.T, name string) string {
	t.Helper()
	tools := os.Getenv("BOBBIN_CI_TOOLS")
	if tools == "" {
		cache, err := os.UserCacheDir()
		require.NoError(t, err)
		tools = filepath.Join(cache, "bobbin-ci")
	}
	return filepath.Join(tools, "conda", "bin", name)
}

// runClient runs a program that must succeed, and returns its standard output.
func (p process) runClient(t *testing.T, program string, args ...string) string {
	t.Helper()
	stdout, stderr, err := p.tryClient(t, program, args...)
	require.NoError(t, err, "%s %s\n%s%s", program, args, stdout, stderr)
	t.Log(stdout)
	return stdout
}

// tryClient tells a program of the server in BOBBIN_URL, and in BOBBIN_KEY and
// BOBBIN_CA_FILE if it has those. The program inherits only PATH and has an empty
// home, so that no real credentials, profile or proxy can reach it.
func (p process) tryClient(t *testing.T, program string, args ...string) (output, complaints string, err error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), clientTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "LC_ALL=C.UTF-8", "PYTHONDONTWRITEBYTECODE=1",
		"BOBBIN_URL=" + p.url(), "AWS_ENDPOINT_URL=" + p.url(), "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + cmp.Or(p.keyID, "any"), "AWS_SECRET_ACCESS_KEY=" + cmp.Or(p.secret, "any"),
		"AWS_REGION=us-east-1", "AWS_DEFAULT_REGION=us-east-1",
	}
	if p.secret != "" {
		withEnv(command, "BOBBIN_KEY="+p.secret)
	}
	if p.caFile != "" {
		withEnv(command, "BOBBIN_CA_FILE="+p.caFile, "AWS_CA_BUNDLE="+p.caFile, "NODE_EXTRA_CA_CERTS="+p.caFile)
	}
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	// It leads a process group of its own, so that its children end with it.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	require.NoError(t, command.Start(), ".ci/install-clients installs the clients")
	err = command.Wait()
	return stdout.String(), stderr.String(), err
}

type serverStarter func(t *testing.T, dir string, args ...string) process

// openAndKeyed runs a test with neither key nor TLS, and with both.
func openAndKeyed(t *testing.T, test func(*testing.T, serverStarter)) {
	t.Parallel()
	for name, start := range map[string]serverStarter{"open": startServer, "keyed": startKeyedTLSServer} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start)
		})
	}
}

func TestClientBoto3OverJSON(t *testing.T) {
	openAndKeyed(t, func(t *testing.T, start serverStarter) {
		output := start(t, t.TempDir()).runClient(t, condaProgram(t, "python"), "testdata/sqs/boto3_tour.py")
		require.Contains(t, output, "spoke ['application/x-amz-json-1.0']")
		require.Contains(t, output, "passed move_task")
	})
}

func TestClientBoto3OverQuery(t *testing.T) {
	openAndKeyed(t, func(t *testing.T, start serverStarter) {
		output := start(t, t.TempDir()).runClient(t, debianPython, "testdata/sqs/boto3_tour.py")
		require.Contains(t, output, "spoke ['application/x-www-form-urlencoded']")
	})
}

func TestClientCelery(t *testing.T) {
	openAndKeyed(t, func(t *testing.T, start serverStarter) {
		require.Contains(t, start(t, t.TempDir()).runClient(t, condaProgram(t, "python"), "testdata/sqs/celery_retry.py"), "passed")
	})
}

func TestClientSQSConsumer(t *testing.T) {
	openAndKeyed(t, func(t *testing.T, start serverStarter) {
		require.Contains(t, start(t, t.TempDir()).runClient(t, "node", "testdata/sqs/consumer.js"), "passed")
	})
}

func TestClientsWithAWrongSecretAreRefused(t *testing.T) {
	t.Parallel()
	server := startKeyedTLSServer(t, t.TempDir())
	server.secret += "x"
	for _, program := range [][]string{
		{condaProgram(t, "aws"), "--endpoint-url", server.url(), "sqs", "list-queues"},
		{debianPython, "testdata/sqs/boto3_tour.py"},
		{"node", "testdata/sqs/consumer.js"},
	} {
		_, complaints, err := server.tryClient(t, program[0], program[1:]...)
		require.Error(t, err)
		require.Contains(t, complaints, "SignatureDoesNotMatch")
	}
}

func TestClientAWSCLI(t *testing.T) { openAndKeyed(t, tourWithAWSCLI) }

func tourWithAWSCLI(t *testing.T, start serverStarter) {
	dir := t.TempDir()
	server := start(t, dir)
	aws := func(args ...string) string {
		t.Helper()
		args = append([]string{"--endpoint-url", server.url(), "--output", "text", "sqs"}, args...)
		return strings.TrimSpace(server.runClient(t, condaProgram(t, "aws"), args...))
	}
	queue := aws("create-queue", "--queue-name", "jobs", "--tags", "team=billing")
	require.Equal(t, server.url()+"/000000000000/jobs", queue)
	id := aws("send-message", "--queue-url", queue, "--message-body", "héllo", "--query", "MessageId",
		"--message-attributes", "kind={DataType=String,StringValue=greeting}")

	server.kill(t)
	server = start(t, dir)

	queue = aws("list-queues", "--page-size", "1", "--query", "QueueUrls")
	require.Equal(t, "billing", aws("list-queue-tags", "--queue-url", queue, "--query", "Tags.team"))
	var received struct{ MessageID, Body, Kind, Handle string }
	require.NoError(t, json.Unmarshal([]byte(aws("receive-message", "--queue-url", queue, "--message-attribute-names", "All", "--output", "json",
		"--query", "Messages[0].{MessageID: MessageId, Body: Body, Kind: MessageAttributes.kind.StringValue, Handle: ReceiptHandle}")), &received))
	require.Equal(t, []string{id, "héllo", "greeting"}, []string{received.MessageID, received.Body, received.Kind})
	aws("delete-message", "--queue-url", queue, "--receipt-handle="+received.Handle)
	require.Equal(t, "0\t0", aws("get-queue-attributes", "--queue-url", queue, "--attribute-names", "All",
		"--query", "Attributes.[ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible]"))
}
