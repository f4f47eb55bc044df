package preview

import (
	"cmp"
	"slices"

	"github.com/rmguard/rmguard/internal/effect/scan"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// A share is how much of a protected tree's files the targets are.
type share struct {
	of          string // what to call the tree
	taken, rest int64
	exact       bool // all the rest could be read
	partial     bool // some targets lie outside the tree
}

func (s share) String() string {
	if s.taken == 0 {
		return ""
	}
	phrase := "100% of " + s.of
	if s.rest > 0 {
		phrase = percent(s.taken, s.taken+s.rest) + " of the files in " + s.of
	}
	if !s.exact {
		phrase = "at most " + phrase
	}
	if s.partial {
		phrase = "including " + phrase
	}
	return phrase
}

// home returns the one tree that holds targets, if there is just one.
func (s *stakes) home() string {
	if len(s.trees) != 1 || s.trees[0].Relation == policy.Ancestor {
		return ""
	}
	return s.trees[0].Root
}

// measureShare counts the rest of the tree, which is done only after the targets
// so that it takes nothing from their count.
func (l *Live) measureShare() share {
	root := l.stakes.home()
	s := share{of: "this tree", taken: l.lost.FilesIn(root) + l.moved.FilesIn(root)}
	totals := l.Totals()
	if root == "" || s.taken == 0 || totals.Unreadable > 0 {
		return share{}
	}
	if s.partial = s.taken < totals.Files; s.partial || !l.stakes.isAbout(root) {
		_, name := fsys.Split(root)
		s.of = text.Word(cmp.Or(name, root))
	}
	s.rest, s.exact = scan.CountOutside(l.ctx, root, slices.Concat(l.stakes.lost, l.stakes.moved))
	return s
}

// isAbout reports whether the headline is about root itself, so that "this tree" is clear.
func (s *stakes) isAbout(root string) bool {
	if len(s.effects) == 1 {
		return s.effects[0].Path == root
	}
	return s.folder == root
}
