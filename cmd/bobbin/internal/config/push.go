package config

import (
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
)

// pushTable is the push of a [[queues]]. An empty one turns pushing off.
type pushTable struct {
	URL            string            `json:"url"`
	SecretEnv      string            `json:"secret_env"`
	SecretFile     string            `json:"secret_file"`
	Concurrency    int               `json:"concurrency"`
	TimeoutSeconds int32             `json:"timeout_seconds"`
	Headers        map[string]string `json:"headers"`
	// HeadersEnv names the variable that holds each header that is a secret.
	HeadersEnv map[string]string `json:"headers_env"`
}

func (t pushTable) variables() []string {
	return append(slices.Collect(maps.Values(t.HeadersEnv)), t.SecretEnv)
}

func (q queue) readPush() *engine.Push {
	if !q.at.has("push") {
		return nil
	}
	t, at := q.Push, q.at.key("push")
	push := engine.Push{URL: t.URL, Concurrency: t.Concurrency, Timeout: time.Duration(t.TimeoutSeconds) * time.Second}
	push.Secret, _ = at.readSecret("secret", t.SecretEnv, t.SecretFile)
	if push.Secret == "" && t.URL != "" { // A secret that the server made would be shown to nobody.
		q.at.refuse("push", "it needs secret_env or secret_file")
	}
	headers := map[string]string{}
	maps.Copy(headers, t.Headers)
	for name, variable := range t.HeadersEnv {
		if headers[name] = strings.TrimSpace(os.Getenv(variable)); headers[name] == "" {
			at.refuse("headers_env", "the variable that it names for %.80q is empty or not set", name)
		}
	}
	push.SetHeaders(headers)
	q.at.check("push", push.Check())
	return &push
}
