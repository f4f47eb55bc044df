package preview

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/scan"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

// stakes are the plans, arranged for counting and for telling. They never change.
type stakes struct {
	tool          string // "rm" or "mv"; empty for a line that has both
	headline      string
	surprises     []string
	oneFileSystem bool

	// effects hold no path twice, and none inside another of its own sort.
	effects     []effect.Effect
	lost, moved []scan.Target
	lostInMoved map[string]bool
	emptied     int64             // how many of the lost are folders that stay, empty
	replacement map[string]string // for an overwritten path, what takes its place
	folder      string            // the deepest one that holds all the effects

	sweeps []effect.Sweep
	rules  []*policy.Rule // the strictest first
	hits   []policy.Hit
	trees  []policy.Hit // one for each outermost match, by path
}

func gather(plans []*effect.Plan) *stakes {
	s := &stakes{oneFileSystem: true, lostInMoved: map[string]bool{}, replacement: map[string]string{}}
	var effects []effect.Effect
	var hits []policy.Hit
	for i, p := range plans {
		if i == 0 {
			s.tool = p.Program
		} else if s.tool != p.Program {
			s.tool = ""
		}
		s.oneFileSystem = s.oneFileSystem && p.OneFileSystem
		effects, s.sweeps = append(effects, p.Effects...), append(s.sweeps, p.Sweeps...)
		hits = append(hits, p.Hits()...)
	}
	s.keepOutermost(effects)
	s.makeTargets()
	s.keepHits(hits)
	s.headline = s.tell()
	s.surprises = s.findSurprises()
	return s
}

// keepOutermost drops what another effect already accounts for.
func (s *stakes) keepOutermost(effects []effect.Effect) {
	lost, moved := map[string]effect.Kind{}, map[string]effect.Kind{}
	for _, e := range effects {
		if e.Kind == effect.Move {
			moved[e.Path] = e.Kind
		} else if kind, named := lost[e.Path]; !named || kind == effect.Empty {
			lost[e.Path] = e.Kind
		}
	}
	type identity struct{ dev, ino uint64 }
	paths, folders := map[string]bool{}, map[identity]bool{}
	for _, e := range effects {
		kind, isLost := lost[e.Path]
		_, overwrites := lost[e.To]
		if e.Kind == effect.Move && overwrites {
			s.replacement[e.To] = e.Path
		}
		id := identity{e.Stat.Dev, e.Stat.Ino}
		switch {
		case paths[e.Path], isLost && kind != e.Kind, beneathAny(e.Path, lost):
		case e.Stat.IsDir() && folders[id]: // the same folder through a bind mount
		case e.Kind == effect.Move && beneathAny(e.Path, moved):
		case e.Replaces:
		default:
			s.effects, paths[e.Path], folders[id] = append(s.effects, e), true, true
			if isLost && beneathAny(e.Path, moved) {
				s.lostInMoved[e.Path] = true
			}
		}
	}
}

func beneathAny[T any](path string, dirs map[string]T) bool {
	for len(dirs) > 0 && path != "/" && path != "." {
		path, _ = fsys.Split(path)
		if _, found := dirs[path]; found {
			return true
		}
	}
	return false
}

func (s *stakes) makeTargets() {
	s.folder = commonFolder(s.effects, knownAs)
	for _, e := range s.effects {
		name := strings.TrimPrefix(strings.TrimPrefix(knownAs(e), s.folder), "/")
		target := scan.Target{Path: e.Path, Name: cmp.Or(name, "."), Stat: e.Stat}
		if e.Kind == effect.Move {
			s.moved = append(s.moved, target)
			continue
		}
		s.lost = append(s.lost, target)
		if e.Kind == effect.Empty {
			s.emptied++
		}
	}
}

func (s *stakes) keepHits(hits []policy.Hit) {
	s.hits = hits
	roots := map[string]policy.Hit{}
	for _, hit := range hits {
		if other, seen := roots[hit.Root]; !seen || other.Relation == policy.Ancestor {
			roots[hit.Root] = hit
		}
		if !slices.Contains(s.rules, hit.Rule) {
			s.rules = append(s.rules, hit.Rule)
		}
	}
	for _, root := range slices.Sorted(maps.Keys(roots)) {
		if !beneathAny(root, roots) {
			s.trees = append(s.trees, roots[root])
		}
	}
	// Among equals, a rule that someone wrote says more than a built-in one.
	slices.SortStableFunc(s.rules, func(a, b *policy.Rule) int {
		return cmp.Or(cmp.Compare(b.Require, a.Require), cmp.Compare(min(b.Source.Line, 1), min(a.Source.Line, 1)))
	})
}

func (s *stakes) shownRules() (shown []prompt.Rule) {
	for _, rule := range s.rules {
		if r := (prompt.Rule{Source: rule.Source.String(), Reason: rule.Reason}); !slices.Contains(shown, r) {
			shown = append(shown, r)
		}
	}
	return shown
}

// oneFolder reports whether the only target is a folder, whose entries then make the better list.
func (s *stakes) oneFolder() bool { return len(s.effects) == 1 && s.effects[0].Stat.IsDir() }

func (s *stakes) scanOptions() scan.Options {
	return scan.Options{ListEntries: s.oneFolder(), OneFileSystem: s.oneFileSystem}
}
