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

// makeLocal makes a variable local to the call, and reports false outside any.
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

func (p *execPath) function(name string) *function {
	if n, ok := p.index(slotFunction + name); ok {
		return p.functions[n]
	}
	return nil
}

func (p *execPath) invoke(f *function, at int, args array) result {
	if f.running >= maxRecursion || p.depth >= maxCallDepth {
		return p.tooDeep(f.running > 0)
	}
	key := callKey{f, at, args.value().Flat()}
	if s := p.summaries[key]; s != nil && p.work.spent > exactSteps {
		return p.applySummary(s)
	}
	entry, spent := p.from, p.work.spent
	p.set(slotArgs, args.value())
	c := &call{at: at}
	defer p.restoreScope(p.scope)
	p.call, p.loop, p.unit, p.depth = c, nil, f.unit, p.depth+1
	f.called, f.running = true, f.running+1
	end := p.stmt(f.decl.Body, p.state())
	r := result{p.join(append(c.succeeded, end.ok)...), p.join(append(c.failed, end.fail)...)}.each(func(st *state) *state {
		if p.peek(st, slotTrap+onReturn) == p.peek(entry, slotTrap+onReturn) {
			return st
		}
		return p.explore(st, func(q *execPath) result { return result{ok: q.runTrap(onReturn)} }).ok
	})
	f.running--
	r = p.restore(r, entry, append(c.locals, slotArgs)...)
	p.summarise(key, entry, r, p.work.spent-spent)
	return r
}

// tooDeep stands in for a call that is not followed. If it is recursive, its body
// has been seen already; if not, something would go unchecked.
func (p *execPath) tooDeep(recursive bool) result {
	if !recursive {
		p.spend(maxSteps)
	}
	p.print(anyString("..."))
	return p.either()
}

// callUnusedFunctions follows the functions that only code we cannot see would call:
// those of a library, exported ones, and those that a computed name may select.
func (in *interpreter) callUnusedFunctions(end result) {
	st := in.dispatcher
	if st == nil {
		st = in.merge(end)
	}
	// A helper is best judged by the arguments that its callers pass, and is usually defined first.
	for _, f := range slices.Backward(slices.Clone(in.functions)) {
		reachable := in.prescan.library || in.dispatcher != nil || f.exported
		if reachable && !f.called {
			in.explore(st, func(p *execPath) result { return p.invoke(f, -1, array{open: true}) })
		}
	}
}

// exitOrReturn carries out return and exit.
func (p *execPath) exitOrReturn(c command) result {
	status := p.get(slotStatus)
	if len(c.args) > 0 {
		status = c.args[0].value
	}
	status = p.Resolve(status)
	r := p.either()
	if unknown := status.Len() == 0 || status.SoleSymbol() != nil && !atLeast(status, 1); !unknown {
		r = p.finish(strings.Trim(status.Flat(), "0") == "")
	}
	// Outside a function bash complains of a return, and carries on.
	carriesOn := p.call == nil && p.dialect == "bash" && !p.prescan.library
	switch returns := c.name == "return"; {
	case returns && p.call != nil && !p.call.subshell:
		p.call.succeeded, p.call.failed = p.collect(p.call.succeeded, r.ok), p.collect(p.call.failed, r.fail)
	case returns && carriesOn:
		return p.fail()
	default:
		p.exit(r)
	}
	return result{}
}

// Following every call anew takes time exponential in the depth of the calls. So once a
// script has proved large, a costly call that has been followed is replaced by its summary.
const (
	exactSteps = 100_000 // until this much work is done, every call is followed
	cheapCall  = 500     // calls up to this cost, such as those of guards, always are
)

// A callKey is a call of a function from one place, with the same known text in its arguments.
type callKey struct {
	function *function
	at       int
	args     string
}

// A summary is what such a call was seen to do. A cheap call gets none.
type summary struct {
	succeeds, fails bool
	assigns         []string
}

func (in *interpreter) summarise(key callKey, entry *state, r result, cost int) {
	if cost <= cheapCall {
		return
	}
	s := &summary{succeeds: r.ok != nil, fails: r.fail != nil}
	for _, st := range []*state{r.ok, r.fail} {
		for slot := 0; st != nil && slot < len(st.vars); slot++ {
			name := in.names[slot]
			ordinary := isVariable(name) && name != "PWD" && name != "IFS"
			if ordinary && st.vars[slot] != entry.at(slot) {
				s.assigns = append(s.assigns, name)
			}
		}
	}
	slices.Sort(s.assigns)
	s.assigns = slices.Compact(s.assigns)
	in.summaries[key] = s
}

// applySummary gives what the call assigns harmless values, so that the shortcut raises no false alarm.
func (p *execPath) applySummary(s *summary) (r result) {
	p.spend(len(s.assigns))
	for _, name := range s.assigns {
		p.set(name, anyString("$"+name))
	}
	p.print(anyString("..."))
	if s.succeeds {
		r.ok = p.state()
	}
	if s.fails {
		r.fail = p.state()
	}
	return r
}
