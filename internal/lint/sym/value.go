// Package sym is the linter's idea of a string that is only partly known.
//
// A Value is a row of pieces: text, unknown non-empty parts, choices between
// other values, and marks of no width that remember how the string came about.
// Values, symbols' choices and Facts never change once made, so any number of
// paths through a script can share them.
package sym

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Hole stands for an Unknown or a Choice in Value.Flat. No shell word holds a NUL.
const Hole = "\x00"

// A Kind says what a Piece is. The kinds from Empty on have no width.
type Kind uint8

// The kinds of Piece.
const (
	Text     Kind = iota
	Unknown       // some string that is not empty
	Choice        // one of several values
	Empty         // an expansion came to nothing here
	WrongDir      // the folder before this is not the one that a cd asked for
	Split         // the shell may have cut this word at a space
	Parent        // the ".." that follows was matched by a pattern
	Item          // an element of an array starts here; Text is its key, if it has one
	Rest          // the script's own arguments follow, all but the first At
)

// A Piece is one part of a Value.
type Piece struct {
	Kind  Kind
	Text  string
	At    int // for Text, its offset in the script plus one; 0 if it was computed
	Sym   *Symbol
	Cause *Cause
}

// A Cause says why a mark is there.
type Cause struct {
	Name string // the expansion, such as "$SHOT"
	At   int    // an offset in the script, or -1
	Why  string
	// Unset: the variable has no value at all, so that set -u objects.
	Unset bool
	// Certain: the mark records what does happen, not what may.
	Certain bool
	// Unlikely: worth reporting only if a wildcard is involved.
	Unlikely bool
	// List: what was split is a list of names. Names: they are names that people choose.
	List, Names bool
}

// A Value is a string, or with Item pieces an array.
type Value []Piece

// Lit returns a known string.
func Lit(text string) Value { return Value{{Text: text}} }

// Mark returns a value that holds one mark and no text.
func Mark(kind Kind, cause Cause) Value { return Value{{Kind: kind, Cause: &cause}} }

// Concat joins values.
func Concat(values ...Value) Value { return slices.Concat(values...) }

func (p Piece) width() int {
	switch p.Kind {
	case Text:
		return len(p.Text)
	case Unknown, Choice:
		return len(Hole)
	}
	return 0
}

// Flat returns the text, with a Hole for each part that is not known.
func (v Value) Flat() string {
	if len(v) == 1 && v[0].Kind == Text {
		return v[0].Text
	}
	return v.Render(func(*Symbol) string { return Hole }, nil)
}

// Render spells the value out. A nil escape leaves text as it is.
func (v Value) Render(symbol func(*Symbol) string, escape func(string) string) string {
	var b strings.Builder
	for _, p := range v {
		switch {
		case p.Sym != nil:
			b.WriteString(symbol(p.Sym))
		case p.Kind == Text && escape != nil:
			b.WriteString(escape(p.Text))
		case p.Kind == Text:
			b.WriteString(p.Text)
		}
	}
	return b.String()
}

// Glob spells the value as the pattern that it was written as, with a Hole for each other unknown part.
func (v Value) Glob(escape func(string) string) string {
	return v.Render(func(s *Symbol) string { return cmp.Or(s.Pattern, Hole) }, escape)
}

// Known returns the text, and whether that is all there is to the value.
func (v Value) Known() (string, bool) {
	return v.Flat(), !slices.ContainsFunc(v, func(p Piece) bool { return p.Sym != nil })
}

// Len is the length of Flat.
func (v Value) Len() (n int) {
	for _, p := range v {
		n += p.width()
	}
	return n
}

// MayBeEmpty reports whether some choice of alternatives leaves no text.
func (v Value) MayBeEmpty() bool {
	return !slices.ContainsFunc(v, func(p Piece) bool {
		return p.width() > 0 && (p.Kind != Choice || !p.Sym.mayBeEmpty)
	})
}

// Identity is equal for values that are sure to be the same string.
func (v Value) Identity() string {
	return v.Render(func(s *Symbol) string { return Hole + strconv.FormatUint(s.id, 36) + Hole }, nil)
}

// Equal reports whether two values have the same pieces, wherever they were written.
func (v Value) Equal(w Value) bool {
	return slices.EqualFunc(v, w, func(a, b Piece) bool {
		if a.Kind != b.Kind || a.Text != b.Text || a.Sym != b.Sym {
			return false
		}
		sameSkip := a.Kind != Rest || a.At == b.At
		return sameSkip && (a.Cause == b.Cause || *a.Cause == *b.Cause)
	})
}

// Slice returns the part between two offsets of Flat, with the marks in and at the ends of it.
func (v Value) Slice(from, to int) Value {
	var out Value
	at := 0
	for _, p := range v {
		start, end := max(from, at), min(to, at+p.width())
		switch {
		case p.Kind == Text && start < end:
			part := Piece{Text: p.Text[start-at : end-at]}
			if p.At > 0 {
				part.At = p.At + start - at
			}
			out = append(out, part)
		case start < end, p.Kind == Split, p.Kind >= Empty && start == end:
			out = append(out, p)
		}
		at += p.width()
	}
	return out
}

