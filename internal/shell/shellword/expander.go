// Package shellword expands words as bash does, within fixed bounds.
//
// It runs nothing, and reads nothing but the folders that a glob names. Where
// it cannot be sure of bash's answer it says so and gives none. The expand
// package of mvdan/sh is no substitute: it links os/user, which slows every
// start of the binary, and cannot tell an unknown value from an empty one.
//
// Braces, escapes and patterns do not depend on how values are kept, so the
// linter, which has symbolic ones, uses them too.
package shellword

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/sys/account"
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
	POSIX                              bool // the shell may be one without bash's extensions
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
	x.Err = cmp.Or(x.Err, errors.New(what+" is not followed"))
}

func (x *Expander) opaque(why string) string {
	x.Unknown = cmp.Or(x.Unknown, why)
	return Opaque
}

// spend reports whether the work may go on.
func (x *Expander) spend(words, entries, bytes int) bool {
	w := x.Work
	w.words, w.entries, w.bytes = w.words+words, w.entries+entries, w.bytes+bytes
	switch {
	case x.Err != nil:
	case w.words > MaxWords:
		x.Err = fmt.Errorf("it expands past the limit of %s words", text.Count(MaxWords))
	case w.entries > MaxEntries:
		x.Err = fmt.Errorf("its globs read past the limit of %s entries", text.Count(MaxEntries))
	case w.bytes > MaxBytes:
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

// A Field is one argument before its globs are expanded.
type Field struct {
	Text    string
	Pattern string // Text, with what was quoted behind backslashes
	Glob    bool   // Pattern holds a wildcard
}

// A builder gathers the pieces of words into fields.
type builder struct {
	x             *Expander
	splits        bool // unquoted values are split at IFS
	fields        []Field
	text, pattern strings.Builder
	started       bool // there is a field, if only an empty one
}

func (b *builder) end() {
	if b.started {
		b.x.spend(1, 0, 0)
		p := b.pattern.String()
		b.fields = append(b.fields, Field{b.text.String(), p, pattern.HasMeta(p, 0)})
	}
	b.text.Reset()
	b.pattern.Reset()
	b.started = false
}

func (b *builder) add(s string, quoted bool) {
	if !b.x.spend(0, 0, len(s)) {
		return
	}
	b.started = b.started || quoted || s != ""
	b.text.WriteString(s)
	if quoted {
		s = QuotePattern(s, true)
	}
	b.pattern.WriteString(s)
}

// addValue adds what an expansion gave.
func (b *builder) addValue(s string, quoted bool) {
	if quoted || !b.splits {
		b.add(s, quoted)
		return
	}
	separators := " \t\n"
	if ifs := b.x.Get("IFS"); ifs.Unknown {
		b.x.unsupported("splitting at an unknown IFS")
	} else if len(ifs.Values) > 0 {
		separators = ifs.Values[0]
	}
	for b.x.Err == nil {
		i := strings.IndexAny(s, separators)
		if i < 0 {
			b.add(s, false)
			return
		}
		if strings.IndexByte(" \t\n", s[i]) < 0 {
			b.x.unsupported("splitting at an IFS other than white space")
		}
		b.add(s[:i], false)
		b.end()
		s = s[i+1:]
	}
}

// word adds the unquoted parts of a word. If it assigns, a tilde counts after = and : too.
func (b *builder) word(parts []syntax.WordPart, assigns bool) {
	for i, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			b.tildes(lit.Value, i == 0, i == len(parts)-1, assigns)
		} else {
			b.part(part, false)
		}
	}
}

