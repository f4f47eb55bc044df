// Package flow works out what a shell script may destroy, without running it.
//
// It is an abstract interpreter. Each statement takes one state and yields up to
// two, for success and for failure. Where paths meet, their states are joined, and
// a variable that differs becomes a choice whose alternatives remember the facts
// of their path. So a later test on one variable still tells about the others,
// while the work stays linear in the number of branches.
//
// The package never touches the disk, and knows no policy: it hands each target
// to an Observer. Its work is bounded for any input.
package flow

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/program"
	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	maxSteps     = 4_000_000 // units of work for one file; each takes about a microsecond
	maxTrails    = 48        // combinations of values tried for one command
	maxCallDepth = 48        // functions, evals and shells inside one another
	maxNesting   = 10_000    // statements inside one another, through calls too; it bounds the stack
	maxFacts     = 512
	maxPath      = 4096 // the kernel refuses a longer one
	maxRecursion = 2    // calls of one function inside itself
)

// ErrTooComplex reports that the analysis stopped at its limit.
var ErrTooComplex = errors.New("too many paths to follow")

// A WorkLimit counts the work done on the scripts of one file. The zero value has none spent.
type WorkLimit struct{ spent int }

// Setting is how a script is started.
type Setting struct {
	Shell   string   // such as "bash" or "sh"
	Options []string // as given to the shell: "-e", "-o pipefail"
	// Provided reports the variables that are sure to be set, to a value without spaces. It may be nil.
	Provided func(name string) bool
	// Dir is the folder that it starts in, if known; "~" is the home folder.
	Dir string
	// WrongDir, if not empty, says why it starts in another folder than its author thinks.
	WrongDir string
	// Lists reports that an unquoted variable is meant to be split, as in make.
	Lists bool
}

// An Action is what a command does to a target.
type Action uint8

// The actions.
const (
	Remove    Action = iota
	Move             // it leaves its place
	Overwrite        // if it exists
	Mirror           // it is the source that a destination is made to match
)

// A Site is where a command and one of its operands are written, as offsets in the script.
type Site struct{ Command, Operand int }

// A Target is one path that a command may act on, on one path through the script.
type Target struct {
	Site
	Tool   string
	Action Action
	Path   sym.Value // resolved and absolute
	// To is where a Move takes Path, or the folder that it goes into. It is resolved and absolute too.
	To        sym.Value
	Recursive bool
	// CutBySpace reports that the operand seems to be the first half of a path, cut by a space.
	CutBySpace bool
	// Except holds the folders that tests have shown Path not to lie in.
	Except  []string
	NoUnset bool // set -u is on
}

// A Flaw is a mistake that shows in a command whatever its paths are.
type Flaw struct {
	Site
	Rule         rule.Name
	Severity     rule.Severity
	Message, Fix string
}

// Gap returns the flaw that the code at an offset cannot be checked. Of another language that is only a note.
func Gap(offset int, name rule.Name, message, fix string) Flaw {
	if name == rule.NotAnalysed {
		return Flaw{Site{offset, offset}, name, rule.Note, message, fix}
	}
	return Flaw{Site{offset, offset}, name, rule.Error, message, fix}
}

// An Observer receives what the analysis finds. It is told of one site many times.
type Observer interface {
	Target(Target)
	Flaw(Flaw)
}

// An interpreter holds what does not differ between the paths through a script.
type interpreter struct {
	scope
	setting  Setting
	observer Observer
	work     *WorkLimit
	prescan  prescan

	slots     map[string]int // a variable's index in a state
	names     []string
	shared    map[string]sym.Value   // unknown strings that are the same wherever they are asked for
	questions map[string]*sym.Symbol // likewise, yes-or-no questions
	patterns  map[string]shellword.Pattern
	regexps   map[string]*regexp.Regexp
	exported  map[string]bool

	functions     []*function
	summaries     map[callKey]*summary
	handlers      []field // the code of traps
	parsed        map[string]*shellsyntax.File
	running       map[*shellsyntax.File]int // how many runs of each parsed string are under way
	dispatcher    *state                    // where a command of unknown name ran, which may be any function
	sourced       bool                      // a file that we cannot see was sourced
	moves         bool                      // an mv has been seen, so that a mention of its destination matters
	writes, links bool                      // likewise, a file or a link has been made
	targets       int                       // how many were reported
}

// A scope is what a statement inherits from the ones around it.
type scope struct {
	unit    *unit
	shell   *shell
	call    *call
	loop    *loop
	stdin   sym.Value // nil if unknown
	stdinIn *loop     // the loop in which stdin was opened
	// stdinFrom and stdinTo span the part of the script that supplies stdin.
	stdinFrom, stdinTo int
	captured           bool // standard output is being collected
	tested             bool // the status is being tested, which turns set -e off
	dialect            string
	nesting            int // statements under way
	depth              int // functions, evals and shells under way
}

// A unit is a parsed piece of code: the script, or a string in it.
type unit struct {
	file *shellsyntax.File
	// offset maps an offset in the unit to one in the script. It is nil for the script.
	offset func(int) int
	// embedded are the pieces that the unit's placeholder characters refer to.
	embedded sym.Value
}