// Fields cuts the value at each of the bytes in separators, keeping empty parts.
func (v Value) Fields(separators string) []Value {
	parts := []Value{nil}
	for _, p := range v {
		for p.Kind == Text {
			i := strings.IndexAny(p.Text, separators)
			if i < 0 {
				break
			}
			if i > 0 {
				parts[len(parts)-1] = append(parts[len(parts)-1], Piece{Text: p.Text[:i], At: p.At})
			}
			parts = append(parts, nil)
			p.Text = p.Text[i+1:]
			if p.At > 0 {
				p.At += i + 1
			}
		}
		if p.Kind != Text || p.Text != "" {
			parts[len(parts)-1] = append(parts[len(parts)-1], p)
		}
	}
	return parts
}

// Find returns the cause of the first mark of a kind, or nil.
func (v Value) Find(kind Kind) *Cause {
	for _, p := range v {
		if p.Kind == kind {
			return p.Cause
		}
	}
	return nil
}

// Without returns the value less its pieces of one kind.
func (v Value) Without(kind Kind) Value {
	return slices.DeleteFunc(slices.Clone(v), func(p Piece) bool { return p.Kind == kind })
}

// Has reports whether an unknown part satisfies test.
func (v Value) Has(test func(Traits) bool) bool {
	return slices.ContainsFunc(v, func(p Piece) bool { return p.Kind == Unknown && test(p.Sym.Traits) })
}

// From reports whether an unknown part has an origin.
func (v Value) From(origin Origin) bool {
	return v.Has(func(t Traits) bool { return t.Origin == origin })
}

// SoleSymbol returns the one unknown part that makes up the whole value, or nil.
func (v Value) SoleSymbol() *Symbol {
	if v.Len() != len(Hole) {
		return nil
	}
	return v.Head()
}

// Head returns the unknown part that the value starts with, or nil.
func (v Value) Head() *Symbol {
	if i := slices.IndexFunc(v, func(p Piece) bool { return p.width() > 0 }); i >= 0 && v[i].Kind == Unknown {
		return v[i].Sym
	}
	return nil
}

// Named credits the Empty marks that no variable has claimed yet to the expansion name.
func (v Value) Named(name string) Value {
	unnamed := func(p Piece) bool {
		if p.Kind == Empty {
			return p.Cause.Name == ""
		}
		return p.Kind == Choice && p.Text == ""
	}
	if !slices.ContainsFunc(v, unnamed) {
		return v
	}
	v = slices.Clone(v)
	for i, p := range v {
		switch {
		case !unnamed(p):
		case p.Kind == Choice:
			v[i].Text = name // passed on when the choice is made
		default:
			cause := *p.Cause
			cause.Name = name
			v[i].Cause = &cause
		}
	}
	return v
}

// NextMember returns the value with new symbols for the parts that stand for many
// strings: the next file that a pattern matches, the next line of a list.
func (v Value) NextMember() Value { return v.renew(false) }

// Listing returns the value as all its many strings together, one a line.
func (v Value) Listing() Value { return v.renew(true) }

func (v Value) renew(listing bool) Value {
	v = slices.Clone(v)
	for i, p := range v {
		if p.Kind == Unknown && p.Sym.Many {
			traits := p.Sym.Traits
			traits.Listing = listing
			v[i] = New(traits)[0]
		}
	}
	return v
}

// Show spells the value for a message.
func (v Value) Show() string {
	text := v.Render(func(s *Symbol) string { return s.Label }, nil)
	for strings.Contains(text, "//") {
		text = strings.ReplaceAll(text, "//", "/")
	}
	return text
}

// IsAbsolute reports whether a resolved path does not depend on the working
// directory. One that starts with an unknown part is taken to be absolute.
func (v Value) IsAbsolute() bool {
	if head := v.Head(); head != nil {
		return !head.Relative
	}
	return strings.HasPrefix(v.Flat(), "/")
}

// JoinPath returns the path of name in the folder v.
func (v Value) JoinPath(name Value) Value { return Concat(v, Lit("/"), name) }

// TrimRight returns the value without the bytes of cutset at its end.
func (v Value) TrimRight(cutset string) Value {
	flat := v.Flat()
	if end := len(strings.TrimRight(flat, cutset)); end < len(flat) {
		return v.Slice(0, end)
	}
	return v
}

// Base returns the last component of a resolved path.
func (v Value) Base() Value {
	v = v.TrimRight("/")
	flat := v.Flat()
	return v.Slice(strings.LastIndexByte(flat, '/')+1, len(flat))
}

// Clean removes "." and ".." from a resolved absolute path, by name alone.
// Marks stay where they were, so an Empty leaves a component without text.
func (v Value) Clean() Value {
	parts := v.Fields("/")
	kept := parts[:1:1]
	for _, part := range parts[1:] {
		name := part.Flat()
		if name == ".." {
			last := len(kept) - 1
			for last > 0 && kept[last].Len() == 0 {
				last--
			}
			if last == 0 && kept[0].Len() > 0 || kept[last].Flat() == ".." {
				kept = append(kept, part) // the parent of an unknown folder
				continue
			}
			kept[last] = kept[last].marks()
		}
		if name == "." || name == ".." {
			part = part.marks()
		}
		if len(part) > 0 {
			kept = append(kept, part)
		}
	}
	clean := Concat(kept[0])
	for _, part := range kept[1:] {
		if part.Len() > 0 || part.Find(Empty) != nil {
			clean = append(clean, Piece{Text: "/"})
		}
		clean = append(clean, part...)
	}
	if clean.Len() == 0 {
		return append(clean, Piece{Text: "/"})
	}
	return clean
}

// marks returns the marks of a component that outlive its text.
func (v Value) marks() Value {
	if v.Len() == 0 {
		return v
	}
	return v.Without(Text).Without(Unknown).Without(Empty)
}
