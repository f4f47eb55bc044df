// Package typed explains a command by the line that a person typed: what each
// glob matched, which variable was empty, where a space slipped in.
//
// The line comes from the shell hooks and is only ever shown. It is believed
// only if its words account for the command's real arguments; otherwise there
// is no explanation. Nothing in it is run, and no verdict depends on it.
package typed

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
)

// Variable is where the hooks put three things, with a space between them: the
// shell's process id, the line's empty variables with a comma after each, and the line.
const Variable = "RMGUARD_TYPED"

const maxLine = 16 << 10

// Explain returns the lines for "You typed", or nil if the shell handed over no
// line that fits cmd. The lines hold the person's bytes, unescaped.
func Explain(cmd argv.Command) []string {
	shell, rest, _ := strings.Cut(os.Getenv(Variable), " ")
	// With another parent, a script or xargs made the call, and not the line.
	if shell != strconv.Itoa(os.Getppid()) {
		return nil
	}
	empty, line, _ := strings.Cut(rest, " ")
	cwd, err := fsys.Resolve(".")
	if err != nil {
		return nil
	}
	return ExplainLine(line, cwd, cmd, strings.Split(empty, ",")...)
}

// ExplainLine is Explain for a given line, run in cwd. The caller may name the
// variables that it knows to be empty.
func ExplainLine(line, cwd string, cmd argv.Command, empty ...string) (lines []string) {
	// A fault in an explanation must not cost the person the preview itself.
	defer func() {
		if recover() != nil {
			lines = nil
		}
	}()
	return explain(line, cwd, cmd, empty)
}

// explain stands apart from the recovery so that the fuzz target sees its panics.
func explain(line, cwd string, cmd argv.Command, empty []string) []string {
	if len(line) > maxLine {
		return nil
	}
	file, err := shellsyntax.ParseLine(line)
	if err != nil {
		return nil
	}
	for node := range syntax.Preorder(file.File) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		a := alignment{source: file.Source, cwd: cwd, empty: empty}
		name := slices.IndexFunc(call.Args, func(word *syntax.Word) bool { return a.namesTool(word, cmd.Tool) })
		if name >= 0 && a.makeSlots(call.Args[name+1:]) && a.align(cmd.Args) {
			return a.describe(file.Text(call), cmd)
		}
	}
	return nil
}

const (
	// maxRemarks keeps the explanation within a small screen.
	maxRemarks = 3
	// maxSampled is how many of a glob's arguments are searched for a variable's value.
	maxSampled = 50
)

// describe returns the command, where it ran and what its globs matched, and then
// a line for each sign of a typing mistake.
func (a *alignment) describe(command string, cmd argv.Command) []string {
	var matched, remarks []string
	for i := range a.slots {
		s := &a.slots[i]
		remarks = append(remarks, a.emptyVariables(s)...)
		if cmd.Tool == "rm" && i > 0 {
			remarks = append(remarks, a.straySpace(&a.slots[i-1], s)...)
		}
		if !s.Glob {
			continue
		}
		if len(matched) < maxRemarks {
			matched = append(matched, a.asTyped(s)+" matched "+a.describeMatches(s))
		}
		if at := slices.IndexFunc(s.args, func(arg string) bool { return slices.Contains(cmd.Options, arg) }); at >= 0 {
			remarks = append(remarks, "the file "+text.Word(s.args[at])+" was read as an option")
		}
	}
	first := command + "    in " + text.Word(a.cwd)
	if len(matched) > 0 {
		first += ", where " + strings.Join(matched, " and ")
	}
	remarks = slices.Compact(remarks)
	return append([]string{first}, remarks[:min(len(remarks), maxRemarks)]...)
}

// asTyped returns a slot as typed, or its own share of a word with braces.
func (a *alignment) asTyped(s *slot) string {
	word := a.source.Text(s.word)
	if !s.hasVariable() && strings.Contains(word, "{") {
		return s.Text
	}
	return word
}

func (a *alignment) describeMatches(s *slot) string {
	switch n := len(s.args); {
	case n == 1 && !a.exists(s.args[0]):
		return "nothing"
	case n == 1:
		return text.Word(s.args[0])
	case a.isWholeFolder(s.args):
		return "all " + text.Count(int64(n)) + " entries"
	default:
		return text.Count(int64(n)) + " entries"
	}
}

