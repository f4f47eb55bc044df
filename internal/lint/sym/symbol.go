package sym

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
)

// An Origin says where an unknown string comes from.
type Origin uint8

// The origins of an unknown string.
const (
	Outside   Origin = iota // the environment, or a command's output
	Input                   // an argument, or a line that was read
	FileName                // a pattern, find or ls
	Temp                    // mktemp
	Plain                   // a number, a date, a host name
	Home                    // the home folder
	Start                   // the folder that the script starts in
	Script                  // the script's own path
	Forgotten               // values that were dropped to keep within the bounds
)

// Traits are what is known about an unknown string.
type Traits struct {
	Origin    Origin
	Label     string // how a message shows it
	Spaces    bool   // it may hold a space
	Relative  bool   // it does not start with a slash
	Many      bool   // it stands for each of several strings
	Listing   bool   // it stands for all those strings together, one a line
	Slashless bool   // it does not end in a slash
	Positive  bool   // it is a number above zero
	Pattern   string // the wildcard that it matches
	Search    *Search
}

// A Search is what find yields beneath a start point.
type Search struct {
	// Tails are the patterns that the end of a path must match; "*" for any.
	Tails              []string
	MinDepth, MaxDepth int
	// Spared are the patterns of folders that it keeps out of, each for a whole path or a name.
	Spared []string
	// OnlyEmpty: it yields only empty files and folders, whose loss costs nothing.
	OnlyEmpty bool
}

// A Symbol is an unknown string, or a choice between values.
//
// An unknown string has alternatives too. The first is itself; the others are
// values that a test has compared it with, and apply only where Facts rule out the first.
type Symbol struct {
	Traits
	id           uint64
	alternatives []Alternative
	possible     uint64 // a bit for each alternative
	weight       int    // how many values it may come to

	clause *clause

	mayBeEmpty, mayBeUnset, holdsItems bool
}

// An Alternative is a value that a choice has when certain facts hold.
type Alternative struct {
	Value Value
	Given Facts
}

// MaxAlternatives is the most that one symbol holds.
const MaxAlternatives = 64

var lastID atomic.Uint64

// New returns a string of which nothing is known but its traits, and that it is not empty.
func New(traits Traits) Value {
	return Value{{Kind: Unknown, Sym: &Symbol{Traits: traits, id: lastID.Add(1), possible: ^uint64(0), weight: 1}}}
}

// NewSwitch returns a symbol with n cases and no value, for Facts to refer to.
func NewSwitch(n int) *Symbol {
	return &Symbol{id: lastID.Add(1), possible: ^uint64(0) >> (MaxAlternatives - n)}
}

// OneOf returns a free choice between values. The first should be the ordinary one.
func OneOf(values ...Value) Value {
	alternatives := make([]Alternative, len(values))
	for i, v := range values {
		alternatives[i].Value = v
	}
	return Choose(alternatives)
}

// Choose returns a choice between 1 and MaxAlternatives alternatives.
func Choose(alternatives []Alternative) Value {
	if len(alternatives) == 1 {
		return alternatives[0].Value
	}
	s := NewSwitch(len(alternatives))
	s.alternatives = alternatives
	for _, a := range alternatives {
		s.weight += a.Value.weight()
		s.mayBeEmpty = s.mayBeEmpty || a.Value.MayBeEmpty()
		s.mayBeUnset = s.mayBeUnset || a.Value.MayBeUnset()
		s.holdsItems = s.holdsItems || a.Value.IsArray()
	}
	return Value{{Kind: Choice, Sym: s}}
}

// MayBeUnset reports whether the value may be that of a variable with no value.
func (v Value) MayBeUnset() bool {
	if len(v) == 1 && v[0].Kind == Choice {
		return v[0].Sym.mayBeUnset
	}
	return len(v) == 1 && v[0].Kind == Empty && v[0].Cause.Unset
}

// IsArray reports whether the value may have elements.
func (v Value) IsArray() bool {
	return slices.ContainsFunc(v, func(p Piece) bool { return p.Kind >= Item || p.Kind == Choice && p.Sym.holdsItems })
}

// Case returns the number of the alternative in which an unknown string is v,
// or false if there is no room for another.
func (s *Symbol) Case(v Value) (int, bool) {
	if s.alternatives == nil {
		s.alternatives = []Alternative{{}}
	}
	if i := slices.IndexFunc(s.alternatives[1:], func(a Alternative) bool { return a.Value.Equal(v) }); i >= 0 {
		return i + 1, true
	}
	if len(s.alternatives) == MaxAlternatives {
		return 0, false
	}
	s.alternatives = append(s.alternatives, Alternative{Value: v})
	return len(s.alternatives) - 1, true
}

// Uncorrelated returns a choice whose alternatives no longer depend on which path led to them.
// What that path knew about the alternative's own symbols is kept.
func (v Value) Uncorrelated() Value {
	if len(v) != 1 || v[0].Kind != Choice {
		return v
	}
	alternatives := slices.Clone(v[0].Sym.alternatives)
	for i, a := range alternatives {
		alternatives[i].Given = slices.DeleteFunc(slices.Clone(a.Given), func(f fact) bool {
			return !slices.ContainsFunc(a.Value, func(p Piece) bool { return p.Sym == f.sym })
		})
	}
	return Choose(alternatives)
}

// MayBeOption reports whether one of a choice's own alternatives starts with a dash.
func (s *Symbol) MayBeOption() bool {
	return slices.ContainsFunc(s.alternatives, func(a Alternative) bool { return strings.HasPrefix(a.Value.Flat(), "-") })
}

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
		case w.tooLong() || w.From(Forgotten):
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

func (v Value) tooLong() bool { return len(v) > maxPieces || v.Len() > maxLength }
