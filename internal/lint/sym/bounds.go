package sym

import (
	"cmp"
	"slices"
	"strings"
)

// The bounds on a value. They keep the cost of a script linear in its length,
// however many branches feed one variable.
const (
	maxWeight = 96       // values that it may come to
	keptWidth = 32       // those kept when there are more
	maxPieces = 16384    // pieces in a row
	maxLength = 64 << 10 // bytes of text
	maxWork   = 50_000   // to simplify one value
)

func (v Value) weight() int {
	weight := 1
	for _, p := range v {
		if p.Kind == Choice {
			weight = min(weight*p.Sym.weight, 1<<20)
		}
	}
	return weight
}

// Bounded returns v, or a simpler value if v has grown past the bounds. That one
// forgets what v's values depend on, and if they are too many, all but the shortest and the longest.
// Work is a measure of the time that this took.
func (v Value) Bounded(facts Facts) (bounded Value, work int) {
	switch {
	case v.tooLong():
		return forgotten(), len(v) / 16
	case v.weight() <= maxWeight:
		return v, len(v) / 16
	case v.IsArray() && !slices.ContainsFunc(v, func(p Piece) bool { return p.Kind == Choice && p.Sym.holdsItems }):
		return v, len(v) / 16 // its elements are chosen one at a time
	}
	var values []Value
	lost := false
	Explore(2*maxWeight, func(t *Trail) bool {
		r := Resolver{Trail: t, Facts: facts}
		switch w := r.Resolve(v); {
		case r.Impossible:
		case w.tooLong() || w.IsForgotten():
			lost = true
		case !slices.ContainsFunc(values, w.Equal):
			values = append(values, w)
		}
		work += 1 + r.Work + len(values)/16
		return work < maxWork
	})
	if len(values) > keptWidth {
		slices.SortStableFunc(values, func(a, b Value) int { return cmp.Compare(a.Len(), b.Len()) })
		if all := union(values); all != nil {
			values = []Value{all, values[0]}
		} else {
			values, lost = slices.Delete(values, keptWidth-4, len(values)-4), true
		}
	}
	if lost || len(values) == 0 {
		values = append(values, forgotten())
	}
	return OneOf(values...), work
}

// union returns one list with the members of all, if the values are arrays or lists of words.
// Such lists grow by a branch at a time, and what matters is what may be in them.
func union(values []Value) (all Value) {
	longest := values[len(values)-1]
	if !longest.IsArray() && !strings.Contains(longest.Flat(), " ") {
		return nil
	}
	seen := map[string]bool{}
	for _, v := range slices.Backward(values) {
		for _, member := range v.members() {
			if key := member.Identity(); !seen[key] {
				seen[key], all = true, append(all, member...)
			}
		}
	}
	return all
}

// members returns the elements of a resolved array, or the words of a string, each with its separator.
func (v Value) members() (members []Value) {
	if !v.IsArray() {
		for _, word := range v.Fields(" ") {
			members = append(members, Concat(Lit(" "), word))
		}
		return members
	}
	for _, p := range v {
		if p.Kind >= Item || members == nil {
			members = append(members, nil)
		}
		members[len(members)-1] = append(members[len(members)-1], p)
	}
	return members
}

func forgotten() Value { return New(Traits{Origin: Forgotten, Label: "..."}) }

// IsForgotten reports whether a resolved value stands for some that were dropped.
func (v Value) IsForgotten() bool { return v.From(Forgotten) }

func (v Value) tooLong() bool { return len(v) > maxPieces || v.Len() > maxLength }
