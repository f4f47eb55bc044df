package sym

import (
	"cmp"
	"slices"
)

// Facts are the alternatives that one path through a script has ruled out.
// They are sorted by symbol.
type Facts []fact

type fact struct {
	sym      *Symbol
	excluded uint64
}

func (f Facts) search(s *Symbol) (int, bool) {
	return slices.BinarySearchFunc(f, s.id, func(x fact, id uint64) int { return cmp.Compare(x.sym.id, id) })
}

func (f Facts) excluded(s *Symbol) uint64 {
	if i, ok := f.search(s); ok {
		return f[i].excluded
	}
	return 0
}

// Allows reports whether alternative n of s is still possible.
func (f Facts) Allows(s *Symbol, n int) bool { return f.excluded(s)&(1<<n) == 0 }

// RuledOut returns the strings that an unknown one has been compared with, and is not.
func (f Facts) RuledOut(s *Symbol) (values []Value) {
	for i, a := range s.alternatives {
		if i > 0 && !f.Allows(s, i) {
			values = append(values, a.Value)
		}
	}
	return values
}

// Only adds that s has alternative n.
func (f Facts) Only(s *Symbol, n int) Facts { return f.exclude(s, ^(uint64(1) << n)) }

// Not adds that s does not have alternative n.
func (f Facts) Not(s *Symbol, n int) Facts { return f.exclude(s, 1<<n) }

func (f Facts) exclude(s *Symbol, mask uint64) Facts {
	mask &= s.possible
	i, found := f.search(s)
	switch {
	case !found:
		return slices.Concat(f[:i], Facts{{s, mask}}, f[i:])
	case f[i].excluded|mask != f[i].excluded:
		f = slices.Clone(f)
		f[i].excluded |= mask
	}
	return f
}

func (f Facts) admits(more Facts) bool {
	return !slices.ContainsFunc(more, func(x fact) bool { return x.sym.possible&^(x.excluded|f.excluded(x.sym)) == 0 })
}

func (f Facts) and(more Facts) Facts {
	if !slices.ContainsFunc(more, func(x fact) bool { return x.excluded&^f.excluded(x.sym) != 0 }) {
		return f
	}
	both := make(Facts, 0, len(f)+len(more))
	for _, x := range more {
		i, found := f.search(x.sym)
		both, f = append(both, f[:i]...), f[i:]
		if found {
			x.excluded, f = x.excluded|f[0].excluded, f[1:]
		}
		both = append(both, x)
	}
	return append(both, f...)
}

// Common returns what holds whichever of two paths was taken.
func (f Facts) Common(g Facts) Facts {
	if len(f) == len(g) && (len(f) == 0 || &f[0] == &g[0]) {
		return f
	}
	common := make(Facts, 0, min(len(f), len(g)))
	for _, x := range f {
		for len(g) > 0 && g[0].sym.id < x.sym.id {
			g = g[1:]
		}
		if len(g) > 0 && g[0].sym == x.sym && x.excluded&g[0].excluded != 0 {
			common = append(common, fact{x.sym, x.excluded & g[0].excluded})
		}
	}
	return common
}

// Minus returns the facts that say more than common, which must be a part of f.
func (f Facts) Minus(common Facts) (more Facts) {
	for _, x := range f {
		known := uint64(0)
		if len(common) > 0 && common[0].sym == x.sym {
			known, common = common[0].excluded, common[1:]
		}
		if x.excluded != known {
			more = append(more, x)
		}
	}
	return more
}

// A clause is a fact that says: one of these sets of facts holds. Common alone would
// forget, after `[ "$mode" = fast ] || [ -n "$dir" ] || exit`, that the two go together.
type clause struct {
	terms    []Facts
	mentions uint64 // a bit for each symbol in the terms, by the low bits of its id
}

const (
	maxGiven   = 64 // facts that one alternative depends on
	maxTerms   = 24
	maxClauses = 48 // in one Facts; the oldest go first
)

func (s *Symbol) bit() uint64 { return 1 << (s.id % 64) }

// Either adds that one of the cases holds. Where that is too much to keep, it adds nothing.
func (f Facts) Either(cases []Facts) Facts {
	var terms []Facts
	for _, c := range cases {
		if len(c) == 0 || len(c) > maxGiven/2 {
			return f
		}
		terms = append(terms, c.terms()...)
		if len(terms) > maxTerms {
			return f
		}
	}
	terms = simplify(terms)
	if len(terms) < 2 {
		return f
	}
	s := NewSwitch(2)
	s.clause = &clause{terms: terms}
	for _, x := range slices.Concat(terms...) {
		s.clause.mentions |= x.sym.bit()
	}
	oldest, count := 0, 0
	for i, x := range slices.Backward(f) {
		if x.sym.clause != nil {
			oldest, count = i, count+1
		}
	}
	if count >= maxClauses {
		f = slices.Concat(f[:oldest], f[oldest+1:])
	}
	return f.Only(s, 0)
}

// terms multiplies out the clauses among some facts, as far as there is room.
func (f Facts) terms() []Facts {
	terms := []Facts{slices.DeleteFunc(slices.Clone(f), func(x fact) bool { return x.sym.clause != nil })}
	for _, x := range f {
		if x.sym.clause == nil || len(terms)*len(x.sym.clause.terms) > maxTerms {
			continue
		}
		var product []Facts
		for _, term := range terms {
			for _, more := range x.sym.clause.terms {
				if term.admits(more) {
					product = append(product, term.and(more))
				}
			}
		}
		terms = product
	}
	for i, term := range terms {
		terms[i] = term.withoutImplied()
	}
	return terms
}

// withoutImplied drops the facts that follow from a choice in the same term.
func (f Facts) withoutImplied() Facts {
	var implied Facts
	for _, x := range f {
		for i, a := range x.sym.alternatives {
			if x.sym.possible&^x.excluded == 1<<i && len(implied) < maxGiven {
				implied = implied.and(a.Given)
			}
		}
	}
	if len(implied) == 0 {
		return f
	}
	return slices.DeleteFunc(slices.Clone(f), func(x fact) bool { return x.excluded&^implied.excluded(x.sym) == 0 })
}

// simplify merges terms until no two can be. Cases that cover everything come to one empty term.
func simplify(terms []Facts) []Facts {
	for i := 0; i < len(terms); i++ {
		for j := range i {
			common := terms[i].Common(terms[j])
			a, b := terms[i].Minus(common), terms[j].Minus(common)
			differInOne := len(a) == 1 && len(b) == 1 && a[0].sym == b[0].sym
			if differInOne || len(a) == 0 || len(b) == 0 {
				terms[j], terms = common, slices.Delete(terms, i, i+1)
				i = 0
				break
			}
		}
	}
	return terms
}

// Contradicts reports whether what is known of s leaves a clause no way to hold.
func (f Facts) Contradicts(s *Symbol, given Facts) bool {
	changed := s.bit()
	for _, x := range given {
		changed |= x.sym.bit()
		if x.sym.clause != nil {
			changed |= x.sym.clause.mentions
		}
	}
	return slices.ContainsFunc(f, func(x fact) bool {
		return x.sym.clause != nil && x.sym.clause.mentions&changed != 0 && !slices.ContainsFunc(x.sym.clause.terms, f.admits)
	})
}

// Truncated returns no more facts than an alternative may depend on. It keeps the
// oldest, which are about the script's inputs, and the newest.
func (f Facts) Truncated() Facts {
	if len(f) <= maxGiven {
		return f
	}
	return slices.Concat(f[:maxGiven/2], f[len(f)-maxGiven/2:])
}
