package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
)

// Planner spreads spools and their primaries over the nodes.
type Planner struct {
	nodes             []string
	up                func(node string) bool
	copies, primaries map[string]int
}

// NewPlanner takes the nodes that are to stay, in order, and where all spools are now.
func NewPlanner(nodes []string, up func(node string) bool, placed []consensus.Placement) *Planner {
	p := &Planner{nodes: nodes, up: up, copies: map[string]int{}, primaries: map[string]int{}}
	for _, placement := range placed {
		p.count(placement.WithoutWitness().Nodes, +1)
	}
	return p
}

func (p *Planner) count(nodes []string, by int) {
	for i, node := range nodes {
		p.copies[node] += by
		if i == 0 {
			p.primaries[node] += by
		}
	}
}

// byLoad orders nodes that are up before the others, and then the least loaded first.
func (p *Planner) byLoad(load map[string]int) func(a, b string) int {
	down := func(node string) int {
		if p.up(node) {
			return 0
		}
		return 1
	}
	return func(a, b string) int { return cmp.Or(down(a)-down(b), load[a]-load[b]) }
}

// spare returns the nodes that a placement has no copy on, best first.
func (p *Planner) spare(nodes []string) []string {
	spare := slices.DeleteFunc(slices.Clone(p.nodes), func(node string) bool { return slices.Contains(nodes, node) })
	slices.SortStableFunc(spare, p.byLoad(p.copies))
	return spare
}

// firstNode chooses the primary of a new spool. A spool of one replica adds a copy
// and a primary to the same node, so both count for it.
func (p *Planner) firstNode(replicas int) string {
	load := maps.Clone(p.primaries)
	if replicas == 1 {
		for node, copies := range p.copies {
			load[node] += copies
		}
	}
	return slices.MinFunc(p.spare(nil), p.byLoad(load))
}

// Place gives a spool a number of replicas, or one on each node if there are too
// few, and moves no more than it must. With even set, it also moves a copy and
// the primary to where there are at least two fewer.
//
// A spool of two replicas gets a third where there is a node for it, so that it
// can lose any one node and still store each write twice.
func (p *Planner) Place(old consensus.Placement, replicas int, even bool) consensus.Placement {
	if len(p.nodes) == 0 {
		return consensus.Placement{RefuseSingleCopy: old.RefuseSingleCopy}
	}
	if replicas == 2 {
		replicas = 3
	}
	old = old.WithoutWitness()
	p.count(old.Nodes, -1)
	nodes := slices.DeleteFunc(slices.Clone(old.Nodes), func(node string) bool { return !slices.Contains(p.nodes, node) })
	if len(nodes) > replicas {
		slices.SortStableFunc(nodes, p.byLoad(nil))
	}
	if len(nodes) == 0 {
		nodes = []string{p.firstNode(replicas)}
	}
	nodes = append(nodes, p.spare(nodes)...)[:min(replicas, len(p.nodes))]
	if spare := p.spare(nodes); even && len(spare) > 0 {
		if busiest := slices.MaxFunc(nodes, p.byLoad(p.copies)); p.copies[spare[0]] < p.copies[busiest] {
			nodes[slices.Index(nodes, busiest)] = spare[0]
		}
	}
	if even || len(old.Nodes) == 0 || nodes[0] != old.Nodes[0] {
		nodes = Prefer(nodes, slices.MinFunc(nodes, p.byLoad(p.primaries)))
	}
	p.count(nodes, +1)
	return consensus.Placement{Nodes: nodes, RefuseSingleCopy: old.RefuseSingleCopy}
}

// Prefer returns the nodes with one of them first.
func Prefer(nodes []string, first string) []string {
	return append([]string{first}, slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return node == first })...)
}
