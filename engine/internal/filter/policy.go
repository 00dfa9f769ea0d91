// Package filter decides which subscriptions want a message. Its language is that of
// Amazon SNS's filter policies, which docs/topics.md describes.
//
// Parse expands a policy's $or into branches, each a list of conditions that must all
// hold. An Index files every branch under one of its conditions, so that a message is
// tried only against the branches that it may match.
package filter

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The bounds on a policy. All but maxDepth are those of SNS.
const (
	maxBytes          = 256 << 10
	maxDepth          = 32
	maxKeys           = 5
	maxCombinations   = 150
	maxStars          = 3
	maxWildcardPoints = 100
)

// Policy is a parsed filter. It never changes.
type Policy struct {
	onBody   bool
	branches []branch
}

// branch matches a message that meets all its conditions.
type branch []*condition

// condition holds if any alternative matches any value at its path.
type condition struct {
	// path has the names of nested keys joined by dots.
	path         string
	alternatives []alternative
	// weight is its factor in the count of combinations.
	weight int
}

// Parse reads a policy on a message's headers or, with onBody, on its JSON body.
// It returns nil for one that filters nothing.
func Parse(text string, onBody bool) (*Policy, error) {
	if len(text) > maxBytes {
		return nil, fmt.Errorf("it is over %d bytes", maxBytes)
	}
	if text == "" {
		return nil, nil
	}
	if err := checkSyntax(text); err != nil {
		return nil, err
	}
	var root any
	if err := json.Unmarshal([]byte(text), &root); err != nil {
		return nil, errors.New("it has a number that is out of range")
	}
	members, isObject := root.(map[string]any)
	if !isObject {
		return nil, errors.New("it must be a JSON object")
	}
	if len(members) == 0 {
		return nil, nil
	}
	p := parser{onBody: onBody}
	branches, err := p.object(members, "", 1)
	if err != nil {
		return nil, err
	}
	if p.wildcardPoints > maxWildcardPoints {
		return nil, fmt.Errorf("its wildcards cost %d points, and the most is %d", p.wildcardPoints, maxWildcardPoints)
	}
	return &Policy{onBody: onBody, branches: branches}, nil
}

func checkSyntax(text string) error {
	if !jsontext.Value(text).IsValid() {
		return errors.New("it is not JSON, or has a key twice")
	}
	d := jsontext.NewDecoder(strings.NewReader(text))
	for _, end := d.ReadToken(); end == nil; _, end = d.ReadToken() {
		if d.StackDepth() > maxDepth {
			return fmt.Errorf("it is nested over %d deep", maxDepth)
		}
	}
	return nil
}

type parser struct {
	onBody         bool
	wildcardPoints int
}

// object returns the branches of an object, all of whose keys must match. Depth is 1 at the top.
func (p *parser) object(members map[string]any, prefix string, depth int) ([]branch, error) {
	if len(members) == 0 {
		return nil, errors.New("it has an empty object")
	}
	all := []branch{nil}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		choices, err := p.member(key, members[key], prefix, depth)
		if err != nil {
			return nil, err
		}
		var product []branch
		for _, earlier := range all {
			for _, choice := range choices {
				product = append(product, slices.Concat(earlier, choice))
			}
		}
		if err := checkSize(product); err != nil {
			return nil, err
		}
		all = product
	}
	return all, nil
}

func (p *parser) member(key string, given any, prefix string, depth int) ([]branch, error) {
	switch given := given.(type) {
	case map[string]any:
		if !p.onBody {
			return nil, fmt.Errorf("the key %.80q has nested keys, which only a filter on the body can have", key)
		}
		return p.object(given, prefix+key+".", depth+1)
	case []any:
		if key == "$or" && isChoice(given) {
			return p.choice(given, prefix, depth)
		}
		c, err := p.condition(prefix+key, given, depth)
		if err != nil {
			return nil, fmt.Errorf("the key %.80q %w", prefix+key, err)
		}
		return []branch{{c}}, nil
	}
	return nil, fmt.Errorf("the key %.80q must have an array of alternatives", prefix+key)
}

// isChoice tells the operator $or from an ordinary key of that name.
func isChoice(items []any) bool {
	for _, item := range items {
		members, isObject := item.(map[string]any)
		if !isObject {
			return false
		}
		for key := range members {
			if slices.Contains(operators, key) {
				return false
			}
		}
	}
	return len(items) >= 2
}

func (p *parser) choice(objects []any, prefix string, depth int) (all []branch, err error) {
	for _, members := range objects {
		branches, err := p.object(members.(map[string]any), prefix, depth)
		if err != nil {
			return nil, err
		}
		all = append(all, branches...)
		if err := checkSize(all); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (p *parser) condition(path string, items []any, depth int) (*condition, error) {
	if len(items) == 0 {
		return nil, errors.New("has no alternatives")
	}
	if len(items) > maxCombinations {
		return nil, fmt.Errorf("has over %d alternatives", maxCombinations)
	}
	c, points := &condition{path: path, weight: len(items) * depth}, 0
	for _, item := range items {
		a, err := parseAlternative(item)
		if err != nil {
			return nil, err
		}
		c.alternatives, points = append(c.alternatives, a), points+a.points
	}
	if slices.ContainsFunc(c.alternatives, func(a alternative) bool { return a.isWildcard }) {
		p.wildcardPoints += points * len(items)
	}
	return c, nil
}

// checkSize runs as branches multiply, so that a policy cannot make many before it is refused.
func checkSize(branches []branch) error {
	sum := 0
	for _, b := range branches {
		if len(b) > maxKeys {
			return fmt.Errorf("it has over %d keys", maxKeys)
		}
		product := 1
		for _, c := range b {
			product = min(product*c.weight, maxCombinations+1)
		}
		sum += product
	}
	if sum > maxCombinations {
		return fmt.Errorf("it has over %d combinations of values", maxCombinations)
	}
	return nil
}

func (b branch) matches(found leaves) bool {
	for _, c := range b {
		if !c.holds(found[c.path]) {
			return false
		}
	}
	return true
}

func (c *condition) holds(values []value) bool {
	for i := range c.alternatives {
		a := &c.alternatives[i]
		if (len(values) == 0 && a.matchesAbsence) || slices.ContainsFunc(values, a.matches) {
			return true
		}
	}
	return false
}
