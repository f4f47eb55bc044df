package flow

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
)

// A function is one definition in the script.
type function struct {
	decl     *syntax.FuncDecl
	unit     *unit
	running  int
	called   bool
	exported bool
}

// A call is one run of a function. Its methods accept nil, for code outside any.
type call struct {
	at                int
	locals            []string
	succeeded, failed []*state // at each return
	// subshell reports that a subshell has begun since the call.
	subshell bool
}

func (c *call) site() int {
	if c == nil {
		return -1
	}
	return c.at
}

func (c *call) inSubshell() *call {
	if c == nil {
		return nil
	}
	return &call{at: c.at, subshell: true}
}

// makeLocal reports whether a declaration makes a new variable.
func (c *call) makeLocal(name string) bool {
	if c != nil && !slices.Contains(c.locals, name) {
		c.locals = append(c.locals, name)
	}
	return c != nil
}

func (in *interpreter) define(decl *syntax.FuncDecl, st *state) *state {
	if decl.Name == nil {
		return st
	}
	in.spend(len(in.functions) / 256)
	n := slices.IndexFunc(in.functions, func(f *function) bool { return f.decl == decl })
	if n < 0 {
		n, in.functions = len(in.functions), append(in.functions, &function{decl: decl, unit: in.unit})
	}
	index := sym.Lit(strconv.Itoa(n))
	return in.rebind(st, slotFunction+decl.Name.Value, &index)
}

func (p *path) function(name string) *function {
	if n, ok := p.index(slotFunction + name); ok {
		return p.functions[n]
	}
	return nil
}

func (p *path) exportFunction(name string) {
	if f := p.function(name); f != nil {
		f.exported = true
	}
}

func (p *path) invoke(f *function, at int, args array) result {
	if f.running >= maxRecursion || p.depth >= maxCallDepth {
		return p.tooDeep(f.running > 0)
	}
	key := visit{f, at, args.value().Flat()}
	if s := p.summaries[key]; s.suffices(p.work) {
		return p.recall(s)
	}
	entry, spent := p.from, p.work.spent
	p.set(slotArgs, args.value())
	c := &call{at: at}
	f.called, f.running, p.depth = true, f.running+1, p.depth+1
	r := p.within(func(s *scope) { s.call, s.loop, s.unit = c, nil, f.unit }, func() result {
		end := p.stmt(f.decl.Body, p.state())
		return result{p.join(append(c.succeeded, end.ok)...), p.join(append(c.failed, end.fail)...)}.each(func(st *state) *state {
			if p.peek(st, slotTrap+onReturn) == p.peek(entry, slotTrap+onReturn) {
				return st
			}
			return p.explore(st, func(q *path) result { return result{ok: q.fire(onReturn)} }).ok
		})
	})
	f.running, p.depth = f.running-1, p.depth-1
	r = p.restore(r, entry, append(c.locals, slotArgs)...)
	p.summarise(key, entry, r, p.work.spent-spent)
	return r
}

// tooDeep stands in for a call that is not followed. If it is recursive, its body
// has been seen already; if not, something would go unchecked.
func (p *path) tooDeep(recursive bool) result {
	if !recursive {
		p.spend(maxSteps)
	}
	p.print(anyString("..."))
	return p.either()
}

// callTheUncalled follows the functions that only code we cannot see would call:
// those of a library, exported ones, and those that a computed name may select.
func (in *interpreter) callTheUncalled(end result) {
	st := in.dispatcher
	if st == nil {
		st = in.merge(end)
	}
	// A helper is best judged by the arguments that its callers pass, and is usually defined first.
	for _, f := range slices.Backward(slices.Clone(in.functions)) {
		reachable := in.survey.library || in.dispatcher != nil || f.exported
		if reachable && !f.called {
			in.explore(st, func(p *path) result { return p.invoke(f, -1, array{open: true}) })
		}
	}
}

// leave carries out return and exit.
func (p *path) leave(c command) result {
	status := p.get(slotStatus)
	if len(c.args) > 0 {
		status = c.args[0].value
	}
	var r result
	status = p.Resolve(status)
	if status.Len() == 0 || status.Lone() != nil && !atLeast(status, 1) {
		r = p.either()
	} else {
		r = p.finish(strings.Trim(status.Flat(), "0") == "")
	}
	switch {
	case c.name == "exit" || p.call != nil && p.call.subshell:
		p.exit(r)
	case p.call != nil:
		p.call.succeeded, p.call.failed = p.gather(p.call.succeeded, r.ok), p.gather(p.call.failed, r.fail)
	case p.dialect == "bash" && !p.survey.library:
		// Outside a function bash complains and carries on.
		return p.fail()
	default:
		p.exit(r)
	}
	return result{}
}
