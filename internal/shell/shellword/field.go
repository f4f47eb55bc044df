package shellword

import (
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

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
		b.addValue(x.arithmetic(part.X), quoted)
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
	if x.Plain {
		x.unsupported("$'...' under sh")
	}
	if u.Unportable != "" {
		x.unsupported(u.Unportable + " in $'...'")
	}
	return u.Text
}
