// Package cron works out when a schedule ticks.
//
// The parser, which is the one that Kubernetes uses, would skip a local time that
// daylight saving leaves out, and run twice at one that it repeats. So it is only
// ever shown a clock's reading, as if that were UTC, and this package turns the
// reading into a moment.
package cron

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // The zones must not depend on the machine having them.

	parser "github.com/robfig/cron/v3"

	"github.com/bobbin-queue/bobbin/engine/fault"
)

const (
	maxExpression = 256
	maxInterval   = 366 * 24 * time.Hour
)

// Times are the moments at which a schedule ticks.
type Times struct {
	// every is 0 unless the expression is an @every.
	every    time.Duration
	readings parser.Schedule
	zone     *time.Location
}

// Parse reads an expression, and the name of a time zone, which is UTC if it is empty.
func Parse(expression, zoneName string) (times Times, err error) {
	times.zone, err = loadZone(cmp.Or(zoneName, "UTC"))
	if err != nil {
		return times, err
	}
	fields := strings.Fields(expression)
	switch {
	case len(expression) > maxExpression:
		return times, fault.New(fault.Invalid, "cron must be at most %d bytes (fixed bound, scope: schedule)", maxExpression)
	case len(fields) == 0 || strings.Contains(fields[0], "="):
		return times, fault.New(fault.Invalid, "cron must be five fields, as in \"30 2 * * 1-5\", or such as @hourly or @every 90s; the zone goes in timeZone")
	case fields[0] == "@every":
		times.every, err = time.ParseDuration(strings.Join(fields[1:], ""))
		if err != nil || times.every < time.Second || times.every > maxInterval || times.every%time.Second != 0 {
			return times, fault.New(fault.Invalid, "cron: @every takes whole seconds from 1s to 8784h, as in 90s or 1h30m (fixed bound, scope: schedule)")
		}
		return times, nil
	case len(fields) == 5:
		fields[4] = withSundayAsZero(fields[4])
	}
	times.readings, err = parser.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return times, fault.New(fault.Invalid, "cron %q cannot be read: %v", expression, err)
	}
	return times, nil
}

var rangeToSeven = regexp.MustCompile(`^([0-6])-7$`)

// withSundayAsZero respells the day 7, which crontab allows and the parser does not.
func withSundayAsZero(weekdays string) string {
	items := strings.Split(weekdays, ",")
	for i, item := range items {
		if item == "7" {
			items[i] = "0"
		} else {
			items[i] = rangeToSeven.ReplaceAllString(item, "$1-6,0")
		}
	}
	return strings.Join(items, ",")
}

// zones spares each tick the reading of a file.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	if zone, known := zones.Load(name); known {
		return zone.(*time.Location), nil
	}
	// Only a plain name is looked up. "Local" and the like would differ from node to node.
	zone, err := time.UTC, error(nil)
	if zoneName.MatchString(name) && name != "Local" {
		zone, err = time.LoadLocation(name)
	}
	if err != nil || zone.String() != name {
		return nil, fault.New(fault.Invalid, "timeZone must be a name such as UTC or Europe/Berlin, not %.64q", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

var zoneName = regexp.MustCompile(`^[A-Z][\w+-]{1,30}(/[\w+-]{1,30}){0,2}$`)

// Next returns the first tick after a time, or the zero Time if there is none within
// five years. An @every counts its intervals from origin, which is no later than after.
func (t Times) Next(origin, after time.Time) time.Time {
	if t.every != 0 {
		return origin.Add((after.Sub(origin)/t.every + 1) * t.every)
	}
	reading := after.UTC().Add(t.offsetAt(after))
	for {
		reading = t.readings.Next(reading)
		if reading.IsZero() {
			return reading
		}
		if moment := t.firstShowing(reading); moment.After(after) {
			return moment
		}
	}
}

// firstShowing returns when the zone's clocks first show a reading or, if they
// jump over it, the moment of the jump.
func (t Times) firstShowing(reading time.Time) time.Time {
	const day = 24 * time.Hour // No offset is as large, and no two changes are as close.
	before, after := t.offsetAt(reading.Add(-day)), t.offsetAt(reading.Add(day))
	for _, offset := range []time.Duration{before, after} {
		if moment := reading.Add(-offset); t.offsetAt(moment) == offset {
			return moment
		}
	}
	jump, _ := reading.Add(-before).In(t.zone).ZoneBounds()
	return jump.UTC()
}

func (t Times) offsetAt(moment time.Time) time.Duration {
	_, seconds := moment.In(t.zone).Zone()
	return time.Duration(seconds) * time.Second
}
