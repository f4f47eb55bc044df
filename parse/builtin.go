package parse

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/shell/program"
	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// builtin returns how to follow a command that changes the shell or has a known
// status, and nil for any other.
func (st *step) builtin() func(args []string) outcome {
	if len(st.Args) == 0 {
		return nil
	}
	switch name := st.Args[0]; name {
	case ":", "true", "false":
		return func([]string) outcome { return decided(st.state, name != "false") }
	case "cd":
		return st.cd
	case "pushd":
		return st.pushd
	case "popd":
		return st.popd
	case "test", "[":
		return st.test
	case "set":
		return st.setOptions
	case "shopt":
		return st.shopt
	case "unset":
		return st.unset
	case "exit":
		return func([]string) outcome { return st.sh.exit() }
	case "break", "continue":
		return st.breakOrContinue
	case "printf":
		// It can assign, with -v or %n.
		if len(st.Args) > 1 && !strings.HasPrefix(st.Args[1], "-") && !assignsCount(st.Args[1]) {
			return nil
		}
		return st.notFollowed
	case ".", "source", "eval":
		return func([]string) outcome { return st.giveUp(name + " runs code that is not followed") }
	case "alias", "bind", "compgen", "declare", "enable", "export", "fc", "getopts", "hash", "let", "local", "mapfile", "read",
		"readarray", "readonly", "return", "shift", "trap", "typeset":
		return st.notFollowed
	}
	return nil
}

func assignsCount(format string) bool {
	return slices.ContainsFunc(strings.Split(format, "%")[1:], func(rest string) bool {
		return strings.HasPrefix(strings.TrimLeft(rest, "#'-+ .*0123456789hjlLtz"), "n")
	})
}

func (st *step) giveUp(why string) outcome {
	st.fail(why)
	return outcome{}
}

func (st *step) notFollowed([]string) outcome {
	return st.giveUp("what this " + st.Args[0] + " does to the shell is not followed")
}

func (st *step) breakOrContinue(args []string) outcome {
	switch l := st.sh.loop; {
	case l == nil || len(args) > 0:
		return st.notFollowed(args)
	case st.Args[0] == "break":
		l.broke = join(l.broke, st.state)
	default:
		l.continued = join(l.continued, st.state)
	}
	return outcome{}
}

func (st *step) unset(names []string) outcome {
	for _, name := range names {
		if name == "-v" {
			continue
		}
		if !syntax.ValidName(name) || !st.permitChange(name) {
			return st.notFollowed(names)
		}
		st.state = st.state.with(name, shellword.Var{})
	}
	return outcome{ok: st.state}
}

func (st *step) setOptions(args []string) outcome {
	s := *st.state
	for len(args) > 0 && args[0] != "--" && strings.IndexAny(args[0], "-+") == 0 {
		options, used := wrapper.ShellOptions(args)
		if len(options) == 0 {
			return st.notFollowed(args)
		}
		for _, option := range options {
			if !s.setOption(option) {
				return st.notFollowed(args)
			}
		}
		args = args[used:]
	}
	if len(args) == 0 {
		return outcome{ok: &s}
	}
	if args[0] == "--" {
		args = args[1:]
	}
	return outcome{ok: s.with("@", shellword.Var{Values: args})}
}

// setOption applies an option such as "-e" or "+o noglob", if it is one that is followed.
func (o *options) setOption(option string) bool {
	switch on := option[0] == '-'; option[1:] {
	case "e", "o errexit":
		o.errExit = on
	case "u", "o nounset":
		o.NoUnset = on
	case "f", "o noglob":
		o.NoGlob = on
	case "x", "o xtrace", "v", "o verbose", "o pipefail":
	default:
		return false
	}
	return true
}

func (st *step) shopt(args []string) outcome {
	s := *st.state
	if s.POSIX || len(args) < 2 || !slices.Contains([]string{"-s", "-u"}, args[0]) {
		return st.notFollowed(args)
	}
	for _, name := range args[1:] {
		switch on := args[0] == "-s"; name {
		case "dotglob":
			s.DotGlob = on
		case "nullglob":
			s.NullGlob = on
		default:
			return st.notFollowed(args)
		}
	}
	return outcome{ok: &s}
}

