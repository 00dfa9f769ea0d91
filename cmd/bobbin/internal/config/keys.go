package config

import (
	"os"
	"strings"
	"time"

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
	// The old secret works beside the new one, for as long as it is declared.
	OldSecretEnv  string    `json:"old_secret_env"`
	OldSecretFile string    `json:"old_secret_file"`
	Queues        []string  `json:"queues"`
	ExpiresAt     time.Time `json:"expires_at"`
}

type key struct {
	keyTable
	at                position
	secret, oldSecret string
}

func (c *Config) readKeys() error {
	ids, idsBySecret := map[string]bool{}, map[string]string{}
	for i, table := range c.file.Keys {
		k := key{keyTable: table, at: c.file.entry("keys", i)}
		k.Account = c.declaredSpool(k.at, k.spoolPath).Account // An empty spool stays so: it means all of them.
		k.check()
		k.readSecrets()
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
	var roles []string
	for _, role := range engine.Roles() {
		roles = append(roles, string(role))
	}
	k.at.require("role", oneOf(roles...)(string(k.Role)))
	k.at.check("queues", engine.CheckPatterns(k.Role, k.Queues))
	if len(k.Label) > maxLabelBytes {
		k.at.refuse("label", "it must be at most %d bytes", maxLabelBytes)
	}
	if k.Role == engine.RoleAdmin && k.Spool != "" {
		k.at.refuse("spool", "an admin key makes other keys, so it cannot be bound to one spool")
	}
}

func (k *key) readSecrets() {
	if k.at.has("secret_env") == k.at.has("secret_file") {
		k.at.refuse("id", "key %q needs exactly one of secret_env and secret_file", k.ID)
	}
	k.secret = k.readSecret("secret", k.SecretEnv, k.SecretFile)
	k.oldSecret = k.readSecret("old_secret", k.OldSecretEnv, k.OldSecretFile)
	if k.oldSecret == k.secret {
		k.at.refuse("id", "the old secret of key %q is the same as its new one", k.ID)
	}
}

func (k *key) readSecret(name, variable, file string) string {
	secret, source := k.at.readSecret(name, variable, file)
	if source != "" && !keySecret.MatchString(secret) {
		k.at.refuse(source, "the secret must be one line of 20 to 128 ASCII characters, without spaces")
	}
	return secret
}

// readSecret reads what the table names by the key NAME_env or NAME_file, and returns that key, or "" if it has
// neither. It quotes neither the variable's name nor the file's, since either may be the secret itself, put there by mistake.
func (p position) readSecret(name, variable, file string) (secret, source string) {
	inVariable, inFile := name+"_env", name+"_file"
	switch {
	case p.has(inVariable) && p.has(inFile):
		p.refuse(inFile, "give it or %s, not both", inVariable)
	case p.has(inVariable):
		secret = strings.TrimSpace(os.Getenv(variable))
		if secret == "" {
			p.refuse(inVariable, "the variable that it names is empty or not set")
		}
		return secret, inVariable
	case p.has(inFile):
		secret, err := textfile.ReadSecret(p.resolve(file))
		p.check(inFile, err)
		return secret, inFile
	}
	return "", ""
}
