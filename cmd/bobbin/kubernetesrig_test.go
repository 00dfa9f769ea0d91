//go:build clients

package main

import (
	"crypto/rand"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// kubernetes is a real API server on loopback. It validates and stores objects,
// but with no controller and no kubelet it runs no pod.
type kubernetes struct{ home string }

// tool sees only this API server, whatever cluster the developer uses.
func (k kubernetes) tool(t *testing.T, name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), ciTool(t, "kubernetes/bin/"+name), args...)
	command.Env = []string{"HOME=" + k.home, "KUBECONFIG=" + filepath.Join(k.home, "kubeconfig")}
	return command
}

func startKubernetes(t *testing.T) kubernetes {
	k, token := kubernetes{t.TempDir()}, rand.Text()
	etcd, etcdPeers, address := "http://"+spareAddress(t), "http://"+spareAddress(t), spareAddress(t)
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	certFile, keyFile := issueCertificate(t, k.home)
	saveFile(t, k.home, "kubeconfig", fmt.Sprintf(`
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %s}}]`, address, certFile, token))

	spawn(t, k.tool(t, "etcd", "--data-dir", t.TempDir(), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", etcdPeers, "--initial-advertise-peer-urls", etcdPeers, "--initial-cluster", "default="+etcdPeers))
	spawn(t, k.tool(t, "kube-apiserver", "--etcd-servers", etcd,
		"--bind-address", host, "--secure-port", port, "--advertise-address", host, "--endpoint-reconciler-type", "none",
		"--tls-cert-file", certFile, "--tls-private-key-file", keyFile, "--token-auth-file", saveFile(t, k.home, "tokens", token+",test,test,system:masters"),
		"--service-account-issuer", "test", "--service-account-key-file", certFile, "--service-account-signing-key-file", keyFile,
		"--service-cluster-ip-range", "192.0.2.0/24"))
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		output, err := k.tool(t, "kubectl", "label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted").CombinedOutput()
		require.NoError(collect, err, "%s", output)
		output, err = k.tool(t, "kubectl", "get", "--raw", "/readyz").CombinedOutput()
		require.NoError(collect, err, "%s", output)
	}, 4*patience, 500*time.Millisecond)
	return k
}

// validate fails on an unknown field, a bad value or a pod that the policy "restricted" would refuse.
func (k kubernetes) validate(t *testing.T, manifests string) *exec.Cmd {
	return withInput(k.tool(t, "kubectl", "create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename", "-"), manifests)
}

// container is as much of one as podCommand needs.
type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef     struct{ FieldPath string }
			SecretKeyRef struct{ Name, Key string }
		}
	}
	ReadinessProbe, LivenessProbe struct{ HTTPGet struct{ Path string } }
}

// helmRelease is what Kubernetes has stored of the chart, with the entries of its Secrets by "name/entry".
type helmRelease struct {
	container
	files, secrets map[string]string
}

func (k kubernetes) release(t *testing.T, name string, secrets map[string]string) helmRelease {
	get := func(kind, path string) string {
		return outputOf(t, k.tool(t, "kubectl", "get", kind, name, "--output", "jsonpath={"+path+"}"))
	}
	return helmRelease{decode[container](t, get("statefulset", ".spec.template.spec.containers[0]")), decode[map[string]string](t, get("configmap", ".data")), secrets}
}

// podCommand does a kubelet's job for one pod: it lays out the files and sets the variables.
// The pod's volume is the member's directory, and its ports and its peers are on loopback.
func (r helmRelease) podCommand(t *testing.T, c *cluster, m *member) *exec.Cmd {
	mounted := t.TempDir()
	for name, text := range r.files {
		saveFile(t, mounted, name, text)
	}
	for path, text := range r.secrets {
		if entry, found := strings.CutPrefix(path, "bobbin/"); found {
			saveFile(t, mounted, entry, text)
		}
	}
	moved := []string{"/etc/bobbin", mounted, "/data", m.dir, "0.0.0.0:9324", m.address, "0.0.0.0:9431", m.peerAddress}
	for _, peer := range c.nodes {
		moved = append(moved, peer.name+".bobbin-nodes.default.svc:9431", peer.peerAddress)
	}
	command := bobbin(t, r.Args...)
	for _, variable := range r.Env {
		value, from := strings.NewReplacer(moved...).Replace(variable.Value), variable.ValueFrom
		require.NotRegexp(t, `\.svc|0\.0\.0\.0`, value, "it would leave loopback")
		if from.FieldRef.FieldPath == "metadata.name" {
			value = m.name
		} else if from.SecretKeyRef.Name != "" {
			value = r.secrets[from.SecretKeyRef.Name+"/"+from.SecretKeyRef.Key]
		}
		withEnv(command, variable.Name+"="+value)
	}
	return command
}