func (st *step) cd(args []string) outcome {
	physical := false
	for len(args) > 0 && program.IsOption(args[0]) {
		option := args[0]
		args = args[1:]
		if option == "--" {
			break
		}
		physical = option == "-P"
		if !physical && option != "-L" {
			return st.notFollowed(args)
		}
	}
	variable := "HOME"
	switch {
	case len(args) > 1 && st.state.POSIX:
		return st.notFollowed(args)
	case len(args) > 1:
		return outcome{failed: st.state}
	case len(args) == 1 && args[0] != "-":
		return st.changeTo(args[0], physical)
	case len(args) == 1:
		variable = "OLDPWD"
	}
	v := st.state.get(variable)
	if v.Unknown || len(v.Values) == 0 {
		return st.giveUp("$" + variable + " is not known")
	}
	return st.changeTo(v.Values[0], physical)
}

func (st *step) pushd(args []string) outcome {
	namesFolder := len(args) == 1 && strings.IndexAny(args[0], "+-") != 0
	if !namesFolder || st.state.POSIX || st.Dir == "" {
		return st.notFollowed(args)
	}
	out := st.changeTo(args[0], false)
	if out.ok != nil {
		out.ok.stack = append(slices.Clip(st.state.stack), st.state.pwd)
	}
	return out
}

func (st *step) popd(args []string) outcome {
	// The person's shell may have a stack of its own.
	top := len(st.state.stack) - 1
	if len(args) > 0 || top < 0 {
		return st.notFollowed(args)
	}
	out := st.changeTo(st.state.stack[top], false)
	if out.ok != nil {
		out.ok.stack = st.state.stack[:top]
	}
	return out
}

// changeTo returns a new state on success, which the caller may still change.
func (st *step) changeTo(target string, physical bool) outcome {
	candidates := []string{target}
	first, _, _ := strings.Cut(target, "/")
	if search := st.state.value("CDPATH"); search != "" && !slices.Contains([]string{"", ".", ".."}, first) {
		if strings.Contains(search, shellword.Opaque) {
			return st.giveUp("$CDPATH is not known")
		}
		candidates = nil
		for dir := range strings.SplitSeq(search+":", ":") {
			if dir != "" {
				dir += "/"
			}
			candidates = append(candidates, dir+target)
		}
	}
	for _, candidate := range candidates {
		if dir, pwd, ok := st.tryEnter(candidate, physical); ok {
			old := st.state.get("PWD")
			s := st.state.with("OLDPWD", old).with("PWD", scalar(pwd, true))
			s.dir, s.pwd = dir, pwd
			return outcome{ok: s}
		}
	}
	return outcome{failed: st.state}
}

// tryEnter tries a folder as bash does: first with ".." cancelling the name before
// it, even that of a link, and failing that as the kernel reads the path.
func (st *step) tryEnter(target string, physical bool) (dir, pwd string, ok bool) {
	literal := st.absolute(target)
	if !physical {
		if pwd, ok = st.logicalPath(target); ok {
			dir, ok = st.tryFolder(pwd)
			return dir, pwd, ok
		}
		if st.state.POSIX {
			st.fail("shells differ on this cd")
		}
	}
	dir, ok = st.tryFolder(literal)
	return dir, dir, ok
}

func (st *step) logicalPath(target string) (pwd string, ok bool) {
	if len(target) > 4096 {
		st.fail("so long a path is not followed")
		return "", false
	}
	pwd = st.state.pwd
	if path.IsAbs(target) {
		pwd = "/"
	}
	for name := range strings.SplitSeq(target, "/") {
		if name == ".." {
			if _, ok := st.tryFolder(pwd); !ok {
				return "", false
			}
		}
		pwd = path.Join(pwd, name)
	}
	// Only a path with ".." can mean something else to the kernel.
	if strings.Contains(target, "..") {
		_, ok = st.tryFolder(pwd)
		return pwd, ok || st.state.POSIX
	}
	return pwd, true
}

func (st *step) tryFolder(folder string) (dir string, ok bool) {
	st.sh.effort += 10
	if st.sh.effort > maxEffort {
		st.fail("it looks at too many folders")
		return "", false
	}
	st.Tested = append(st.Tested, folder)
	dir, err := fsys.Resolve(folder + "/.")
	if err == nil {
		err = fsys.At(dir+"/.", func(fd int, rest string) error { return fsys.Access(fd, rest, unix.X_OK) })
	}
	if st.User != "" && errors.Is(err, unix.EACCES) {
		st.fail(st.User + " may be able to enter a folder that you cannot")
	}
	return dir, err == nil
}

