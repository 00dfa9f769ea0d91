package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func configurationPage(t *testing.T) string {
	page, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	return string(page)
}

func TestTheReferenceListsEveryFlagWithItsDefault(t *testing.T) {
	t.Parallel()
	documented, declared := map[string]string{}, map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `--([a-z-]+)[^|]*\\|([^|]*)\\|").FindAllStringSubmatch(configurationPage(t), -1) {
		documented[row[1]] = strings.Trim(row[2], " `")
	}
	serveCommand().Flags().VisitAll(func(flag *pflag.Flag) { declared[flag.Name] = strings.Trim(flag.DefValue, "[]") })
	require.Equal(t, declared, documented)
}

func TestFlagsWinThenVariablesThenTheFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := saveFile(t, dir, "b.toml", "data = 'stored'\nplan = 'pro'\nsqs_region = 'eu-west-1'\nrequest_rate = 5\ninsecure = true\nspool = ['eu']")
	report := outputOf(t, withEnv(bobbin(t, "config", "check", "--plan", "business", "--insecure=false", "--trusted-proxies", "127.0.0.1,::1"),
		"BOBBIN_CONFIG="+file, "BOBBIN_PLAN=starter", "BOBBIN_SQS_REGION=eu-west-2", "BOBBIN_ALLOWED_HOSTS=a.test, b.test", "BOBBIN_REQUEST_RATE="))
	for _, line := range []string{
		`plan +"business" +--plan`, `insecure +false +--insecure`, `sqs_region +"eu-west-2" +BOBBIN_SQS_REGION`,
		`allowed_hosts +\["a.test" "b.test"\] +BOBBIN_ALLOWED_HOSTS`, `trusted_proxies +\["127.0.0.1" "::1"\] +--trusted-proxies`,
		`request_rate +5 +\S+b.toml:4`, `spool +\["eu"\] +\S+b.toml:6`, `log_level +"info" +default`,
		`data +"` + regexp.QuoteMeta(dir) + `/stored" +\S+b.toml:1`,
	} {
		require.Regexp(t, "\n"+line+"\n", report)
	}
	require.NoDirExists(t, filepath.Join(dir, "stored"))
}

func TestConfigCheckShowsEachZaqarLimitAndItsSource(t *testing.T) {
	t.Parallel()
	report := outputOf(t, bobbin(t, "config", "check", "--marconi-conf", "testdata/zaqar/marconi.conf", "--zaqar-limit", "claim_ttl_max=700"))
	for _, line := range []string{
		`queue_paging_uplimit +50 +testdata/zaqar/marconi.conf`, `claim_ttl_max +700 +--zaqar-limit`, `claim_grace_max +43200 +default`,
	} {
		require.Regexp(t, line+"\n", report)
	}
}

func TestAMisspeltVariableIsWarnedOf(t *testing.T) {
	t.Parallel()
	server := startCommand(t, withEnv(serveIn(t, t.TempDir()), "BOBBIN_TLS_CRT=cert.pem"))
	require.Contains(t, server.stop(t), `"variable":"BOBBIN_TLS_CRT"`)
}

func TestAFileAsWindowsSavesItMeansTheSame(t *testing.T) {
	t.Parallel()
	const text = "plan = 'pro'\n\n[[keys]]\nid = 'ops'\nrole = 'admin'\nlabel = 'Zoë'\nsecret_file = 'secret'\n"
	dir := t.TempDir()
	check := func(save func(string) string) string {
		saveFile(t, dir, "secret", save(adminSecret+"\n"))
		return outputOf(t, bobbin(t, "config", "check", "--config", saveFile(t, dir, "b.toml", save(text))))
	}
	clean := check(strings.Clone)
	require.Contains(t, clean, `label="Zoë"`)
	require.Equal(t, clean, check(func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }))
	require.Equal(t, clean, check(func(text string) string {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		return wide
	}))
}

