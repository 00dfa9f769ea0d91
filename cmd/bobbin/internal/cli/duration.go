package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

const (
	day     = 24 * time.Hour
	maxDays = 36_500
)

var errDuration = fmt.Errorf("a duration has a unit, as in 250ms, 90s, 1h30m or 7d, and is from 0 to %dd", maxDays)

// ParseDuration reads a Go duration that is not negative, and may start with whole days.
func ParseDuration(text string) (time.Duration, error) {
	var whole time.Duration
	if count, rest, found := strings.Cut(text, "d"); found {
		days, err := strconv.ParseUint(count, 10, 16)
		if err != nil {
			return 0, errDuration
		}
		whole = time.Duration(days) * day
		text = cmp.Or(rest, "0")
	}
	rest, err := time.ParseDuration(text)
	if err != nil || rest < 0 || rest > maxDays*day-whole {
		return 0, errDuration
	}
	return whole + rest, nil
}

// FormatDuration writes what ParseDuration reads, with no unit that is zero.
func FormatDuration(d time.Duration) (text string) {
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.size {
			text, d = fmt.Sprintf("%s%d%s", text, d/unit.size, unit.name), d%unit.size
		}
	}
	if d != 0 || text == "" {
		text += d.String()
	}
	return text
}

// DurationVar declares a flag whose default is what into holds.
func DurationVar(flags *pflag.FlagSet, into *time.Duration, name, usage string) {
	flags.Var((*durationFlag)(into), name, usage)
}

type durationFlag time.Duration

func (*durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	if *d == 0 {
		return "0" // Help leaves out a default that is spelled so.
	}
	return FormatDuration(time.Duration(*d))
}

func (d *durationFlag) Set(text string) error {
	parsed, err := ParseDuration(text)
	*d = durationFlag(parsed)
	return err
}
