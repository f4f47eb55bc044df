package flow

import (
	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
)

// A shell collects the states in which one process ends.
type shell struct {
	exits []result
	// trapped are the states that the EXIT trap may find, and interrupted those in
	// which a signal could arrive while a trap is set.
	trapped, interrupted []*state
	outermost            bool // nothing comes after it
}

// exit ends the shell. Under set -e every command may, so no more is kept than will be needed.
func (in *interpreter) exit(r result) {
	r = r.each(func(st *state) *state {
		if in.peek(st, slotTrap+onExit) != nil {
			in.shell.trapped = in.gather(in.shell.trapped, in.stamp(st, st == r.ok))
		}
		return in.rebind(&state{facts: st.facts}, slotOutput, in.peek(st, slotOutput))
	})
	if r != (result{}) && !in.shell.outermost {
		in.shell.exits = append(in.shell.exits, r)
	}
}

// gather adds a state to some that will be joined, and joins them early if they are many.
func (in *interpreter) gather(states []*state, st *state) []*state {
	if len(states) == sym.MaxAlternatives {
		states = []*state{in.join(states...)}
	}
	return append(states, st)
}

// subshell runs body in a process of its own. Only its output, its status and
// what was learnt about the world outlive it.
func (in *interpreter) subshell(st *state, body func(*state) result) result {
	if st == nil {
		return result{}
	}
	inner := st
	for _, kind := range trapKinds() {
		inner = in.rebind(inner, slotTrap+kind, nil)
	}
	sh := &shell{outermost: in.shell == nil}
	// A return inside a subshell ends only that, and its locals die with it.
	change := func(s *scope) { s.shell, s.loop, s.call = sh, nil, s.call.inSubshell() }
	return in.within(change, func() result {
		in.exit(body(inner))
		in.runTraps(sh)
		outside := make([]result, len(sh.exits))
		for i, exit := range sh.exits {
			outside[i] = exit.each(func(end *state) *state {
				return in.rebind(&state{st.vars, end.facts}, slotOutput, in.peek(end, slotOutput))
			})
		}
		return in.joinResults(outside...)
	})
}

// parenthesised runs ( ... ). One that ends in a cd, while the script is still where
// it was started, was meant to move the script.
func (in *interpreter) parenthesised(cmd *syntax.Subshell, st *state) result {
	r := in.subshell(st, func(st *state) result { return in.list(cmd.Stmts, st) })
	dir := *in.peek(st, "PWD")
	if len(cmd.Stmts) == 0 || dir.Lone() == nil || dir.Lone().Origin != sym.Start {
		return r
	}
	last := cmd.Stmts[len(cmd.Stmts)-1].Cmd
	if either, ok := last.(*syntax.BinaryCmd); ok && either.Op == syntax.OrStmt {
		last = either.X.Cmd
	}
	if call, ok := last.(*syntax.CallExpr); !ok || len(call.Args) == 0 || call.Args[0].Lit() != "cd" {
		return r
	}
	dir = sym.Concat(dir, sym.Mark(sym.Astray, sym.Cause{At: in.at(last.Pos()), Why: "a cd in parentheses ends with them", Unlikely: true}))
	return r.each(func(st *state) *state { return in.rebind(st, "PWD", &dir) })
}

// print adds to the standard output, if anything reads it.
func (p *path) print(v sym.Value) {
	if p.captured {
		p.set(slotOutput, sym.Concat(p.get(slotOutput), v))
	}
}

// capture runs statements in a subshell whose output ends up in slotOutput.
func (p *path) capture(stmts []*syntax.Stmt, substitution bool) result {
	st := p.rebind(p.state(), slotOutput, nil)
	if substitution && p.dialect == "bash" && !p.hasAny(st, slotOption+"inherit_errexit", slotOption+"posix") {
		st = p.rebind(st, slotOption+"errexit", nil)
	}
	return p.within(func(s *scope) { s.captured = true }, func() result {
		return p.subshell(st, func(st *state) result { return p.list(stmts, st) })
	})
}

// An outcome is one way in which captured statements can end.
type outcome struct {
	output sym.Value
	facts  sym.Facts
	failed bool
}

func (p *path) outcome(stmts []*syntax.Stmt, substitution bool) outcome {
	o, ok := sym.Pick(p.Trail, func() (outcomes []outcome) {
		r := p.capture(stmts, substitution)
		for i, st := range []*state{r.ok, r.fail} {
			if st != nil {
				outcomes = append(outcomes, outcome{p.path(st, nil).get(slotOutput), st.facts, i == 1})
			}
		}
		return outcomes
	})
	if ok {
		p.Facts = o.facts
	} else {
		p.Impossible = true
	}
	return o
}

// output returns what statements print, as for <(...).
func (p *path) output(stmts []*syntax.Stmt) sym.Value {
	return stream(p.outcome(stmts, false).output)
}

// stream returns output as input, where no pieces at all would mean that it is not known.
func stream(output sym.Value) sym.Value {
	if len(output) == 0 {
		return sym.Lit("")
	}
	return output
}

// substitute expands $(...).
func (p *path) substitute(cs *syntax.CmdSubst, spelling string) sym.Value {
	o := p.outcome(cs.Stmts, true)
	p.substitutionFailed = o.failed
	v := p.Resolve(o.output).TrimRight("\n")
	if !lacksCause(v) {
		return v
	}
	if o.failed {
		return blank(p.at(cs.Pos()), spelling+" may fail, and nothing stops the script then")
	}
	return blank(p.at(cs.Pos()), spelling+" may print nothing")
}

// pipe runs both sides of a pipe, each in a subshell.
func (in *interpreter) pipe(cmd *syntax.BinaryCmd, st *state) result {
	start := in.path(st, nil)
	left := start.capture([]*syntax.Stmt{cmd.X}, false)
	right := func(from *state) result {
		if from == nil {
			return result{}
		}
		stdin := stream(in.path(from, nil).get(slotOutput))
		from = in.rebind(from, slotOutput, in.peek(st, slotOutput))
		return in.within(func(s *scope) {
			s.stdin, s.stdinIn, s.stdinFrom, s.stdinTo = stdin, nil, in.at(cmd.X.Pos()), max(in.extent(cmd.X), in.at(cmd.OpPos))
		}, func() result {
			if in.dialect == "zsh" || in.dialect == "ksh" || in.surely(from, "lastpipe") {
				return in.stmt(cmd.Y, from)
			}
			return in.subshell(from, func(st *state) result { return in.stmt(cmd.Y, st) })
		})
	}
	if !in.surely(st, "pipefail") {
		return right(in.merge(left))
	}
	return in.joinResults(right(left.ok), result{fail: in.merge(right(left.fail))})
}
