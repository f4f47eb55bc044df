package flow

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

// list runs statements one after another.
func (in *interpreter) list(stmts []*syntax.Stmt, st *state) result {
	r := result{ok: st}
	for _, stmt := range stmts {
		r = in.stmt(stmt, in.merge(r))
	}
	return r
}

// test runs statements whose status is tested, so that set -e does not apply in them.
func (in *interpreter) test(st *state, stmts ...*syntax.Stmt) result {
	return in.within(func(s *scope) { s.tested = true }, func() result { return in.list(stmts, st) })
}

func (in *interpreter) stmt(stmt *syntax.Stmt, st *state) result {
	if st == nil || !in.spend(1) {
		return result{}
	}
	in.nesting++
	if in.nesting > maxNesting {
		in.spend(maxSteps)
	}
	defer func() { in.nesting-- }()
	run := func(st *state) result { return in.redirected(stmt, st) }
	var r result
	switch {
	case stmt.Background || stmt.Coprocess:
		in.subshell(st, run)
		r = result{ok: st}
	case stmt.Negated:
		r = in.within(func(s *scope) { s.tested = true }, func() result { return run(st) })
		r.ok, r.fail = r.fail, r.ok
	default:
		r = run(st)
		if triggersErrExit(stmt.Cmd) {
			r.fail = in.errExit(r.fail)
		}
	}
	if !in.prescan.usesStatus {
		return r
	}
	return result{in.setStatus(r.ok, true), in.setStatus(r.fail, false)}
}

// setStatus sets $?.
func (in *interpreter) setStatus(st *state, ok bool) *state {
	status := sym.Lit("0")
	if !ok {
		status = number(true)
	}
	return in.rebind(st, slotStatus, &status)
}

// triggersErrExit reports whether set -e looks at a command's own status. In the
// other commands it has already looked at the parts.
func triggersErrExit(cmd syntax.Command) bool {
	switch cmd := cmd.(type) {
	case *syntax.CallExpr, *syntax.Subshell, *syntax.TestClause, *syntax.ArithmCmd, *syntax.LetClause:
		return true
	case *syntax.BinaryCmd:
		return cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll
	}
	return false
}

// errExit returns what is left of a failure once set -e and the ERR trap have seen it.
func (in *interpreter) errExit(failed *state) *state {
	if in.tested || !in.hasAny(failed, slotOption+"errexit", slotTrap+onError) {
		return failed
	}
	return in.explore(failed, func(p *execPath) result {
		stops := p.option("errexit")
		after := p.state()
		if p.call == nil || stops || p.option("errtrace") {
			after = p.runTrap(onError)
		}
		if !stops {
			return result{fail: after}
		}
		in.exit(result{fail: after})
		return result{}
	}).fail
}

func (in *interpreter) command(cmd syntax.Command, st *state) result {
	switch cmd := cmd.(type) {
	case *syntax.CallExpr:
		return in.explore(st, func(p *execPath) result { return p.simple(cmd) })
	case *syntax.DeclClause:
		return in.explore(st, func(p *execPath) result { return p.declare(cmd.Variant.Value, cmd.Args) })
	case *syntax.TestClause:
		return in.conditional(cmd.X, st)
	case *syntax.ArithmCmd:
		return in.explore(st, func(p *execPath) result { return p.finish(p.decideTrue(cmd.X)) })
	case *syntax.LetClause:
		return in.explore(st, func(p *execPath) result {
			for _, expr := range cmd.Exprs {
				p.arithmetic(expr)
			}
			return p.either()
		})
	case *syntax.Block:
		return in.list(cmd.Stmts, st)
	case *syntax.Subshell:
		return in.parenthesised(cmd, st)
	case *syntax.BinaryCmd:
		return in.binary(cmd, st)
	case *syntax.IfClause:
		return in.branch(cmd, st)
	case *syntax.CaseClause:
		return in.cases(cmd, st)
	case *syntax.WhileClause:
		return in.while(cmd, st)
	case *syntax.ForClause:
		return in.forLoop(cmd, st)
	case *syntax.FuncDecl:
		return result{ok: in.define(cmd, st)}
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			return in.stmt(cmd.Stmt, st)
		}
	case *syntax.CoprocClause:
		in.subshell(st, func(st *state) result { return in.stmt(cmd.Stmt, st) })
	}
	return result{ok: st}
}

func (in *interpreter) binary(cmd *syntax.BinaryCmd, st *state) result {
	switch cmd.Op {
	case syntax.AndStmt:
		left := in.test(st, cmd.X)
		return in.joinResults(in.stmt(cmd.Y, left.ok), result{fail: left.fail})
	case syntax.OrStmt:
		left := in.test(st, cmd.X)
		return in.joinResults(result{ok: left.ok}, in.stmt(cmd.Y, left.fail))
	}
	return in.pipe(cmd, st)
}

