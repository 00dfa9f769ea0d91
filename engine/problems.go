package engine

import (
	"fmt"
	"slices"
)

// NoteLeftOut has Health say, until the node is closed, that something which its
// configuration declares was left out of its start for want of consent.
func (n *Node) NoteLeftOut(what string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Contains(n.leftOut, what) {
		n.leftOut = append(n.leftOut, what)
	}
}

// settingsProblems lists what is not as this node's settings have it.
func (n *Node) settingsProblems() (problems []string) {
	if n.options.Follower {
		return nil
	}
	n.mu.RLock()
	defer n.mu.RUnlock()
	for name, record := range n.plans {
		own := n.ownCaps(name)
		if own == nil || sameCaps(own, record.Caps) {
			continue
		}
		awaited := "consent, as the change would drop data; see the log"
		if dissenters := n.dissenters(name); len(dissenters) > 0 {
			awaited = fmt.Sprintf("the nodes %v to be started with the same settings", dissenters)
		}
		problems = append(problems, fmt.Sprintf("this node's settings for %s wait for %s", planTitle(name), awaited))
	}
	for name, account := range n.accounts {
		if _, err := n.definedPlan(account.Info().Plan); err != nil {
			problems = append(problems, fmt.Sprintf("account %s has no caps on this node, which does not know its plan", name))
		}
	}
	for _, what := range n.leftOut {
		problems = append(problems, what+" was left out of this node's start, as it would drop data; see the log")
	}
	slices.Sort(problems)
	return problems
}
