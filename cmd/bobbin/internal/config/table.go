package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// table is one table of a document. A key that is absent or refused reads as the zero value.
type table struct {
	*document
	path   string
	values map[string]any
}

func (t table) has(key string) bool { return t.values[key] != nil }

func (t table) line(key string) int { return cmp.Or(t.lines[t.path+"/"+key], t.lines[t.path]) }

// place is the file and line of a key, or of the table if it has no such key.
func (t table) place(key string) string { return fmt.Sprintf("%s:%d", t.file, t.line(key)) }

func (t table) check(key string, err error) {
	if err != nil && t.err == nil {
		t.err = fmt.Errorf("%s: %s: %w", t.place(key), key, err)
	}
}

func (t table) refuse(key, format string, args ...any) { t.check(key, fmt.Errorf(format, args...)) }

// allow refuses the first key that is not among those known.
func (t table) allow(known ...string) {
	unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(t.values)), func(key string) bool { return slices.Contains(known, key) })
	if len(unknown) == 0 || t.err != nil {
		return
	}
	key := slices.MinFunc(unknown, func(a, b string) int { return t.line(a) - t.line(b) })
	advice := "the keys here are " + strings.Join(known, ", ")
	if t.path != "" && slices.Contains(settingKeys(), key) {
		advice += "; the server's own settings go above the first table"
	}
	t.err = fmt.Errorf("%s: unknown key %.60q; %s", t.place(key), key, advice)
}

func (t table) require(keys ...string) {
	for _, key := range keys {
		if !t.has(key) {
			t.refuse(key, "it is missing")
		}
	}
}

func read[T any](t table, key, expected string) T {
	value, ok := t.values[key].(T)
	if !ok && t.has(key) {
		t.refuse(key, "it must be %s", expected)
	}
	return value
}

func readList[T any](t table, key, expected string) (list []T) {
	for _, item := range read[[]any](t, key, expected) {
		value, ok := item.(T)
		if !ok {
			t.refuse(key, "it must be %s", expected)
		}
		list = append(list, value)
	}
	return list
}

func (t table) text(key string) string { return read[string](t, key, "text in quotes") }

func (t table) texts(key string) []string {
	return readList[string](t, key, `a list of texts, such as ["a", "b"]`)
}

func (t table) boolean(key string) bool { return read[bool](t, key, "true or false, without quotes") }

func (t table) number(key string, most int64) int64 {
	value := read[int64](t, key, "a whole number, without quotes")
	if value < 0 {
		t.refuse(key, "it cannot be negative")
	} else if value > most {
		t.refuse(key, "it must be at most %d", most)
	}
	return value
}

func (t table) count(key string) int { return int(t.number(key, math.MaxInt32)) }

const century = 100 * 365 * 24 * time.Hour

func (t table) duration(key string, unit time.Duration) time.Duration {
	return time.Duration(t.number(key, int64(century/unit))) * unit
}

func (t table) inner(key string, known ...string) table {
	inner := table{t.document, t.path + "/" + key, read[map[string]any](t, key, "a table of "+strings.Join(known, " and "))}
	inner.allow(known...)
	if len(inner.values) > 0 {
		inner.require(known...)
	}
	return inner
}

func (t table) entries(key string) (all []table) {
	for i, values := range readList[map[string]any](t, key, "a list of tables, each headed [["+key+"]]") {
		all = append(all, table{t.document, t.path + "/" + key + "/" + strconv.Itoa(i), values})
	}
	return all
}

// rule repeats one of the engine's, which tells of them only once it has opened the data.
type rule struct {
	pattern *regexp.Regexp
	words   string
}

const nameWords = " must be 1 to 64 letters, digits, underscores, colons and hyphens"

var (
	namePattern   = regexp.MustCompile(`^[A-Za-z0-9_:-]{1,64}$`)
	planName      = rule{namePattern, "a plan name" + nameWords}
	accountName   = rule{namePattern, "an account name" + nameWords}
	spoolName     = rule{namePattern, "a spool name" + nameWords}
	accountNumber = rule{regexp.MustCompile(`^[0-9]{12}$`), "an account's number must be 12 digits"}
	queueName     = rule{regexp.MustCompile(`^[A-Za-z0-9_:.-]{1,80}$`), "a queue name must be 1 to 80 letters, digits, underscores, colons, dots and hyphens"}
	keyID         = rule{regexp.MustCompile(`^[A-Za-z0-9_-]{3,64}$`), "a key's id must be 3 to 64 letters, digits, underscores and hyphens"}
	keyRole       = rule{regexp.MustCompile(`^(admin|full|send-only|receive-only|read-only)$`), "a role must be admin, full, send-only, receive-only or read-only"}
	keySecret     = rule{regexp.MustCompile(`^[!-~]{20,128}$`), "the secret must be one line of 20 to 128 ASCII characters, without spaces"}
)

func (r rule) check(values ...string) error {
	for _, value := range values {
		if !r.pattern.MatchString(value) {
			return fmt.Errorf("%s, not %.90q", r.words, value)
		}
	}
	return nil
}

func (r rule) checkUnquoted(secret string) error {
	if !r.pattern.MatchString(secret) {
		return errors.New(r.words)
	}
	return nil
}

func (t table) matching(key string, r rule) string {
	value := t.text(key)
	if t.has(key) {
		t.check(key, r.check(value))
	}
	return value
}
