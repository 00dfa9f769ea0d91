package config

import (
	"fmt"
	"os"
	"strings"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/textfile"
	"github.com/bobbin-queue/bobbin/wal/crypt"
)

// These are no settings, so that no flag, file or report ever shows them.
const (
	masterKeyVariable    = "BOBBIN_MASTER_KEY"
	oldMasterKeyVariable = "BOBBIN_OLD_MASTER_KEY"
)

func (c *Config) readMasterKeys() (err error) {
	c.Engine.MasterKey, err = c.readMasterKey(masterKeyVariable, "master_key_file", c.masterKeyFile)
	if err != nil {
		return err
	}
	c.Engine.OldMasterKey, err = c.readMasterKey(oldMasterKeyVariable, "old_master_key_file", c.oldMasterKeyFile)
	if err != nil {
		return err
	}
	return crypt.MasterKeys{Current: c.Engine.MasterKey, Old: c.Engine.OldMasterKey}.Check()
}

// readMasterKey takes a key from its variable, or from the file of a setting.
func (c *Config) readMasterKey(variable, setting, path string) (key string, err error) {
	key, isSet := os.LookupEnv(variable)
	key, origin := strings.TrimSpace(key), variable
	switch {
	case key != "" && path != "":
		return "", c.Blame(setting, fmt.Errorf("%s is set too; give only one of them", variable))
	case path != "":
		origin = c.origin(setting)
		key, err = textfile.ReadSecret(path)
	case key == "" && isSet && variable == masterKeyVariable:
		// That is how a secret that failed to load looks, and the data would be stored in the clear.
		return "", fmt.Errorf("%s is empty; give it a key, or unset it to store data unencrypted", variable)
	}
	if err == nil {
		err = crypt.MasterKeys{Current: key}.Check()
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", origin, err)
	}
	return key, nil
}

// checkNotAKey keeps a key that is given in place of its file out of every report.
func checkNotAKey(path string) error {
	if path != "" && (crypt.MasterKeys{Current: path}).Check() == nil {
		return fmt.Errorf("it names a file; the key itself goes in %s", masterKeyVariable)
	}
	return nil
}
