// Package shellword expands words as bash does, within fixed bounds.
//
// It runs nothing, and reads nothing but the folders that a glob names. Where
// it cannot be sure of bash's answer it says so and gives none. The expand
// package of mvdan/sh is no substitute: it links os/user, which slows every
// start of the binary, and cannot tell an unknown value from an empty one.
package shellword

import (
	"errors"
	"fmt"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/text"
)

// The limits on all the expansions that share a WorkLimit.
const (
	MaxWords   = 200_000   // after brace expansion and field splitting
	MaxEntries = 2_000_000 // read by globs
	MaxBytes   = 256 << 20
)

// Opaque stands in a result for text that is not known. It is a Unicode noncharacter.
const Opaque = "\ufdd0"

// ErrAborts is the Err of an expansion at which the shell gives up, as at ${x:?}.
var ErrAborts = errors.New("the shell stops at an empty variable")

// A Var is a variable. A plain one has one value, and one that is unset has none.
type Var struct {
	Values   []string
	Exported bool
	Unknown  bool
}

// Options are the shell's settings that bear on expansion.
type Options struct {
	NoGlob, NoUnset, DotGlob, NullGlob bool
	Bytes                              bool // the locale has one byte to a character
	Plain                              bool // the shell may be one without bash's extensions
}

// A WorkLimit counts the work done so far against those limits.
type WorkLimit struct{ words, entries, bytes int }

// An Expander expands the words of one command.
type Expander struct {
	Options
	Get  func(name string) Var // "@" names the positional parameters
	Set  func(name, value string)
	Dir  string // where relative globs start; "" if that is not known
	Work *WorkLimit

	// Listed collects the folders whose entries a glob depended on.
	Listed []string
	// Unknown says why a result holds Opaque.
	Unknown string
	// Err is set when no result can be trusted, nor the variables afterwards.
	Err error
}

// unsupported gives up on a construct, which what names.
func (x *Expander) unsupported(what string) {
	if x.Err == nil {
		x.Err = errors.New(what + " is not followed")
	}
}

func (x *Expander) opaque(why string) string {
	if x.Unknown == "" {
		x.Unknown = why
	}
	return Opaque
}

// spend reports whether the work may go on.
func (x *Expander) spend(words, entries, bytes int) bool {
	b := x.Work
	b.words, b.entries, b.bytes = b.words+words, b.entries+entries, b.bytes+bytes
	switch {
	case x.Err != nil:
	case b.words > MaxWords:
		x.Err = fmt.Errorf("it expands past the limit of %s words", text.Count(MaxWords))
	case b.entries > MaxEntries:
		x.Err = fmt.Errorf("its globs read past the limit of %s entries", text.Count(MaxEntries))
	case b.bytes > MaxBytes:
		x.Err = fmt.Errorf("it expands past the limit of %d MiB", MaxBytes>>20)
	}
	return x.Err == nil
}

// Args expands a word in full, as an argument of a command.
func (x *Expander) Args(word *syntax.Word) []string {
	var args []string
	for _, field := range x.Fields(word) {
		if !field.Glob || x.NoGlob || x.Unknown != "" {
			args = append(args, field.Text)
			continue
		}
		matches := x.glob(field.Pattern)
		if len(matches) == 0 && !x.NullGlob {
			matches = []string{field.Text}
		}
		args = append(args, matches...)
	}
	return args
}

// Fields expands a word up to, but not including, its globs.
func (x *Expander) Fields(word *syntax.Word) []Field {
	b := builder{x: x, splits: true}
	for parts := range x.braces(word) {
		b.word(parts, startsAsAssignment(parts))
		b.end()
	}
	return b.fields
}

// One expands a word without braces, splitting or globs, as `case` does.
func (x *Expander) One(word *syntax.Word) Field { return x.single(word, false) }

// Value expands the right side of an assignment.
func (x *Expander) Value(word *syntax.Word) string { return x.single(word, true).Text }

func (x *Expander) single(word *syntax.Word, assigns bool) Field {
	b := builder{x: x, started: true}
	if word != nil {
		b.word(word.Parts, assigns)
	}
	b.end()
	return b.fields[0]
}
