package admin

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func clockCommand() *cobra.Command {
	s := new(session)
	status := s.command("status", "List the spools whose time is in doubt", "bobbin clock status", s.showClocks)
	confirm := s.command("confirm", "Vouch for this machine's time, so that spools which agree with it expire messages again",
		"bobbin clock confirm", s.confirmClock)
	return group("clock", "See and end the wait after a leap of the clock", status, s.Destructive(confirm))
}

func (s *session) showClocks(ctx context.Context, _ string) error {
	clocks, err := s.Patient.Admin().Clocks(ctx)
	if err != nil {
		return err
	}
	return s.printClocks(clocks, doubtOf)
}

func (s *session) confirmClock(ctx context.Context, _ string) error {
	const consequence = "confirms that it is now %s, and expires for good the messages that are overdue by that time"
	if err := s.Confirm(ctx, consequence, time.Now().Format("Monday, 2 January 2006, 15:04 MST")); err != nil {
		return err
	}
	clocks, err := s.Patient.Admin().ConfirmClock(ctx, time.Now())
	if err != nil {
		return err
	}
	if err := s.printClocks(clocks, func(client.SpoolClock) string { return "confirmed" }); err != nil {
		return err
	}
	unconfirmed := 0
	for _, spool := range clocks.Spools {
		if spool.Problem != "" {
			unconfirmed++
		}
	}
	if unconfirmed > 0 {
		return fmt.Errorf("the time is not confirmed for %s", cli.Count(unconfirmed, "spool"))
	}
	return nil
}

// printClocks has state describe each spool that has no problem.
func (s *session) printClocks(clocks client.Clocks, state func(client.SpoolClock) string) error {
	if s.JSON {
		return s.PrintJSON(clocks)
	}
	if len(clocks.Spools) == 0 {
		_, err := fmt.Fprintln(s.Out, "no spool's time is in doubt")
		return err
	}
	return cli.NewTable(&s.Session, "ACCOUNT SPOOL PRIMARY CLOCK STATE", func(spool client.SpoolClock) []any {
		text := spool.Problem
		if text == "" {
			text = state(spool)
		}
		return []any{spool.Account, spool.Spool, spool.Node, spool.Time, text}
	}).All(clocks.Spools, nil)
}

func doubtOf(spool client.SpoolClock) string {
	length := func(seconds int64) string { return cli.FormatDuration(time.Duration(seconds).Abs() * time.Second) }
	var doubts []string
	switch {
	case spool.Waiting && spool.Until.IsZero():
		doubts = append(doubts, "leapt by "+length(spool.LeapSeconds)+"; nothing expires until it is confirmed or corrected")
	case spool.Waiting:
		doubts = append(doubts, "leapt forward; nothing expires until "+spool.Until.Format(time.RFC3339))
	}
	switch {
	case spool.SkewSeconds > 0:
		doubts = append(doubts, length(spool.SkewSeconds)+" ahead of the stamps")
	case spool.SkewSeconds < 0:
		doubts = append(doubts, length(spool.SkewSeconds)+" behind the stamps")
	}
	return strings.Join(doubts, "; ")
}
