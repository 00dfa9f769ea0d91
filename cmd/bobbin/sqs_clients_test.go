//go:build clients

package main

import (
	"bytes"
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
	clientTimeout = 2 * time.Minute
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
// The program finds the server in BOBBIN_URL. It inherits only PATH and has an
// empty home, so that no real credentials, profile or proxy can reach it.
func (p process) runClient(t *testing.T, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), clientTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "LC_ALL=C.UTF-8", "PYTHONDONTWRITEBYTECODE=1",
		"BOBBIN_URL=" + p.url(), "AWS_ENDPOINT_URL=" + p.url(), "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=any", "AWS_SECRET_ACCESS_KEY=any", "AWS_REGION=us-east-1", "AWS_DEFAULT_REGION=us-east-1",
	}
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	// It leads a process group of its own, so that its children end with it.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	require.NoError(t, command.Start(), ".ci/install-clients installs the clients")
	require.NoError(t, command.Wait(), "%s %s\n%s%s", program, args, &stdout, &stderr)
	t.Log(stdout.String())
	return stdout.String()
}

func TestClientBoto3OverJSON(t *testing.T) {
	output := startServer(t, t.TempDir()).runClient(t, condaProgram(t, "python"), "testdata/sqs/boto3_tour.py")
	require.Contains(t, output, "spoke ['application/x-amz-json-1.0']")
	require.Contains(t, output, "passed move_task")
}

func TestClientBoto3OverQuery(t *testing.T) {
	output := startServer(t, t.TempDir()).runClient(t, debianPython, "testdata/sqs/boto3_tour.py")
	require.Contains(t, output, "spoke ['application/x-www-form-urlencoded']")
}

func TestClientCelery(t *testing.T) {
	output := startServer(t, t.TempDir()).runClient(t, condaProgram(t, "python"), "testdata/sqs/celery_retry.py")
	require.Contains(t, output, "passed")
}

func TestClientSQSConsumer(t *testing.T) {
	output := startServer(t, t.TempDir()).runClient(t, "node", "testdata/sqs/consumer.js")
	require.Contains(t, output, "passed")
}

func TestClientAWSCLI(t *testing.T) {
	dir := t.TempDir()
	server := startServer(t, dir)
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
	server = startServer(t, dir)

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
