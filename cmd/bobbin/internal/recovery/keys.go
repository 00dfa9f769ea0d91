package recovery

import (
	"fmt"
	"text/tabwriter"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/engine"
)

// ListKeys shows the keys that work in a directory which was made from a copy.
// It writes to standard error, so that --json prints one document.
func ListKeys(s *cli.Session, dir string, options engine.Options) error {
	keys, err := options.Directory(dir).WorkingKeys()
	if err != nil || len(keys) == 0 {
		return err
	}
	fmt.Fprintln(s.Err, "These keys work in it, with the secrets that they had in the copy. Revoke any that has ended or changed since:")
	columns := tabwriter.NewWriter(s.Err, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "ACCOUNT\tKEY\tROLE\tSPOOL\tLABEL")
	for _, key := range keys {
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\t%s\n", key.Account, key.ID, key.Role, key.Spool, cli.Printable(key.Label))
	}
	return columns.Flush()
}
