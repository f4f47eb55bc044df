package flow

import (
	"iter"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

const (
	maxBraceWords    = 1024
	maxSequence      = 64 // members of {1..N}; a pattern stands for the rest
	maxPatternLength = 1024
)

func wildcard(text string) sym.Value {
	return sym.New(sym.Traits{Origin: sym.FileName, Label: text, Pattern: text, Spaces: text == "*", Relative: true, Many: true})
}

// wildcards turns each wildcard in the text of v into the unknown string that it matches.
func wildcards(v sym.Value) (out sym.Value) {
	for _, piece := range v {
		if piece.Kind == sym.Text {
			glob, done := piece.Text, 0
			for start, end := range shellword.Wildcards(glob) {
				text := glob[start:end]
				if text[0] == '*' {
					text = "*"
				}
				out = append(out, sym.Piece{Text: glob[done:start]}, wildcard(text)[0])
				piece, done = sym.Piece{Text: glob[end:]}, end
			}
		}
		out = append(out, piece)
	}
	return out
}

// joinBracket makes one segment of a bracket expression that the first segment opens and a
// later one closes, as in [a\ b]. It returns that, or the first, and what is left of the others.
func joinBracket(segments []segment) (segment, []segment) {
	first := segments[0]
	glob, closed := first.value.Flat(), 0
	for start, end := range shellword.Wildcards(glob) {
		if glob[start] == '[' {
			closed = end
		}
	}
	open := closed + strings.IndexByte(glob[closed:], '[')
	for i := 1; open >= closed && i < min(len(segments), maxUnrolled); i++ {
		text, known := segments[i].value.Known()
		if !known {
			break
		}
		if segments[i].quoted {
			text = shellword.QuotePattern(text, true)
		}
		before := len(glob) - open
		glob += text
		for start, end := range shellword.Wildcards(glob[open:]) {
			if start == 0 && end > before {
				first.value = sym.Concat(first.value.Slice(0, open), sym.Lit(glob[open:open+end]))
				segments[i].value = segments[i].value.Slice(end-before, len(text))
				return first, segments[i:]
			}
		}
	}
	return first, segments[1:]
}

// extendedGlob approximates @(a|b) and its kin: plain names exactly, and the rest as "*".
func extendedGlob(glob *syntax.ExtGlob) segment {
	names := strings.Split(glob.Pattern.Value, "|")
	if glob.Op != syntax.GlobOne && glob.Op != syntax.GlobOneOrMore || len(names) > sym.MaxAlternatives {
		return segment{value: wildcard("*"), quoted: true}
	}
	values := make([]sym.Value, len(names))
	for i, name := range names {
		values[i] = wildcards(sym.Lit(name))
	}
	return segment{value: sym.OneOf(values...), quoted: true}
}

// asPattern spells a field as the pattern that it was written as.
func asPattern(v sym.Value, escape func(string) string) string {
	return v.Render(func(s *sym.Symbol) string {
		if s.Pattern != "" {
			return s.Pattern
		}
		return sym.Hole
	}, escape)
}

func quotePattern(text string) string { return shellword.QuotePattern(text, false) }

// parentMatch returns the path that a field yields when one of its patterns matches "..", or nil.
func (p *path) parentMatch(f field, patterns sym.Value) sym.Value {
	if patterns == nil || !strings.Contains(f.flat(), ".") {
		return nil
	}
	if p.dialect == "zsh" || p.option("globskipdots") || p.isAssigned("GLOBIGNORE") {
		return nil
	}
	parts := f.value.Fields("/")
	for i, part := range parts {
		text := asPattern(part, quotePattern)
		if !strings.HasPrefix(text, ".") || !slices.ContainsFunc(part, func(piece sym.Piece) bool { return piece.Sym != nil && slices.Contains(patterns, piece) }) {
			continue
		}
		if re := p.compile(text); re != nil && re.Match("..") {
			parts[i] = sym.Concat(sym.Mark(sym.Parent, sym.Cause{Name: text, At: f.at}), sym.Lit(".."))
			parent := parts[0]
			for _, part := range parts[1:] {
				parent = parent.Beneath(part)
			}
			return parent
		}
	}
	return nil
}

// compile returns a compiled shell pattern, or nil if it cannot be matched.
func (in *interpreter) compile(glob string) *shellword.Pattern {
	compiled, seen := in.patterns[glob]
	if !seen && isCompilable(glob) {
		in.spend(20 + len(glob))
		compiled = shellword.CompilePattern(glob, pattern.ExtendedOperators, false)
		in.patterns[glob] = compiled
	}
	return compiled
}

func isCompilable(text string) bool {
	return len(text) <= maxPatternLength && !strings.Contains(text, sym.Hole)
}

// sampleSequence yields all of a short sequence. Of a long one it yields the start, the end and patterns for the rest.
func sampleSequence(s shellword.Sequence) iter.Seq[string] {
	if s.LastIndex() < maxSequence-1 {
		return s.All
	}
	var members []string
	for i := range uint64(maxSequence - 1) {
		members = append(members, s.At(i))
	}
	members = append(members, s.At(s.LastIndex()))
	if max(s.From, s.To) >= 0 {
		members = append(members, "[0-9]*")
	}
	if min(s.From, s.To) < 0 {
		members = append(members, "-[0-9]*")
	}
	return slices.Values(members)
}