func TestABadFileIsRefusedByLineBeforeTheDataIsTouched(t *testing.T) {
	t.Parallel()
	const queue, key = "[[queues]]\nname = 'q'\n", "[[keys]]\nid = 'ops'\nrole = 'admin'\n"
	dir := t.TempDir()
	saveFile(t, dir, "two-lines", adminSecret+"\n"+adminSecret)
	for _, c := range [][2]string{
		{"\npublic-url = 'x'", `:2: unknown key "public-url"`},
		{"\nplan = pro", ":2: column 8 is not valid TOML"},
		{"\nplan = “pro”", ":2: column 8 has the curly quote “"},
		{"plan = \"pro”\n", ":1: column 12 has the curly quote ”"},
		{"plan\u00a0= 'pro'", ":1: column 5 has a no-break space"},
		{"plan =\u00a0'pro'", ":1: column 7 has a no-break space"},
		{"data = 'é'\u00a0\n", ":1: column 11 has a no-break space"},
		{"plan = 'pro'\n\u00a0\n", ":2: column 1 has a no-break space"},
		{"[[queues]]\n\u200bname = 'q'", ":2: column 1 has an invisible character (U+200B)"},
		{"data = '/srv/bobbin\u00a0'", `:1: data: the path "/srv/bobbin\u00a0" starts or ends with white space`},
		{"data = 'caf\xe9'", ":1: column 12 is not UTF-8"},
		{"plan = 'pro'\nplan = 'pro'", ":2: "},
		{"plan = 'gold'", ":1: plan: there is no plan"},
		{"listen = 'localhost'", ":1: listen: address localhost: missing port"},
		{"request_rate = '5'", ":1: request_rate: it must be a whole number"},
		{"max_connections = 1", ":1: max_connections: it must be a plain whole number from 2"},
		{"trusted_proxies = ['lb']", ":1: trusted_proxies: a trusted proxy"},
		{"tls_cert = 'none'", ":1: tls_cert: it needs its private key"},
		{"tls_cert = 'two-lines'\ntls_key = 'two-lines'", ":2: tls_key: tls: failed to find any PEM data"},
		{"plan = 'starter'\nspool = ['eu']", ":2: spool: the plan of account"},
		{strings.Repeat("#", 1<<20+1), ": the file is over the limit of 1048576 bytes"},
		{"[[plans]]\nname = 'pro'", ":2: name: there is a plan"},
		{"[[plans]]\nname = 'p'\nqueues = -1", ":3: queues: it cannot be negative"},
		{"[queues]\nname = 'q'", ":1: queues: it must be a list of tables"},
		{"accounts = [\n{name = 'a'},\n{plan = 'pro'}]", ":3: name: it is missing"},
		{"[[accounts]]\nname = 'a'\nnumber = '000000000000'", `:3: number: account "default" has that number`},
		{queue + "listen = ''", "settings go above the first table"},
		{"Plan = 'pro'", `:1: unknown key "Plan"`},
		{"[[plans]]\nname = 'p'\n[[plans]]\nname = 'r'\nqueue = 1", `:5: unknown key "queue"; the keys here are name, spools,`},
		{"[[plans]]\nname = 'p'\nqueues = 1.5", ":3: queues: it must be a whole number"},
		{"[[accounts]]\nname = 'a'\nnumber = 111122223333", ":3: number: it must be text in quotes"},
		{"\nspool = ['eu', 1]", ":2: spool: it must be a list of texts"},
		{"queues = ['q']", ":1: queues: it must be a list of tables"},
		{queue + "max_retries = nan", ":3: max_retries: it must be a whole number"},
		{queue + "fifo = 'yes'", ":3: fifo: it must be true or false"},
		{queue + "retention_seconds = 4_000_000_000", ":3: retention_seconds: it must be at most 100 years"},
		{queue + "[queues.retry_backoff]\ninitial_seconds = 1\nmax = 5", `:5: unknown key "max"; the keys here are initial_seconds, max_seconds`},
		{queue + "retry_backoff = {initial_seconds = 1}", ":3: max_seconds: longest backoff must be 1 to"},
		{queue + queue, `:4: name: queue "q" is declared already`},
		{queue + "account = 'acme'", ":3: account: no [[accounts]] table"},
		{queue + "spool = 'eu'", `:3: spool: "eu" is not among`},
		{queue + "retention_seconds = 5", ":3: retention_seconds: retention must be at least 60"},
		{queue + "delay_seconds = 9223372036854775807", ":3: delay_seconds: delay must be 0 to 604800 seconds"},
		{"plan = 'pro'\n" + queue + "retention_seconds = 9999999", ":4: retention_seconds: the plan"},
		{queue + "dead_letter = {queue = 'x', max_receive_count = 1}", ":3: dead_letter: its queue must be another"},
		{queue + "[[queues]]\nname = 'r'\n[queues.dead_letter]\nqueue = 'q'\nmax_receive_count = 0", ":7: max_receive_count: max attempts must be at least 1"},
		{"[[queues]]\nname = 'q.fifo'\nfifo = false", ":3: fifo: a queue whose name ends in .fifo"},
		{key, ":2: id: key \"ops\" needs exactly one"},
		{key + "secret = '" + adminSecret + "'", ":4: secret: a secret never goes in this file"},
		{key + "secret_env = '" + adminSecret + "'", ":4: secret_env: the variable that it names is empty"},
		{key + "secret_file = '" + adminSecret + "'", ":4: secret_file: the file cannot be read: no such file"},
		{key + "secret_file = 'two-lines'", ":4: secret_file: the secret must be one line"},
	} {
		data, file := filepath.Join(dir, "data"), saveFile(t, dir, "b.toml", c[0])
		log := refusalOf(t, serveIn(t, data, "--config", file))
		require.Contains(t, log, file+":")
		require.Contains(t, log, c[1])
		require.NotContains(t, log, adminSecret)
		require.NoDirExists(t, data)
	}
}

func TestABadVariableOrFlagIsRefusedByName(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]string{"request-rate": "1,000", "log-level": "loud", "sqs-account": "12", "public-url": "x", "zaqar-limit": "x=1", "data": "stored\r", "marconi-conf": "“conf”"} {
		variable := "BOBBIN_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		require.Contains(t, failureOf(t, withEnv(bobbin(t, "config", "check"), variable+"="+value)), "bobbin: "+variable+": ")
		require.Contains(t, failureOf(t, bobbin(t, "config", "check", "--"+name, value)), "bobbin: --"+name+": ")
	}
}
