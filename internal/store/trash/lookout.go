package trash

import (
	"context"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/policy"
)

// A StoreFinder finds the stores that would be lost with a folder. It runs on every
// rm -r, so it looks only where the policy or the caller's index suggests one.
type StoreFinder struct {
	pol   *policy.Policy
	hints func() hints
}

type hints struct {
	// stores maps a folder to the places beneath it where a store may be.
	stores map[string][]string
	// deepest is how far down the match of a rule with a wildcard can lie.
	deepest int
}

// NewStoreFinder returns a Lookout that has not yet looked at anything.
func NewStoreFinder(pol *policy.Policy) StoreFinder {
	return StoreFinder{pol, sync.OnceValue(func() hints { return gatherHints(pol) })}
}

func gatherHints(pol *policy.Policy) hints {
	h := hints{stores: map[string][]string{}}
	bases := trashFolders(pol)
	for _, rule := range pol.Rules() {
		if start := fixedStart(rule); !rule.Builtin() {
			bases, h.deepest = append(bases, start), max(h.deepest, wildDepth(rule))
		}
	}
	places := slices.AppendSeq(fallbackStores(), maps.Values(readIndex()))
	for _, base := range withAncestors(bases) {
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

// wildDepth returns how many names a match of the rule has, or 0 if its path has no wildcard.
func wildDepth(rule *policy.Rule) int {
	path := strings.TrimRight(strings.TrimSuffix(fullPath(rule), "/**"), "/")
	switch {
	case strings.Contains(path, "**"):
		return math.MaxInt
	case path == fixedStart(rule):
		return 0
	}
	return strings.Count(path, "/")
}

// Under returns a store in the physical folder dir that holds protected files, or "".
func (l StoreFinder) Under(dir string) string {
	h := l.hints()
	for _, place := range h.stores[dir] {
		if base, _ := fsys.Split(place); !IsFallback(place) {
			fsys.Refresh(base) // another NFS client may have just made the store
		}
	}
	places := append([]string{fsys.Join(dir, reserved.Store), fsys.Join(dir, reserved.PersonalStore(uint32(os.Geteuid())))}, h.stores[dir]...)
	if i := slices.IndexFunc(places, holdsProtected); i >= 0 {
		return places[i]
	}
	// A match that has been removed left its store in the folder that held it.
	levels := 0
	if h.deepest > strings.Count(dir, "/")+1 {
		for _, hit := range l.pol.Hits(dir) {
			if hit.Relation == policy.Ancestor && !hit.Rule.Builtin() {
				levels = max(levels, wildDepth(hit.Rule)-strings.Count(dir, "/")-1)
			}
		}
	}
	if levels > 0 {
		places = store.DiscoverNear(context.Background(), dir, levels)
		if i := slices.IndexFunc(places, holdsProtected); i >= 0 {
			return places[i]
		}
	}
	return ""
}

// RuleTrashUnder returns a store in dir that a rule names and that holds protected files, or "".
// Unlike one in a tree, it could not follow its files if dir were moved.
func (l StoreFinder) RuleTrashUnder(dir string) string {
	for _, base := range trashFolders(l.pol) {
		if path := fsys.Join(base, reserved.Store); fsys.Within(base, dir) && holdsProtected(path) {
			return path
		}
	}
	return ""
}

// holdsProtected reports whether a store may hold a file that a rule protected.
func holdsProtected(path string) bool {
	owners, _ := ownersIn(path)
	for _, owner := range owners {
		if os.Geteuid() != 0 && owner != ownName() && !isEmpty(fsys.Join(path, owner)) {
			return true
		}
	}
	if len(owners) == 0 {
		return false
	}
	var s Search
	for _, p := range s.partsIn(path) {
		found, err := p.read(false)
		p.close()
		if err != nil || (found && slices.ContainsFunc(p.content.items, func(it *Item) bool { return !it.Free && it.Holds() && !it.Settled })) {
			return true
		}
	}
	return len(s.Problems) > 0
}
