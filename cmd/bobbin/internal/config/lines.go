package config

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2/unstable"
)

// lineFinder notes the line on which each table and key of a TOML text first
// appears. The library gives a position only with an error of its own, and the
// checks that follow decoding, and `bobbin config check`, need one for any key.
type lineFinder struct {
	lineEnds []int
	lines    map[jsontext.Pointer]int
}

// findLines takes a text that is valid TOML.
func findLines(text []byte) map[jsontext.Pointer]int {
	f := lineFinder{lines: map[jsontext.Pointer]int{}}
	for offset, b := range text {
		if b == '\n' {
			f.lineEnds = append(f.lineEnds, offset)
		}
	}
	var parser unstable.Parser
	var table jsontext.Pointer
	lengths := map[jsontext.Pointer]int{} // of each list of tables, so far
	for parser.Reset(text); parser.NextExpression(); {
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			f.notePair(table, expression)
			continue
		}
		// A header names a table from the top. Within a list, it means the latest entry.
		table = ""
		for parts := expression.Key(); parts.Next(); {
			table = f.note(table, string(parts.Node().Data), parts.Node())
			if expression.Kind == unstable.ArrayTable && parts.IsLast() {
				lengths[table]++
			}
			if length := lengths[table]; length > 0 {
				table = f.note(table, strconv.Itoa(length-1), parts.Node())
			}
		}
	}
	return f.lines
}

func (f lineFinder) notePair(path jsontext.Pointer, pair *unstable.Node) {
	for parts := pair.Key(); parts.Next(); {
		path = f.note(path, string(parts.Node().Data), parts.Node())
	}
	f.noteValue(path, pair.Value())
}

func (f lineFinder) noteValue(path jsontext.Pointer, value *unstable.Node) {
	for i, children := 0, value.Children(); children.Next(); i++ {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			f.notePair(path, child)
		} else if child.Kind == unstable.InlineTable {
			f.noteValue(f.note(path, strconv.Itoa(i), child), child)
		}
	}
}

func (f lineFinder) note(parent jsontext.Pointer, name string, node *unstable.Node) jsontext.Pointer {
	// No setting lies deep, and whole paths would make a long dotted key quadratic.
	path := parent[:min(len(parent), 200)].AppendToken(name)
	if f.lines[path] == 0 {
		before, _ := slices.BinarySearch(f.lineEnds, int(node.Raw.Offset))
		f.lines[path] = before + 1
	}
	return path
}
