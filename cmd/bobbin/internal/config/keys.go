package config

import (
	"os"
	"strings"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/textfile"
	"github.com/bobbin-queue/bobbin/engine"
)

const maxLabelBytes = 256

type key struct {
	engine.KeyInfo
	account, secret string
	// variable or file is where the secret came from.
	variable, file string
	entry          table
}

func (c *Config) readKeys(file table) error {
	ids, idsBySecret := map[string]bool{}, map[string]string{}
	for _, entry := range file.entries("keys") {
		k := c.readKey(entry)
		if ids[k.ID] {
			entry.refuse("id", "key %q is declared already", k.ID)
		} else if other, taken := idsBySecret[k.secret]; taken {
			entry.refuse("id", "key %q has the same secret as key %q", k.ID, other)
		}
		ids[k.ID], idsBySecret[k.secret], c.keys = true, k.ID, append(c.keys, k)
	}
	return file.err
}

func (c *Config) readKey(entry table) key {
	if entry.has("secret") {
		entry.refuse("secret", "a secret never goes in this file; give secret_env or secret_file")
	}
	entry.allow("id", "account", "role", "spool", "label", "secret_env", "secret_file")
	entry.require("id", "role")
	k := key{entry: entry, account: c.readSpoolPath(entry).account, KeyInfo: engine.KeyInfo{
		ID: entry.matching("id", keyID), Role: engine.Role(entry.matching("role", keyRole)), Spool: entry.text("spool"), Label: entry.text("label"),
	}}
	if len(k.Label) > maxLabelBytes {
		entry.refuse("label", "it must be at most %d bytes", maxLabelBytes)
	}
	if k.Role == engine.RoleAdmin && k.Spool != "" {
		entry.refuse("spool", "an admin key makes other keys, so it cannot be bound to one spool")
	}
	k.readSecret()
	return k
}

// readSecret quotes neither the variable's name nor the file's, since either may
// be the secret itself, put there by mistake.
func (k *key) readSecret() {
	switch entry := k.entry; {
	case entry.has("secret_env") == entry.has("secret_file"):
		entry.refuse("id", "key %q needs exactly one of secret_env and secret_file", k.ID)
	case entry.has("secret_env"):
		k.variable = entry.text("secret_env")
		k.secret = strings.TrimSpace(os.Getenv(k.variable))
		if k.secret == "" {
			entry.refuse("secret_env", "the variable that it names is empty or not set")
		}
		entry.check("secret_env", keySecret.checkUnquoted(k.secret))
	default:
		var err error
		k.file = entry.resolve(entry.text("secret_file"))
		k.secret, err = textfile.ReadSecret(k.file)
		entry.check("secret_file", err)
		entry.check("secret_file", keySecret.checkUnquoted(k.secret))
	}
}
