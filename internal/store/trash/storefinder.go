package trash

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/policy"
)

// A StoreFinder finds the stores that would be lost with a folder. It runs on every
// rm -r, so it looks only where the policy or the caller's index suggests one.
type StoreFinder struct {
	caller *account.Caller
	pol    *policy.Policy
	hints  func() hints
}

type hints struct {
	// stores maps a folder to the places beneath it where a store may be.
	stores map[string][]string
	// deepest is how far down the match of a rule with a wildcard can lie.
	deepest int
}

// NewStoreFinder returns a finder that has not yet looked at anything.
func NewStoreFinder(c *account.Caller, pol *policy.Policy) StoreFinder {
	return StoreFinder{c, pol, sync.OnceValue(func() hints { return gatherHints(c, pol) })}
}

func gatherHints(c *account.Caller, pol *policy.Policy) hints {
	h := hints{stores: map[string][]string{}}
	bases := store.RuleTrashes(pol)
	for _, rule := range pol.Rules() {
		if start := rule.FixedPrefix(); !rule.Builtin() {
			bases, h.deepest = append(bases, start), max(h.deepest, rule.MaxDepth())
		}
	}
	places := slices.AppendSeq(store.Fallbacks(c), maps.Values(store.ReadIndex(c)))
	for _, base := range store.WithAncestors(bases) {
		places = append(places, fsys.Join(base, reserved.Store))
	}
	for _, path := range places {
		for dir := path; dir != "/" && dir != "."; {
			dir, _ = fsys.Split(dir)
			h.stores[dir] = append(h.stores[dir], path)
		}
	}
	return h
}

// Under returns a store in the physical folder dir that holds protected files, or "".
func (f StoreFinder) Under(dir string) string {
	h := f.hints()
	for _, place := range h.stores[dir] {
		if base, _ := fsys.Split(place); !store.IsFallback(f.caller, place) {
			fsys.Refresh(base) // another NFS client may have just made the store
		}
	}
	places := append(store.PathsIn(f.caller, []string{dir}), h.stores[dir]...)
	if i := slices.IndexFunc(places, f.holdsProtected); i >= 0 {
		return places[i]
	}
	// A match that has been removed left its store in the folder that held it.
	levels := 0
	if h.deepest > strings.Count(dir, "/")+1 {
		for _, hit := range f.pol.Hits(dir) {
			if hit.Relation == policy.Ancestor && !hit.Rule.Builtin() {
				levels = max(levels, hit.Rule.MaxDepth()-strings.Count(dir, "/")-1)
			}
		}
	}
	if levels > 0 {
		places, _ = store.Discover(context.Background(), dir, levels)
		if i := slices.IndexFunc(places, f.holdsProtected); i >= 0 {
			return places[i]
		}
	}
	return ""
}

// RuleTrashUnder returns a store in dir that a rule names and that holds protected files, or "".
// Unlike one in a tree, it could not follow its files if dir were moved.
func (f StoreFinder) RuleTrashUnder(dir string) string {
	for _, base := range store.RuleTrashes(f.pol) {
		if path := fsys.Join(base, reserved.Store); fsys.Within(base, dir) && f.holdsProtected(path) {
			return path
		}
	}
	return ""
}

// holdsProtected reports whether a store may hold a file that a rule protected.
func (f StoreFinder) holdsProtected(path string) bool {
	if slices.ContainsFunc(store.MovedInto(path), f.holdsProtected) {
		return true
	}
	if !HasOwners(path) {
		return false
	}
	s := Search{Scope: store.Scope{Caller: f.caller}, stores: []string{path}}
	for _, shelf := range s.shelves(s.isWanted) {
		for _, p := range shelf.read() {
			found, err := p.read(false)
			isProtected := func(it *Item) bool {
				isBack := it.takenBack && isAbsent(p.heldPath(it.N))
				return !it.Free && it.Holds() && !it.Settled && !isBack
			}
			holds := err != nil || (found && slices.ContainsFunc(p.content.items, isProtected))
			if p.close(); holds {
				return true
			}
		}
	}
	return len(s.Problems)+len(s.closedOwners) > 0
}
