package queues

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

// settingFlags sets only the settings that are given. Their ranges are the server's to check.
type settingFlags struct{ client.Settings }

func (f *settingFlags) declare(flags *pflag.FlagSet) {
	seconds := func(into **int) func(string) error {
		return func(text string) error {
			count, err := parseSeconds(text)
			*into = &count
			return err
		}
	}
	flags.Func("lease-timeout", "`duration` of a lease, or 0 for no end (at first 5m)", seconds(&f.LeaseTimeoutSeconds))
	flags.Func("dedup-window", "`duration` for which dedup keys are remembered, up to 5m (at first 0)", seconds(&f.DedupWindowSeconds))
	flags.Func("retention", "`duration` after which a message expires, from 1m (at first the plan's)", func(text string) error {
		err := seconds(&f.RetentionSeconds)(text)
		if err == nil && *f.RetentionSeconds < 60 { // The client would take 0 for "leave it".
			return errors.New("it must be at least 1m")
		}
		return err
	})
	flags.Func("max-retries", "`number` of redeliveries before a message fails (at first 10)", func(text string) error {
		count, err := cli.ParseNumber(text)
		f.MaxRetries = &count
		return err
	})
	flags.Func("backoff", "`first,longest` delay of a retry, as in 1s,5m, or off", backoffInto(&f.RetryBackoff))
	flags.Func("rate-limit", "`interval,burst` of deliveries, as in 20ms,10, or off", f.setRateLimit)
}

func (f *settingFlags) setRateLimit(text string) error {
	f.RecvRateLimit = new(client.RateLimit)
	if text == "off" {
		return nil
	}
	intervalText, burst, found := strings.Cut(text, ",")
	if !found {
		return errors.New("give the interval and the burst, as in 20ms,10, or off")
	}
	interval, err := cli.ParseDuration(intervalText)
	if err != nil {
		return err
	}
	if interval%time.Microsecond != 0 {
		return errors.New("the interval must be whole microseconds")
	}
	f.RecvRateLimit.IntervalMicros = interval.Microseconds()
	f.RecvRateLimit.Burst, err = cli.ParseNumber(burst)
	return err
}

// backoffInto reads a flag of the form "first,longest", or "off".
func backoffInto(into **client.Backoff) func(string) error {
	return func(text string) error {
		if text == "off" {
			*into = new(client.Backoff)
			return nil
		}
		firstText, longestText, found := strings.Cut(text, ",")
		if !found {
			return errors.New("give the first and the longest delay, as in 1s,5m, or off")
		}
		first, err := parseSeconds(firstText)
		if err != nil {
			return err
		}
		longest, err := parseSeconds(longestText)
		*into = &client.Backoff{InitialSeconds: first, MaxSeconds: longest}
		return err
	}
}

func parseSeconds(text string) (int, error) {
	d, err := cli.ParseDuration(text)
	if d%time.Second != 0 {
		return 0, errors.New("it must be whole seconds")
	}
	return int(d / time.Second), err
}

func secondsText(count int) string { return cli.FormatDuration(time.Duration(count) * time.Second) }

// settingFields spells each setting as its flag takes it.
func settingFields(q client.Queue) []cli.Field {
	s := q.Settings
	lease, retention, backoff, rate, deadLetters := "no end", "for ever", "off", "off", ""
	if seconds := valueOf(s.LeaseTimeoutSeconds); seconds != 0 {
		lease = secondsText(seconds)
	}
	if s.EffectiveRetentionSeconds != 0 {
		retention = secondsText(s.EffectiveRetentionSeconds)
	}
	if b := valueOf(s.RetryBackoff); b.InitialSeconds != 0 {
		backoff = secondsText(b.InitialSeconds) + "," + secondsText(b.MaxSeconds)
	}
	if r := valueOf(s.RecvRateLimit); r.IntervalMicros != 0 {
		rate = fmt.Sprintf("%s,%d", cli.FormatDuration(time.Duration(r.IntervalMicros)*time.Microsecond), r.Burst)
	}
	if rule := q.DeadLetter; rule.Queue != "" {
		deadLetters = fmt.Sprintf("to %s, after %s", rule.Queue, cli.Count(rule.MaxAttempts, "hold"))
	}
	field := cli.NewField
	return []cli.Field{
		field("FIFO", valueOf(s.FIFO)), field("Lease timeout", lease), field("Max retries", valueOf(s.MaxRetries)),
		field("Backoff", backoff), field("Rate limit", rate), field("Dedup window", secondsText(valueOf(s.DedupWindowSeconds))),
		field("Retention", retention), field("Dead letters", deadLetters),
	}
}

func valueOf[T any](optional *T) (value T) {
	if optional != nil {
		value = *optional
	}
	return value
}
