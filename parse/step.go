package parse

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/sys/fsys"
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
	st.x.Bytes = s.bytewise()
	return st
}

func (st *step) get(name string) shellword.Var {
	v := st.state.get(name)
	empty := len(v.Values) == 0 || slices.Equal(v.Values, []string{""})
	if v.Unknown || !empty || !syntax.ValidName(name) {
		return v
	}
	if len(st.Empty) < 32 && !slices.Contains(st.Empty, name) {
		st.Empty = append(st.Empty, name)
	}
	return v
}

func (st *step) set(name, value string) {
	if st.mayChange(name) {
		st.state = st.state.assign(name, value)
	}
}

func (st *step) mayChange(name string) bool {
	if steers(name) {
		st.fail("a change to $" + name + " is not followed")
	}
	st.sh.effort += len(st.state.vars)
	if st.sh.effort > maxEffort {
		st.fail("it sets too many variables")
	}
	return st.x.Err == nil
}

// doubt notes that a value is not known. fail notes that nothing is, from here on.
func (st *step) doubt(why string) { st.x.Unknown = cmp.Or(st.x.Unknown, why) }

func (st *step) fail(why string) {
	if st.x.Err == nil {
		st.x.Err = errors.New(why)
	}
}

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
		sh.subshell(st.state, func(sh shell) flow { return sh.list(st.state, stmts) })
		sh.lose(node, "its output is known only by running it")
		return false
	})
}

// words returns the arguments up to the first word that is not known.
func (st *step) words(words []*syntax.Word) (args []string) {
	for _, word := range words {
		st.substitutions(word)
		if expanded := st.x.Args(word); st.x.Unknown == "" {
			args = append(args, expanded...)
		}
	}
	return args
}

func (st *step) one(word *syntax.Word) shellword.Field {
	st.substitutions(word)
	return st.x.One(word)
}

func (st *step) matches(subject string, pattern *syntax.Word) bool {
	return st.x.Matcher(st.one(pattern).Pattern)(subject)
}

// value expands what is assigned. If that is not known, only the variable is in doubt.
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
	case st.mayChange(a.Name.Value):
		var v shellword.Var
		if a.Append {
			v = st.state.get(a.Name.Value)
		}
		v.Values = slices.Clone(v.Values)
		st.sh.effort += len(v.Values)
		for _, elem := range a.Array.Elems {
			if elem.Index != nil || st.state.Plain {
				st.fail("this array is not followed")
				return
			}
			v.Values = append(v.Values, st.words([]*syntax.Word{elem.Value})...)
		}
		if st.x.Unknown != "" {
			st.fail(st.x.Unknown)
		}
		st.state = st.state.with(a.Name.Value, v)
	}
}

// assigned ends a step that runs no program.
func (st *step) assigned() flow {
	if f, stop := st.settle(true); stop {
		return f
	}
	st.record()
	if strings.ContainsAny(st.Text, "`(") { // the status is a substitution's
		return either(st.state)
	}
	return flow{ok: st.state}
}

// settle ends the shell if the step's expansions have failed, or if they are in
// doubt although the way on depends on them.
func (st *step) settle(mustKnow bool) (f flow, stop bool) {
	switch {
	case errors.Is(st.x.Err, shellword.ErrAborts):
		st.Args, st.x.Unknown = nil, ""
		st.record()
		return st.sh.exit(), true
	case st.x.Err != nil:
		return st.sh.lose(st.node, st.x.Err.Error()), true
	case mustKnow && st.x.Unknown != "":
		return st.sh.lose(st.node, st.x.Unknown), true
	}
	return flow{}, false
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
	if strings.HasPrefix(path, "/") {
		return path
	}
	if st.Dir == "" {
		st.fail(unknownDir)
	}
	return fsys.Join(st.Dir, path)
}

const unknownDir = "the working directory depends on how an earlier command ends"
