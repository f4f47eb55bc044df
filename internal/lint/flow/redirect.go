package flow

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

// redirected runs a statement with its input and output where its redirections put them.
func (in *interpreter) redirected(stmt *syntax.Stmt, st *state) result {
	if len(stmt.Redirs) == 0 {
		return in.command(stmt.Cmd, st)
	}
	const input = "-stdin"
	entry, reads, writes := st, slices.ContainsFunc(stmt.Redirs, isInput), slices.ContainsFunc(stmt.Redirs, isOutput)
	st = in.explore(st, func(p *path) result {
		for _, r := range stmt.Redirs {
			switch {
			case isInput(r):
				p.set(input, p.input(r))
			case p.writes && isOutput(r):
				p.forget(slotFile + p.keyOf(p.word(r.Word)))
			default:
				p.effects(r.Word, r.Hdoc)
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
			s.stdinFrom, s.stdinTo = in.at(stmt.Pos()), in.extent(stmt)
		}
	}, func() result {
		st = in.rebind(st, input, in.peek(entry, input))
		if stmt.Cmd == nil && reads { // $(<file)
			return in.explore(st, func(p *path) result { return p.filter(command{name: "cat"}) })
		}
		if name := savedTo(stmt); name != nil {
			return in.saving(name, st, func(st *state) result { return in.command(stmt.Cmd, st) })
		}
		return in.command(stmt.Cmd, st)
	})
}

// extent returns where a statement's redirections end, here-documents included.
func (in *interpreter) extent(stmt *syntax.Stmt) (end int) {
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
func (p *path) input(r *syntax.Redirect) sym.Value {
	switch {
	case r.Op == syntax.WordHdoc:
		return sym.Concat(p.word(r.Word), sym.Lit("\n"))
	case r.Op != syntax.RdrIn && r.Hdoc == nil:
		return sym.Lit("")
	case r.Op != syntax.RdrIn && (r.Word.Lit() == "" || r.Word.Lit()[0] == '\\'):
		return joinSegments(p.written(nil, joinedText(r.Hdoc.Parts), int(r.Hdoc.Pos().Offset()), true))
	case r.Op != syntax.RdrIn:
		return joinSegments(p.segments(nil, r.Hdoc.Parts, shellword.HereDocument))
	}
	if process, ok := r.Word.Parts[0].(*syntax.ProcSubst); ok {
		return p.output(process.Stmts)
	}
	name := p.word(r.Word)
	p.used(name)
	return p.contentsOf(name)
}
