package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/config"
)

func newLogger(settings *config.Config) zerolog.Logger {
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	var output io.Writer = os.Stderr
	terminal := cli.IsTerminal(os.Stderr)
	if settings.LogFormat == "text" || (settings.LogFormat == "auto" && terminal) {
		output = zerolog.ConsoleWriter{Out: os.Stderr, NoColor: !terminal || os.Getenv("NO_COLOR") != "", TimeFormat: time.DateTime, FormatPrepare: makePrintable}
	} else if terminal {
		output = printableWriter{os.Stderr}
	}
	return zerolog.New(output).Level(settings.LogLevel).With().Timestamp().Logger()
}

// makePrintable escapes control characters, as a field can hold a client's text. It
// runs before the colours are added, which are control characters too.
func makePrintable(event map[string]any) error {
	for name, value := range event {
		switch value := value.(type) {
		case string:
			event[name] = cli.Printable(value)
		case []any, map[string]any:
			event[name] = cli.Printable(fmt.Sprint(value))
		}
	}
	return nil
}

// printableWriter escapes the controls that JSON lets pass, and leaves it JSON.
type printableWriter struct{ output io.Writer }

func (w printableWriter) Write(line []byte) (int, error) {
	_, err := io.WriteString(w.output, cli.PrintableLines(string(line)))
	return len(line), err
}
