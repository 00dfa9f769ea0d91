package config

import (
	"slices"

	"github.com/spf13/pflag"

	"github.com/bobbin-queue/bobbin/engine"
)

// AddOfflineFlags is AddFlags for a command that works on the data of a stopped
// server. It takes every setting, so that the server's own command line will do,
// and shows the few that matter.
func AddOfflineFlags(flags *pflag.FlagSet) {
	AddFlags(flags)
	for _, s := range new(Config).settings() {
		flags.Lookup(s.name).Hidden = !slices.Contains([]string{"data", "master-key-file", "old-master-key-file"}, s.name)
	}
}

// LoadOffline returns the data directory, and the plans and keys that opening it needs.
func LoadOffline(flags *pflag.FlagSet) (dir string, options engine.Options, err error) {
	c, err := loadSettings(flags)
	if err != nil {
		return "", options, err
	}
	return c.Data, c.Engine, nil
}
