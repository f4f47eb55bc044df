package preview

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/scan"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

// stakes are the plans, arranged to be counted and described. They never change.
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
	arriving    map[string]bool   // the destinations of the moves
	folder      string            // the deepest one that holds all the effects

	sweeps []effect.Sweep
	rules  []*policy.Rule // the strictest first
	hits   []policy.Hit
	trees  []policy.Hit // one for each outermost match, by path
}

func newStakes(plans []*effect.Plan) *stakes {
	s := &stakes{oneFileSystem: true, lostInMoved: map[string]bool{}, replacement: map[string]string{}, arriving: map[string]bool{}}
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
	s.headline = s.sentence()
	s.surprises = s.findSurprises()
	return s
}

// keepOutermost drops what another effect already accounts for.
func (s *stakes) keepOutermost(effects []effect.Effect) {
	lost, moved := map[string]effect.Kind{}, map[string]effect.Kind{}
	for _, e := range effects {
		if e.Kind == effect.Move {
			moved[e.Path], s.arriving[e.To] = e.Kind, true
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

// soleTree returns the one tree that holds targets, if there is just one.
func (s *stakes) soleTree() string {
	if len(s.trees) != 1 || s.trees[0].Relation == policy.Ancestor {
		return ""
	}
	return s.trees[0].Root
}

// subject returns the one target, or else the folder that holds them all.
func (s *stakes) subject() string {
	if len(s.effects) == 1 {
		return s.effects[0].Path
	}
	return s.folder
}

// oneFolder reports whether the only target is a folder, whose entries then make the better list.
func (s *stakes) oneFolder() bool { return len(s.effects) == 1 && s.effects[0].Stat.IsDir() }

func (s *stakes) scanOptions() scan.Options {
	return scan.Options{ListEntries: s.oneFolder(), OneFileSystem: s.oneFileSystem}
}

// longestWord is the longest name that a person is asked to copy.
const longestWord = 40

// sentence says what would happen.
func (s *stakes) sentence() string {
	var clauses []string
	for _, kind := range []effect.Kind{effect.Remove, effect.Empty, effect.Overwrite, effect.Move} {
		effects := slices.DeleteFunc(slices.Clone(s.effects), func(e effect.Effect) bool { return e.Kind != kind })
		if len(effects) > 0 {
			clauses = append(clauses, s.clause(effects))
		}
	}
	if len(clauses) == 0 {
		clauses = []string{"take nothing away"}
	}
	return cmp.Or(s.tool, "This line") + " would " + strings.Join(clauses, ", and ")
}

// clause describes effects of one kind.
func (s *stakes) clause(effects []effect.Effect) string {
	first, single := effects[0], len(effects) == 1
	what := s.object(effects)
	switch first.Kind {
	case effect.Empty:
		return "empty " + what
	case effect.Overwrite:
		if source, known := s.replacement[first.Path]; single && known {
			_, name := fsys.Split(source)
			what += " with " + text.Word(name)
		}
		return "overwrite " + what
	case effect.Move:
		if single {
			return "move " + what + " to " + text.Word(first.To)
		}
		to := commonFolder(effects, func(e effect.Effect) string { return e.To })
		if to == commonFolder(effects, pathOf) {
			return "move " + what + " within that folder"
		}
		return "move " + what + " to " + text.Word(to)
	default:
		if single && first.Stat.IsDir() {
			what += " and everything in it"
		}
		return "remove " + what
	}
}

// object names the one target, or says how many there are and where.
func (s *stakes) object(effects []effect.Effect) string {
	if first := effects[0]; len(effects) == 1 && first.Stat.IsLink() {
		return "the link " + text.Word(first.Path)
	} else if len(effects) == 1 {
		return text.Word(first.Path)
	}
	folder := commonFolder(effects, pathOf)
	if slices.ContainsFunc(s.sweeps, func(w effect.Sweep) bool { return w.Dir == folder && w.Entries <= len(effects) }) {
		return everythingIn(folder)
	}
	var folders int64
	for _, e := range effects {
		if e.Stat.IsDir() {
			folders++
		}
	}
	var counts []string
	if folders > 0 {
		counts = append(counts, text.Plural(folders, "folder"))
	}
	if files := int64(len(effects)) - folders; files > 0 {
		counts = append(counts, text.Plural(files, "file"))
	}
	return strings.Join(counts, " and ") + " in " + text.Word(folder)
}

func everythingIn(folder string) string { return "everything in " + text.Word(folder) }

func pathOf(e effect.Effect) string { return e.Path }

func knownAs(e effect.Effect) string { return cmp.Or(e.Name, e.Path) }

// commonFolder returns the deepest folder that holds a path of each effect.
func commonFolder(effects []effect.Effect, path func(effect.Effect) string) string {
	folders := make([]string, len(effects))
	for i, e := range effects {
		folders[i], _ = fsys.Split(path(e))
	}
	return fsys.CommonFolder(folders)
}

// word is what must be typed to confirm: the subject's name. Where that is hard
// to type it is the number of files, and so empty until they are counted.
func (s *stakes) word(all scan.Summary) string {
	_, name := fsys.Split(s.subject())
	switch {
	case easyToType(name):
		return name
	case all.Done:
		return strconv.FormatInt(all.Files, 10)
	}
	return ""
}

// easyToType holds for short ASCII that reads the same between double quotes.
func easyToType(name string) bool {
	hard := func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune("\"\\`", r) }
	short := name != "" && len(name) <= longestWord
	singlySpaced := strings.Join(strings.Fields(name), " ") == name
	return short && singlySpaced && !strings.ContainsFunc(name, hard)
}
