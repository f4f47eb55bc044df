package preview

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/scan"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// longestWord is the longest name that a person is asked to copy.
const longestWord = 40

// tell says in one sentence what would happen.
func (s *stakes) tell() string {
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

// clause tells of effects of one kind.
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
func commonFolder(effects []effect.Effect, path func(effect.Effect) string) (folder string) {
	for i, e := range effects {
		parent, _ := fsys.Split(path(e))
		if i == 0 {
			folder = parent
		}
		for !fsys.Within(parent, folder) && folder != "/" && folder != "." {
			folder, _ = fsys.Split(folder)
		}
	}
	return folder
}

// word is the name of the one target, or of the folder that holds them all. Where
// that is hard to type it is the number of files, and so empty until they are counted.
func (s *stakes) word(all scan.Summary) string {
	path := s.folder
	if len(s.effects) == 1 {
		path = s.effects[0].Path
	}
	_, name := fsys.Split(path)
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
	return name != "" && len(name) <= longestWord && !strings.ContainsFunc(name, hard) &&
		strings.Join(strings.Fields(name), " ") == name
}
