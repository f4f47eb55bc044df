package parse

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// A step is a Command in the making, with the state that its expansions change.
type step struct {
	Command
	sh    shell
	node  syntax.Node
	state *state
	x     shellword.Expander
}

func (sh shell) step(s *state, node syntax.Node) *step {
	st := &step{sh: sh, node: node, state: s}
	st.Command = Command{Text: sh.source.Text(node), Dir: s.dir, User: s.user, Concurrent: sh.concurrent}
	st.x = shellword.Expander{Options: s.Options, Get: st.get, Set: st.set, Dir: s.dir, Work: &sh.work}
	st.x.Bytes = !text.IsUTF8Locale(s.value)
	return st
}

func (st *step) get(name string) shellword.Var {
	v := st.state.get(name)
	empty := len(v.Values) == 0 || slices.Equal(v.Values, []string{""})
	notable := empty && !v.Unknown && syntax.ValidName(name)
	if notable && len(st.Empty) < 32 && !slices.Contains(st.Empty, name) {
		st.Empty = append(st.Empty, name)
	}
	return v
}

func (st *step) set(name, value string) {
	if st.permitChange(name) {
		st.state = st.state.assign(name, value)
	}
}

// permitChange charges for a change to a variable, fails if it cannot be followed, and reports whether to go on.
func (st *step) permitChange(name string) bool {
	if affectsLaterCommands(name) {
		st.fail("a change to $" + name + " is not followed")
	}
	st.sh.effort += len(st.state.vars)
	if st.sh.effort > maxEffort {
		st.fail("it sets too many variables")
	}
	return st.x.Err == nil
}

// markUnknown notes that a value is not known.
func (st *step) markUnknown(why string) { st.x.Unknown = cmp.Or(st.x.Unknown, why) }

// fail notes that nothing is known from here on.
func (st *step) fail(why string) { st.x.Err = cmp.Or(st.x.Err, errors.New(why)) }

// substitutions follows the commands inside a word, which run before its own.
func (st *step) substitutions(word *syntax.Word) {
	if word == nil {
		return
	}
	syntax.Walk(word, func(node syntax.Node) bool {
		st.sh.effort++
		sh, stmts := st.sh, []*syntax.Stmt(nil)
		switch node := node.(type) {
		case *syntax.CmdSubst:
			stmts = node.Stmts
			if node.TempFile || node.ReplyVar {
				st.fail("a substitution that runs in the shell itself is not followed")
			}
		case *syntax.ProcSubst:
			stmts, sh.concurrent = node.Stmts, true
		default:
			return true
		}
		sh.tested = true
		sh.subshell(st.state, func(sh shell) outcome { return sh.list(st.state, stmts) })
		sh.abandon(node, "its output is known only by running it")
		return false
	})
}

// words returns the arguments up to the first word that is not known.
func (st *step) words(words ...*syntax.Word) (args []string) {
	for _, word := range words {
		st.substitutions(word)
		if expanded := st.x.Args(word); st.x.Unknown == "" {
			args = append(args, expanded...)
		}
	}
	return args
}

func (st *step) expandOne(word *syntax.Word) shellword.Field {
	st.substitutions(word)
	return st.x.One(word)
}

func (st *step) matches(subject string, pattern *syntax.Word) bool {
	return st.x.Matcher(st.expandOne(pattern).Pattern)(subject)
}

// value expands what is assigned. If that is not known, only the variable becomes unknown.
func (st *step) value(a *syntax.Assign) string {
	before := st.x.Unknown
	st.x.Unknown = ""
	st.substitutions(a.Value)
	value := st.x.Value(a.Value)
	if a.Append {
		value = st.state.value(a.Name.Value) + value
	}
	if st.x.Unknown != "" {
		value = shellword.Opaque
	}
	st.x.Unknown = before
	return value
}

func (st *step) assign(a *syntax.Assign) {
	switch {
	case a.Index != nil:
		st.fail("an assignment to an element is not followed")
	case a.Array == nil:
		st.set(a.Name.Value, st.value(a))
	case st.permitChange(a.Name.Value):
		var v shellword.Var
		if a.Append {
			v = st.state.get(a.Name.Value)
		}
		v.Values = slices.Clone(v.Values)
		st.sh.effort += len(v.Values)
		for _, elem := range a.Array.Elems {
			if elem.Index != nil || st.state.POSIX {
				st.fail("this array is not followed")
				return
			}
			v.Values = append(v.Values, st.words(elem.Value)...)
		}
		if st.x.Unknown != "" {
			st.fail(st.x.Unknown)
		}
		st.state = st.state.with(a.Name.Value, v)
	}
}

// finishAssignment ends a step that runs no program.
func (st *step) finishAssignment() outcome {
	if strings.ContainsAny(st.Text, "`(") { // the status is a substitution's
		return st.finish(either(st.state))
	}
	return st.finish(outcome{ok: st.state})
}

// finish records a step on which the way on depends, and returns out unless the shell ends here.
func (st *step) finish(out outcome) outcome {
	if st.stopIfUnknown(true) {
		return outcome{}
	}
	st.record()
	return out
}

// stopIfUnknown ends the shell if the step's expansions have failed, or if they are
// unknown although the way on depends on them. It reports whether it has.
func (st *step) stopIfUnknown(mustKnow bool) bool {
	switch {
	case errors.Is(st.x.Err, shellword.ErrAborts):
		st.Args, st.x.Unknown = nil, ""
		st.record()
		st.sh.exit()
	case st.x.Err != nil:
		st.sh.abandon(st.node, st.x.Err.Error())
	case mustKnow && st.x.Unknown != "":
		st.sh.abandon(st.node, st.x.Unknown)
	default:
		return false
	}
	return true
}

