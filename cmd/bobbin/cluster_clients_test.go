//go:build clients

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

// startHAProxy runs the balancer of docs/replicas.md, on other ports.
func startHAProxy(t *testing.T, c *cluster) process {
	dir, front := t.TempDir(), process{address: spareAddress(t), keyID: adminKeyID, secret: adminSecret}
	certFile, keyFile := issueCertificate(t, dir)
	require.NoError(t, os.Rename(keyFile, certFile+".key"))
	page, err := os.ReadFile("../../docs/replicas.md")
	require.NoError(t, err)
	settings := strings.NewReplacer(
		"127.0.0.1:9443", front.address, "/etc/haproxy/bobbin.pem", certFile,
		"127.0.0.1:9324", c.nodes[0].address, "127.0.0.1:9325", c.nodes[1].address, "127.0.0.1:9326", c.nodes[2].address,
	).Replace(regexp.MustCompile("(?s)```haproxy\n(.*?)```").FindStringSubmatch(string(page))[1])
	proxy := spawn(t, exec.CommandContext(t.Context(), "/usr/sbin/haproxy", "-db", "-f", saveFile(t, dir, "haproxy.cfg", settings)))
	front.caFile = certFile
	if _, err := front.client(t, client.Options{}).Spool(t.Context()); err != nil {
		_ = proxy.Process.Kill() // It has probably ended.
		proxy.log.await(t, "\n")
		require.NoError(t, err, &proxy.log.seen)
	}
	return front
}

func TestClientCeleryOutlastsItsPrimaryBehindHAProxy(t *testing.T) {
	c := planCluster(t, 3)
	file := saveFile(t, t.TempDir(), "bobbin.toml", `trusted_proxies = ["127.0.0.1"]
keys = [{id = "`+adminKeyID+`", role = "admin", secret_env = "SECRET"}]`)
	c.dress = func(command *exec.Cmd) *exec.Cmd {
		return withEnv(command, "BOBBIN_CONFIG="+file, "SECRET="+adminSecret)
	}
	c.start(c.nodes...)
	for _, m := range c.nodes {
		m.secret = adminSecret
	}
	primary := c.named(c.settle(c.nodes[0]).Spools[0].Primary)
	output := startHAProxy(t, c).runClient(t, condaProgram(t, "python"), "testdata/sqs/celery_failover.py", fmt.Sprint(primary.Process.Pid))
	require.Contains(t, output, "passed")
	require.EqualError(t, primary.Wait(), "signal: killed")
}

func TestClientTheCommandsOfTheReplicasPage(t *testing.T) {
	c, dir := planCluster(t, 4), t.TempDir()
	moved := []string{"10.0.0.4:9431", c.nodes[3].peerAddress}
	for i, m := range c.nodes[:3] {
		moved = append(moved, fmt.Sprint("127.0.0.1:", 9324+i), m.address, fmt.Sprint("127.0.0.1:", 9431+i), m.peerAddress)
	}
	elsewhere := strings.NewReplacer(moved...) // The reader's ports may be in use here.
	binary, err := os.Executable()
	require.NoError(t, err)
	require.NoError(t, os.Symlink(binary, filepath.Join(dir, "bobbin")))
	script := elsewhere.Replace(shellBlocks(t, "docs/replicas.md")[0]) +
		fmt.Sprintf("bobbin serve --node n4 --data n4 --listen %s --peers $BOBBIN_PEERS,n4=%s &\nwait", c.nodes[3].address, c.nodes[3].peerAddress)
	shell := withEnv(shellIn(t, dir, script), asBobbin+"=1", "PATH="+dir+":"+os.Getenv("PATH"))
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	nodes := spawn(t, shell)
	t.Cleanup(func() { nodes.log.await(t, "\n") }) // They have left the directory once the log ends.
	for range 3 {
		require.NotEmpty(t, nodes.log.await(t, `"message":"serving"`), &nodes.log.seen)
	}

	page, err := os.ReadFile("../../docs/replicas.md")
	require.NoError(t, err)
	_, operating, _ := strings.Cut(string(page), "## Operating")
	rows := regexp.MustCompile("(?m)^\\|[^|]*\\| `bobbin ([^`]*)` \\|").FindAllStringSubmatch(operating, -1)
	require.Len(t, rows, 7)
	for _, row := range rows {
		switch line := elsewhere.Replace(row[1]); {
		case strings.Contains(line, "rescue"):
			require.Contains(t, failureOf(t, c.nodes[0].admin(t, strings.Fields(line)...)), "needs no recovery")
		case strings.Contains(line, "remove"):
			c.nodes[0].run(t, line+" --yes")
		default:
			c.nodes[0].run(t, line)
		}
	}
	eu := c.settle(c.nodes[0]).Spools[1]
	require.Equal(t, "n3", eu.Primary)
	require.ElementsMatch(t, []string{"n1", "n3", "n4"}, eu.Nodes)
	require.Eventually(t, func() bool { return c.nodes[3].statusOf(t, "GET /readyz", "") == 200 }, patience, 10*time.Millisecond)
}
