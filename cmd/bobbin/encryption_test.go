package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

var firstKey, secondKey = strings.Repeat("01", 32), strings.Repeat("fe", 32)

// markers are random texts, by the path that each was sent through.
type markers map[string]string

func (m markers) make(path string) string {
	m[path] = rand.Text()
	return m[path]
}

// in lists the paths whose markers some file under a root shows, as it is or decompressed.
func (m markers) in(t *testing.T, root string) []string {
	found := map[string]bool{}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	require.NoError(t, err)
	defer decoder.Close()
	require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		stored, _ := os.ReadFile(path) // It may be a directory, or have just been removed.
		readable := bytes.NewBuffer(bytes.TrimRight(slices.Clone(stored), "\x00"))
		const frame = "\x28\xb5\x2f\xfd"
		for _, rest := range bytes.Split(stored, []byte(frame))[1:] {
			require.NoError(t, decoder.Reset(io.MultiReader(strings.NewReader(frame), bytes.NewReader(rest))))
			_, _ = readable.ReadFrom(decoder) // It fails on what follows the frame.
		}
		for name, marker := range m {
			if bytes.Contains(readable.Bytes(), []byte(marker)) {
				found[name] = true
			}
		}
		return nil
	}))
	return slices.Sorted(maps.Keys(found))
}

// sendMarkers sends some through every API. All but the live ones are gone when it returns.
func sendMarkers(t *testing.T, through *member) (gone, live markers) {
	gone, live = markers{}, markers{}
	name, d := strings.ToLower(rand.Text()), desk{t: t, server: through.process}
	post := func(target, body string, headers ...string) {
		require.Contains(t, []int{200, 201}, through.statusOf(t, "POST "+target, body, headers...), "%s %s", target, body)
	}
	aws := func(form string, args ...any) {
		post("/", fmt.Sprintf(form, args...), "Content-Type: application/x-www-form-urlencoded")
	}
	d.run("queue create " + name + " --dedup-window 1s")
	d.run("topic create " + name)
	d.run("topic subscribe " + name + " " + name)

	d.run("send "+name, gone.make("payload"), "--header", "h="+gone.make("header"), "--group", gone.make("group"), "--unique-key", gone.make("unique key"))
	leased := decode[struct{ Lease string }](t, d.run("receive --json "+name))
	d.run("nack "+leased.Lease, "--error", gone.make("error"))
	d.run("publish "+name, gone.make("publish"))
	d.run("commit --send", name+"="+gone.make("commit"))
	d.run("schedule set "+name+" nightly", "0 0 1 1 *", gone.make("schedule"))
	d.run("schedule delete " + name + " nightly --yes")
	aws("Action=SendMessage&QueueUrl=/000000000000/%s&MessageBody=%s&MessageAttribute.1.Name=a&MessageAttribute.1.Value.DataType=String&MessageAttribute.1.Value.StringValue=%s",
		name, gone.make("SQS body"), gone.make("SQS attribute"))
	aws("Action=Publish&TopicArn=arn:aws:sns:us-east-1:000000000000:%s&Message=%s&Subject=%s", name, gone.make("SNS message"), gone.make("SNS subject"))
	post("/v1/queues/"+name+"/messages", `[{"ttl":300,"body":"`+gone.make("Zaqar")+`"}]`, "Client-ID: 3381af92-2b9e-11e3-b191-71861300734c", "Content-Type: application/json")
	d.run("receive --ack --max 3 " + name)
	d.run("queue purge --yes " + name)
	d.run("send live", live.make("live payload"), "--header", "h="+live.make("live header"))
	return gone, live
}

func (c *cluster) requireShown(m markers, want []string) {
	c.t.Helper()
	for _, node := range c.nodes {
		require.EventuallyWithT(c.t, func(t *assert.CollectT) { require.Equal(t, want, m.in(c.t, node.dir)) }, patience, 50*time.Millisecond, node.name)
	}
}

// rollThrough restarts one node after another with some variables, and sends through each.
func (c *cluster) rollThrough(variables ...string) {
	c.dress = func(command *exec.Cmd) *exec.Cmd { return withEnv(command, variables...) }
	for _, m := range c.nodes {
		require.NotContains(c.t, m.stop(c.t), firstKey)
		c.start(m)
		c.settle(m)
		m.run(c.t, "send live more")
	}
}

func startMarkedCluster(t *testing.T) (c *cluster, gone, live markers) {
	c = startCluster(t)
	c.settle(c.nodes[0])
	c.nodes[0].run(t, "spool history --keep-payloads")
	c.nodes[0].run(t, "queue create live")
	gone, live = sendMarkers(t, c.nodes[0])
	c.requireShown(gone, slices.Sorted(maps.Keys(gone)))
	return c, gone, live
}

