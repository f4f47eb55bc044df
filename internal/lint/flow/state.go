package flow

import (
	"slices"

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
	slotTrap     = "-t "  // and a trapKind; the value is an index in interpreter.handlers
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
	m := meeting{in: in, states: states, common: states[0].facts}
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
		m.own = append(m.own, st.facts.Beyond(m.common).Abridged())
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

// A meeting is the joining of several states.
type meeting struct {
	in     *interpreter
	states []*state
	common sym.Facts
	own    []sym.Facts // each state's facts beyond the common ones
	// which says which state was reached, and so ties together the variables that differ.
	which *sym.Symbol
}

func (m *meeting) variable(slot int) *sym.Value {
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
			v = m.in.skipped(m.in.names[slot], st.facts)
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
