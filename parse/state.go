package parse

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A state is what a shell knows between two commands. It is never changed, so
// branches can share it. A nil state is a point that is not reached.
type state struct {
	dir, pwd string   // physical, and as cd names it; both empty if not known
	stack    []string // of pushd
	vars     map[string]shellword.Var
	options
	user string
	// filtered is set behind sudo, whose settings decide which variables arrive.
	filtered bool
	// optionsUnknown is set where branches with different options or stacks meet.
	optionsUnknown bool
}

type options struct {
	shellword.Options
	errExit bool
}

func scalar(value string, exported bool) shellword.Var {
	return shellword.Var{Values: []string{value}, Exported: exported}
}

func newState(dir string, env []string) *state {
	s := &state{dir: dir, pwd: dir, vars: map[string]shellword.Var{"@": {}}}
	for _, pair := range env {
		// A shell does not inherit these.
		if name, value, ok := strings.Cut(pair, "="); ok && name != "IFS" && name != "@" {
			s.vars[name] = shellword.Var{Values: []string{value}, Exported: true, Unknown: strings.Contains(value, shellword.Opaque)}
		}
	}
	if pwd := s.value("PWD"); path.IsAbs(pwd) && path.Clean(pwd) == pwd {
		if physical, err := fsys.Resolve(pwd); err == nil && physical == dir {
			s.pwd = pwd
		}
	}
	s.vars["PWD"] = shellword.Var{Values: []string{s.pwd}, Exported: true, Unknown: dir == ""}
	return s
}

// isShellVariable reports whether the shell itself gives name a value.
func isShellVariable(name string) bool {
	switch name {
	case "?", "$", "!", "-", "0", "_", "DIRSTACK", "EPOCHREALTIME", "EPOCHSECONDS", "EUID", "FUNCNAME", "GROUPS", "HISTCMD",
		"LINENO", "OPTERR", "OPTIND", "PIPESTATUS", "PPID", "RANDOM", "SECONDS", "SHELLOPTS", "SHLVL", "SRANDOM", "UID":
		return true
	}
	return strings.HasPrefix(name, "BASH") && name != "BASH_ENV"
}

// hasDefault reports whether the shell sets name when it does not inherit it.
func hasDefault(name string) bool {
	return slices.Contains([]string{"COLUMNS", "HISTFILE", "HISTFILESIZE", "HISTSIZE", "HOSTNAME", "HOSTTYPE", "LINES", "MACHTYPE", "OSTYPE",
		"PATH", "PS1", "PS2", "PS4", "SHELL", "TERM"}, name)
}

// affectsLaterCommands reports whether a change to name changes what later words mean or run.
func affectsLaterCommands(name string) bool {
	switch name {
	case "BASH_ENV", "ENV", "EXECIGNORE", "GCONV_PATH", "GLOBIGNORE", "GLOBSORT", "PATH", "PROMPT_COMMAND", "PS0", "PS1", "PS4":
		return true
	}
	forLinker := strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "DYLD_")
	return forLinker || name != "_" && isShellVariable(name)
}

func (s *state) get(name string) shellword.Var {
	v, ok := s.vars[name]
	switch {
	case !ok && name == "IFS":
		return scalar(" \t\n", false)
	case isShellVariable(name), !ok && (s.filtered || hasDefault(name)):
		v.Unknown = true
	}
	return v
}

// value returns a variable's text, which holds shellword.Opaque if it is not known.
func (s *state) value(name string) string {
	switch v := s.vars[name]; {
	case v.Unknown:
		return shellword.Opaque
	case len(v.Values) > 0:
		return v.Values[0]
	}
	return ""
}

func (s *state) with(name string, v shellword.Var) *state {
	next := *s
	next.vars = maps.Clone(s.vars)
	next.vars[name] = v
	return &next
}

// assign is name=value, which for an array sets the first element.
func (s *state) assign(name, value string) *state {
	old := s.vars[name]
	return s.with(name, shellword.Var{
		Values:   append([]string{value}, old.Values[min(1, len(old.Values)):]...),
		Exported: old.Exported,
		Unknown:  strings.Contains(value, shellword.Opaque) || old.Unknown && len(old.Values) > 1,
	})
}

func (s *state) export(name string) *state {
	v := s.get(name)
	v.Exported = true
	return s.with(name, v)
}

func (s *state) environ() []string {
	env := make([]string, 0, len(s.vars))
	for name, v := range s.vars {
		if v.Exported && (v.Unknown || len(v.Values) == 1) {
			env = append(env, name+"="+s.value(name))
		}
	}
	slices.Sort(env)
	return env
}

// join returns what holds whichever of two branches was taken.
func join(a, b *state) *state {
	if a == nil || b == nil || a == b {
		return cmp.Or(a, b)
	}
	s := *a
	differ := a.options != b.options || !slices.Equal(a.stack, b.stack)
	s.optionsUnknown = differ || a.optionsUnknown || b.optionsUnknown
	if a.pwd != b.pwd {
		s.dir, s.pwd = "", ""
	}
	s.vars = maps.Clone(b.vars)
	maps.Copy(s.vars, a.vars)
	for name := range s.vars {
		x, y := a.get(name), b.get(name)
		if x.Unknown != y.Unknown || x.Exported != y.Exported || !slices.Equal(x.Values, y.Values) {
			if len(y.Values) > len(x.Values) {
				x.Values = y.Values
			}
			s.vars[name] = shellword.Var{Values: x.Values, Exported: x.Exported || y.Exported, Unknown: true}
		}
	}
	return &s
}

// An outcome holds the states after a command has succeeded and after it has failed.
type outcome struct{ ok, failed *state }

func either(s *state) outcome { return outcome{s, s} }

func decided(s *state, ok bool) outcome {
	if ok {
		return outcome{ok: s}
	}
	return outcome{failed: s}
}

func (o outcome) after() *state        { return join(o.ok, o.failed) }
func (o outcome) not() outcome         { return outcome{o.failed, o.ok} }
func (o outcome) or(p outcome) outcome { return outcome{join(o.ok, p.ok), join(o.failed, p.failed)} }
