package admin

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// printable spells out each character that a terminal might act on, as JSON would.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}

// printJSON also escapes what JSON lets pass, such as the controls above ASCII.
func (s *session) printJSON(value any) error {
	text, err := json.Marshal(value, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	for line := range strings.SplitSeq(string(text), "\n") {
		if _, err := fmt.Fprintln(s.output, printable(line)); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) confirm(done, name string) error {
	if s.json {
		return s.printJSON(map[string]string{done: name})
	}
	_, err := fmt.Fprintln(s.output, done, printable(name))
	return err
}

// view prints what a call has returned, unless it has failed.
type view[T any] struct {
	*session
	heading string
	row     func(T) []any
}

func (v view[T]) one(item T, err error) error {
	if err == nil && v.json {
		return v.printJSON(item)
	}
	return v.all([]T{item}, err)
}

func (v view[T]) all(items []T, err error) error {
	if err != nil {
		return err
	} else if v.json {
		return v.printJSON(items)
	}
	columns := tabwriter.NewWriter(v.output, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, strings.ReplaceAll(v.heading, " ", "\t"))
	for _, item := range items {
		var cells []string
		for _, value := range v.row(item) {
			if value == "" {
				value = "-"
			}
			cells = append(cells, printable(fmt.Sprint(value)))
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	return columns.Flush()
}
