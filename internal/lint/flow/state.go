package flow

import (
	"slices"
	"strconv"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

// All of a shell's state is kept in variables, so that one join serves for it all.
// These have names that no script can assign.
const (
	slotArgs     = "@"
	slotStatus   = "?"
	slotOutput   = ">"
	slotDirs     = "-dirs"
	slotOption   = "-o "  // and its long name
	slotFunction = "-f "  // and its name; the value is an index in interpreter.functions
	slotAlias    = "-a "  // and its name
	slotTrap     = "-t "  // and one of trapKinds; the value is an index in interpreter.handlers
	slotMoved    = "-mv " // and a destination; the value is what was last moved there
)

// isVariable reports whether a slot is one that a script can name.
func isVariable(slot string) bool { return shellword.IsNameRune(rune(slot[0])) }

// A state is all that is known at one point. It never changes. Nil means "not reached".
type state struct {
	vars  []*sym.Value // nil where the script has assigned nothing
	facts sym.Facts
}

// A result holds the states after a statement has succeeded and after it has failed.
type result struct{ ok, fail *state }

func (st *state) at(slot int) *sym.Value {
	if slot < len(st.vars) {
		return st.vars[slot]
	}
	return nil
}

func (in *interpreter) slot(name string) int {
	slot, ok := in.slots[name]
	if !ok {
		slot = len(in.names)
		in.slots[name], in.names = slot, append(in.names, name)
	}
	return slot
}

// peek returns what the script has assigned to a variable, or nil.
func (in *interpreter) peek(st *state, name string) *sym.Value {
	if slot, ok := in.slots[name]; ok {
		return st.at(slot)
	}
	return nil
}

// hasAny reports whether the script has assigned one of the slots.
func (in *interpreter) hasAny(st *state, names ...string) bool {
	return st != nil && slices.ContainsFunc(names, func(name string) bool { return in.peek(st, name) != nil })
}

// rebind returns the state with one variable replaced.
func (in *interpreter) rebind(st *state, name string, v *sym.Value) *state {
	if st == nil || in.peek(st, name) == v {
		return st
	}
	slot := in.slot(name)
	vars := make([]*sym.Value, max(len(st.vars), slot+1))
	copy(vars, st.vars)
	vars[slot] = v
	in.spend(len(vars) / 64)
	return &state{vars, st.facts}
}

// restore gives the named variables the values that they have in from.
func (in *interpreter) restore(r result, from *state, names ...string) result {
	return r.each(func(st *state) *state {
		for _, name := range names {
			st = in.rebind(st, name, in.peek(from, name))
		}
		return st
	})
}

func (r result) not() result { return result{r.fail, r.ok} }

// each changes the states that are reached.
func (r result) each(change func(*state) *state) (out result) {
	if r.ok != nil {
		out.ok = change(r.ok)
	}
	if r.fail == r.ok {
		out.fail = out.ok
	} else if r.fail != nil {
		out.fail = change(r.fail)
	}
	return out
}

// merge returns the state after a statement whose status nothing tests.
func (in *interpreter) merge(r result) *state { return in.join(r.ok, r.fail) }

// joinResults joins successes with successes, and failures with failures.
func (in *interpreter) joinResults(results ...result) result {
	if len(results) == 1 {
		return results[0]
	}
	oks, fails := make([]*state, len(results)), make([]*state, len(results))
	for i, r := range results {
		oks[i], fails[i] = r.ok, r.fail
	}
	ok := in.join(oks...)
	if slices.Equal(oks, fails) {
		return result{ok, ok}
	}
	return result{ok, in.join(fails...)}
}

// join returns one state that covers all the given ones.
func (in *interpreter) join(all ...*state) *state {
	states := make([]*state, 0, len(all))
	for _, st := range all {
		if st == nil || slices.Contains(states, st) {
			continue
		}
		if len(states) == sym.MaxAlternatives {
			states = append(states[:0], in.join(states...))
		}
		states = append(states, st)
	}
	switch {
	case len(states) == 0:
		return nil
	case len(states) == 1 || !in.spend(0):
		return states[0]
	}
	m := stateJoin{in: in, states: states, common: states[0].facts}
	longest := states[0].vars
	for _, st := range states[1:] {
		m.common = m.common.Common(st.facts)
		if len(st.vars) > len(longest) {
			longest = st.vars
		}
		in.spend(1 + len(st.vars)/64 + len(st.facts)/32)
	}
	size := 0
	for _, st := range states {
		m.own = append(m.own, st.facts.Minus(m.common).Truncated())
		size += len(m.own[len(m.own)-1])
	}
	in.spend(size)
	facts := m.common.Either(m.own)
	vars, copied := longest, false
	for slot, v := range longest {
		if !slices.ContainsFunc(states, func(st *state) bool { return st.at(slot) != v }) {
			continue
		}
		if !copied {
			vars, copied = slices.Clone(vars), true
		}
		vars[slot] = m.variable(slot)
	}
	return &state{vars, facts}
}

// A stateJoin is the joining of several states.
type stateJoin struct {
	in     *interpreter
	states []*state
	common sym.Facts
	own    []sym.Facts // each state's facts beyond the common ones
	// which says which state was reached, and so ties together the variables that differ.
	which *sym.Symbol
}

func (m *stateJoin) variable(slot int) *sym.Value {
	if m.which == nil {
		m.which = sym.NewSwitch(len(m.states))
		for i, own := range m.own {
			m.own[i] = own.Only(m.which, i)
		}
	}
	var alternatives []sym.Alternative
	for i, st := range m.states {
		var v sym.Value
		if assigned := st.at(slot); assigned != nil {
			v = *assigned
		} else {
			v = m.in.valueIfUnassigned(m.in.names[slot], st.facts)
		}
		if same := slices.IndexFunc(alternatives, func(a sym.Alternative) bool { return a.Value.Equal(v) }); same >= 0 {
			alternatives[same].Given = alternatives[same].Given.Common(m.own[i])
		} else {
			alternatives = append(alternatives, sym.Alternative{Value: v, Given: m.own[i]})
		}
		m.in.spend(1 + len(v)/16 + len(m.own[i])/8 + len(alternatives)/8)
	}
	joined := m.in.bounded(sym.Choose(alternatives), m.common)
	return &joined
}

func (in *interpreter) bounded(v sym.Value, facts sym.Facts) sym.Value {
	v, work := v.Bounded(facts)
	in.spend(work)
	return v
}

// An execPath is one way through one command. Code that has one sees one value
// for each variable and one answer to each question; explore repeats it for the rest.
type execPath struct {
	*interpreter
	sym.Resolver
	from *state // the variables so far; the facts are the Resolver's
	// aborted reports that the shell has given up, as after a failed ${x:?}.
	aborted bool
	// substitutionFailed is the status of the last command substitution.
	substitutionFailed bool
	expanded           []string // the variables that the command has read
}

func (in *interpreter) newPath(st *state, trail *sym.Trail) *execPath {
	return &execPath{interpreter: in, Resolver: sym.Resolver{Trail: trail, Facts: st.facts}, from: st}
}

// explore runs step along every path from st, and joins the results.
func (in *interpreter) explore(st *state, step func(*execPath) result) result {
	if st == nil {
		return result{}
	}
	var results []result
	sym.Explore(maxTrails, func(trail *sym.Trail) bool {
		p := in.newPath(st, trail)
		if r := step(p); p.live() {
			results = append(results, r)
		}
		return in.spend(1 + p.Work + len(p.Facts)/64)
	})
	return in.joinResults(results...)
}

// apply is explore for a step that has no status.
func (in *interpreter) apply(st *state, step func(*execPath)) *state {
	return in.explore(st, func(p *execPath) result {
		step(p)
		return p.succeed()
	}).ok
}

// exploreSeparately explores from here for the sake of what gets reported, and leaves p as it is.
// It keeps the values of one operand from multiplying those of the next.
func (p *execPath) exploreSeparately(look func(*execPath)) {
	p.explore(p.state(), func(q *execPath) result {
		look(q)
		return result{}
	})
}

func (p *execPath) live() bool { return !p.aborted && !p.Impossible }

// state returns the state that the path has reached, or nil if it has ended.
func (p *execPath) state() *state {
	if !p.live() {
		return nil
	}
	if len(p.Facts) != len(p.from.facts) || len(p.Facts) > 0 && &p.Facts[0] != &p.from.facts[0] {
		p.from = &state{p.from.vars, p.Facts}
	}
	return p.from
}

func (p *execPath) succeed() result { return result{ok: p.state()} }
func (p *execPath) fail() result    { return result{fail: p.state()} }
func (p *execPath) either() result  { return result{p.state(), p.state()} }

func (p *execPath) finish(ok bool) result {
	if ok {
		return p.succeed()
	}
	return p.fail()
}

// finishTest ends a test. It writes what the test has shown into the variables that it read,
// where that is safer than in the facts, which a join may have to thin out.
func (p *execPath) finishTest(ok bool) result {
	for _, name := range p.expanded {
		if v := p.peek(p.from, name); v != nil && p.live() {
			if narrowed, changed := v.Narrowed(p.Facts); changed {
				p.set(name, narrowed)
			}
		}
	}
	return p.finish(ok)
}

// abort ends the shell, as an error in an expansion does.
func (p *execPath) abort() {
	p.exit(p.fail())
	p.aborted = true
}

// forkBool answers a question that the script cannot know in advance.
func (p *execPath) forkBool() bool { return p.Trail.Fork(2) == 0 }

func (p *execPath) set(name string, v sym.Value) {
	v = p.bounded(v, p.Facts)
	p.from = p.rebind(p.from, name, &v)
}

// forget makes a variable one that the script has not assigned.
func (p *execPath) forget(name string) { p.from = p.rebind(p.from, name, nil) }

func (p *execPath) isAssigned(name string) bool { return p.peek(p.from, name) != nil }

// get returns a variable's value with its choices still open.
func (p *execPath) get(name string) sym.Value {
	if v := p.peek(p.from, name); v != nil {
		return *v
	}
	return p.inherited(name)
}

func (p *execPath) decideEmpty(v sym.Value) bool { return v.MayBeEmpty() && p.Resolve(v).Len() == 0 }

// text resolves v, and returns it with a Hole for each unknown part.
func (p *execPath) text(v sym.Value) string { return p.Resolve(v).Flat() }

// index returns the number in a slot that refers to a function or a handler.
func (p *execPath) index(slot string) (int, bool) {
	if !p.isAssigned(slot) {
		return 0, false
	}
	n, err := strconv.Atoi(p.text(p.get(slot)))
	return n, err == nil
}

func (in *interpreter) question(key string) *sym.Symbol {
	s, ok := in.questions[key]
	if !ok {
		s = sym.NewSwitch(2)
		in.questions[key] = s
	}
	return s
}

// decide answers a question the same way each time that one path asks it.
func (p *execPath) decide(key string) bool { return p.decideAlternative(p.question(key), 0) }

// decideAlternative decides whether s has alternative n.
func (p *execPath) decideAlternative(s *sym.Symbol, n int) bool {
	if !p.Facts.Allows(s, n) {
		return false
	}
	settled := !p.Facts.Allows(s, 0) || n == 0 && !p.Facts.Allows(s, 1)
	yes := settled || p.forkBool()
	if yes {
		p.Facts = p.Facts.Only(s, n)
	} else {
		p.Facts = p.Facts.Not(s, n)
	}
	p.Impossible = p.Impossible || p.Facts.Contradicts(s, nil)
	return yes
}

// learn records that something is so, and knows asks whether it is on every way here.
// Every step costs more as the facts grow, so past a point these optional ones are let go.
func (p *execPath) learn(key string) {
	if len(p.Facts) < maxFacts {
		p.Facts = p.Facts.Only(p.question(key), 0)
	}
}

func (p *execPath) knows(key string) bool {
	s, ok := p.questions[key]
	return ok && !p.Facts.Allows(s, 1)
}

// unknown returns the same unknown string for the same key.
func (in *interpreter) unknown(key string, traits sym.Traits) sym.Value {
	return in.memoize(key, func() sym.Value { return sym.New(traits) })
}

func (in *interpreter) memoize(key string, create func() sym.Value) sym.Value {
	v, ok := in.shared[key]
	if !ok {
		in.spend(len(key) / 32)
		v = create()
		in.shared[key] = v
	}
	return v
}

func emptyValue(at int, why string) sym.Value {
	return sym.Mark(sym.Empty, sym.Cause{At: at, Why: why})
}

// lacksCause reports an empty value that does not yet say why it is empty.
func lacksCause(v sym.Value) bool { return v.Len() == 0 && v.Find(sym.Empty) == nil }

func anyString(label string) sym.Value { return sym.New(sym.Traits{Label: label}) }

func number(positive bool) sym.Value { return sym.New(numberTraits(positive)) }

func numberTraits(positive bool) sym.Traits {
	return sym.Traits{Origin: sym.Plain, Label: "N", Relative: true, Positive: positive}
}
