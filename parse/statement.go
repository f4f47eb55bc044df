package parse

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	maxSteps  = 20_000
	maxCode   = 1 << 20   // bytes parsed, with all that sh -c is given
	maxEffort = 5_000_000 // nodes visited and variables copied
)

// A run is what all the shells of one line share.
type run struct {
	commands            []Command
	work                shellword.WorkLimit
	steps, code, effort int
	stopped             bool
	exits               int // how often a shell has ended before its last command
}

// A shell is the context of a statement. It is passed by value, so a change
// lasts for one construct.
type shell struct {
	*run
	source     *shellsyntax.Source
	loop       *loop
	concurrent bool
	tested     bool // a failure here does not trigger set -e
}

// A loop collects the states that leave its body early.
type loop struct{ broke, continued *state }

func (sh shell) exit() outcome {
	sh.exits++
	return outcome{}
}

// abandon ends a shell at something after which nothing is known of it.
func (sh shell) abandon(node syntax.Node, why string) outcome {
	sh.commands = append(sh.commands, Command{Text: sh.source.Text(node), Unknown: why})
	return sh.exit()
}

func (sh shell) list(s *state, stmts []*syntax.Stmt) outcome {
	out := outcome{ok: s}
	for _, stmt := range stmts {
		out = sh.statement(out.after(), stmt)
	}
	return out
}

func (sh shell) statement(s *state, stmt *syntax.Stmt) outcome {
	if s == nil || sh.stopped {
		return outcome{}
	}
	sh.steps, sh.effort = sh.steps+1, sh.effort+len(s.vars)
	switch {
	case sh.steps > maxSteps || sh.effort > maxEffort:
		sh.stopped = true
		return sh.abandon(stmt, "the line is past the limit of "+text.Count(maxSteps)+" steps, or as much work")
	case s.optionsUnknown:
		return sh.abandon(stmt, "the shell's options depend on how an earlier command ends")
	case stmt.Background:
		sh.concurrent = true
		sh.subshell(s, func(sh shell) outcome { return sh.redirected(s, stmt) })
		return outcome{ok: s}
	case stmt.Negated:
		sh.tested = true
		return sh.redirected(s, stmt).not()
	}
	out := sh.redirected(s, stmt)
	_, simple := stmt.Cmd.(*syntax.CallExpr)
	exitsOnFailure := simple && s.errExit && !sh.tested
	if exitsOnFailure && out.failed != nil {
		sh.exit()
		out.failed = nil
	}
	return out
}

// subshell runs body, and keeps nothing of it but whether it can succeed and fail.
func (sh shell) subshell(s *state, body func(shell) outcome) outcome {
	exits := sh.exits
	sh.loop = nil
	out := body(sh)
	if sh.exits != exits || (out.ok == nil) == (out.failed == nil) {
		return either(s)
	}
	return decided(s, out.ok != nil)
}

// compound follows every command but a simple one.
func (sh shell) compound(s *state, cmd syntax.Command) outcome {
	switch cmd := cmd.(type) {
	case *syntax.Block:
		return sh.list(s, cmd.Stmts)
	case *syntax.Subshell:
		return sh.subshell(s, func(sh shell) outcome { return sh.list(s, cmd.Stmts) })
	case *syntax.BinaryCmd:
		return sh.binary(s, cmd)
	case *syntax.IfClause:
		return sh.ifClause(s, cmd)
	case *syntax.ForClause:
		return sh.forClause(s, cmd)
	case *syntax.CaseClause:
		return sh.caseClause(s, cmd)
	case *syntax.TestClause:
		return sh.testClause(s, cmd)
	case *syntax.DeclClause:
		return sh.declaration(s, cmd)
	case *syntax.TimeClause:
		if cmd.Stmt == nil {
			return outcome{ok: s}
		}
		return sh.statement(s, cmd.Stmt)
	case *syntax.WhileClause:
		return sh.abandon(cmd, "how often this loop runs is not known")
	case *syntax.FuncDecl:
		return sh.abandon(cmd, "functions are not followed")
	}
	return sh.abandon(cmd, "this kind of command is not followed")
}

func (sh shell) binary(s *state, cmd *syntax.BinaryCmd) outcome {
	first := sh
	if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
		first.concurrent = true
		first.subshell(s, func(sh shell) outcome { return sh.statement(s, cmd.X) })
		sh.subshell(s, func(sh shell) outcome { return sh.statement(s, cmd.Y) })
		return either(s)
	}
	first.tested = true
	out := first.statement(s, cmd.X)
	if cmd.Op == syntax.AndStmt {
		return sh.statement(out.ok, cmd.Y).or(outcome{failed: out.failed})
	}
	return sh.statement(out.failed, cmd.Y).or(outcome{ok: out.ok})
}

func (sh shell) ifClause(s *state, clause *syntax.IfClause) (out outcome) {
	condition := sh
	condition.tested = true
	// An else is a clause with no condition, which succeeds.
	for ; clause != nil; clause = clause.Else {
		test := condition.list(s, clause.Cond)
		out, s = out.or(sh.list(test.ok, clause.Then)), test.failed
	}
	return out.or(outcome{ok: s})
}

