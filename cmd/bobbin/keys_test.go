package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func secretNamed(name string) string { return "a-secret-that-is-called-" + name }

// declaredKey is an id, a role and the name of a secret.
type declaredKey [3]string

func serveDeclaring(t *testing.T, dir string, keys ...declaredKey) *exec.Cmd {
	files, text := t.TempDir(), ""
	for _, key := range keys {
		saveFile(t, files, key[0], secretNamed(key[2]))
		text += fmt.Sprintf("[[keys]]\nid = %q\nrole = %q\nsecret_file = %[1]q\n", key[0], key[1])
	}
	return serveIn(t, dir, "--config", saveFile(t, files, "b.toml", text))
}

// workingSecrets starts a server, and returns those of the named secrets that it takes.
func workingSecrets(t *testing.T, serve *exec.Cmd, names ...string) (working []string) {
	server := startCommand(t, serve)
	defer server.stop(t)
	for _, name := range names {
		if server.statusOf(t, "GET /v1/spools/default", "", "Authorization: Bearer "+secretNamed(name)) == 200 {
			working = append(working, name)
		}
	}
	return working
}

func TestAnOlderConfigurationDoesNotReviveASecret(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, step := range [][2]string{{"old", "old"}, {"new", "new"}, {"old", "new"}} {
		require.Equal(t, step[1:], workingSecrets(t, serveDeclaring(t, dir, declaredKey{"ops", "admin", step[0]}), "old", "new"))
	}
}

func TestAKeyEndsWhenItsNodeStopsDeclaringIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ops, next, worker := declaredKey{"ops", "admin", "ops"}, declaredKey{"next", "admin", "next"}, declaredKey{"worker", "full", "worker"}
	working := func(serve *exec.Cmd) []string { return workingSecrets(t, serve, "ops", "next", "worker") }
	server := startCommand(t, serveDeclaring(t, dir, ops, worker))
	server.secret = secretNamed("ops")
	byHand := adminJSON[client.Key](t, server, "key", "create", "--role", "full")
	server.stop(t)

	require.Equal(t, []string{"ops", "worker"}, working(serveIn(t, dir)), "no file is not an empty file")
	require.Equal(t, []string{"ops"}, working(serveDeclaring(t, dir)), "the last operator key stays")
	require.Contains(t, refusalOf(t, serveDeclaring(t, dir, declaredKey{"ops", "full", "ops"})), "b.toml:1: key ops is the last operator key")
	require.Equal(t, []string{"next"}, working(serveDeclaring(t, dir, next, worker)))
	require.Equal(t, 200, startServer(t, dir).statusOf(t, "GET /v1/spools/default", "", "Authorization: Bearer "+byHand.Secret))
}

func TestARestoreListsTheKeysThatItBringsBack(t *testing.T) {
	t.Parallel()
	ops := declaredKey{"ops", "admin", "ops"}
	server := startCommand(t, serveDeclaring(t, t.TempDir(), ops, declaredKey{"before", "full", "before"}, declaredKey{"since", "full", "since"}))
	server.secret = secretNamed("ops")
	backup, restored := filepath.Join(t.TempDir(), "backup"), t.TempDir()
	outputOf(t, server.admin(t, "key", "revoke", "--yes", "before"))
	outputOf(t, server.admin(t, "backup", backup))
	outputOf(t, server.admin(t, "key", "revoke", "--yes", "since"))

	output, err := bobbin(t, "restore", backup, "--data", restored).CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Regexp(t, `default +ops +admin.*\ndefault +since +full`, string(output))
	require.NotRegexp(t, "before|a-secret", string(output))
	// The copy is another node, which has declared nothing. So a failover under another file ends no key.
	require.Equal(t, []string{"since"}, workingSecrets(t, serveDeclaring(t, restored, ops), "since"))
}
