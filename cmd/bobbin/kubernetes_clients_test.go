//go:build clients

package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// everyValue leaves none of the chart's values at its default.
const everyValue = `
nodes: 1
imagePullSecrets: [{name: registry}]
secret: keys
keys: {worker: {role: worker, queues: ["mail-*"]}}
masterKey: {secret: vault, entry: key}
tlsSecret: certificate
config: 'log_level = "warn"'
env: [{name: BOBBIN_PLAN, value: pro}]
storage: {size: 1Ti, className: fast}
service: {type: LoadBalancer, annotations: {example.test/internal: "true"}}
resources: {limits: {memory: 4Gi}}
spreadBy: ""
nodeSelector: {disk: ssd}
tolerations: [{key: queues, operator: Exists}]
podAnnotations: {prometheus.io/scrape: "true"}
updateStrategy: OnDelete
`

func TestClientHelmChart(t *testing.T) {
	c := planCluster(t, 3)
	k := startKubernetes(t)
	helm := func(line string) []string { return strings.Fields(line + " chart --set image=bobbin:test") }

	for _, values := range []string{"", everyValue} {
		given := " --values " + saveFile(t, t.TempDir(), "values.yaml", values)
		outputOf(t, k.tool(t, "helm", helm("lint --strict"+given)...))
		manifests := outputOf(t, k.tool(t, "helm", helm("template queue"+given)...))
		require.Equal(t, values == "", strings.Contains(outputOf(t, k.validate(t, manifests)), "poddisruptionbudget"))
		require.Equal(t, values != "", strings.Contains(manifests, "BOBBIN_MASTER_KEY"))
		require.Contains(t, failureOf(t, k.validate(t, strings.Replace(manifests, "livenessProbe", "livelinessProbe", 1))), "unknown field")
	}
	require.Contains(t, failureOf(t, k.tool(t, "helm", helm("template bobbin --set nodes=2")...)), "/nodes")
	require.Contains(t, failureOf(t, k.tool(t, "helm", helm("template bobbin --set replicas=3")...)), "replicas")

	const kedaSecret = "the-secret-of-the-scaler"
	secrets := map[string]string{"bobbin/operator": adminSecret, "bobbin/keda": kedaSecret, "bobbin/cluster.secret": "the-secret-of-the-cluster"}
	install := func(nodes int) []string {
		return helm(fmt.Sprint("upgrade --install bobbin --set keys.keda.role=read-only --set nodes=", nodes))
	}
	for i, m := range c.nodes {
		m.name, m.secret = fmt.Sprint("bobbin-", i), adminSecret
	}
	first := c.nodes[0]

	// One node takes a message.
	outputOf(t, k.tool(t, "helm", install(1)...))
	first.process = startCommand(t, k.release(t, "bobbin", secrets).podCommand(t, c, first))
	first.secret = adminSecret
	first.run(t, "queue create jobs")
	first.run(t, "send jobs hello")

	// It grows to three. The new pods come first, and must be alive but not ready while they wait for it.
	outputOf(t, k.tool(t, "helm", install(3)...))
	three := k.release(t, "bobbin", secrets)
	probe := func(m *member) (liveness, readiness int) {
		return m.statusOf(t, "GET "+three.LivenessProbe.HTTPGet.Path, ""), m.statusOf(t, "GET "+three.ReadinessProbe.HTTPGet.Path, "")
	}
	for _, m := range c.nodes[1:] {
		c.spawn(m, three.podCommand(t, c, m))
		c.awaitLog(m, "joining the cluster")
		liveness, readiness := probe(m)
		require.Equal(t, [2]int{200, 503}, [2]int{liveness, readiness})
	}
	require.NotContains(t, first.stop(t), "no setting")
	c.spawn(first, three.podCommand(t, c, first))
	for _, m := range c.nodes {
		c.awaitLog(m, `"message":"serving"`)
		require.NotContains(t, m.log.seen.String(), "no setting")
	}
	require.Regexp(t, `default +default +ok +bobbin-\d +\d+ +bobbin-\d \(lag \d+\), bobbin-\d`, first.run(t, "cluster status --wait"))
	for _, m := range c.nodes {
		liveness, readiness := probe(m)
		require.Equal(t, [2]int{200, 200}, [2]int{liveness, readiness})
	}
	require.Contains(t, failureOf(t, k.tool(t, "helm", install(1)...)), "without a majority")

	scaler := process{address: c.nodes[2].address, keyID: "keda", secret: kedaSecret}
	require.Equal(t, "1\t0\n", backlogAsKEDAReadsIt(t, scaler))
}

// backlogAsKEDAReadsIt makes the one call of KEDA's SQS scaler, with the terms of the recipe.
func backlogAsKEDAReadsIt(t *testing.T, server process) string {
	recipe := strings.ReplaceAll(shippedFile(t, "../../docs/examples/keda.yaml"), "bobbin.default.svc:9324", server.address)
	term := func(name string) string { return regexp.MustCompile(name + `: (.*)`).FindStringSubmatch(recipe)[1] }
	require.Equal(t, server.url(), term("awsEndpoint"))
	return server.runClient(t, condaProgram(t, "aws"), "--endpoint-url", server.url(), "--region", term("awsRegion"), "--output", "text",
		"sqs", "get-queue-attributes", "--queue-url", term("queueURL"), "--attribute-names", "ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible",
		"--query", "Attributes.[ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible]")
}