// Analyse reports to the observer all that a script may destroy. If it returns
// ErrTooComplex, what it has reported is true but incomplete.
func Analyse(file *shellsyntax.File, setting Setting, work *WorkLimit, observer Observer) error {
	prescan := prescanOf(file)
	if !prescan.destroys {
		return nil
	}
	in := &interpreter{
		scope:   scope{unit: &unit{file: file}, dialect: setting.Shell},
		setting: setting, observer: observer, work: work, prescan: prescan,
		slots: map[string]int{}, shared: map[string]sym.Value{}, questions: map[string]*sym.Symbol{},
		patterns: map[string]shellword.Pattern{}, regexps: map[string]*regexp.Regexp{},
		exported: map[string]bool{}, parsed: map[string]*shellsyntax.File{},
		summaries: map[callKey]*summary{}, running: map[*shellsyntax.File]int{},
	}
	in.subshell(in.initial(), func(st *state) result {
		r := in.list(file.Stmts, st)
		in.callUnusedFunctions(r)
		return r
	})
	if !in.spend(0) {
		return ErrTooComplex
	}
	return nil
}

func (in *interpreter) initial() *state {
	p := in.newPath(&state{}, &sym.Trail{})
	in.slot(slotOutput) // first, so that a state with nothing else is small
	p.set(slotArgs, sym.Value{{Kind: sym.Rest}})
	dir := sym.New(sym.Traits{Origin: sym.Start, Label: ".", Spaces: !in.setting.Lists && in.setting.Provided == nil})
	switch start := sym.Lit(in.setting.Dir); {
	case in.setting.Dir == "~":
		dir = in.inherited("HOME")
	case start.IsAbsolute():
		dir = start
	}
	if in.setting.WrongDir != "" {
		dir = wrongDir(dir, sym.Cause{At: -1, Why: in.setting.WrongDir, Certain: true})
	}
	p.set("PWD", dir)
	p.applyOptions(in.setting.Options)
	return p.state()
}

// spend counts work, and reports whether the analysis may go on.
func (in *interpreter) spend(steps int) bool {
	in.work.spent += steps
	return in.work.spent < maxSteps
}

// at returns the offset in the script of a position in the current unit.
func (in *interpreter) at(pos syntax.Pos) int {
	if in.unit.offset == nil {
		return int(pos.Offset())
	}
	return in.unit.offset(int(pos.Offset()))
}

// restoreScope is deferred by a construct that changes the scope, so that the change ends with it.
func (in *interpreter) restoreScope(outer scope) { in.scope = outer }

// A prescan is what one look at a script's tree tells, before any path is followed.
type prescan struct {
	assigned   map[string]bool // the variables that it assigns somewhere
	destroys   bool            // it names a destructive tool, even if only in a string
	usesStatus bool            // it reads $?, or returns the last status
	library    bool            // it only defines things, for others to call
}

func prescanOf(file *shellsyntax.File) prescan {
	s := prescan{assigned: map[string]bool{}, library: !slices.ContainsFunc(file.Stmts, doesWork)}
	look := func(text string) {
		s.destroys = s.destroys || NamesTool(text)
		s.usesStatus = s.usesStatus || strings.Contains(text, "$?")
	}
	for node := range syntax.Preorder(file.File) {
		switch node := node.(type) {
		case *syntax.Lit:
			look(node.Value)
			s.usesStatus = s.usesStatus || node.Value == "?"
		case *syntax.SglQuoted:
			look(node.Value)
			s.destroys = s.destroys || node.Dollar && strings.Contains(node.Value, `\x`)
		case *syntax.Word:
			if len(node.Parts) > 1 {
				look(joinedText(node.Parts))
			}
		case *syntax.Assign:
			if node.Name != nil && !node.Naked {
				s.assigned[node.Name.Value] = true
			}
		case *syntax.CallExpr:
			if len(node.Args) == 1 {
				name := node.Args[0].Lit()
				s.usesStatus = s.usesStatus || name == "return" || name == "exit"
			}
		}
	}
	return s
}

// joinedText returns the literal parts of a word without their quotes.
func joinedText(parts []syntax.WordPart) string {
	var b strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			b.WriteString(part.Value)
		case *syntax.SglQuoted:
			b.WriteString(part.Value)
		case *syntax.DblQuoted:
			b.WriteString(joinedText(part.Parts))
		}
	}
	return b.String()
}

// NamesTool reports whether text holds the name of a program that destroys files.
func NamesTool(text string) bool {
	if strings.Contains(text, `\`) {
		return NamesTool(strings.ReplaceAll(text, `\`, "")) || NamesTool(strings.ReplaceAll(strings.ReplaceAll(text, `\n`, " "), `\`, " "))
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !shellword.IsNameRune(r) }) {
		switch tool := program.Destroyer(word); {
		case tool == "find", tool == "git": // These are common words, and harmless without "delete" or "clean".
		case tool != "", word == "RM", word == "delete", word == "clean":
			return true
		}
	}
	return false
}

// doesWork reports whether a top-level statement does more than define something.
func doesWork(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.FuncDecl, *syntax.DeclClause, *syntax.TestClause:
		return false
	case *syntax.CallExpr:
		return len(cmd.Args) > 0 && !slices.Contains([]string{"set", "shopt", "source", ".", ":", "alias", "umask", "return"}, cmd.Args[0].Lit())
	case *syntax.BinaryCmd:
		return doesWork(cmd.Y)
	}
	return true
}

// similarName returns an assigned variable that name may be a misspelling of, or "".
func (s prescan) similarName(name string) (best string) {
	if len(name) < 4 || len(s.assigned) > 500 {
		return ""
	}
	fold := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	for other := range s.assigned {
		if nearlyEqual(fold(name), fold(other)) && (best == "" || other < best) {
			best = other
		}
	}
	return best
}

// nearlyEqual allows one letter added, dropped or changed, or two swapped. It measures only
// the part that differs, since that takes quadratic time and a script's names may be of any length.
func nearlyEqual(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b)) <= 2 && text.EditDistance(a, b) <= 1
}
