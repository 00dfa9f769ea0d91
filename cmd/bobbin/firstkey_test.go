package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func shippedFile(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

// requireLocked checks that the server asks for a key, and takes the operator's.
func (p process) requireLocked(t *testing.T, secret string) {
	t.Helper()
	require.Contains(t, failureOf(t, p.admin(t, "account", "list")), "key")
	p.secret = secret
	require.Contains(t, outputOf(t, p.admin(t, "account", "list")), "default")
}

func TestSystemdUnitStartsWithAKeyOnceTheClockIsSet(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	unit := strings.ReplaceAll(shippedFile(t, "bobbin.service"), "/var/lib/bobbin", dir)
	start := func() process {
		command := bobbin(t, "serve", "--listen", "127.0.0.1:0")
		for _, line := range regexp.MustCompile(`(?m)^Environment=(.*)$`).FindAllStringSubmatch(unit, -1) {
			withEnv(command, line[1])
		}
		return startCommand(t, command)
	}
	first, path := start(), filepath.Join(dir, "operator.key")
	secret := strings.TrimSpace(shippedFile(t, path))
	first.requireLocked(t, secret)
	require.NotContains(t, first.stop(t), secret)
	saved, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, "-rw-------", saved.Mode().String())

	start().requireLocked(t, secret)
	require.Contains(t, refusalOf(t, serveIn(t, t.TempDir(), "--first-key-file", path)), "file exists")
	require.Equal(t, secret+"\n", shippedFile(t, path))
	require.Regexp(t, `(?m)^After=.*time-sync\.target`, unit)
}

func TestComposeFileDeclaresAKey(t *testing.T) {
	t.Parallel()
	const secret = "a-secret-for-this-test-alone"
	compose, dir := shippedFile(t, "compose.yaml"), t.TempDir()
	require.NotContains(t, compose, "INSECURE")
	require.Contains(t, compose, "OPERATOR_SECRET: ${BOBBIN_KEY:?")
	declarations := regexp.MustCompile(`content: \|\n((?: {6}.*\n)+)`).FindStringSubmatch(compose)
	require.NotNil(t, declarations)
	command := serveIn(t, filepath.Join(dir, "data"), "--config", saveFile(t, dir, "bobbin.toml", declarations[1]))
	startCommand(t, withEnv(command, "OPERATOR_SECRET="+secret)).requireLocked(t, secret)
}
