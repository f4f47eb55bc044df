package parse

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
)

// builtin returns how to follow a command that changes the shell or has a known
// status, and nil for any other.
func (st *step) builtin() func(args []string) flow {
	switch name := st.Args[0]; name {
	case ":", "true", "false":
		return func([]string) flow { return decided(st.state, name != "false") }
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
		return func([]string) flow { return st.sh.exit() }
	case "break", "continue":
		return st.leave
	case "printf":
		// It can assign, with -v or %n.
		if len(st.Args) > 1 && !strings.HasPrefix(st.Args[1], "-") && !assignsCount(st.Args[1]) {
			return nil
		}
		return st.notFollowed
	case ".", "source", "eval":
		return func([]string) flow { return st.giveUp(name + " runs code that is not followed") }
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

// inShell follows a builtin, and records it.
func (st *step) inShell(follow func([]string) flow) flow {
	if f, stop := st.settle(true); stop {
		return f
	}
	st.Env = st.state.environ()
	f := follow(st.Args[1:])
	if f, stop := st.settle(true); stop {
		return f
	}
	st.record()
	return f
}

func (st *step) giveUp(why string) flow {
	st.fail(why)
	return flow{}
}

func (st *step) notFollowed([]string) flow {
	return st.giveUp("what this " + st.Args[0] + " does to the shell is not followed")
}

func (st *step) leave(args []string) flow {
	switch l := st.sh.loop; {
	case l == nil || len(args) > 0:
		return st.notFollowed(args)
	case st.Args[0] == "break":
		l.broke = join(l.broke, st.state)
	default:
		l.continued = join(l.continued, st.state)
	}
	return flow{}
}

func (st *step) unset(names []string) flow {
	for _, name := range names {
		if name == "-v" {
			continue
		}
		if !syntax.ValidName(name) || !st.mayChange(name) {
			return st.notFollowed(names)
		}
		st.state = st.state.with(name, shellword.Var{})
	}
	return flow{ok: st.state}
}

func (st *step) setOptions(args []string) flow {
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
		return flow{ok: &s}
	}
	if args[0] == "--" {
		args = args[1:]
	}
	return flow{ok: s.with("@", shellword.Var{Values: args})}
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

func (st *step) shopt(args []string) flow {
	s := *st.state
	if s.Plain || len(args) < 2 || !slices.Contains([]string{"-s", "-u"}, args[0]) {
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
	return flow{ok: &s}
}
