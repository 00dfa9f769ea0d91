package queues

import (
	"fmt"
	"strings"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func payloadOf(m client.StoredMessage) string {
	if m.Body != nil {
		return *m.Body
	}
	return string(m.BodyBase64)
}

// printMessage indents the payload, so that none of it can pass for a field.
func printMessage(s *cli.Session, payload string, fields ...cli.Field) error {
	if err := s.PrintFields(append(fields, cli.NewField("Payload", cli.Count(len(payload), "byte")))...); err != nil {
		return err
	}
	var text strings.Builder
	for line := range strings.Lines(cli.PrintableLines(payload)) {
		text.WriteString("  " + strings.TrimSuffix(line, "\n") + "\n")
	}
	_, err := fmt.Fprint(s.Out, text.String())
	return err
}

// printRaw gives a file or a pipe the exact bytes, and a terminal text.
func printRaw(s *cli.Session, payload string) error {
	if cli.IsTerminal(s.Out) {
		payload = strings.TrimSuffix(cli.PrintableLines(payload), "\n") + "\n"
	}
	_, err := fmt.Fprint(s.Out, payload)
	return err
}
