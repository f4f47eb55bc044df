package parse

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// call follows a simple command whose words are expanded.
func (st *step) call(assigns []*syntax.Assign) flow {
	outer := st.state
	for _, a := range assigns {
		st.assign(a)
		if len(st.Args) > 0 && st.x.Err == nil {
			st.state = st.state.export(a.Name.Value)
		}
	}
	if len(st.Args) == 0 {
		return st.assigned()
	}
	if st.state.value("BASH_FUNC_"+st.Args[0]+"%%") != "" {
		st.fail(st.Args[0] + " is a function from the environment")
	}
	external := st.unwrap()
	if f, stop := st.settle(len(st.Args) == 0); stop {
		return f
	}
	if !external && len(st.Args) > 0 {
		if follow := st.builtin(); follow != nil {
			if len(assigns) > 0 {
				st.fail("an assignment before " + st.Args[0] + " is not followed")
			}
			return st.inShell(follow)
		}
	}
	if st.Dir == "" {
		st.doubt(unknownDir)
	}
	if call, _ := wrapper.ShellOf(st.Args); call.Code > 0 && st.x.Unknown == "" && wrapper.Installed(st.Args[0]) {
		return st.sh.subshell(outer, func(sh shell) flow { return st.inner(sh, call) })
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
		st.doubt(call.Opaque)
		if call.Input {
			st.doubt("xargs takes its arguments from its input")
		}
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
		case !st.mayChange(name):
		case set:
			st.state = st.state.with(name, scalar(value, true))
		default:
			st.state = st.state.with(name, shellword.Var{})
		}
	}
}

// inner follows the code of sh -c in a shell of its own.
func (st *step) inner(sh shell, call wrapper.Shell) flow {
	name, code, parameters := path.Base(st.Args[0]), st.Args[call.Code], st.Args[call.Code+1:]
	s := newState(st.Dir, st.state.environ())
	s.user, s.filtered, s.Plain = st.User, st.state.filtered, name != "bash"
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
	if f, stop := st.settle(true); stop {
		return f
	}
	st.Args = nil
	st.record()
	file, err := shellsyntax.ParseLine(code)
	if err != nil {
		return sh.lose(st.node, "the code for "+name+" does not parse: "+err.Error())
	}
	sh.source, sh.tested = file.Source, false
	return sh.list(s, file.Stmts)
}
