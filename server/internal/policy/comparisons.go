package policy

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

type comparison struct {
	compile compiler[string]
	negated bool
}

const less, equal, greater = -1, 0, 1

var comparisons = map[string]comparison{
	"StringEquals":              {compile: text(identical)},
	"StringNotEquals":           {compile: text(identical), negated: true},
	"StringEqualsIgnoreCase":    {compile: text(strings.EqualFold)},
	"StringNotEqualsIgnoreCase": {compile: text(strings.EqualFold), negated: true},
	"StringLike":                {compile: text(MatchWildcards)},
	"StringNotLike":             {compile: text(MatchWildcards), negated: true},

	"NumericEquals":            {compile: numeric(equal)},
	"NumericNotEquals":         {compile: numeric(equal), negated: true},
	"NumericLessThan":          {compile: numeric(less)},
	"NumericLessThanEquals":    {compile: numeric(less, equal)},
	"NumericGreaterThan":       {compile: numeric(greater)},
	"NumericGreaterThanEquals": {compile: numeric(greater, equal)},

	"DateEquals":            {compile: date(equal)},
	"DateNotEquals":         {compile: date(equal), negated: true},
	"DateLessThan":          {compile: date(less)},
	"DateLessThanEquals":    {compile: date(less, equal)},
	"DateGreaterThan":       {compile: date(greater)},
	"DateGreaterThanEquals": {compile: date(greater, equal)},

	"IpAddress":    {compile: network},
	"NotIpAddress": {compile: network, negated: true},

	// IAM takes wildcards in ArnEquals too.
	"ArnEquals":    {compile: arn},
	"ArnLike":      {compile: arn},
	"ArnNotEquals": {compile: arn, negated: true},
	"ArnNotLike":   {compile: arn, negated: true},

	"Bool": {compile: boolean},
	"Null": {compile: absence},
}

func identical(a, b string) bool { return a == b }

func text(matches func(listed, actual string) bool) compiler[string] {
	return func(listed string) (func(string) bool, bool) {
		return func(actual string) bool { return matches(listed, actual) }, true
	}
}

func numeric(accepted ...int) compiler[string] {
	return ordered(parseNumber, cmp.Compare[float64], accepted)
}

func date(accepted ...int) compiler[string] { return ordered(parseDate, time.Time.Compare, accepted) }

func ordered[T any](parse func(string) (T, bool), compare func(T, T) int, accepted []int) compiler[string] {
	return func(listed string) (func(string) bool, bool) {
		bound, wellFormed := parse(listed)
		return func(actual string) bool {
			value, ok := parse(actual)
			return ok && slices.Contains(accepted, compare(value, bound))
		}, wellFormed
	}
}

func parseNumber(value string) (float64, bool) {
	number, err := strconv.ParseFloat(value, 64)
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

var dateLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly, "2006-01", "2006"}

func parseDate(value string) (time.Time, bool) {
	for _, layout := range dateLayouts {
		if t, err := time.Parse(layout, value); err == nil {
			return t, true
		}
	}
	seconds, err := strconv.ParseInt(value, 10, 48) // Any wider could overflow a time.
	return time.Unix(seconds, 0), err == nil
}

func network(listed string) (func(string) bool, bool) {
	prefix, _ := netip.ParsePrefix(listed)
	if single, err := netip.ParseAddr(listed); err == nil {
		prefix = netip.PrefixFrom(single, single.BitLen())
	}
	return func(actual string) bool {
		address, err := netip.ParseAddr(actual)
		return err == nil && prefix.Contains(address)
	}, prefix.IsValid() && !prefix.Addr().Is4In6() // A client's address is never in that form.
}

// arn matches field by field, so that a wildcard cannot match across a colon.
func arn(listed string) (func(string) bool, bool) {
	const fields = 6
	if listed == "*" {
		listed = "*:*:*:*:*:*"
	}
	patterns := strings.SplitN(listed, ":", fields)
	return func(actual string) bool {
		return slices.EqualFunc(patterns, strings.SplitN(actual, ":", fields), MatchWildcards)
	}, len(patterns) == fields
}

func parseBool(value string) (truth, ok bool) {
	truth = strings.EqualFold(value, "true")
	return truth, truth || strings.EqualFold(value, "false")
}

func boolean(listed string) (func(string) bool, bool) {
	_, ok := parseBool(listed)
	return func(actual string) bool { return strings.EqualFold(listed, actual) }, ok
}

func absence(listed string) (func(string) bool, bool) {
	absent, ok := parseBool(listed)
	return func(actual string) bool { return (actual == "") == absent }, ok
}
