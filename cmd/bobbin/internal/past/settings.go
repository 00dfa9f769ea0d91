package past

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func settingsCommand() *cobra.Command {
	s := new(cli.Session)
	var enabled, keepPayloads bool
	var maxAge time.Duration
	var maxBytes sizeFlag
	command := &cobra.Command{
		Use: "history", Short: "Show what a spool keeps of its past, or change that",
		Example: "  bobbin spool history\n  bobbin spool history --spool eu --keep-payloads --max-age 7d --max-bytes 20GiB\n  bobbin spool history --enabled=false --yes",
	}
	flags := command.Flags()
	flags.BoolVar(&enabled, "enabled", false, "keep history; =false erases it")
	flags.BoolVar(&keepPayloads, "keep-payloads", false, "keep payloads too, which replay needs; =false stops that")
	cli.DurationVar(flags, &maxAge, "max-age", "how long to keep it, from 1m to 3650d")
	flags.Var(&maxBytes, "max-bytes", "how much to keep, from 1MiB to 256GiB")
	return s.Destructive(s.SpoolCommand(command, func(ctx context.Context, _ []string) error {
		if maxAge%time.Second != 0 {
			return cli.Misuse("--max-age must be whole seconds")
		}
		change := client.HistorySettings{
			Enabled: given(command, "enabled", enabled), KeepPayloads: given(command, "keep-payloads", keepPayloads),
			MaxAgeSeconds: given(command, "max-age", int64(maxAge/time.Second)), MaxBytes: given(command, "max-bytes", int64(maxBytes)),
		}
		if change != (client.HistorySettings{}) {
			if err := configure(ctx, s, change); err != nil {
				return err
			}
		}
		return show(ctx, s)
	}))
}

// given returns a flag's value, or nil if the flag was not on the command line.
func given[T any](command *cobra.Command, flag string, value T) *T {
	if !command.Flags().Changed(flag) {
		return nil
	}
	return &value
}

func configure(ctx context.Context, s *cli.Session, change client.HistorySettings) error {
	before, err := s.History(ctx)
	if err != nil {
		return err
	}
	if losses := lossesOf(change, before); len(losses) > 0 {
		extent := cli.Count(before.Bytes, "byte")
		if !before.Since.IsZero() {
			extent += " since " + before.Since.UTC().Format(time.RFC3339)
		}
		if err := s.Confirm(ctx, "%s, for good (history has %s)", strings.Join(losses, ", and "), extent); err != nil {
			return err
		}
	}
	return s.ConfigureHistory(ctx, change)
}

// lossesOf lists what a change of settings takes from a history.
func lossesOf(change client.HistorySettings, history client.History) (losses []string) {
	lowers := func(to, from *int64) bool { return to != nil && *to < *from }
	ends := func(to, from *bool) bool { return to != nil && !*to && *from }
	was := history.Settings
	if ends(change.Enabled, was.Enabled) {
		return []string{"erases the spool's history"}
	}
	if ends(change.KeepPayloads, was.KeepPayloads) {
		losses = append(losses, "ends replay and undo of all that has happened so far")
	}
	if lowers(change.MaxAgeSeconds, was.MaxAgeSeconds) {
		maxAge := time.Duration(*change.MaxAgeSeconds) * time.Second
		losses = append(losses, "drops the history that is older than "+cli.FormatDuration(maxAge))
	}
	if lowers(change.MaxBytes, was.MaxBytes) {
		losses = append(losses, "drops the history beyond the newest "+(*sizeFlag)(change.MaxBytes).String())
	}
	return losses
}

func show(ctx context.Context, s *cli.Session) error {
	h, err := s.History(ctx)
	if err != nil {
		return err
	} else if s.JSON {
		return s.PrintJSON(h)
	}
	var entries, gaps string
	if h.Last > 0 {
		entries = fmt.Sprintf("%d..%d", h.First, h.Last)
	}
	for _, gap := range h.Gaps {
		gaps = words(gaps, fmt.Sprintf("%d..%d", gap.First, gap.Last))
	}
	return s.PrintFields(
		cli.NewField("Enabled", *h.Settings.Enabled), cli.NewField("Keep payloads", *h.Settings.KeepPayloads),
		cli.NewField("Max age", time.Duration(*h.Settings.MaxAgeSeconds)*time.Second), cli.NewField("Max bytes", (*sizeFlag)(h.Settings.MaxBytes)),
		cli.NewField("Bytes", h.Bytes), cli.NewField("Positions", entries), cli.NewField("Gaps", gaps),
		cli.NewField("Events since", h.Since), cli.NewField("Payloads since", h.PayloadsSince),
	)
}

type sizeFlag int64

var sizeUnits = []struct {
	name  string
	bytes int64
}{{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"", 1}}

func (*sizeFlag) Type() string { return "size" }

func (f *sizeFlag) String() string {
	for _, unit := range sizeUnits {
		if *f != 0 && int64(*f)%unit.bytes == 0 {
			return fmt.Sprint(int64(*f)/unit.bytes, unit.name)
		}
	}
	return "0"
}

func (f *sizeFlag) Set(text string) error {
	for _, unit := range sizeUnits {
		digits, found := strings.CutSuffix(text, unit.name)
		if count, err := strconv.ParseInt(digits, 10, 64); found && err == nil && count >= 0 && count <= math.MaxInt64/unit.bytes {
			*f = sizeFlag(count * unit.bytes)
			return nil
		}
	}
	return errors.New("a size is a whole number of bytes, MiB or GiB, as in 512MiB")
}
