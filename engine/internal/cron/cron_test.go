package cron_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/cron"
)

func TestTicks(t *testing.T) {
	// Each row has a start, and then the ticks that follow it, all in 2030.
	for name, row := range map[string]struct{ expression, zone, times string }{
		"a skipped time runs after the gap":  {"30 2 * * *", "Europe/Berlin", "03-30T00:00+01:00 03-30T02:30+01:00 03-31T03:00+02:00 04-01T02:30+02:00"},
		"several skipped times run once":     {"*/20 * * * *", "Europe/Berlin", "03-31T01:30+01:00 03-31T01:40+01:00 03-31T03:00+02:00 03-31T03:20+02:00"},
		"a repeated time runs once":          {"30 2 * * *", "Europe/Berlin", "10-26T12:00+02:00 10-27T02:30+02:00 10-28T02:30+01:00"},
		"a start within the repeated hour":   {"30 2 * * *", "Europe/Berlin", "10-27T02:10+01:00 10-28T02:30+01:00"},
		"west of Greenwich, forward":         {"30 2 * * *", "America/New_York", "03-09T12:00-05:00 03-10T03:00-04:00 03-11T02:30-04:00"},
		"west of Greenwich, back":            {"30 1 * * *", "America/New_York", "11-02T12:00-04:00 11-03T01:30-04:00 11-04T01:30-05:00"},
		"a shift of half an hour, forward":   {"15 2 * * *", "Australia/Lord_Howe", "10-05T12:00+10:30 10-06T02:30+11:00 10-07T02:15+11:00"},
		"a shift of half an hour, back":      {"45 1 * * *", "Australia/Lord_Howe", "04-06T12:00+11:00 04-07T01:45+11:00 04-08T01:45+10:30"},
		"hourly over half an hour, back":     {"@hourly", "Australia/Lord_Howe", "04-07T00:30+11:00 04-07T01:00+11:00 04-07T02:00+10:30 04-07T03:00+10:30"},
		"a skipped midnight":                 {"@daily", "America/Havana", "03-09T12:00-05:00 03-10T01:00-04:00 03-11T00:00-04:00"},
		"an interval ignores the zone":       {"@every 1h", "Europe/Berlin", "10-27T01:30+02:00 10-27T02:30+02:00 10-27T02:30+01:00"},
		"7 is Sunday":                        {"0 0 * * 6-7", "", "01-01T00:00+00:00 01-05T00:00+00:00 01-06T00:00+00:00 01-12T00:00+00:00"},
		"a day of the month or of the week":  {"0 0 2 * fri", "", "01-01T00:00+00:00 01-02T00:00+00:00 01-04T00:00+00:00"},
		"any white space between the fields": {" 0\t9  * * * ", "Asia/Kolkata", "01-01T00:00+05:30 01-01T09:00+05:30"},
	} {
		times, err := cron.Parse(row.expression, row.zone)
		require.NoError(t, err, name)
		var previous time.Time
		for text := range strings.FieldsSeq(row.times) {
			want, err := time.Parse("2006-01-02T15:04-07:00", "2030-"+text)
			require.NoError(t, err)
			if !previous.IsZero() {
				require.Equal(t, want.UTC(), times.Next(previous, previous).UTC(), name)
			}
			previous = want
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, expression := range []string{"", "* * * *", "* * * * * *", "61 * * * *", "TZ=UTC", "CRON_TZ=UTC * * * * *", "@reboot", "@every", "@every 500ms", "@every 1.5s", "@every 9000h", "*/0 * * * *"} {
		_, err := cron.Parse(expression, "")
		require.Equal(t, fault.Invalid, fault.KindOf(err), expression)
	}
	for _, zone := range []string{"Local", "localtime", "Mars/Olympus", "../UTC", "+02:00", "Europe"} {
		_, err := cron.Parse("@daily", zone)
		require.ErrorContains(t, err, "timeZone", zone)
	}
}
