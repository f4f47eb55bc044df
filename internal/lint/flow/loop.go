package flow

import (
	"strconv"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
)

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
	l := &loop{outer: in.loop}
	return in.within(func(s *scope) { s.loop = l }, func() result {
		ended := steps()
		st := in.join(append(ended, l.broken...)...)
		return result{st, st}
	})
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
		c := in.test(st, clause.Cond...)
		if clause.Until {
			c.ok, c.fail = c.fail, c.ok
		}
		return c
	}
	return in.inLoop(func() []*state {
		return in.repeat(st, cond, func(st *state) *state { return in.widenOptionVariables(st, in.iteration(clause.Do, st), clause.Do) })
	})
}

// widenOptionVariables lets the variables that one round of a loop over options has set vary
// freely. Else no path could have set more options than there are rounds.
func (in *interpreter) widenOptionVariables(before, after *state, body []*syntax.Stmt) *state {
	if after == nil || !hasMultiwayBranch(body) || in.hasKnownArguments(before) {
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

// hasMultiwayBranch reports whether a loop's body picks one of several branches.
func hasMultiwayBranch(body []*syntax.Stmt) bool {
	for _, stmt := range body {
		switch cmd := stmt.Cmd.(type) {
		case *syntax.CaseClause:
			return true
		case *syntax.IfClause:
			if cmd.Else != nil && cmd.Else.Else != nil {
				return true
			}
		}
	}
	return false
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
	st = in.explore(st, func(p *execPath) result {
		values := p.loopValues(clause, head)
		for n, v := range values {
			p.set(slot(n), item("", v))
		}
		for n := len(values); p.peek(p.from, slot(n)) != nil; n++ {
			p.set(slot(n), nil) // left by a loop around this one
		}
		most = max(most, len(values))
		return p.succeed()
	}).ok
	if st == nil {
		return result{}
	}
	words := make([]sym.Value, most)
	for n := range words {
		words[n] = *in.peek(st, slot(n))
	}
	for n := range words {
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
	for size := maxUnrolled; len(values) > 0; values = values[min(size, len(values)):] {
		size = min(max(size, len(values)/maxUnrolled+1), sym.MaxAlternatives)
		groups = append(groups, sym.OneOf(values[:min(size, len(values))]...))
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
