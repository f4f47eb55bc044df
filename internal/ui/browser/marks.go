package browser

import (
	"slices"

	"github.com/rmguard/rmguard/internal/store/trash"
)

// marks lists the marked nodes. All that is inside a marked folder comes with it.
type marks struct {
	nodes []*node
	// holders are the folders that have something marked inside.
	holders map[*node]bool
}

// A coverage says how much of a row is marked.
type coverage uint8

const (
	noneMarked coverage = iota
	someMarked
	allMarked
)

// markedAncestor returns the marked folder that n comes with, or nil.
func (n *node) markedAncestor() *node {
	for above := n.parent; above != nil; above = above.parent {
		if above.marked {
			return above
		}
	}
	return nil
}

func (n *node) isCovered() bool { return n.marked || n.markedAncestor() != nil }

func (r *row) coverage() coverage {
	switch {
	case !slices.ContainsFunc(r.nodes, (*node).isCovered):
		return noneMarked
	case areCovered(r.targets()):
		return allMarked
	}
	return someMarked
}

func areCovered(nodes []*node) bool {
	return !slices.ContainsFunc(nodes, func(n *node) bool { return !n.isCovered() })
}

// toggle marks the rows, or unmarks them if they all are marked.
func (m *marks) toggle(rows ...*row) {
	unmarking := !slices.ContainsFunc(rows, func(r *row) bool { return r.coverage() != allMarked })
	for _, r := range rows {
		if unmarking {
			m.remove(r.nodes)
		} else {
			m.add(r.targets())
		}
	}
	// A node inside a marked folder would be restored twice.
	for _, n := range m.nodes {
		n.marked = n.marked && n.markedAncestor() == nil
	}
	m.nodes = slices.DeleteFunc(m.nodes, func(n *node) bool { return !n.marked })
	m.holders = map[*node]bool{}
	for _, n := range m.nodes {
		for above := n.parent; above != nil && !m.holders[above]; above = above.parent {
			m.holders[above] = true
		}
	}
}

// areInside reports whether something inside the row's folders is marked.
func (m *marks) areInside(r *row) bool {
	return slices.ContainsFunc(r.nodes, func(n *node) bool { return n.IsDir() && m.holders[n] })
}

func (m *marks) add(nodes []*node) {
	for _, n := range nodes {
		if !n.marked {
			n.marked, m.nodes = true, append(m.nodes, n)
		}
	}
}

// remove unmarks nodes. A marked folder above one hands its mark down to all else that it holds.
func (m *marks) remove(nodes []*node) {
	for _, n := range nodes {
		for above := n.markedAncestor(); above != nil; above = n.markedAncestor() {
			above.marked = false
			m.add(above.children)
		}
		n.marked = false
	}
}

// entriesToRestore puts the newest first, as undo does: a folder then comes back before what had been removed from it.
func entriesToRestore(nodes []*node) []trash.Entry {
	entries := make([]trash.Entry, len(nodes))
	for i, n := range nodes {
		entries[i] = n.Entry
	}
	slices.SortStableFunc(entries, func(a, b trash.Entry) int { return b.Op.Time.Compare(a.Op.Time) })
	return entries
}
