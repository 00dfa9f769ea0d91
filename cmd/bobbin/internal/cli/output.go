package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// PrintJSON prints one indented value.
func (s *Session) PrintJSON(value any) error {
	return writeJSON(s.Out, value, jsontext.WithIndent("  "))
}

// PrintJSONLine prints one value of a stream.
func (s *Session) PrintJSONLine(value any) error { return writeJSON(s.Out, value) }

// writeJSON also escapes what JSON lets pass, such as the controls above ASCII.
func writeJSON(output io.Writer, value any, options ...json.Options) error {
	text, err := json.Marshal(value, append(options, json.Deterministic(true))...)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(output, PrintableLines(string(text)))
	return err
}

// Done reports a change that has no other result: "deleted jobs", or {"deleted": "jobs"}.
func (s *Session) Done(verb string, object any) error {
	if s.JSON {
		return s.PrintJSON(map[string]any{verb: object})
	}
	_, err := fmt.Fprintln(s.Out, verb, cell(object))
	return err
}

// Table prints what a call has returned, unless it has failed.
type Table[T any] struct {
	*Session
	heading string
	row     func(T) []any
}

// NewTable takes the columns' names with spaces between them.
func NewTable[T any](s *Session, heading string, row func(T) []any) Table[T] {
	return Table[T]{s, heading, row}
}

// One prints a table of one row, or a JSON object.
func (t Table[T]) One(item T, err error) error {
	if err == nil && t.JSON {
		return t.PrintJSON(item)
	}
	return t.All([]T{item}, err)
}

// All prints a table, or a JSON array.
func (t Table[T]) All(items []T, err error) error {
	if err != nil {
		return err
	}
	if t.JSON {
		return t.PrintJSON(items)
	}
	var text strings.Builder // A tabwriter would make a system call for each cell.
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, strings.ReplaceAll(t.heading, " ", "\t"))
	for _, item := range items {
		var cells []string
		for _, value := range t.row(item) {
			cells = append(cells, cell(value))
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // It writes to memory.
	_, err = io.WriteString(t.Out, text.String())
	return err
}

// Field is a line of PrintFields.
type Field struct {
	name  string
	value any
}

// NewField names a value.
func NewField(name string, value any) Field { return Field{name, value} }

// PrintFields describes one thing, and leaves out the fields that have no value.
func (s *Session) PrintFields(fields ...Field) error {
	columns := tabwriter.NewWriter(s.Out, 0, 0, 2, ' ', 0)
	for _, field := range fields {
		if !isBlank(field.value) {
			fmt.Fprintf(columns, "%s:\t%s\n", field.name, cell(field.value))
		}
	}
	return columns.Flush()
}

func isBlank(value any) bool {
	moment, isTime := value.(time.Time)
	return value == "" || (isTime && moment.IsZero())
}

func cell(value any) string {
	if isBlank(value) {
		return "-"
	}
	switch value := value.(type) {
	case time.Time:
		return value.UTC().Format(time.RFC3339)
	case time.Duration:
		return FormatDuration(value)
	}
	return Printable(fmt.Sprint(value))
}