func TestAScrubRemovesEveryMarkerAndNamesTheNodeThatItMissed(t *testing.T) {
	c, gone, live := startMarkedCluster(t)
	d, away := desk{t: t, server: c.nodes[0].process}, c.nodes[2]
	d.exits(2, "give --yes", "spool scrub")
	away.stop(t)
	d.exits(1, "not scrubbed: it cannot be reached", "spool scrub --yes")
	require.Empty(t, gone.in(t, c.nodes[1].dir))

	c.start(away)
	c.settle(c.nodes[0])
	require.Equal(t, 3, strings.Count(d.run("spool scrub --yes"), "scrubbed"))
	for _, node := range c.nodes {
		require.Empty(t, gone.in(t, node.dir))
	}
	require.Contains(t, d.run("receive live"), live["live payload"])
	require.Contains(t, d.run("audit"), "spool.scrub")
}

func TestEncryptionIsTurnedOnAndRotatedNodeByNodeAndHidesEveryMarker(t *testing.T) {
	c, all, live := startMarkedCluster(t)
	first := c.nodes[0]
	const topic = "Action=CreateTopic&Name=t&Attributes.entry.1.key=KmsMasterKeyId&Attributes.entry.1.value=alias/aws/sns"
	createTopic := func() int {
		return first.statusOf(t, "POST /", topic, "Content-Type: application/x-www-form-urlencoded")
	}
	requireExit(t, 1, "not encrypted", first.admin(t, "encryption", "status"))
	require.Equal(t, 400, createTopic())

	c.rollThrough("BOBBIN_MASTER_KEY=" + firstKey)
	require.Eventually(t, func() bool { return first.admin(t, "encryption", "status").Run() == nil }, patience, 50*time.Millisecond)
	require.Equal(t, 200, createTopic())
	later, _ := sendMarkers(t, c.nodes[1])
	for name, marker := range later {
		all["later "+name] = marker
	}
	maps.Copy(all, live)

	keyFile := saveFile(t, t.TempDir(), "key", "\ufeff"+secondKey+"\r\n")
	c.rollThrough("BOBBIN_MASTER_KEY_FILE="+keyFile, "BOBBIN_OLD_MASTER_KEY="+firstKey)
	c.dress = func(command *exec.Cmd) *exec.Cmd { return withEnv(command, "BOBBIN_MASTER_KEY="+secondKey) }
	refilled := c.nodes[2]
	refilled.kill(t)
	require.NoError(t, os.RemoveAll(refilled.dir))
	c.start(refilled)
	c.settle(refilled)

	first.secret = adminJSON[client.Key](t, first.process, "key", "create", "--role", "admin").Secret
	all["key"] = first.secret
	backup := filepath.Join(t.TempDir(), "backup")
	first.run(t, "backup "+backup)
	require.Empty(t, all.in(t, backup))
	require.Contains(t, first.run(t, "receive live"), live["live payload"])
	for _, node := range c.nodes {
		node.kill(t)
		require.Empty(t, all.in(t, node.dir))
		outputOf(t, bobbin(t, "log", "verify", "--data", node.dir, "--master-key-file", keyFile))
	}
	require.Contains(t, refusalOf(t, withEnv(c.command(first), "BOBBIN_MASTER_KEY="+firstKey)), "another master key")
}

func TestAMasterKeyThatIsGivenWronglyIsNamedButNotShown(t *testing.T) {
	t.Parallel()
	file := saveFile(t, t.TempDir(), "key", firstKey)
	for want, variables := range map[string][]string{
		"BOBBIN_MASTER_KEY: a master key is 64 hex digits": {"BOBBIN_MASTER_KEY=" + firstKey[1:]},
		"BOBBIN_MASTER_KEY is empty":                       {"BOBBIN_MASTER_KEY="},
		"no master key to replace it":                      {"BOBBIN_OLD_MASTER_KEY=" + firstKey},
		"give only one":                                    {"BOBBIN_MASTER_KEY=" + firstKey, "BOBBIN_MASTER_KEY_FILE=" + file},
		"the key itself goes in":                           {"BOBBIN_MASTER_KEY_FILE=" + firstKey},
	} {
		output := failureOf(t, withEnv(serveIn(t, t.TempDir()), variables...))
		require.Contains(t, output, want)
		require.NotContains(t, output, firstKey[:20])
	}
}
