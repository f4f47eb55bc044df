package typed

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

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
	x := a.expander()
	for _, word := range words {
		for _, field := range x.Fields(word) {
			a.slots = append(a.slots, slot{Field: field, word: word})
		}
	}
	patterns := 0
	for i := range a.slots {
		s := &a.slots[i]
		if !s.Glob && !s.hasVariable() {
			s.fits = func(arg string) bool { return arg == s.Text }
			continue
		}
		patterns++
		if patterns > maxPatterns {
			return false
		}
		s.fits = matcher(s.Pattern, "", "")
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
	for i := range a.slots {
		if !a.slots[i].onlyVariables() {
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

func (a *alignment) absolute(name string) string {
	if strings.HasPrefix(name, "/") {
		return name
	}
	return fsys.Join(a.cwd, name)
}

func (a *alignment) exists(name string) bool { return fsys.Exists(a.absolute(name)) }
