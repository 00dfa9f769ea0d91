package apply

import (
	"cmp"
	"fmt"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

// maxLossesAsked keeps the question short. The difference above it has them all.
const maxLossesAsked = 3

var marks = map[string]string{"create": "+", "update": "~", "delete": "-"}

// title names what a change is to, with its account and its spool.
func (s *step) title(change client.Change) string {
	switch change.Kind {
	case "account":
		return "account " + change.Name
	case "spool":
		return "spool " + s.Account + "/" + change.Name
	}
	return change.Kind + " " + s.Account + "/" + s.Spool + "/" + change.Name
}

func (a *applier) printDifference() {
	line := func(format string, args ...any) { fmt.Fprintln(a.Out, cli.Printable(fmt.Sprintf(format, args...))) }
	for _, s := range a.steps {
		for _, change := range s.Changes {
			line("%s %s", marks[change.Action], s.title(change))
			for _, field := range change.Fields {
				switch {
				case change.Action == "create":
					line("    %s = %s", field.Name, field.To)
				case field.From == field.To: // They differ in a secret.
					line("    %s: %s, with a new secret", field.Name, field.To)
				default:
					line("    %s: %s -> %s", field.Name, cmp.Or(field.From, "none"), cmp.Or(field.To, "none"))
				}
			}
			if change.Loses != "" {
				line("    ! loses %s", change.Loses)
			}
		}
	}
}

func (a *applier) losses() (losses []string) {
	for _, s := range a.steps {
		for _, change := range s.Changes {
			if change.Loses != "" {
				losses = append(losses, s.title(change)+" loses "+change.Loses)
			}
		}
	}
	if more := len(losses) - maxLossesAsked; more > 0 {
		return append(losses[:maxLossesAsked], fmt.Sprint("and ", more, " more"))
	}
	return losses
}

func (a *applier) printOutcome() {
	switch made, all := a.count(); {
	case len(a.steps) == 0:
		fmt.Fprintln(a.Out, "no difference")
	case a.dryRun:
		fmt.Fprintln(a.Out, "would make", cli.Count(all, "change"))
	default:
		fmt.Fprintln(a.Out, "made", cli.Count(made, "change"))
	}
}
