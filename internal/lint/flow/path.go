package flow

import (
	"strconv"

	"github.com/rmguard/rmguard/internal/lint/sym"
)

// A path is one way through one command. Code that has a path sees one value
// for each variable and one answer to each question; explore repeats it for the rest.
type path struct {
	*interpreter
	sym.Resolver
	from *state // the variables so far; the facts are the Resolver's
	// aborted reports that the shell has given up, as after a failed ${x:?}.
	aborted bool
	// substitutionFailed is the status of the last command substitution.
	substitutionFailed bool
	expanded           []string // the variables that the command has read
}

func (in *interpreter) path(st *state, trail *sym.Trail) *path {
	return &path{interpreter: in, Resolver: sym.Resolver{Trail: trail, Facts: st.facts}, from: st}
}

// explore runs step along every path from st, and joins the results.
func (in *interpreter) explore(st *state, step func(*path) result) result {
	if st == nil {
		return result{}
	}
	var results []result
	sym.Explore(maxTrails, func(trail *sym.Trail) bool {
		p := in.path(st, trail)
		if r := step(p); p.live() {
			results = append(results, r)
		}
		return in.spend(1 + p.Work + len(p.Facts)/64)
	})
	return in.joinResults(results...)
}

// aside explores from here for the sake of what gets reported, and leaves p as it is.
// It keeps the values of one operand from multiplying those of the next.
func (p *path) aside(look func(*path)) {
	p.explore(p.state(), func(q *path) result {
		look(q)
		return result{}
	})
}

func (p *path) live() bool { return !p.aborted && !p.Impossible }

// state returns the state that the path has reached, or nil if it has ended.
func (p *path) state() *state {
	if !p.live() {
		return nil
	}
	if len(p.Facts) != len(p.from.facts) || len(p.Facts) > 0 && &p.Facts[0] != &p.from.facts[0] {
		p.from = &state{p.from.vars, p.Facts}
	}
	return p.from
}

func (p *path) succeed() result { return result{ok: p.state()} }
func (p *path) fail() result    { return result{fail: p.state()} }
func (p *path) either() result  { return result{p.state(), p.state()} }

func (p *path) finish(ok bool) result {
	if ok {
		return p.succeed()
	}
	return p.fail()
}

// conclude ends a test. It writes what the test has shown into the variables that it read,
// where that is safer than in the facts, which a join may have to thin out.
func (p *path) conclude(ok bool) result {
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
func (p *path) abort() {
	p.exit(p.fail())
	p.aborted = true
}

// maybe answers a question that the script cannot know in advance.
func (p *path) maybe() bool { return p.Trail.Fork(2) == 0 }

func (p *path) set(name string, v sym.Value) {
	v = p.bounded(v, p.Facts)
	p.from = p.rebind(p.from, name, &v)
}

// forget makes a variable one that the script has not assigned.
func (p *path) forget(name string) { p.from = p.rebind(p.from, name, nil) }

func (p *path) isAssigned(name string) bool { return p.peek(p.from, name) != nil }

// get returns a variable's value with its choices still open.
func (p *path) get(name string) sym.Value {
	if v := p.peek(p.from, name); v != nil {
		return *v
	}
	return p.inherited(name)
}

func (p *path) isEmpty(v sym.Value) bool { return v.MayBeEmpty() && p.Resolve(v).Len() == 0 }

// text resolves v, and returns it with a Hole for each unknown part.
func (p *path) text(v sym.Value) string { return p.Resolve(v).Flat() }

// index returns the number in a slot that refers to a function or a handler.
func (p *path) index(slot string) (int, bool) {
	if !p.isAssigned(slot) {
		return 0, false
	}
	n, err := strconv.Atoi(p.text(p.get(slot)))
	return n, err == nil
}

func (in *interpreter) question(key string) *sym.Symbol {
	s, ok := in.switches[key]
	if !ok {
		s = sym.NewSwitch(2)
		in.switches[key] = s
	}
	return s
}

// decide answers a question the same way each time that one path asks it.
func (p *path) decide(key string) bool { return p.holds(p.question(key), 0) }

// holds decides whether s has alternative n.
func (p *path) holds(s *sym.Symbol, n int) bool {
	if !p.Facts.Allows(s, n) {
		return false
	}
	settled := !p.Facts.Allows(s, 0) || n == 0 && !p.Facts.Allows(s, 1)
	yes := settled || p.maybe()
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
func (p *path) learn(key string) {
	if len(p.Facts) < maxFacts {
		p.Facts = p.Facts.Only(p.question(key), 0)
	}
}

func (p *path) knows(key string) bool {
	s, ok := p.switches[key]
	return ok && !p.Facts.Allows(s, 1)
}

// unknown returns the same unknown string for the same key.
func (in *interpreter) unknown(key string, traits sym.Traits) sym.Value {
	return in.once(key, func() sym.Value { return sym.New(traits) })
}

func (in *interpreter) once(key string, create func() sym.Value) sym.Value {
	v, ok := in.shared[key]
	if !ok {
		in.spend(len(key) / 32)
		v = create()
		in.shared[key] = v
	}
	return v
}

func blank(at int, why string) sym.Value { return sym.Mark(sym.Blank, sym.Cause{At: at, Why: why}) }

// lacksCause reports an empty value that does not yet say why it is empty.
func lacksCause(v sym.Value) bool { return v.Len() == 0 && v.Find(sym.Blank) == nil }

func anyString(label string) sym.Value { return sym.New(sym.Traits{Label: label}) }

func number(positive bool) sym.Value { return sym.New(numberTraits(positive)) }

func numberTraits(positive bool) sym.Traits {
	return sym.Traits{Origin: sym.Plain, Label: "N", Relative: true, Positive: positive}
}