func (sh shell) forClause(s *state, clause *syntax.ForClause) outcome {
	over, ok := clause.Loop.(*syntax.WordIter)
	if !ok || clause.Select || affectsLaterCommands(over.Name.Value) {
		return sh.abandon(clause, "this kind of loop is not followed")
	}
	st := sh.step(s, over)
	st.Text = "for " + st.Text
	items := st.words(over.Items...)
	if !over.InPos.IsValid() {
		items = s.get("@").Values
		if s.get("@").Unknown {
			st.markUnknown("$@ is not known")
		}
	}
	out := st.finish(outcome{ok: st.state})
	sh.loop = new(loop)
	for _, item := range items {
		s = out.after()
		if s == nil {
			break
		}
		sh.loop.continued = nil
		out = sh.list(s.assign(over.Name.Value, item), clause.Do).or(outcome{ok: sh.loop.continued})
	}
	return out.or(outcome{ok: sh.loop.broke})
}

func (sh shell) caseClause(s *state, clause *syntax.CaseClause) outcome {
	st := sh.step(s, clause.Word)
	subject := st.expandOne(clause.Word).Text
	var body []*syntax.Stmt
	for _, item := range clause.Items {
		if item.Op != syntax.Break {
			return sh.abandon(clause, "a case that falls through is not followed")
		}
		if slices.ContainsFunc(item.Patterns, func(word *syntax.Word) bool { return st.matches(subject, word) }) {
			body = item.Stmts
			break
		}
	}
	return sh.list(st.finish(outcome{ok: st.state}).ok, body)
}

func (sh shell) declaration(s *state, decl *syntax.DeclClause) outcome {
	exports := decl.Variant.Value == "export"
	if !exports && (decl.Variant.Value != "declare" || s.POSIX) {
		return sh.abandon(decl, decl.Variant.Value+" is not followed")
	}
	st := sh.step(s, decl)
	// All the values are expanded before the first is assigned.
	var values []string
	for _, a := range decl.Args {
		if a.Name == nil || a.Index != nil || a.Array != nil {
			return sh.abandon(decl, "this form of "+decl.Variant.Value+" is not followed")
		}
		values = append(values, st.value(a))
	}
	for i, a := range decl.Args {
		if !a.Naked {
			// declare reads the text of an array's value a second time.
			if strings.HasPrefix(values[i], "(") {
				st.fail("a value in parentheses is not followed")
			}
			st.set(a.Name.Value, values[i])
		}
		if exports {
			st.state = st.state.export(a.Name.Value)
		}
	}
	return st.finishAssignment()
}

// redirected follows a statement's command together with its redirections.
func (sh shell) redirected(s *state, stmt *syntax.Stmt) (out outcome) {
	call, simple := stmt.Cmd.(*syntax.CallExpr)
	if !simple && stmt.Cmd != nil && len(stmt.Redirs) == 0 {
		return sh.compound(s, stmt.Cmd)
	}
	st := sh.step(s, stmt)
	if stmt.Semicolon.IsValid() {
		st.Text = strings.TrimRight(st.Text[:max(0, len(st.Text)-1)], " \t")
	}
	if simple {
		st.Args = st.words(call.Args...)
	}
	mayFail := false
	for _, r := range stmt.Redirs {
		mayFail = st.redirect(r) || mayFail
	}
	if simple {
		out = st.call(call.Assigns)
	} else {
		out = st.finishAssignment()
		if stmt.Cmd != nil && out.ok != nil {
			out = sh.compound(out.ok, stmt.Cmd)
		}
	}
	if mayFail {
		// The command is then skipped.
		out.failed = join(out.failed, s)
	}
	return out
}

// redirect notes what r writes, and reports whether it might fail.
func (st *step) redirect(r *syntax.Redirect) (mayFail bool) {
	if r.N != nil && strings.HasPrefix(r.N.Value, "{") {
		st.fail("a redirection that sets a variable is not followed")
	}
	if st.state.POSIX && (r.Op == syntax.RdrAll || r.Op == syntax.AppAll) {
		st.fail("&> under sh is not followed")
	}
	before := st.x.Unknown
	st.x.Unknown = ""
	defer func() { st.x.Unknown = before }()
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		st.expandOne(r.Hdoc)
		return false
	case syntax.WordHdoc:
		st.expandOne(r.Word)
		return false
	}
	names := st.words(r.Word)
	switch {
	case r.Op == syntax.RdrIn || r.Op == syntax.DplIn:
		return len(names) != 1 || names[0] != "/dev/null"
	case st.x.Unknown != "":
		st.fail("the file that it writes is not known: " + st.x.Unknown)
	case st.state.POSIX && (len(names) != 1 || len(st.x.Listed) > 0):
		st.fail("this redirection under sh is not followed")
	case len(names) != 1 || names[0] == "":
	case r.Op == syntax.DplOut && strings.Trim(strings.TrimSuffix(names[0], "-"), "0123456789") == "":
		return names[0] != "1" && names[0] != "2"
	case r.Op == syntax.AppOut || r.Op == syntax.AppAll:
		st.Appends = append(st.Appends, st.absolute(names[0]))
	default:
		st.Writes = append(st.Writes, st.absolute(names[0]))
	}
	return len(names) != 1 || names[0] != "/dev/null"
}
