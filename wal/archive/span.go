package archive

import (
	"cmp"
	"slices"
	"sort"
)

// Span says what a chunk or a segment holds, so that a search can skip it unread.
type Span struct {
	// First and Last are positions, which start at 1.
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// From and To are times, in the caller's unit.
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Keys lists the keys that the data concerns, as ranges from a first key to a last.
	// Storing a span may merge ranges, so it can come to include keys that it does not
	// concern, but never loses one.
	Keys [][2]uint64 `json:"keys"`
	// AnyKey is set if the data may also concern keys that are not listed.
	AnyKey bool `json:"wide"`
}

// maxRanges bounds a stored span's Keys. A queue is busy at its two ends, so a few ranges
// describe a chunk closely.
const maxRanges = 32

// Overlaps reports whether a stored span lists a key from low to high.
func (s Span) Overlaps(low, high uint64) bool {
	i := sort.Search(len(s.Keys), func(i int) bool { return s.Keys[i][1] >= low })
	return i < len(s.Keys) && s.Keys[i][0] <= high
}

func (s Span) followedBy(next Span) Span {
	if s.First == 0 {
		return next
	}
	s.Last, s.To, s.AnyKey, s.Keys = next.Last, next.To, s.AnyKey || next.AnyKey, condense(s.Keys, next.Keys)
	return s
}

// condense sorts and merges ranges. If more than maxRanges remain, it also merges those
// that lie closest together.
func condense(lists ...[][2]uint64) [][2]uint64 {
	all := slices.Concat(lists...)
	slices.SortFunc(all, func(a, b [2]uint64) int { return cmp.Compare(a[0], b[0]) })
	all = bridge(all, 1)
	if len(all) > maxRanges {
		spaces := make([]uint64, len(all)-1)
		for i := range spaces {
			spaces[i] = all[i+1][0] - all[i][1]
		}
		slices.Sort(spaces)
		all = bridge(all, spaces[len(all)-maxRanges-1])
	}
	return slices.Clone(all)
}

// bridge merges, in place, the neighbouring ranges that are no further apart than space.
func bridge(sorted [][2]uint64, space uint64) [][2]uint64 {
	joined := sorted[:0]
	for _, r := range sorted {
		if last := len(joined) - 1; last >= 0 && r[0]-min(r[0], joined[last][1]) <= space {
			joined[last][1] = max(joined[last][1], r[1])
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}
