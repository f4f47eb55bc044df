package sym

import (
	"math/bits"
	"slices"
)

// A Trail is one way through a piece of code that asks questions with several answers.
// The code is written as if each had one, and Explore runs it again for the others.
type Trail struct {
	replay []step
	taken  []step
}

type step struct {
	answer, of int
	options    any // Pick's list, which must not be computed again
}

// Explore calls run once for each combination of answers. Those that stray least
// from the first answers come first, so that stopping after limit runs loses only
// combinations of several unusual answers: each single one is always tried. It stops
// early if run returns false.
func Explore(limit int, run func(*Trail) bool) {
	type branch struct {
		shared []step // the answers before the one that differs, and that one
		answer int
	}
	var queue []branch
	trail := &Trail{}
	for runs := 1; run(trail); runs++ {
		for i := len(trail.replay); i < len(trail.taken); i++ {
			for answer := 1; answer < trail.taken[i].of && (runs == 1 || runs+len(queue) < limit); answer++ {
				queue = append(queue, branch{trail.taken[:i+1], answer})
			}
		}
		if len(queue) == 0 {
			return
		}
		trail = &Trail{replay: slices.Clone(queue[0].shared)}
		trail.replay[len(trail.replay)-1].answer = queue[0].answer
		queue = queue[1:]
	}
}

// Fork returns one of the numbers below n.
func (t *Trail) Fork(n int) int {
	if n < 2 {
		return 0
	}
	next := step{of: n}
	if len(t.taken) < len(t.replay) {
		next.answer = min(t.replay[len(t.taken)].answer, n-1)
	}
	t.taken = append(t.taken, next)
	return next.answer
}

// Pick returns one of the options, which are computed on the first trail only.
// It reports false if there are none.
func Pick[T any](t *Trail, compute func() []T) (option T, ok bool) {
	var next step
	if len(t.taken) < len(t.replay) {
		next = t.replay[len(t.taken)]
	}
	options, ok := next.options.([]T)
	if !ok {
		options = compute()
		next = step{of: len(options), options: options}
	}
	t.taken = append(t.taken, next)
	if len(options) == 0 {
		return option, false
	}
	return options[next.answer], true
}

// A Resolver makes choices along one trail, and learns the facts that they imply.
type Resolver struct {
	Trail *Trail
	Facts Facts
	// Impossible reports that the choices made contradict each other.
	Impossible bool
	// Work is a measure of the time spent.
	Work int
}

// Resolve returns the value with every choice made.
func (r *Resolver) Resolve(v Value) Value { return r.resolve(v, false) }

// ResolveItems makes only the choices that decide which elements an array has.
func (r *Resolver) ResolveItems(v Value) Value { return r.resolve(v, true) }

func (r *Resolver) resolve(v Value, itemsOnly bool) Value {
	open := func(p Piece) bool {
		if itemsOnly {
			return p.Kind == Choice && p.Sym.holdsItems
		}
		return p.Kind == Choice || p.Kind == Unknown && !r.Facts.Allows(p.Sym, 0)
	}
	if !slices.ContainsFunc(v, open) {
		return v
	}
	var out Value
	for _, p := range v {
		if !open(p) {
			out = append(out, p)
			continue
		}
		if len(out) > maxPieces || r.Work > 20*maxWork {
			return forgotten()
		}
		chosen := r.choose(p.Sym)
		r.Work += 1 + len(chosen)/4 + len(r.Facts)/8
		if p.Text != "" {
			chosen = chosen.Named(p.Text)
		}
		out = append(out, r.resolve(chosen, itemsOnly)...)
	}
	return out
}

func (r *Resolver) choose(s *Symbol) Value {
	var room [MaxAlternatives]int
	allowed, excluded := room[:0], r.Facts.excluded(s)
	for i, a := range s.alternatives {
		if excluded&(1<<i) == 0 && r.Facts.admits(a.Given) {
			allowed = append(allowed, i)
		}
	}
	if len(allowed) == 0 {
		r.Impossible = true
		return nil
	}
	i := allowed[r.Trail.Fork(len(allowed))]
	r.Facts = r.Facts.Only(s, i).and(s.alternatives[i].Given)
	r.Impossible = r.Impossible || r.Facts.Contradicts(s, s.alternatives[i].Given)
	return s.alternatives[i].Value
}

// Narrowed returns v with the choices made that the facts leave no doubt about.
// It reports false if there are none, or if v is too simple to gain from it.
func (v Value) Narrowed(facts Facts) (Value, bool) {
	if v.weight() <= 2 {
		return v, false
	}
	narrowed := v.narrowed(facts)
	return narrowed, narrowed.weight() < v.weight()
}

func (v Value) narrowed(facts Facts) (out Value) {
	for _, p := range v {
		if p.Kind != Choice {
			out = append(out, p)
		} else if left := p.Sym.possible &^ facts.excluded(p.Sym); bits.OnesCount64(left) == 1 {
			out = append(out, p.Sym.alternatives[bits.TrailingZeros64(left)].Value.Named(p.Text).narrowed(facts)...)
		} else {
			out = append(out, p)
		}
	}
	return out
}
