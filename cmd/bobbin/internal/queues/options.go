package queues

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

// addMessageFlags adds those that a sent and a scheduled message have in common.
func addMessageFlags(flags *pflag.FlagSet, m *client.Message) {
	cli.DurationVar(flags, &m.Delay, "delay", "keep the messages from receivers for so long, up to 7d")
	flags.StringVar(&m.Group, "group", "", "`name` of the messages' group")
	cli.NumberVar(flags, &m.Priority, "priority", "", 0, "`number` from 0 to 9; higher goes first")
	flags.StringVar(&m.UniqueKey, "unique-key", "", "`key` that makes a message a duplicate while another with it is not done")
	flags.FuncP("header", "H", "`name=value` that travels with the messages; it can be repeated", addHeader(&m.Headers))
}

func addHeader(headers *client.Headers) func(text string) error {
	return func(text string) error {
		name, value, isPair := strings.Cut(text, "=")
		if _, repeated := (*headers)[name]; repeated || !isPair {
			return errors.New("give name=value, and each name once")
		}
		if *headers == nil {
			*headers = client.Headers{}
		}
		(*headers)[name] = value
		return nil
	}
}

// headerFields has a line for each header.
func headerFields(headers client.Headers, types client.HeaderTypes) (fields []cli.Field) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		label := "Header " + name
		if types[name] != "" {
			label += " (" + types[name] + ")"
		}
		fields = append(fields, cli.NewField(cli.Printable(label), headers[name]))
	}
	return fields
}

// unlessZero leaves a number's field out while it has its default.
func unlessZero(number int) any {
	if number == 0 {
		return ""
	}
	return number
}
