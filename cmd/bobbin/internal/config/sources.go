package config

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

type kind int

const (
	textKind kind = iota
	pathKind
	numberKind
	switchKind
	listKind
	// repeatedKind is a list whose flag takes one item at a time.
	repeatedKind
)

// setting can come from a flag, a variable or the file.
type setting struct {
	name, usage, otherwise string
	kind                   kind
	set                    setter
}

func (s setting) key() string      { return strings.ReplaceAll(s.name, "-", "_") }
func (s setting) variable() string { return variablePrefix + strings.ToUpper(s.key()) }
func (s setting) isList() bool     { return s.kind == listKind || s.kind == repeatedKind }

const (
	variablePrefix = "BOBBIN_"
	fileFlag       = "config"
	fileVariable   = "BOBBIN_CONFIG"
)

// AddFlags declares the flags that Load reads.
func AddFlags(flags *pflag.FlagSet) {
	flags.String(fileFlag, "", "TOML `file` of settings, plans, accounts, queues and keys")
	for _, s := range new(Config).settings() {
		switch {
		case s.isList():
			flags.StringArray(s.name, nil, s.usage)
		case s.kind == switchKind:
			flags.Bool(s.name, false, s.usage)
		default:
			flags.String(s.name, s.otherwise, s.usage)
		}
	}
}

// Variables names all that configure a server.
func Variables() []string {
	names := []string{fileVariable}
	for _, s := range new(Config).settings() {
		names = append(names, s.variable())
	}
	return names
}

// given is what one source says of a setting.
type given struct {
	values []string
	source string
	inFile bool
}

// sources lists those that give the setting, weakest first.
func (s setting) sources(file *document, flags *pflag.FlagSet) (all []given) {
	if s.otherwise != "" {
		all = append(all, given{values: []string{s.otherwise}, source: "default"})
	}
	if file.top().has(s.key()) {
		all = append(all, given{values: s.valuesIn(file), source: file.top().key(s.key()).String(), inFile: true})
	}
	if value := os.Getenv(s.variable()); value != "" {
		values := []string{value}
		if s.isList() {
			values = splitAtCommas(value)
		}
		all = append(all, given{values: values, source: s.variable()})
	}
	if flag := flags.Lookup(s.name); flag.Changed {
		all = append(all, given{values: s.valuesOf(flag), source: "--" + s.name})
	}
	return all
}

// valuesIn returns the file's value as a flag would spell it.
func (s setting) valuesIn(file *document) []string {
	at, value := file.top().key(s.key()), file.Settings[s.key()]
	switch s.kind {
	case listKind, repeatedKind:
		return decodeAs[[]string](at, value)
	case numberKind:
		return []string{fmt.Sprint(decodeAs[uint64](at, value))}
	case switchKind:
		return []string{fmt.Sprint(decodeAs[bool](at, value))}
	case pathKind:
		return []string{file.resolve(decodeAs[string](at, value))}
	}
	return []string{decodeAs[string](at, value)}
}

func decodeAs[T any](at position, value any) (decoded T) {
	at.decode(value, &decoded)
	return decoded
}

func (s setting) valuesOf(flag *pflag.Flag) []string {
	switch s.kind {
	case listKind:
		return splitAtCommas(strings.Join(flag.Value.(pflag.SliceValue).GetSlice(), ","))
	case repeatedKind:
		return flag.Value.(pflag.SliceValue).GetSlice()
	}
	return []string{flag.Value.String()}
}

func splitAtCommas(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// readSettings also checks the values that are overridden, which would
// otherwise fail only on the day that the override is dropped.
func (c *Config) readSettings(flags *pflag.FlagSet) error {
	for _, s := range c.settings() {
		for _, value := range s.sources(c.file, flags) {
			c.inForce[s.key()] = value
			if c.file.err != nil {
				return c.file.err
			}
			err := s.set(value.values)
			if err == nil && s.kind == pathKind {
				err = checkPath(value.values[0])
			}
			if err == nil {
				err = c.Server.Validate()
			}
			if err != nil {
				return c.Blame(s.key(), err)
			}
		}
	}
	return nil
}

// checkPath refuses what a paste or a Windows line ending leaves around a path.
// With it, the data directory would be a new and empty one.
func checkPath(path string) error {
	if strings.TrimSpace(path) != path || strings.TrimRight(path, curlyQuotes) != path {
		return fmt.Errorf("the path %.200q starts or ends with white space or a curly quote; remove that", path)
	}
	return nil
}

// Blame starts an error with where the setting that has the given key came from.
func (c *Config) Blame(key string, err error) error {
	return fmt.Errorf("%s: %w", c.origin(key), err)
}

func (c *Config) origin(key string) string {
	switch value := c.inForce[key]; {
	case value.inFile:
		return value.source + ": " + key
	case value.source == "default":
		return "the default " + key
	default:
		return value.source
	}
}