// isWholeFolder reports whether paths are all the visible entries of one folder.
func (a *alignment) isWholeFolder(paths []string) bool {
	dir, _ := fsys.Split(a.absolute(paths[0]))
	for _, path := range paths {
		if parent, name := fsys.Split(a.absolute(path)); parent != dir || strings.HasPrefix(name, ".") {
			return false
		}
	}
	fd, err := fsys.OpenDir(dir)
	if err != nil {
		return false
	}
	defer fsys.Close(fd)
	visible := 0
	err = fsys.EachEntry(fd, make([]byte, 32<<10), func(entry fsys.Dirent) bool {
		if entry.Name[0] != '.' {
			visible++
		}
		// Reading stops once the answer is no, so a huge folder costs no more than its glob gave.
		return visible <= len(paths)
	})
	return err == nil && visible == len(paths)
}

// emptyVariables names a variable only if the arguments agree that it was
// empty, and either the shell said so or no value could explain them.
func (a *alignment) emptyVariables(s *slot) (remarks []string) {
	args := s.args[:min(len(s.args), maxSampled)]
	all := func(fits func(string) bool) bool {
		return !slices.ContainsFunc(args, func(arg string) bool { return !fits(arg) })
	}
	var names []string
	result := s.Text
	for i, name := range a.variables {
		m := marker(i)
		if !strings.Contains(s.Text, m) {
			continue
		}
		reported := slices.Contains(a.empty, name)
		if all(matcher(s.Pattern, m, "")) && (reported || !all(matcher(s.Pattern, m, ".+"))) {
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
	return []string{remark + ", so " + a.asTyped(s) + " became " + result}
}

// straySpace spots `old/ *` for `old/*`, and `* .bak` for `*.bak`.
func (a *alignment) straySpace(before, s *slot) []string {
	twoWords := before.word != s.word && len(before.args) > 0 && len(s.args) > 0
	if !twoWords || before.Glob == s.Glob || strings.HasPrefix(before.Text, "-") {
		return nil
	}
	side, star, stray := "before", s, false
	switch {
	case before.Glob:
		side, star = "after", before
		stray = strings.HasSuffix(before.Text, "*") && !strings.HasPrefix(s.Text, "-") && !a.exists(s.args[0])
	case s.Text == "*" || s.Text == "/*":
		stray = true
	case s.Text[0] == '*':
		stray = strings.HasSuffix(before.Text, "/") || !a.exists(before.args[0])
	}
	if !stray {
		return nil
	}
	return []string{"a stray space " + side + " " + a.asTyped(star) + "? Perhaps you meant " + a.asTyped(before) + a.asTyped(s)}
}

const (
	// firstMarker and the Unicode noncharacters after it stand for the line's
	// variables, whose values only the shell knows.
	firstMarker  = '\ufdd1'
	maxVariables = 31
	maxPatterns  = 200
	// maxAliasOptions is how many options an alias may have put before the typed ones.
	maxAliasOptions = 8
)

// An alignment lays the words of one typed command beside the real arguments.
// Matching them as patterns, rather than expanding them again, works for each
// shell's order of names and for variables that are not exported.
type alignment struct {
	source    *shellsyntax.Source
	cwd       string
	empty     []string
	variables []string
	slots     []slot
}

// A slot is one field of a typed word, and the arguments that it became.
type slot struct {
	shellword.Field
	word *syntax.Word
	fits func(string) bool
	args []string
}

func marker(variable int) string { return string(firstMarker + rune(variable)) }

func isMarker(r rune) bool { return r >= firstMarker-1 && r < firstMarker+maxVariables }

func (s *slot) hasVariable() bool { return strings.ContainsFunc(s.Text, isMarker) }

// onlyVariables reports whether the field is nothing but variables.
func (s *slot) onlyVariables() bool { return s.Text != "" && strings.TrimFunc(s.Text, isMarker) == "" }

func (a *alignment) expander() *shellword.Expander {
	return &shellword.Expander{Get: a.get, Set: func(string, string) {}, Work: new(shellword.WorkLimit)}
}

func (a *alignment) get(name string) shellword.Var {
	i := slices.Index(a.variables, name)
	switch {
	case name == "IFS":
		return shellword.Var{}
	case name == "HOME" && os.Getenv(name) != "" && !slices.Contains(a.empty, name):
		return shellword.Var{Values: []string{os.Getenv(name)}}
	case i < 0 && (len(a.variables) == maxVariables || !syntax.ValidName(name)):
		return shellword.Var{Unknown: true}
	case i < 0:
		i, a.variables = len(a.variables), append(a.variables, name)
	}
	return shellword.Var{Values: []string{marker(i)}}
}

func (a *alignment) namesTool(word *syntax.Word, tool string) bool {
	return path.Base(a.expander().One(word).Text) == tool
}

func (a *alignment) makeSlots(words []*syntax.Word) bool {
	x, patterns := a.expander(), 0
	for _, word := range words {
		for _, field := range x.Fields(word) {
			s := slot{Field: field, word: word, fits: func(arg string) bool { return arg == field.Text }}
			if s.Glob || s.hasVariable() {
				patterns++
				if patterns > maxPatterns {
					return false
				}
				s.fits = matcher(s.Pattern, "", "")
			}
			a.slots = append(a.slots, s)
		}
	}
	return x.Err == nil
}

// matcher returns a test for what a pattern can expand to. The variable with the
// marker given has a value that the expression as describes; the others have any.
func matcher(glob, marker, as string) func(string) bool {
	// zsh and fish let ** cross folders.
	expr, err := pattern.Regexp(shellword.Runes(glob, false), pattern.Filenames|pattern.EntireString)
	if err != nil {
		return func(string) bool { return false }
	}
	var replacements []string
	for _, r := range expr {
		if !isMarker(r) {
			continue
		}
		m, value := string(r), ".*"
		if m == marker {
			value = as
		}
		if value != ".+" {
			// Around an empty variable, the globs of some shells keep only one slash.
			replacements = append(replacements, "/"+m+"/", "/(?:"+value+"/)?")
		}
		replacements = append(replacements, m, value)
	}
	re, err := regexp.Compile(strings.NewReplacer(replacements...).Replace(expr))
	return func(arg string) bool { return err == nil && re.MatchString(shellword.Runes(arg, false)) }
}

// align gives each slot its arguments, and reports whether all are accounted for.
func (a *alignment) align(args []string) bool {
	for added := 0; added <= maxAliasOptions && added < len(args); added++ {
		if a.assign(args[added:]) {
			return true
		}
		if !strings.HasPrefix(args[added], "-") {
			break
		}
	}
	return false
}

func (a *alignment) assign(args []string) bool {
	reserved := 0 // arguments for the slots still to come
	for _, s := range a.slots {
		if !s.onlyVariables() {
			reserved++
		}
	}
	for i := range a.slots {
		s := &a.slots[i]
		if !s.onlyVariables() {
			reserved--
		}
		n := a.countArgs(s, args[:max(0, len(args)-reserved)], reserved == len(a.slots)-1-i)
		if n == 0 && !s.onlyVariables() {
			return false
		}
		s.args, args = args[:n], args[n:]
	}
	return len(args) == 0
}

// countArgs returns how many of args the slot gave. A glob gives no name twice, so
// a repeat belongs to the next word.
func (a *alignment) countArgs(s *slot, args []string, greedy bool) int {
	if !s.Glob && (!greedy || !s.hasVariable()) {
		args = args[:min(1, len(args))]
	}
	vanished := s.onlyVariables() && a.allEmpty(s)
	if vanished && len(args) > 0 && args[0] != "" {
		return 0
	}
	seen := make(map[string]bool, len(args))
	for n, arg := range args {
		matches := s.fits(arg) || s.Glob && arg == s.Text
		if !matches || s.Glob && seen[arg] {
			return n
		}
		if s.Glob && strings.HasPrefix(arg, "-") && !a.exists(arg) { // an option, and no file
			return n
		}
		seen[arg] = true
	}
	return len(args)
}

func (a *alignment) allEmpty(s *slot) bool {
	for _, m := range s.Text {
		if m < firstMarker || int(m-firstMarker) >= len(a.variables) || !slices.Contains(a.empty, a.variables[m-firstMarker]) {
			return false
		}
	}
	return true
}

func (a *alignment) absolute(name string) string { return fsys.JoinIfRelative(a.cwd, name) }

func (a *alignment) exists(name string) bool { return fsys.Exists(a.absolute(name)) }
