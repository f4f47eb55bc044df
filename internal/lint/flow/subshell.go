package flow

import (
	"slices"
	"strconv"
	"strings"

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
			in.shell.trapped = in.collect(in.shell.trapped, in.setStatus(st, st == r.ok))
		}
		return in.rebind(&state{facts: st.facts}, slotOutput, in.peek(st, slotOutput))
	})
	if r != (result{}) && !in.shell.outermost {
		in.shell.exits = append(in.shell.exits, r)
	}
}

// collect adds a state to some that will be joined, and joins them early if they are many.
func (in *interpreter) collect(states []*state, st *state) []*state {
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
	defer in.restoreScope(in.scope)
	// A return inside a subshell ends only that, and its locals die with it.
	in.shell, in.loop, in.call = sh, nil, in.call.inSubshell()
	in.exit(body(inner))
	in.runTraps(sh)
	outside := make([]result, len(sh.exits))
	for i, exit := range sh.exits {
		outside[i] = exit.each(func(end *state) *state {
			return in.rebind(&state{st.vars, end.facts}, slotOutput, in.peek(end, slotOutput))
		})
	}
	return in.joinResults(outside...)
}

// parenthesised runs ( ... ). One that ends in a cd, while the script is still where
// it was started, was meant to move the script.
func (in *interpreter) parenthesised(cmd *syntax.Subshell, st *state) result {
	r := in.subshell(st, func(st *state) result { return in.list(cmd.Stmts, st) })
	dir := *in.peek(st, "PWD")
	if len(cmd.Stmts) == 0 || dir.SoleSymbol() == nil || dir.SoleSymbol().Origin != sym.Start {
		return r
	}
	last := cmd.Stmts[len(cmd.Stmts)-1].Cmd
	if either, ok := last.(*syntax.BinaryCmd); ok && either.Op == syntax.OrStmt {
		last = either.X.Cmd
	}
	if call, ok := last.(*syntax.CallExpr); !ok || len(call.Args) == 0 || call.Args[0].Lit() != "cd" {
		return r
	}
	dir = wrongDir(dir, sym.Cause{At: in.at(last.Pos()), Why: "a cd in parentheses ends with them", Unlikely: true})
	return r.each(func(st *state) *state { return in.rebind(st, "PWD", &dir) })
}

// print adds to the standard output, if anything reads it.
func (p *execPath) print(v sym.Value) {
	if p.captured {
		p.set(slotOutput, sym.Concat(p.get(slotOutput), v))
	}
}

// capture runs statements in a subshell whose output ends up in slotOutput.
func (p *execPath) capture(stmts []*syntax.Stmt, substitution bool) result {
	st := p.rebind(p.state(), slotOutput, nil)
	if substitution && p.dialect == "bash" && !p.hasAny(st, slotOption+"inherit_errexit", slotOption+"posix") {
		st = p.rebind(st, slotOption+"errexit", nil)
	}
	defer p.restoreScope(p.scope)
	p.captured = true
	return p.subshell(st, func(st *state) result { return p.list(stmts, st) })
}

// An outcome is one way in which captured statements can end.
type outcome struct {
	output sym.Value
	facts  sym.Facts
	failed bool
}

