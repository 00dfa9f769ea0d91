package filter

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
)

var operators = []string{"anything-but", "cidr", "equals-ignore-case", "exists", "numeric", "prefix", "suffix", "wildcard"}

// alternative is one item of a key's array.
type alternative struct {
	matches        func(value) bool
	matchesAbsence bool
	// clue is what an Index can look it up by.
	clue clue
	// low and high bound the numbers that match, if the clue is inRange.
	low, high float64
	// points count towards the bound on wildcards, if the key has any.
	points     int
	isWildcard bool
}

// clue is something that every value which matches an alternative has.
type clue struct {
	kind  clueKind
	value value
}

type clueKind uint8

const (
	isPresent clueKind = iota
	isEqual
	isEqualInAnyCase
	hasPrefix
	hasSuffix
	inRange
)

func parseAlternative(item any) (alternative, error) {
	if wanted, isScalar := scalar(item); isScalar {
		return alternative{matches: func(v value) bool { return v == wanted }, clue: clue{isEqual, wanted}}, nil
	}
	operator, operand, found := onlyMember(item)
	if !found {
		return alternative{}, errors.New("has an alternative that is neither a value nor an object with one operator")
	}
	switch operator {
	case "prefix", "suffix", "equals-ignore-case", "wildcard", "cidr":
		text, isText := operand.(string)
		if !isText {
			return alternative{}, fmt.Errorf("needs a string for %s", operator)
		}
		return onText(operator, text)
	case "anything-but":
		return anythingBut(operand)
	case "numeric":
		return numeric(operand)
	case "exists":
		wanted, isBool := operand.(bool)
		if !isBool {
			return alternative{}, errors.New("needs true or false for exists")
		}
		return alternative{matchesAbsence: !wanted, matches: func(v value) bool { return wanted && v != null && v != textValue("") }}, nil
	}
	return alternative{}, fmt.Errorf("has the unknown operator %.40q; the operators are %s", operator, strings.Join(operators, ", "))
}

func onlyMember(item any) (name string, member any, found bool) {
	members, _ := item.(map[string]any)
	for name, member := range members {
		return name, member, len(members) == 1
	}
	return "", nil, false
}

func onText(operator, operand string) (alternative, error) {
	test := func(kind clueKind, part string, passes func(string) bool) alternative {
		return alternative{clue: clue{kind, textValue(part)}, matches: func(v value) bool { return v.kind == isText && passes(v.text) }}
	}
	switch operator {
	case "prefix":
		return test(hasPrefix, operand, func(s string) bool { return strings.HasPrefix(s, operand) }), nil
	case "suffix":
		return test(hasSuffix, operand, func(s string) bool { return strings.HasSuffix(s, operand) }), nil
	case "equals-ignore-case":
		lowered := strings.ToLower(operand)
		return test(isEqualInAnyCase, lowered, func(s string) bool { return strings.ToLower(s) == lowered }), nil
	case "cidr":
		block, err := netip.ParsePrefix(operand)
		if err != nil {
			return alternative{}, errors.New("needs a block of addresses for cidr, such as 192.0.2.0/24")
		}
		return test(isPresent, "", func(s string) bool {
			address, _ := netip.ParseAddr(s) // No block contains what is not an address.
			return block.Contains(address)
		}), nil
	}
	parts := strings.Split(operand, "*")
	stars := len(parts) - 1
	if stars > maxStars {
		return alternative{}, fmt.Errorf("has a wildcard with over %d stars", maxStars)
	}
	a := test(hasPrefix, parts[0], func(s string) bool { return matchesParts(s, parts) })
	if last := parts[stars]; len(last) > len(parts[0]) {
		a.clue = clue{hasSuffix, textValue(last)}
	}
	a.isWildcard, a.points = true, stars
	if stars > 1 {
		a.points *= 3
	}
	return a, nil
}

// matchesParts reports whether a text is the parts in order, with anything between them.
func matchesParts(text string, parts []string) bool {
	rest, found := strings.CutPrefix(text, parts[0])
	if len(parts) == 1 {
		return found && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if found {
			_, rest, found = strings.Cut(rest, part)
		}
	}
	return found && strings.HasSuffix(rest, parts[len(parts)-1])
}

var errAnythingBut = errors.New("needs for anything-but a string, a number, a list of them, or one prefix, suffix or wildcard")

func anythingBut(operand any) (alternative, error) {
	if operator, _, found := onlyMember(operand); found {
		if operator != "prefix" && operator != "suffix" && operator != "wildcard" {
			return alternative{}, errAnythingBut
		}
		excluded, err := parseAlternative(operand)
		return alternative{points: excluded.points + 1, isWildcard: excluded.isWildcard, matches: func(v value) bool { return !excluded.matches(v) }}, err
	}
	items, isList := operand.([]any)
	if !isList {
		items = []any{operand}
	}
	excluded := map[value]bool{}
	for _, item := range items {
		v, _ := scalar(item)
		if v.kind != isText && v.kind != isNumber {
			return alternative{}, errAnythingBut
		}
		excluded[v] = true
	}
	if len(excluded) == 0 {
		return alternative{}, errAnythingBut
	}
	return alternative{points: 1, matches: func(v value) bool { return !excluded[v] }}, nil
}

var errNumeric = errors.New(`needs for numeric a comparison such as ["<", 5], or a range such as [">=", 0, "<", 5] with its lower end first`)

func numeric(operand any) (alternative, error) {
	items, _ := operand.([]any)
	if len(items) != 2 && len(items) != 4 {
		return alternative{}, errNumeric
	}
	low, high := math.Inf(-1), math.Inf(1)
	var ends []float64
	for pair := range slices.Chunk(items, 2) {
		comparison, _ := pair[0].(string)
		end, _ := scalar(pair[1])
		outOfPlace := len(items) == 4 && !strings.HasPrefix(comparison, "><"[len(ends):][:1])
		if end.kind != isNumber || outOfPlace {
			return alternative{}, errNumeric
		}
		switch comparison {
		case "=":
			low, high = end.number, end.number
		case ">=":
			low = end.number
		case ">":
			low = math.Nextafter(end.number, math.Inf(1))
		case "<=":
			high = end.number
		case "<":
			high = math.Nextafter(end.number, math.Inf(-1))
		default:
			return alternative{}, errNumeric
		}
		ends = append(ends, end.number)
	}
	if len(ends) == 2 && ends[0] >= ends[1] {
		return alternative{}, errNumeric
	}
	matches := func(v value) bool { return v.kind == isNumber && low <= v.number && v.number <= high }
	return alternative{matches: matches, clue: clue{kind: inRange}, low: low, high: high}, nil
}
