package flow

import (
	"slices"
	"strconv"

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
	defer in.restoreScope(in.scope)
	in.tested = true
	return in.list(stmts, st)
}

func (in *interpreter) stmt(stmt *syntax.Stmt, st *state) result {
	if st == nil || !in.spend(1) {
		return result{}
	}
	defer in.restoreScope(in.scope)
	in.nesting++
	if in.nesting > maxNesting {
		in.spend(maxSteps)
	}
	var r result
	switch {
	case stmt.Background || stmt.Coprocess:
		in.subshell(st, func(st *state) result { return in.redirected(stmt, st) })
		r = result{ok: st}
	case stmt.Negated:
		in.tested = true
		r = in.redirected(stmt, st).not()
	default:
		r = in.redirected(stmt, st)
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
		if stops {
			in.exit(result{fail: after})
			return result{}
		}
		return result{fail: after}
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
	st = in.apply(st, func(p *execPath) {
		p.set(subject, p.word(clause.Word))
		expanded = p.expanded
	})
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
	st = in.apply(st, func(p *execPath) {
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
	})
	if st == nil {
		return result{}
	}
	defer in.restoreScope(in.scope)
	in.captured = in.captured && !writes
	if reads {
		in.stdin, in.stdinIn = *in.peek(st, input), in.loop
		if len(in.stdin) == 0 {
			in.stdin = nil
		}
		in.stdinFrom, in.stdinTo = in.at(stmt.Pos()), in.redirectionsEnd(stmt)
	}
	st = in.rebind(st, input, in.peek(entry, input))
	if stmt.Cmd == nil && reads { // $(<file)
		return in.explore(st, func(p *execPath) result { return p.filter(command{name: "cat"}) })
	}
	if name := savedTo(stmt); name != nil {
		return in.runSavingOutput(stmt.Cmd, name, st)
	}
	return in.command(stmt.Cmd, st)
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

const (
	// rounds is how often a loop of unknown length is followed: once to see its
	// body, and once more to see what one round leaves for the next.
	rounds = 2
	// maxUnrolled is the most words or arguments that get a round each.
	maxUnrolled = 16
)

// A loop collects the states that break and continue jump with.
type loop struct {
	outer             *loop
	broken, continued []*state
}

// inLoop runs a loop, whose steps return the states in which it ends by itself.
func (in *interpreter) inLoop(steps func() []*state) result {
	defer in.restoreScope(in.scope)
	in.loop = &loop{outer: in.loop}
	ended := steps()
	st := in.join(append(ended, in.loop.broken...)...)
	return result{st, st}
}

// iteration runs a loop's body once.
func (in *interpreter) iteration(body []*syntax.Stmt, st *state) *state {
	r := in.list(body, st)
	st = in.join(append(in.loop.continued, r.ok, r.fail)...)
	in.loop.continued = nil
	return st
}

// repeat runs a loop that has a condition.
func (in *interpreter) repeat(st *state, cond func(*state) result, body func(*state) *state) []*state {
	var ended []*state
	for n := 0; st != nil; n++ {
		c := cond(st)
		if c.fail != nil {
			ended = append(ended, c.fail)
		}
		// A loop that shifts through known arguments is followed to their end.
		if n >= rounds && (n >= maxUnrolled || !in.hasKnownArguments(c.ok)) {
			if len(ended)+len(in.loop.broken) == 0 {
				ended = append(ended, c.ok)
			}
			break
		}
		before := in.peek(st, slotArgs)
		st = body(c.ok)
		if st != nil && n > 0 && before == in.peek(st, slotArgs) {
			n = max(n, maxUnrolled)
		}
	}
	return ended
}

func (in *interpreter) hasKnownArguments(st *state) bool {
	if st == nil {
		return false
	}
	args := *in.peek(st, slotArgs)
	return len(args) > 0 && args[0].Kind == sym.Item
}

func (in *interpreter) while(clause *syntax.WhileClause, st *state) result {
	cond := func(st *state) result {
		if clause.Until {
			return in.test(st, clause.Cond...).not()
		}
		return in.test(st, clause.Cond...)
	}
	return in.inLoop(func() []*state {
		return in.repeat(st, cond, func(st *state) *state { return in.widenOptionVariables(st, in.iteration(clause.Do, st), clause.Do) })
	})
}

// widenOptionVariables lets the variables that one round of a loop over options has set vary
// freely. Else no path could have set more options than there are rounds.
func (in *interpreter) widenOptionVariables(before, after *state, body []*syntax.Stmt) *state {
	if after == nil || !slices.ContainsFunc(body, isMultiwayBranch) || in.hasKnownArguments(before) {
		return after
	}
	for slot, v := range after.vars {
		if name := in.names[slot]; v != nil && v != before.at(slot) && isVariable(name) {
			free := v.Uncorrelated()
			after = in.rebind(after, name, &free)
		}
	}
	return after
}

// isMultiwayBranch reports whether a statement picks one of several branches.
func isMultiwayBranch(stmt *syntax.Stmt) bool {
	if cmd, ok := stmt.Cmd.(*syntax.IfClause); ok {
		return cmd.Else != nil && cmd.Else.Else != nil
	}
	_, isCase := stmt.Cmd.(*syntax.CaseClause)
	return isCase
}

func (in *interpreter) forLoop(clause *syntax.ForClause, st *state) result {
	switch head := clause.Loop.(type) {
	case *syntax.WordIter:
		return in.forWords(clause, head, st)
	case *syntax.CStyleLoop:
		evaluate := func(expr syntax.ArithmExpr, st *state) result {
			return in.explore(st, func(p *execPath) result { return p.finish(expr == nil || p.decideTrue(expr)) })
		}
		return in.inLoop(func() []*state {
			return in.repeat(in.merge(evaluate(head.Init, st)),
				func(st *state) result { return evaluate(head.Cond, st) },
				func(st *state) *state { return in.merge(evaluate(head.Post, in.iteration(clause.Do, st))) })
		})
	}
	return result{ok: st}
}

// forWords keeps the word for each round in a variable, so that the body is followed
// once for all the ways in which the words can expand, not once for each.
func (in *interpreter) forWords(clause *syntax.ForClause, head *syntax.WordIter, st *state) result {
	slot := func(n int) string { return "-for " + strconv.Itoa(n) }
	entry, most := st, 0
	st = in.apply(st, func(p *execPath) {
		values := p.loopValues(clause, head)
		for n, v := range values {
			p.set(slot(n), item("", v))
		}
		for n := len(values); p.peek(p.from, slot(n)) != nil; n++ {
			p.set(slot(n), nil) // left by a loop around this one
		}
		most = max(most, len(values))
	})
	if st == nil {
		return result{}
	}
	words := make([]sym.Value, most)
	for n := range words {
		words[n] = *in.peek(st, slot(n))
		st = in.rebind(st, slot(n), in.peek(entry, slot(n)))
	}
	return in.inLoop(func() (ended []*state) {
		for _, word := range words {
			next := in.explore(st, func(p *execPath) result {
				a := p.array(word)
				if len(a.values) > 0 {
					p.set(head.Name.Value, a.values[0])
				}
				return p.finish(len(a.values) > 0)
			})
			ended, st = append(ended, next.fail), in.widenOptionVariables(next.ok, in.iteration(clause.Do, next.ok), clause.Do)
		}
		return append(ended, st)
	})
}

// loopValues returns the value of a for loop's variable in each round.
func (p *execPath) loopValues(clause *syntax.ForClause, head *syntax.WordIter) (values []sym.Value) {
	fields := asListItems(withoutVanished(p.fields(head.Items...)))
	if !head.InPos.IsValid() {
		args := p.array(p.get(slotArgs))
		for _, v := range args.values {
			fields = append(fields, field{value: v})
		}
		if args.open {
			fields = append(fields, field{rest: args.skip + 1})
		}
	}
	for _, f := range fields {
		switch {
		case f.rest > 0:
			if p.forkBool() {
				values = append(values, p.argument(f.rest), p.argument(f.rest+1))
			}
		case !standsForMany(f.value):
			values = append(values, f.value)
		case !p.option("nullglob") || p.forkBool():
			values = append(values, f.value.NextMember(), f.value.NextMember())
		}
	}
	if clause.Select && len(values) > 0 {
		values = append(values, emptyValue(p.at(clause.Pos()), "select leaves it empty after an answer that is not on the menu"))
	}
	if len(values) <= maxUnrolled && !clause.Select {
		return values
	}
	var groups []sym.Value
	size := min(max(maxUnrolled, len(values)/maxUnrolled+1), sym.MaxAlternatives)
	for group := range slices.Chunk(values, size) {
		groups = append(groups, sym.OneOf(group...))
	}
	return groups
}

// breakOrContinue carries out break and continue.
func (p *execPath) breakOrContinue(c command) result {
	l := p.loop
	if l == nil {
		return p.succeed()
	}
	for n := p.countArgument(c); n > 1 && l.outer != nil; n-- {
		l = l.outer
	}
	if c.name == "break" {
		l.broken = p.collect(l.broken, p.state())
	} else {
		l.continued = p.collect(l.continued, p.state())
	}
	return result{}
}

// countArgument returns the number that shift, break and continue take, which is 1 unless known.
func (p *execPath) countArgument(c command) int {
	if len(c.args) > 0 {
		if n, err := strconv.ParseInt(p.text(c.args[0].value), 10, 16); err == nil && n >= 0 {
			return int(n)
		}
	}
	return 1
}