func (in *interpreter) branch(clause *syntax.IfClause, st *state) result {
	var results []result
	for ; clause != nil && st != nil; clause = clause.Else {
		cond := in.test(st, clause.Cond...) // an else has none, and so succeeds
		results, st = append(results, in.list(clause.Then, cond.ok)), cond.fail
	}
	return in.joinResults(append(results, result{ok: st})...)
}

func (in *interpreter) cases(clause *syntax.CaseClause, st *state) result {
	// The subject goes into a variable, so that it is expanded once and matched many times.
	const subject = "-case"
	entry := st
	var expanded []string
	st = in.explore(st, func(p *execPath) result {
		p.set(subject, p.word(clause.Word))
		expanded = p.expanded
		return p.succeed()
	}).ok
	var results []result
	var fallen *state
	for _, item := range clause.Items {
		matched := []*state{fallen}
		for _, w := range item.Patterns {
			r := in.explore(st, func(p *execPath) result {
				p.expanded = slices.Concat(expanded, []string{subject})
				return p.finishTest(p.decideMatch(p.get(subject), w))
			})
			matched, st = append(matched, r.ok), r.fail
		}
		r := in.list(item.Stmts, in.join(matched...))
		fallen = nil
		switch item.Op {
		case syntax.Break:
			results = append(results, in.restore(r, entry, subject))
		case syntax.Fallthrough:
			fallen = in.merge(r)
		default:
			st = in.join(st, r.ok, r.fail)
		}
	}
	return in.joinResults(append(results, in.restore(result{ok: in.join(st, fallen)}, entry, subject))...)
}

// redirected runs a statement with its input and output where its redirections put them.
func (in *interpreter) redirected(stmt *syntax.Stmt, st *state) result {
	if len(stmt.Redirs) == 0 {
		return in.command(stmt.Cmd, st)
	}
	const input = "-stdin"
	entry, reads, writes := st, slices.ContainsFunc(stmt.Redirs, isInput), slices.ContainsFunc(stmt.Redirs, isOutput)
	st = in.explore(st, func(p *execPath) result {
		for _, r := range stmt.Redirs {
			switch {
			case isInput(r):
				p.set(input, p.input(r))
			case p.writes && isOutput(r):
				p.forget(slotFile + p.keyOf(p.word(r.Word)))
			default:
				p.expandForEffects(r.Word, r.Hdoc)
			}
		}
		return p.succeed()
	}).ok
	if st == nil {
		return result{}
	}
	return in.within(func(s *scope) {
		s.captured = s.captured && !writes
		if reads {
			s.stdin, s.stdinIn = *in.peek(st, input), s.loop
			if len(s.stdin) == 0 {
				s.stdin = nil
			}
			s.stdinFrom, s.stdinTo = in.at(stmt.Pos()), in.redirectionsEnd(stmt)
		}
	}, func() result {
		st = in.rebind(st, input, in.peek(entry, input))
		if stmt.Cmd == nil && reads { // $(<file)
			return in.explore(st, func(p *execPath) result { return p.filter(command{name: "cat"}) })
		}
		if name := savedTo(stmt); name != nil {
			return in.runSavingOutput(name, st, func(st *state) result { return in.command(stmt.Cmd, st) })
		}
		return in.command(stmt.Cmd, st)
	})
}

// redirectionsEnd returns where a statement's redirections end, here-documents included.
func (in *interpreter) redirectionsEnd(stmt *syntax.Stmt) (end int) {
	for _, r := range stmt.Redirs {
		end = max(end, in.at(r.End()))
	}
	return end
}

func isInput(r *syntax.Redirect) bool {
	return slices.Contains([]syntax.RedirOperator{syntax.RdrIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc}, r.Op)
}

func isOutput(r *syntax.Redirect) bool {
	ofStdout := r.N == nil || r.N.Value == "1"
	return ofStdout && !isInput(r) && r.Op != syntax.DplIn
}

// input returns what a redirection supplies, or nil if that is not known.
func (p *execPath) input(r *syntax.Redirect) sym.Value {
	switch {
	case r.Op == syntax.WordHdoc:
		return sym.Concat(p.word(r.Word), sym.Lit("\n"))
	case r.Op != syntax.RdrIn && r.Hdoc == nil:
		return sym.Lit("")
	case r.Op != syntax.RdrIn && (r.Word.Lit() == "" || r.Word.Lit()[0] == '\\'):
		return joinSegments(p.addText(nil, joinedText(r.Hdoc.Parts), int(r.Hdoc.Pos().Offset()), true))
	case r.Op != syntax.RdrIn:
		return joinSegments(p.segments(nil, r.Hdoc.Parts, shellword.HereDocument))
	}
	if process, ok := r.Word.Parts[0].(*syntax.ProcSubst); ok {
		return p.output(process.Stmts)
	}
	name := p.word(r.Word)
	p.noteUse(name)
	return p.contentsOf(name)
}
