package config

import (
	"os"
	"strings"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/textfile"
	"github.com/bobbin-queue/bobbin/engine"
)

const maxLabelBytes = 256

// keyTable is one [[keys]] of the file.
type keyTable struct {
	ID string `json:"id"`
	spoolPath
	Role       engine.Role `json:"role"`
	Label      string      `json:"label"`
	SecretEnv  string      `json:"secret_env"`
	SecretFile string      `json:"secret_file"`
}

type key struct {
	keyTable
	at     position
	secret string
}

func (c *Config) readKeys() error {
	ids, idsBySecret := map[string]bool{}, map[string]string{}
	for i, table := range c.file.Keys {
		k := key{keyTable: table, at: c.file.entry("keys", i)}
		k.Account = c.declaredSpool(k.at, k.spoolPath).Account // An empty spool stays so: it means all of them.
		k.check()
		k.readSecret()
		if ids[k.ID] {
			k.at.refuse("id", "key %q is declared already", k.ID)
		} else if other, taken := idsBySecret[k.secret]; taken {
			k.at.refuse("id", "key %q has the same secret as key %q", k.ID, other)
		}
		ids[k.ID], idsBySecret[k.secret] = true, k.ID
		c.keys = append(c.keys, k)
	}
	return c.file.err
}

func (k *key) check() {
	k.at.require("id", keyID.check(k.ID))
	k.at.require("role", oneOf("admin", "full", "send-only", "receive-only", "read-only")(string(k.Role)))
	if len(k.Label) > maxLabelBytes {
		k.at.refuse("label", "it must be at most %d bytes", maxLabelBytes)
	}
	if k.Role == engine.RoleAdmin && k.Spool != "" {
		k.at.refuse("spool", "an admin key makes other keys, so it cannot be bound to one spool")
	}
}

// readSecret quotes neither the variable's name nor the file's, since either may
// be the secret itself, put there by mistake.
func (k *key) readSecret() {
	source := "secret_env"
	switch {
	case k.at.has("secret_env") == k.at.has("secret_file"):
		k.at.refuse("id", "key %q needs exactly one of secret_env and secret_file", k.ID)
	case k.at.has("secret_env"):
		k.secret = strings.TrimSpace(os.Getenv(k.SecretEnv))
		if k.secret == "" {
			k.at.refuse(source, "the variable that it names is empty or not set")
		}
	default:
		secret, err := textfile.ReadSecret(k.at.resolve(k.SecretFile))
		k.secret, source = secret, "secret_file"
		k.at.check(source, err)
	}
	if !keySecret.MatchString(k.secret) {
		k.at.refuse(source, "the secret must be one line of 20 to 128 ASCII characters, without spaces")
	}
}