// record adds the step to the result, unless there is nothing to say of it.
func (st *step) record() {
	st.Listed, st.Unknown = st.x.Listed, st.x.Unknown
	if len(st.Args)+len(st.Writes)+len(st.Appends)+len(st.Listed)+len(st.Tested)+len(st.Empty)+len(st.Unknown) == 0 {
		return
	}
	if st.Env == nil {
		st.Env = st.state.environ()
	}
	st.sh.commands = append(st.sh.commands, st.Command)
}

// absolute places a path in the step's working directory.
func (st *step) absolute(path string) string {
	if st.Dir == "" && !strings.HasPrefix(path, "/") {
		st.fail(unknownDir)
	}
	return fsys.JoinIfRelative(st.Dir, path)
}

const unknownDir = "the working directory depends on how an earlier command ends"

// call follows a simple command whose words are expanded.
func (st *step) call(assigns []*syntax.Assign) outcome {
	outer := st.state
	for _, a := range assigns {
		st.assign(a)
		if len(st.Args) > 0 && st.x.Err == nil {
			st.state = st.state.export(a.Name.Value)
		}
	}
	if len(st.Args) == 0 {
		return st.finishAssignment()
	}
	if st.state.value("BASH_FUNC_"+st.Args[0]+"%%") != "" {
		st.fail(st.Args[0] + " is a function from the environment")
	}
	external := st.unwrap()
	if st.stopIfUnknown(len(st.Args) == 0) {
		return outcome{}
	}
	if follow := st.builtin(); follow != nil && !external {
		if len(assigns) > 0 {
			st.fail("an assignment before " + st.Args[0] + " is not followed")
		}
		if st.stopIfUnknown(true) {
			return outcome{}
		}
		st.Env = st.state.environ()
		return st.finish(follow(st.Args[1:]))
	}
	if st.Dir == "" {
		st.markUnknown(unknownDir)
	}
	if call, _ := wrapper.ShellOf(st.Args); call.Code > 0 && st.x.Unknown == "" && wrapper.Installed(st.Args[0]) {
		return st.sh.subshell(outer, func(sh shell) outcome { return st.followShellCode(sh, call) })
	}
	st.record()
	return either(outer)
}

// unwrap skips sudo, env and the like, applies what they change, and reports
// whether the rest has to be a program.
func (st *step) unwrap() (external bool) {
	call := wrapper.Skip(st.Args)
	for _, word := range st.Args[:call.Start] {
		if slices.Contains(call.Wrappers, path.Base(word)) && !wrapper.Installed(word) {
			return true
		}
	}
	st.Args = st.Args[call.Start:]
	if call.Opaque != "" || call.Input {
		st.Args = nil
		st.markUnknown(cmp.Or(call.Opaque, "xargs takes its arguments from its input"))
		return true
	}
	if len(call.Writes) > 0 && len(call.Dirs) > 0 {
		st.fail("where time writes is not followed")
	}
	for _, name := range call.Writes {
		st.Writes = append(st.Writes, st.absolute(name))
	}
	for _, dir := range call.Dirs {
		st.Tested = append(st.Tested, st.absolute(dir))
		resolved, err := fsys.Resolve(st.absolute(dir))
		st.Dir = resolved
		if err != nil {
			st.fail("the folder that it is to run in cannot be reached")
		}
	}
	st.wrapEnvironment(call)
	return call.External
}

func (st *step) wrapEnvironment(call wrapper.Call) {
	if call.ClearEnv {
		st.state = &state{vars: map[string]shellword.Var{}, filtered: st.state.filtered}
	}
	if call.User != "" {
		filtered := *st.state
		filtered.filtered, st.User, st.state = true, call.User, &filtered
	}
	for _, change := range call.Env {
		name, value, set := strings.Cut(change, "=")
		switch {
		case !st.permitChange(name):
		case set:
			st.state = st.state.with(name, scalar(value, true))
		default:
			st.state = st.state.with(name, shellword.Var{})
		}
	}
}

// followShellCode follows the code of sh -c in a shell of its own.
func (st *step) followShellCode(sh shell, call wrapper.Shell) outcome {
	name, code, parameters := path.Base(st.Args[0]), st.Args[call.Code], st.Args[call.Code+1:]
	s := newState(st.Dir, st.state.environ())
	s.user, s.filtered, s.POSIX = st.User, st.state.filtered, name != "bash"
	s.vars["@"] = shellword.Var{Values: parameters[min(1, len(parameters)):]}
	for _, option := range call.Options {
		if !s.setOption(option) && option != "--norc" && option != "--noprofile" {
			st.fail(name + " " + option + " is not followed")
		}
	}
	// The charge for starting a shell also bounds how deep they nest.
	sh.code += len(code) + 2048
	switch {
	case !slices.Contains([]string{"bash", "sh", "dash", "ash"}, name):
		st.fail(name + " expands words in its own way")
	case sh.code > maxCode:
		st.fail("it starts too many shells")
	case name == "bash" && s.value("BASH_ENV")+s.value("SHELLOPTS")+s.value("BASHOPTS") != "":
		st.fail("bash would take code or options from BASH_ENV, SHELLOPTS or BASHOPTS")
	}
	if st.stopIfUnknown(true) {
		return outcome{}
	}
	st.Args = nil
	st.record()
	file, err := shellsyntax.ParseLine(code)
	if err != nil {
		return sh.abandon(st.node, "the code for "+name+" does not parse: "+err.Error())
	}
	sh.source, sh.tested = file.Source, false
	return sh.list(s, file.Stmts)
}
