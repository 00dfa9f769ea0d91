package queues

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/client"
)

// addSettingFlags gives a command a flag for each setting, but for those that are
// fixed unless it creates the queue. A flag that is used sets its field of into.
// The server checks the ranges.
func addSettingFlags(flags *pflag.FlagSet, into *client.Settings, creating bool) {
	for _, d := range settings.All {
		if d.Fixed && !creating {
			continue
		}
		set := func(text string) error { return parseSetting(d, text, into) }
		initial := formatValue(d, d.Get(new(settings.Default())))
		usage := fmt.Sprintf("%s%s (at first %s)", strings.ToLower(d.Summary()[:1]), d.Summary()[1:], initial)
		switch d.Kind {
		case settings.Switch:
			flags.BoolFunc(d.Flag, usage, set)
		case settings.Group:
			flags.Func(d.Flag, fmt.Sprintf("%s; give `values` as in %s, or off", usage, d.Example), set)
		case settings.Seconds, settings.Micros:
			flags.Func(d.Flag, "`duration`: "+usage, set)
		default:
			flags.Func(d.Flag, "`"+string(d.Kind)+"`: "+usage, set)
		}
	}
}

// parseSetting sets one field of into from the text of its flag.
func parseSetting(d settings.Setting, text string, into *client.Settings) error {
	value, err := parseValue(d, text)
	if err != nil {
		return err
	}
	// The client leaves out a retention of 0, so the server would never see it.
	if number, isNumber := value.(int64); isNumber && d.Name == "retentionSeconds" && number < d.Min {
		return fmt.Errorf("it must be at least %s", formatValue(d, d.Min))
	}
	return viaJSON(map[string]any{d.Name: value}, into)
}

// viaJSON converts between the client's struct and a map of settings by name.
func viaJSON(from, into any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func parseValue(d settings.Setting, text string) (any, error) {
	switch d.Kind {
	case settings.Group:
		return parseParts(d, text)
	case settings.Switch:
		return strconv.ParseBool(text)
	case settings.QueueName:
		return text, nil
	case settings.Count:
		count, err := cli.ParseNumber(text)
		return int64(count), err
	}
	duration, err := cli.ParseDuration(text)
	if duration%d.Kind.Unit() != 0 {
		return nil, errors.New("it must be whole " + string(d.Kind))
	}
	return int64(duration / d.Kind.Unit()), err
}

// parseParts reads a group's parts, in their order and with commas between them.
func parseParts(d settings.Setting, text string) (parts map[string]any, err error) {
	parts = map[string]any{}
	if text == "off" {
		return parts, nil
	}
	texts := strings.Split(text, ",")
	if len(texts) != len(d.Parts) {
		return nil, fmt.Errorf("give %d values, as in %s, or off", len(d.Parts), d.Example)
	}
	for i, part := range d.Parts {
		parts[part.Name], err = parseValue(part, strings.TrimSpace(texts[i]))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", strings.ToLower(part.Label), err)
		}
	}
	return parts, nil
}

// formatValue spells a setting's value as its flag takes it.
func formatValue(d settings.Setting, value any) string {
	if number, decoded := value.(float64); decoded {
		value = int64(number)
	}
	switch value := value.(type) {
	case nil:
		return d.Zero
	case map[string]any:
		var parts []string
		for _, part := range d.Parts {
			parts = append(parts, formatValue(part, value[part.Name]))
		}
		if first := d.Parts[0]; parts[0] == formatValue(first, first.Get(new(settings.Settings))) {
			return d.Zero
		}
		return strings.Join(parts, ",")
	case int64:
		if value == 0 && d.Zero != "" {
			return d.Zero
		}
		if unit := d.Kind.Unit(); unit != 0 {
			return cli.FormatDuration(time.Duration(value) * unit)
		}
	}
	return fmt.Sprint(value)
}

func secondsText(count int) string { return cli.FormatDuration(time.Duration(count) * time.Second) }

// settingFields describes a queue's settings, with the retention that is in force.
func settingFields(q client.Queue) (fields []cli.Field, err error) {
	var values map[string]any
	if err := viaJSON(q.Settings, &values); err != nil {
		return nil, err
	}
	values["retentionSeconds"] = "for ever"
	if seconds := q.Settings.EffectiveRetentionSeconds; seconds != 0 {
		values["retentionSeconds"] = int64(seconds)
	}
	for _, d := range settings.All {
		fields = append(fields, cli.NewField(d.Label, formatValue(d, values[d.Name])))
	}
	if push := q.Settings.Push; push != nil {
		fields = append(fields, cli.NewField("Pushes to", push.URL))
	}
	return fields, nil
}
