package typed

import (
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
)

const (
	// maxRemarks keeps the explanation within a small screen.
	maxRemarks = 3
	// sample is how many of a glob's arguments are searched for a variable's value.
	sample = 50
)

// tell returns the command, where it ran and what its globs matched, and then
// a line for each sign of a slip.
func (r *reading) tell(command string, cmd argv.Command) []string {
	var matched, remarks []string
	for i := range r.slots {
		s := &r.slots[i]
		remarks = append(remarks, r.emptyVariables(s)...)
		if cmd.Tool == "rm" && i > 0 {
			remarks = append(remarks, r.straySpace(&r.slots[i-1], s)...)
		}
		if !s.Glob {
			continue
		}
		if len(matched) < maxRemarks {
			matched = append(matched, r.spelt(s)+" matched "+r.matches(s))
		}
		if at := slices.IndexFunc(s.args, func(arg string) bool { return slices.Contains(cmd.Options, arg) }); at >= 0 {
			remarks = append(remarks, "the file "+text.Word(s.args[at])+" was read as an option")
		}
	}
	first := command + "    in " + text.Word(r.cwd)
	if len(matched) > 0 {
		first += ", where " + strings.Join(matched, " and ")
	}
	remarks = slices.Compact(remarks)
	return append([]string{first}, remarks[:min(len(remarks), maxRemarks)]...)
}

// spelt returns a slot as typed, or its own share of a word with braces.
func (r *reading) spelt(s *slot) string {
	word := r.source.Text(s.word)
	if !s.varies() && strings.Contains(word, "{") {
		return s.Text
	}
	return word
}

func (r *reading) matches(s *slot) string {
	switch n := len(s.args); {
	case n == 1 && !r.exists(s.args[0]):
		return "nothing"
	case n == 1:
		return text.Word(s.args[0])
	case r.isWholeFolder(s.args):
		return "all " + text.Count(int64(n)) + " entries"
	default:
		return text.Count(int64(n)) + " entries"
	}
}

// isWholeFolder reports whether paths are all the visible entries of one folder.
func (r *reading) isWholeFolder(paths []string) bool {
	dir, _ := fsys.Split(r.absolute(paths[0]))
	for _, path := range paths {
		if parent, name := fsys.Split(r.absolute(path)); parent != dir || strings.HasPrefix(name, ".") {
			return false
		}
	}
	fd, err := fsys.OpenDir(dir)
	if err != nil {
		return false
	}
	defer fsys.Close(fd)
	visible, buf := 0, make([]byte, 32<<10)
	// Reading stops once the answer is no, so a huge folder costs no more than its glob gave.
	for visible <= len(paths) {
		entries, err := fsys.ReadBatch(fd, buf)
		if err != nil || len(entries) == 0 {
			return err == nil && visible == len(paths)
		}
		for _, entry := range entries {
			if entry.Name[0] != '.' {
				visible++
			}
		}
	}
	return false
}

// emptyVariables names a variable only if the arguments agree that it was
// empty, and either the shell said so or no value could explain them.
func (r *reading) emptyVariables(s *slot) (remarks []string) {
	args := s.args[:min(len(s.args), sample)]
	all := func(fits func(string) bool) bool {
		return !slices.ContainsFunc(args, func(arg string) bool { return !fits(arg) })
	}
	var names []string
	result := s.Text
	for i, name := range r.variables {
		m := marker(i)
		if !strings.Contains(s.Text, m) {
			continue
		}
		told := slices.Contains(r.empty, name)
		if all(shape(s.Pattern, m, "")) && (told || !all(shape(s.Pattern, m, ".+"))) {
			names, result = append(names, "$"+name), strings.ReplaceAll(result, m, "")
		}
	}
	if len(names) == 0 {
		return nil
	}
	remark := names[0] + " was empty"
	if len(names) > 1 {
		remark = strings.Join(names, " and ") + " were empty"
	}
	switch {
	case len(args) == 0 || result == "":
		return []string{remark}
	case !s.Glob:
		result = text.Word(args[0])
	case strings.ContainsFunc(result, isMarker):
		cut := strings.LastIndexByte(args[0], '/')
		tail := result[strings.LastIndexByte(result, '/')+1:]
		if strings.ContainsFunc(tail, isMarker) || strings.ContainsAny(strings.TrimSuffix(result, tail), "*?[") || tail == "" {
			return []string{remark}
		}
		result = args[0][:cut+1] + tail
	}
	return []string{remark + ", so " + r.spelt(s) + " became " + result}
}

// straySpace spots `old/ *` for `old/*`, and `* .bak` for `*.bak`.
func (r *reading) straySpace(before, s *slot) []string {
	if before.word == s.word || strings.HasPrefix(before.Text, "-") || len(before.args) == 0 || len(s.args) == 0 {
		return nil
	}
	side, star := "before", s
	switch {
	case s.Glob && (s.Text == "*" || s.Text == "/*") && !before.Glob:
	case s.Glob && s.Text[0] == '*' && !before.Glob && (strings.HasSuffix(before.Text, "/") || !r.exists(before.args[0])):
	case before.Glob && strings.HasSuffix(before.Text, "*") && !s.Glob && !strings.HasPrefix(s.Text, "-") && !r.exists(s.args[0]):
		side, star = "after", before
	default:
		return nil
	}
	return []string{"a stray space " + side + " " + r.spelt(star) + "? Perhaps you meant " + r.spelt(before) + r.spelt(s)}
}