func (p *execPath) outcome(stmts []*syntax.Stmt, substitution bool) outcome {
	o, ok := sym.Pick(p.Trail, func() (outcomes []outcome) {
		r := p.capture(stmts, substitution)
		for i, st := range []*state{r.ok, r.fail} {
			if st != nil {
				outcomes = append(outcomes, outcome{p.newPath(st, nil).get(slotOutput), st.facts, i == 1})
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
func (p *execPath) output(stmts []*syntax.Stmt) sym.Value {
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
func (p *execPath) substitute(cs *syntax.CmdSubst, spelling string) sym.Value {
	o := p.outcome(cs.Stmts, true)
	p.substitutionFailed = o.failed
	v := p.Resolve(o.output).TrimRight("\n")
	switch {
	case !lacksCause(v):
		return v
	case o.failed:
		return emptyValue(p.at(cs.Pos()), spelling+" may fail, and nothing stops the script then")
	}
	return emptyValue(p.at(cs.Pos()), spelling+" may print nothing")
}

// pipe runs both sides of a pipe, each in a subshell.
func (in *interpreter) pipe(cmd *syntax.BinaryCmd, st *state) result {
	left := in.newPath(st, nil).capture([]*syntax.Stmt{cmd.X}, false)
	right := func(from *state) result {
		if from == nil {
			return result{}
		}
		defer in.restoreScope(in.scope)
		in.stdin, in.stdinIn = stream(in.newPath(from, nil).get(slotOutput)), nil
		in.stdinFrom, in.stdinTo = in.at(cmd.X.Pos()), max(in.redirectionsEnd(cmd.X), in.at(cmd.OpPos))
		from = in.rebind(from, slotOutput, in.peek(st, slotOutput))
		if in.dialect == "zsh" || in.dialect == "ksh" || in.optionAlwaysOn(from, "lastpipe") {
			return in.stmt(cmd.Y, from)
		}
		return in.subshell(from, func(st *state) result { return in.stmt(cmd.Y, st) })
	}
	if !in.optionAlwaysOn(st, "pipefail") {
		return right(in.merge(left))
	}
	return in.joinResults(right(left.ok), result{fail: in.merge(right(left.fail))})
}

// The events that a trap can be set for. All signals count as one.
const (
	onExit   = "EXIT"
	onError  = "ERR"
	onReturn = "RETURN"
	onSignal = "signal"
)

func trapKinds() []string { return []string{onExit, onError, onReturn, onSignal} }

func (p *execPath) trap(c command) result {
	args := c.args
	if len(args) > 0 && args[0].flat() == "--" {
		args = args[1:]
	}
	if len(args) == 0 || args[0].flat() == "-p" || args[0].flat() == "-l" {
		return p.succeed()
	}
	var handler sym.Value
	if len(args) > 1 {
		if args[0].flat() != "-" {
			handler = sym.Lit(strconv.Itoa(len(p.handlers)))
			p.handlers = append(p.handlers, args[0])
		}
		args = args[1:]
	}
	for _, event := range flatTexts(args) {
		switch kind := strings.ToUpper(event); {
		case kind == "0":
			p.set(slotTrap+onExit, handler)
		case slices.Contains(trapKinds(), kind):
			p.set(slotTrap+kind, handler)
		case kind != "DEBUG":
			p.set(slotTrap+onSignal, handler)
		}
	}
	return p.succeed()
}

// runTrap runs a trap, if it is set, and returns the state after it.
func (p *execPath) runTrap(kind string) *state {
	n, ok := p.index(slotTrap + kind)
	if !ok {
		return p.state()
	}
	entry := p.from
	p.set(slotTrap+kind, nil)
	r := p.evaluate(p.handlers[n])
	return p.merge(p.restore(r, entry, slotTrap+kind))
}

// noteInterruptPoint notes that the shell waits for a program here, and so may be interrupted.
func (p *execPath) noteInterruptPoint() {
	if p.hasAny(p.from, slotTrap+onExit, slotTrap+onSignal) {
		p.shell.interrupted = p.collect(p.shell.interrupted, p.state())
	}
}

// runTraps runs the traps of a shell that has ended, in all the states that they may find.
func (in *interpreter) runTraps(sh *shell) {
	defer in.restoreScope(in.scope)
	in.shell, in.tested = &shell{outermost: true}, false
	fire := func(kind string, states []*state) {
		states = slices.DeleteFunc(slices.Clone(states), func(st *state) bool { return !in.hasAny(st, slotTrap+kind) })
		in.explore(in.join(states...), func(p *execPath) result { return result{ok: p.runTrap(kind)} })
	}
	fire(onSignal, sh.interrupted)
	fire(onExit, slices.Concat(sh.trapped, in.shell.trapped, sh.interrupted))
}
