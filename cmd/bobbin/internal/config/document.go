package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/textfile"
)

// document is a TOML file that knows the line of each of its keys.
type document struct {
	file     string
	lineEnds []int
	// lines are by path, such as "/queues/0/name".
	lines map[string]int
	// err is the first refusal, so that reading a value needs no check of its own.
	err error
}

// readDocument returns the file's top table, which is empty if no file is named.
func readDocument(file string) (table, error) {
	top := table{document: &document{file: file, lines: map[string]int{}}}
	if file == "" {
		return top, nil
	}
	text, err := textfile.Read(file)
	if err == nil {
		err = toml.Unmarshal(text, &top.values)
	}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := syntax.Position()
		return top, fmt.Errorf("%s:%d: %s", file, line, explainSyntax(lineOf(text, line), column, err))
	} else if err != nil {
		return top, fmt.Errorf("%s: %w", file, err)
	}
	top.findLines(text)
	return top, nil
}

func (d *document) findLines(text []byte) {
	for offset, b := range text {
		if b == '\n' {
			d.lineEnds = append(d.lineEnds, offset)
		}
	}
	var parser unstable.Parser
	current, lengths := "", map[string]int{}
	for parser.Reset(text); parser.NextExpression(); {
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			d.noteValue(d.noteKey(current, expression), expression.Value())
			continue
		}
		current = ""
		for parts := expression.Key(); parts.Next(); {
			current += "/" + string(parts.Node().Data)
			d.note(current, parts.Node())
			if expression.Kind == unstable.ArrayTable && parts.IsLast() {
				lengths[current]++
			}
			if length := lengths[current]; length > 0 {
				current += "/" + strconv.Itoa(length-1)
				d.note(current, parts.Node())
			}
		}
	}
}

func (d *document) noteKey(path string, pair *unstable.Node) string {
	for parts := pair.Key(); parts.Next(); {
		// No setting lies deep, and whole paths would make a long dotted key quadratic.
		path = fmt.Sprintf("%.200s/%s", path, parts.Node().Data)
		d.note(path, parts.Node())
	}
	return path
}

func (d *document) noteValue(path string, value *unstable.Node) {
	for i, children := 0, value.Children(); children.Next(); i++ {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			d.noteValue(d.noteKey(path, child), child.Value())
		} else if child.Kind == unstable.InlineTable {
			item := path + "/" + strconv.Itoa(i)
			d.note(item, child)
			d.noteValue(item, child)
		}
	}
}

func (d *document) note(path string, node *unstable.Node) {
	if d.lines[path] == 0 {
		before, _ := slices.BinarySearch(d.lineEnds, int(node.Raw.Offset))
		d.lines[path] = before + 1
	}
}

// resolve makes a path mean the same from any working directory.
func (d *document) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(d.file), path)
}
