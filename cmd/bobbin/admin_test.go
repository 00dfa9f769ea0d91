package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func adminJSON[T any](t *testing.T, p process, args ...string) (result T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(outputOf(t, p.admin(t, append(args, "--json")...))), &result))
	return result
}

func TestTheFirstKeyLocksTheServerAndKeepsItsQueues(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	server := startServer(t, dir, "--log-level", "debug")
	open := server.client(t, client.Options{})
	_, err := open.CreateQueue(t.Context(), "early", client.Settings{})
	require.NoError(t, err)
	_, err = open.Send(t.Context(), "early", client.Message{Payload: []byte("hem")})
	require.NoError(t, err)

	shown := outputOf(t, server.admin(t, "key", "create", "--role", "admin"))
	secret := regexp.MustCompile(`Secret: (\S+)`).FindStringSubmatch(shown)[1]
	require.Equal(t, 1, strings.Count(shown, secret))
	require.Regexp(t, `(?s)Authorization: Bearer.*AWS_ACCESS_KEY_ID=BK.*X-Auth-Token`, shown)
	require.Contains(t, failureOf(t, server.admin(t, "key", "list")), "BOBBIN_KEY")
	keyFile := saveFile(t, t.TempDir(), "key", "\ufeff"+secret+"\r\n")
	require.NotContains(t, outputOf(t, server.admin(t, "key", "list", "--json", "--key-file", keyFile)), secret)
	require.NotContains(t, server.stop(t), secret)

	delivery, err := startServer(t, dir).client(t, client.Options{Key: secret}).Receive(t.Context(), "early", 0)
	require.NoError(t, err)
	require.Equal(t, "hem", string(delivery.Payload))
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		require.Zero(t, info.Mode().Perm()&0o077, "%s is not private", path)
		return nil
	}))
}

func TestAnAccountFromCreationToDeletion(t *testing.T) {
	t.Parallel()
	operator := startKeyedTLSServer(t, t.TempDir())
	require.Regexp(t, `acme +111122223333 +pro +active`, outputOf(t, operator.admin(t, "account", "create", "acme", "--plan", "pro", "--number", "111122223333")))
	key := adminJSON[client.Key](t, operator, "key", "create", "--account", "acme", "--role", "admin")
	tenant := operator
	tenant.secret = key.Secret

	require.Equal(t, "eu", adminJSON[client.Spool](t, tenant, "spool", "create", "eu").Name)
	require.Equal(t, "eu", adminJSON[client.Key](t, tenant, "key", "create", "--role", "send-only", "--spool", "eu").Spool)
	require.Contains(t, failureOf(t, tenant.admin(t, "spool", "delete", "eu")), "--yes")
	require.Regexp(t, `\neu +0 +0 +0\n`, outputOf(t, operator.admin(t, "spool", "list", "--account", "acme")))
	require.Len(t, adminJSON[[]client.Spool](t, operator, "spool", "list"), 1)
	require.Equal(t, "deleted eu\n", outputOf(t, tenant.admin(t, "spool", "delete", "eu", "--yes")))
	require.Regexp(t, `send-only +eu .* revoked`, outputOf(t, tenant.admin(t, "key", "list")))

	updated := adminJSON[client.Account](t, operator, "account", "update", "acme", "--status", "suspended")
	require.Equal(t, []string{"pro", "suspended"}, []string{updated.Plan, updated.Status})
	require.Empty(t, adminJSON[client.Account](t, operator, "account", "update", "acme", "--status", "active", "--plan", "").Plan)
	outputOf(t, operator.admin(t, "key", "revoke", "--yes", key.ID, "--account", "acme"))
	require.Contains(t, failureOf(t, tenant.admin(t, "spool", "list")), "401")

	require.Contains(t, failureOf(t, operator.admin(t, "account", "delete", "acme")), "--yes")
	outputOf(t, operator.admin(t, "account", "delete", "acme", "--yes"))
	require.Len(t, adminJSON[[]client.Account](t, operator, "account", "list"), 1)
}

func TestAdminSlipsNameTheirCause(t *testing.T) {
	t.Parallel()
	server := startKeyedTLSServer(t, t.TempDir())
	stranger, notCertificate := issueCertificate(t, t.TempDir())
	for want, args := range map[string][]string{
		"name the authority with --ca-file": {"account", "list", "--ca-file", stranger},
		"no PEM certificate":                {"account", "list", "--ca-file", notCertificate},
		"usage: bobbin account create NAME": {"account", "create"},
		"give --plan":                       {"account", "update", "default"},
		"give --role":                       {"key", "create"},
		"unknown command":                   {"key", "remove"},
		"must look like":                    {"key", "list", "--url", server.address},
	} {
		require.Contains(t, failureOf(t, server.admin(t, args...)), want)
	}
}

func TestServerTextCannotControlATerminal(t *testing.T) {
	t.Parallel()
	const label = "é\x1b[2J\u009b\u202e\x7f\r\t\n"
	server := startServer(t, t.TempDir())
	key := adminJSON[client.Key](t, server, "key", "create", "--role", "admin", "--label", label)
	require.Equal(t, label, key.Label)
	server.secret = key.Secret

	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `{"kind": "forbidden", "message": "é\u001b[2J\u009b"}`)
	}))
	defer proxy.Close()
	for _, output := range []string{
		outputOf(t, server.admin(t, "key", "list")),
		outputOf(t, server.admin(t, "key", "list", "--json")),
		failureOf(t, server.admin(t, "key", "list", "--url", proxy.URL)),
	} {
		require.Contains(t, output, `é\u001b[2J\u009b`)
		require.NotRegexp(t, `[^\n -~é]`, output)
	}
}