// test follows test and [. What it does not work out can go either way.
func (st *step) test(args []string) outcome {
	if st.Args[0] == "[" {
		if len(args) == 0 || args[len(args)-1] != "]" {
			return outcome{failed: st.state}
		}
		args = args[:len(args)-1]
	}
	switch {
	case slices.Contains(args, "-v"): // it evaluates a subscript, which can run a command
		return st.notFollowed(args)
	case len(args) <= 1:
		return decided(st.state, len(args) == 1 && args[0] != "")
	case len(args) == 3 && (args[1] == "=" || args[1] == "!="):
		return decided(st.state, (args[0] == args[2]) == (args[1] == "="))
	case len(args) == 2:
		return st.unary(args[0], args[1])
	case len(args) == 3 && args[0] == "!":
		// An unknown operator is an error, which ! does not turn into success.
		return st.unary(args[1], args[2]).not()
	}
	return either(st.state)
}

func (st *step) unary(op, operand string) outcome {
	look, holds := fsys.Follow, func(fsys.Stat) bool { return true }
	switch op {
	case "-n", "-z":
		return decided(st.state, (operand == "") == (op == "-z"))
	case "-e":
	case "-d":
		holds = fsys.Stat.IsDir
	case "-f":
		holds = fsys.Stat.IsRegular
	case "-L", "-h":
		look, holds = fsys.Lstat, fsys.Stat.IsLink
	default:
		return either(st.state)
	}
	switch {
	case operand == "":
		return outcome{failed: st.state}
	case st.User != "" || st.Dir == "":
		return either(st.state)
	}
	st.Tested = append(st.Tested, st.absolute(operand))
	stat, err := look(st.absolute(operand))
	return decided(st.state, err == nil && holds(stat))
}

func (sh shell) testClause(s *state, clause *syntax.TestClause) outcome {
	if s.POSIX {
		return sh.abandon(clause, "[[ under sh is not followed")
	}
	st := sh.step(s, clause)
	out := st.condition(clause.X)
	if st.state != s {
		st.fail("an assignment inside [[ is not followed")
	}
	return st.finish(out)
}

// condition follows the inside of [[ ]].
func (st *step) condition(expr syntax.TestExpr) outcome {
	var all outcome
	for _, terms := range shellsyntax.Alternatives(expr) {
		out := st.conjunction(terms)
		all = out.or(outcome{ok: all.ok})
		if out.failed == nil {
			break
		}
	}
	return all
}

func (st *step) conjunction(terms []shellsyntax.Term) outcome {
	var all outcome
	for _, term := range terms {
		out := st.primary(term.Expr)
		if term.Negated {
			out = out.not()
		}
		all = out.or(outcome{failed: all.failed})
		if out.ok == nil {
			break
		}
	}
	return all
}

func (st *step) primary(expr syntax.TestExpr) outcome {
	switch expr := expr.(type) {
	case *syntax.Word:
		return decided(st.state, st.expandOne(expr).Text != "")
	case *syntax.ParenTest:
		return st.condition(expr.X)
	case *syntax.UnaryTest:
		if word, ok := expr.X.(*syntax.Word); ok && expr.Op != syntax.TsVarSet {
			return st.unary(expr.Op.String(), st.expandOne(word).Text)
		}
	case *syntax.BinaryTest:
		return st.comparison(expr)
	}
	return st.giveUp("this test is not followed")
}

func (st *step) comparison(expr *syntax.BinaryTest) outcome {
	left, isWord := expr.X.(*syntax.Word)
	right, alsoWord := expr.Y.(*syntax.Word)
	if !isWord || !alsoWord || expr.Op == syntax.TsReMatch {
		return st.giveUp("this test is not followed")
	}
	subject := st.expandOne(left).Text
	switch expr.Op {
	case syntax.TsMatch, syntax.TsMatchShort, syntax.TsNoMatch:
		return decided(st.state, st.matches(subject, right) == (expr.Op != syntax.TsNoMatch))
	}
	// Other operands may be evaluated as arithmetic, which can run a command.
	for _, operand := range []string{subject, st.expandOne(right).Text} {
		if _, err := strconv.Atoi(operand); err != nil {
			return st.giveUp("this test is not followed")
		}
	}
	return either(st.state)
}
