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
	// maxAdded is how many options an alias may have put before the typed ones.
	maxAdded = 8
)

// A reading lays the words of one typed command beside the real arguments.
// Matching their shapes, rather than expanding them again, works for each
// shell's order of names and for variables that are not exported.
type reading struct {
	source    *shellsyntax.Source
	cwd       string
	empty     []string
	variables []string
	slots     []slot
}

// A slot is one field of a typed word, and the arguments that it became.
type slot struct {
	shellword.Field
	word  *syntax.Word
	shape func(string) bool
	args  []string
}

func marker(variable int) string { return string(firstMarker + rune(variable)) }

func isMarker(r rune) bool { return r >= firstMarker-1 && r < firstMarker+maxVariables }

func (s *slot) varies() bool { return strings.ContainsFunc(s.Text, isMarker) }

// canVanish reports whether the field is nothing but variables.
func (s *slot) canVanish() bool { return s.Text != "" && strings.TrimFunc(s.Text, isMarker) == "" }

func (r *reading) expander() *shellword.Expander {
	return &shellword.Expander{Get: r.get, Set: func(string, string) {}, Work: new(shellword.WorkLimit)}
}

func (r *reading) get(name string) shellword.Var {
	i := slices.Index(r.variables, name)
	switch {
	case name == "IFS":
		return shellword.Var{}
	case name == "HOME" && os.Getenv(name) != "" && !slices.Contains(r.empty, name):
		return shellword.Var{Values: []string{os.Getenv(name)}}
	case i < 0 && (len(r.variables) == maxVariables || !syntax.ValidName(name)):
		return shellword.Var{Unknown: true}
	case i < 0:
		i, r.variables = len(r.variables), append(r.variables, name)
	}
	return shellword.Var{Values: []string{marker(i)}}
}

func (r *reading) names(word *syntax.Word, tool string) bool {
	return path.Base(r.expander().One(word).Text) == tool
}

func (r *reading) read(words []*syntax.Word) bool {
	x := r.expander()
	for _, word := range words {
		for _, field := range x.Fields(word) {
			r.slots = append(r.slots, slot{Field: field, word: word})
		}
	}
	patterns := 0
	for i := range r.slots {
		s := &r.slots[i]
		if !s.Glob && !s.varies() {
			s.shape = func(arg string) bool { return arg == s.Text }
		} else if patterns++; patterns > 200 {
			return false
		} else {
			s.shape = shape(s.Pattern, "", "")
		}
	}
	return x.Err == nil
}

// shape returns a test for what a pattern can expand to. The variable with the
// marker given has a value that the expression as describes; the others have any.
func shape(glob, marker, as string) func(string) bool {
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
func (r *reading) align(args []string) bool {
	for added := 0; added <= maxAdded && added < len(args); added++ {
		if r.fill(args[added:]) {
			return true
		}
		if !strings.HasPrefix(args[added], "-") {
			break
		}
	}
	return false
}

func (r *reading) fill(args []string) bool {
	owed := 0 // to the slots still to come
	for i := range r.slots {
		if !r.slots[i].canVanish() {
			owed++
		}
	}
	for i := range r.slots {
		s := &r.slots[i]
		if !s.canVanish() {
			owed--
		}
		n := r.take(s, args[:max(0, len(args)-owed)], owed == len(r.slots)-1-i)
		if n == 0 && !s.canVanish() {
			return false
		}
		s.args, args = args[:n], args[n:]
	}
	return len(args) == 0
}

// take returns how many of args the slot gave. A glob gives no name twice, so
// a repeat belongs to the next word.
func (r *reading) take(s *slot, args []string, greedy bool) int {
	if !s.Glob && (!greedy || !s.varies()) {
		args = args[:min(1, len(args))]
	}
	if len(args) > 0 && args[0] != "" && s.canVanish() && r.allEmpty(s) {
		return 0
	}
	seen := make(map[string]bool, len(args))
	for n, arg := range args {
		fits := s.shape(arg) || s.Glob && arg == s.Text
		if !fits || s.Glob && (seen[arg] || strings.HasPrefix(arg, "-") && !r.exists(arg)) {
			return n
		}
		seen[arg] = true
	}
	return len(args)
}

func (r *reading) allEmpty(s *slot) bool {
	for _, m := range s.Text {
		if m < firstMarker || int(m-firstMarker) >= len(r.variables) || !slices.Contains(r.empty, r.variables[m-firstMarker]) {
			return false
		}
	}
	return true
}

func (r *reading) absolute(name string) string {
	if strings.HasPrefix(name, "/") {
		return name
	}
	return fsys.Join(r.cwd, name)
}

func (r *reading) exists(name string) bool { return fsys.Exists(r.absolute(name)) }
