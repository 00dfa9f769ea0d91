package config

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/textfile"
)

// document is the config file, decoded.
//
// The TOML library parses it, and the JSON library then decodes the result
// strictly into these structs. The TOML library's own strict mode would not do:
// it ignores case, has no place for keys that are known only at run time, and
// does not say in which table of a list an error is.
type document struct {
	Plans    []planTable    `json:"plans"`
	Accounts []accountTable `json:"accounts"`
	Spools   []spoolTable   `json:"spools"`
	Queues   []queueTable   `json:"queues"`
	Topics   []topicTable   `json:"topics"`
	Keys     []keyTable     `json:"keys"`
	// Settings has the other keys at the top, which are the server's own.
	Settings map[string]jsontext.Value `json:",embed"`

	file  string
	lines map[jsontext.Pointer]int
	// err is the first refusal, so that a run of checks needs one test at its end.
	err error
}

// readDocument returns an empty document if no file is named.
func readDocument(file string) (*document, error) {
	d := &document{file: file}
	if file == "" {
		return d, nil
	}
	text, err := textfile.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	// A text of several lines, such as a schedule's body, then means the same however the file was saved.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	var tree map[string]any
	if err := toml.Unmarshal(text, &tree); err != nil {
		return nil, explainSyntax(file, text, err)
	}
	d.lines = findLines(text)
	d.top().decode(tree, d)
	for key := range d.Settings {
		if !slices.Contains(settingKeys(), key) {
			d.top().key(key).refuseUnknown(append(settingKeys(), keysOf(reflect.TypeFor[document]())...))
		}
	}
	return d, d.err
}

// resolve makes a path mean the same from any working directory.
func (d *document) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(d.file), path)
}

// position names a table or a key of a document, whether or not the file has it.
type position struct {
	*document
	path jsontext.Pointer // as in "/queues/0/name"
}

func (d *document) top() position { return position{document: d} }

func (d *document) entry(list string, i int) position { return d.top().key(list).key(fmt.Sprint(i)) }

func (p position) key(name string) position { return position{p.document, p.path.AppendToken(name)} }

func (p position) has(key string) bool { return p.lines[p.key(key).path] != 0 }

// String returns the file and line. A key that is absent has the line of its table.
func (p position) String() string {
	for p.path != "" && p.lines[p.path] == 0 {
		p.path = p.path.Parent()
	}
	return fmt.Sprintf("%s:%d", p.file, p.lines[p.path])
}

// check refuses a key of the table at p, if err is not nil.
func (p position) check(key string, err error) {
	if err != nil && p.err == nil {
		p.err = fmt.Errorf("%s: %.60s: %w", p.key(key), key, err)
	}
}

func (p position) refuse(key, format string, args ...any) { p.check(key, fmt.Errorf(format, args...)) }

// require refuses a key that is missing, or whose value breaks a rule.
func (p position) require(key string, broken error) {
	if !p.has(key) {
		p.refuse(key, "it is missing")
	}
	p.check(key, broken)
}

// refuseAt refuses the key at a path below p.
func (p position) refuseAt(path string, cause error) {
	p.path += jsontext.Pointer(path)
	position{p.document, p.path.Parent()}.check(p.path.LastToken(), cause)
}

func (p position) refuseUnknown(known []string) {
	key, advice := p.path.LastToken(), "the keys here are "+strings.Join(known, ", ")
	switch {
	case p.err != nil:
		return
	case key == "secret":
		p.refuseAt("", errors.New("a secret never goes in this file; give secret_env or secret_file"))
		return
	case slices.Contains(settingKeys(), key):
		advice += "; the server's own settings go above the first table"
	}
	p.err = fmt.Errorf("%s: unknown key %.60q; %s", p, key, advice)
}

// decode stores the value at p in a struct or a variable. It refuses an unknown
// key, and a value of the wrong type. It quotes no value, as that may be a secret.
func (p position) decode(value, into any) {
	text, err := json.Marshal(value, json.Deterministic(true))
	if err == nil {
		err = json.Unmarshal(text, into, json.RejectUnknownMembers(true))
	}
	mismatch, located := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
	case !located:
		p.err = fmt.Errorf("%s: %.200w", p.file, err)
	case errors.Is(err, json.ErrUnknownName):
		position{p.document, p.path + mismatch.JSONPointer}.refuseUnknown(keysOf(mismatch.GoType))
	case strings.HasPrefix(string(mismatch.JSONValue), "-") && reflect.Zero(mismatch.GoType).CanUint():
		p.refuseAt(string(mismatch.JSONPointer), errors.New("it cannot be negative"))
	default:
		// A bad item of a list is reported under the list's key.
		path := mismatch.JSONPointer
		isItem := path != "" && strings.Trim(path.LastToken(), "0123456789") == ""
		if isItem {
			path = path.Parent()
		}
		p.refuseAt(string(path), errors.New("it must "+expectation(mismatch.GoType, isItem)))
	}
}

func expectation(t reflect.Type, isItem bool) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return "be a time with its zone, as in 2030-01-31T09:30:00Z"
	case t == reflect.TypeFor[[]byte]():
		return "be padded base64 in quotes"
	case kind == reflect.Map || t == reflect.TypeFor[pushTable]() || t == reflect.TypeFor[historyTable]():
		return "be a table, as in {name = value}"
	case kind == reflect.Struct || (kind == reflect.Slice && t.Elem().Kind() == reflect.Struct):
		return "be a list of tables, each headed with its name in [[ ]]"
	case kind == reflect.Slice || isItem:
		return `be a list of texts, such as ["a", "b"]`
	case kind == reflect.String:
		return "be text in quotes"
	case kind == reflect.Bool:
		return "be true or false, without quotes"
	case kind == reflect.Uint32:
		return "be a whole number up to 4294967295, without quotes"
	}
	return "be a whole number, without quotes"
}

// keysOf lists the keys that a table's struct has fields for.
func keysOf(table reflect.Type) (keys []string) {
	for _, field := range reflect.VisibleFields(table) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}
