package filter

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
)

// Index finds the policies that a message matches. It is safe for concurrent use.
type Index struct{ headers, body scope }

// scope has the policies on one part of a message.
type scope struct {
	wanted paths
	byPath map[string]*pathIndex
	// unfiled has the branches that a message can match by lacking all their keys.
	unfiled []*filed
}

// filed is a branch, and the place of its policy in the list that NewIndex was given.
type filed struct {
	branch
	place int
}

// pathIndex has the branches that are filed under a condition on one path.
type pathIndex struct {
	byClue map[clue][]*filed
	// affixLengths are those of the prefixes and suffixes among the clues.
	affixLengths []int
	ignoresCase  bool
	ranges       ranges
}

type pathClue struct {
	path string
	clue
}

// NewIndex indexes a list of policies. It passes over the nil ones.
func NewIndex(policies []*Policy) *Index {
	var all []*filed
	sharers := map[pathClue]int{}
	for place, p := range policies {
		if p == nil {
			continue
		}
		for _, b := range p.branches {
			all = append(all, &filed{b, place})
			for _, c := range b {
				for _, a := range c.alternatives {
					sharers[pathClue{c.path, a.clue}]++
				}
			}
		}
	}
	x := new(Index)
	for _, f := range all {
		if policies[f.place].onBody {
			x.body.add(f, sharers)
		} else {
			x.headers.add(f, sharers)
		}
	}
	for _, s := range []*scope{&x.headers, &x.body} {
		for _, path := range s.byPath {
			slices.Sort(path.affixLengths)
			path.affixLengths = slices.Compact(path.affixLengths)
			path.ranges.arrange()
		}
	}
	return x
}

// add files a branch under the condition whose clues the fewest others share.
func (s *scope) add(f *filed, sharers map[pathClue]int) {
	if s.wanted == nil {
		s.wanted, s.byPath = paths{}, map[string]*pathIndex{}
	}
	var rarest *condition
	fewest := math.MaxInt
	for _, c := range f.branch {
		s.wanted.add(c.path)
		if count := c.countSharers(sharers); count < fewest {
			rarest, fewest = c, count
		}
	}
	if rarest == nil {
		s.unfiled = append(s.unfiled, f)
		return
	}
	if s.byPath[rarest.path] == nil {
		s.byPath[rarest.path] = &pathIndex{byClue: map[clue][]*filed{}}
	}
	for _, a := range rarest.alternatives {
		s.byPath[rarest.path].add(a, f)
	}
}

// countSharers returns math.MaxInt for a condition that needs no value, and so cannot be looked up.
func (c *condition) countSharers(sharers map[pathClue]int) (count int) {
	const usualOverlap = 2 // Ranges all have the same clue, but a number is in few of them.
	for _, a := range c.alternatives {
		switch {
		case a.matchesAbsence:
			return math.MaxInt
		case a.clue.kind == inRange:
			count += usualOverlap
		default:
			count += sharers[pathClue{c.path, a.clue}]
		}
	}
	return count
}

func (x *pathIndex) add(a alternative, f *filed) {
	switch a.clue.kind {
	case inRange:
		x.ranges = append(x.ranges, numberRange{low: a.low, high: a.high, filed: f})
		return
	case isPresent:
		a.clue = clue{}
	case hasPrefix, hasSuffix:
		x.affixLengths = append(x.affixLengths, len(a.clue.value.text))
	case isEqualInAnyCase:
		x.ignoresCase = true
	}
	x.byClue[a.clue] = append(x.byClue[a.clue], f)
}

// candidates passes to try every branch that a value may match.
func (x *pathIndex) candidates(v value, try func(...*filed)) {
	try(x.byClue[clue{isEqual, v}]...)
	switch v.kind {
	case isNumber:
		x.ranges.containing(v.number, try)
	case isText:
		if x.ignoresCase {
			try(x.byClue[clue{isEqualInAnyCase, textValue(strings.ToLower(v.text))}]...)
		}
		for _, length := range x.affixLengths {
			if length > len(v.text) {
				break
			}
			try(x.byClue[clue{hasPrefix, textValue(v.text[:length])}]...)
			try(x.byClue[clue{hasSuffix, textValue(v.text[len(v.text)-length:])}]...)
		}
	}
}

// Matcher uses an Index on one goroutine, and keeps its memory from one message to the next.
type Matcher struct {
	index  *Index
	found  leaves
	tried  map[*filed]bool
	places []int
}

// Matcher returns a new one.
func (x *Index) Matcher() *Matcher {
	return &Matcher{index: x, found: leaves{}, tried: map[*filed]bool{}}
}

// Match returns, in order, the places of the policies that a message matches. The next call overwrites them.
func (m *Matcher) Match(body []byte, headers []envelope.Header) []int {
	m.places = m.places[:0]
	clear(m.tried)
	clear(m.found)
	if s := &m.index.headers; s.wanted != nil && m.found.readHeaders(headers, s.wanted) {
		m.search(s)
	}
	clear(m.found)
	if s := &m.index.body; s.wanted != nil && m.found.readBody(body, s.wanted) {
		m.search(s)
	}
	slices.Sort(m.places)
	return slices.Compact(m.places)
}

func (m *Matcher) search(s *scope) {
	m.try(s.unfiled...)
	for path, values := range m.found {
		x := s.byPath[path]
		if x == nil {
			continue
		}
		m.try(x.byClue[clue{}]...)
		for _, v := range values {
			x.candidates(v, m.try)
		}
	}
}

func (m *Matcher) try(candidates ...*filed) {
	for _, f := range candidates {
		if !m.tried[f] && f.matches(m.found) {
			m.places = append(m.places, f.place)
		}
		m.tried[f] = true
	}
}

// ranges is an interval tree. It is sorted by low, and the middle of each stretch is that stretch's root.
type ranges []numberRange

type numberRange struct {
	low, high float64
	// reach is the greatest high in the stretch that it is the root of.
	reach float64
	filed *filed
}

func (all ranges) arrange() {
	slices.SortFunc(all, func(a, b numberRange) int { return cmp.Compare(a.low, b.low) })
	all.setReach()
}

func (all ranges) setReach() float64 {
	if len(all) == 0 {
		return math.Inf(-1)
	}
	middle := len(all) / 2
	root := &all[middle]
	root.reach = max(root.high, all[:middle].setReach(), all[middle+1:].setReach())
	return root.reach
}

func (all ranges) containing(number float64, try func(...*filed)) {
	middle := len(all) / 2
	if len(all) == 0 || all[middle].reach < number {
		return
	}
	all[:middle].containing(number, try)
	if root := &all[middle]; root.low <= number {
		if number <= root.high {
			try(root.filed)
		}
		all[middle+1:].containing(number, try)
	}
}