func (b *builder) part(part syntax.WordPart, quoted bool) {
	x := b.x
	switch part := part.(type) {
	case *syntax.Lit:
		b.literal(part.Value, quoted)
	case *syntax.SglQuoted:
		switch {
		case quoted:
			x.unsupported(`a single quote inside "${...}"`)
		case part.Dollar:
			b.add(x.dollarQuoted(part.Value), true)
		default:
			b.add(part.Value, true)
		}
	case *syntax.DblQuoted:
		if part.Dollar {
			x.unsupported(`$"..."`)
		}
		b.started = b.started || len(part.Parts) == 0
		for _, inner := range part.Parts {
			b.part(inner, true)
		}
	case *syntax.ParamExp:
		b.parameter(part, quoted)
	case *syntax.ArithmExp:
		b.addValue(strconv.FormatInt(x.evaluate(part.X), 10), quoted)
	case *syntax.CmdSubst, *syntax.ProcSubst:
		b.add(x.opaque("it needs the output of another command"), quoted)
	default:
		b.add(x.opaque("an extended glob is not followed"), quoted)
	}
}

// literal adds source text, in which backslashes still have their meaning.
func (b *builder) literal(s string, quoted bool) {
	q := Unquoted
	if quoted {
		q = DoubleQuoted
	}
	for s != "" {
		plain, escaped, rest := CutBackslash(s, q)
		b.add(plain, quoted)
		b.add(escaped, escaped != "")
		s = rest
	}
}

// dollarQuoted reads the inside of $'...'.
func (x *Expander) dollarQuoted(s string) string {
	u := Unescape(s, DollarQuote)
	if x.POSIX {
		x.unsupported("$'...' under sh")
	}
	if u.Unportable != "" {
		x.unsupported(u.Unportable + " in $'...'")
	}
	return u.Text
}

func startsAsAssignment(parts []syntax.WordPart) bool {
	if len(parts) == 0 {
		return false
	}
	lit, ok := parts[0].(*syntax.Lit)
	if !ok {
		return false
	}
	name, _, ok := strings.Cut(lit.Value, "=")
	return ok && syntax.ValidName(name)
}

// tildes adds unquoted source text, which may be the first or last part of its word.
func (b *builder) tildes(s string, first, last, assigns bool) {
	if !assigns {
		b.tilde(s, first, last)
		return
	}
	if first && b.splits { // an argument of the form NAME=VALUE
		name, value, _ := strings.Cut(s, "=")
		if b.x.POSIX && strings.Contains(value, "~") {
			b.x.unsupported("a ~ after = under sh")
		}
		b.add(name+"=", false)
		s = value
	}
	for {
		item, rest, more := strings.Cut(s, ":")
		escaped := more && (len(item)-len(strings.TrimRight(item, `\`)))%2 == 1
		if escaped {
			item = item[:len(item)-1]
		}
		b.tilde(item, first, (last || more) && !escaped)
		if !more {
			return
		}
		b.add(":", false)
		s, first = rest, !escaped
	}
}

func (b *builder) tilde(s string, atStart, atEnd bool) {
	prefix, _, slash := strings.Cut(s, "/")
	whole := atStart && (slash || atEnd)
	if whole && strings.HasPrefix(prefix, "~") && !strings.Contains(prefix, `\`) {
		if home, ok := b.x.home(prefix[1:]); ok {
			b.add(home, true)
			s = s[len(prefix):]
		}
	}
	b.literal(s, false)
}

func (x *Expander) home(user string) (string, bool) {
	var name string
	signOnly := user == "+" || user == "-"
	switch {
	case user == "":
		name = "HOME"
	case signOnly && x.POSIX, !signOnly && strings.Trim(user, "+-0123456789") == "", strings.Contains(user, ":"):
		x.unsupported("~" + user)
		return "", false
	case user == "+":
		name = "PWD"
	case user == "-":
		name = "OLDPWD"
	default:
		// A directory service may be asked, so the lookups are few.
		if !x.spend(MaxWords/200, 0, 0) {
			return "", false
		}
		found, ok := account.Lookup(user)
		return found.Home, ok
	}
	switch v := x.Get(name); {
	case v.Unknown:
		return x.opaque("$" + name + " is not known"), true
	case len(v.Values) > 0:
		return v.Values[0], true
	case name == "HOME":
		return account.Self().User().Home, true
	}
	return "", false
}
