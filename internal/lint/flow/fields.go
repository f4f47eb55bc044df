package flow

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

// A field is one word of a command, after expansion. Its quoted choices are still open.
type field struct {
	value   sym.Value
	at, end int // where its word is written
	// gone reports an unquoted expansion that came to nothing. The command never sees it.
	gone bool
	// rest, if not 0, reports that it stands for the script's arguments from that one on.
	rest int
	// passed reports that it is an argument of the function, handed on.
	passed bool
	// matched reports that it holds a pattern, and so may be several words.
	matched bool
}

func (f field) flat() string { return f.value.Flat() }

func (f field) with(v sym.Value) field {
	return field{value: v, at: f.at, end: f.end, passed: f.passed, matched: f.matched}
}

func present(fields []field) []field {
	isGone := func(f field) bool { return f.gone }
	if !slices.ContainsFunc(fields, isGone) {
		return fields
	}
	return slices.DeleteFunc(slices.Clone(fields), isGone)
}

func flats(fields []field) []string {
	words := make([]string, len(fields))
	for i, f := range fields {
		words[i] = f.flat()
	}
	return words
}

// listed is for the words of a for loop or an array, where splitting a variable
// is the point. Splitting a list of file names is still a mistake.
func listed(fields []field) []field {
	for i, f := range fields {
		if cause := f.value.Find(sym.Split); cause != nil && !cause.List {
			fields[i].value = f.value.Without(sym.Split)
		}
	}
	return fields
}

// fields expands words as a command's arguments are.
func (p *path) fields(words ...*syntax.Word) (fields []field) {
	for _, w := range words {
		s := splitter{path: p, word: field{at: p.at(w.Pos()), end: p.at(w.End())}, out: fields}
		s.expand(w)
		fields = s.out
	}
	return fields
}

// A splitter cuts the segments of one word into fields, and matches their patterns.
type splitter struct {
	*path
	word    field
	out     []field
	current []segment
}

func (s *splitter) expand(w *syntax.Word) {
	braces, _ := shellword.ParseBraces(w) // A word with too many is taken as it stands.
	if braces == nil {
		s.split(s.segments(s.tilde(w.Parts)))
		return
	}
	count := 0
	for parts := range braces.Words(sampleSequence) {
		s.spend(len(braces))
		s.split(s.segments(s.tilde(parts)))
		count++
		if count == maxBraceWords || !s.live() {
			s.out = append(s.out, s.word.with(sym.New(sym.Traits{Origin: sym.Forgotten})))
			return
		}
	}
}

func (s *splitter) split(segments []segment) {
	for i, seg := range segments {
		if seg.starts {
			s.flush()
		}
		if seg.quoted || seg.name == "" {
			s.current = append(s.current, seg)
			continue
		}
		separators, known := s.Resolve(s.get("IFS")).Known()
		if !known || s.get("IFS").MayBeUnset() {
			separators = " \t\n"
		}
		parts := s.Resolve(seg.value).Fields(separators)
		s.spend(len(parts))
		glued := len(s.current) > 0 || i+1 < len(segments) && !segments[i+1].starts
		if strings.Contains(separators, " ") {
			s.markCuts(parts, seg.name, glued)
		}
		for n, part := range parts {
			if n > 0 {
				s.flush()
			}
			if len(part) > 0 {
				s.current = append(s.current, segment{value: part, name: seg.name, rest: seg.rest})
			}
		}
	}
	s.flush()
}

// markCuts marks the parts of an unquoted expansion that may be fragments of a path.
func (s *splitter) markCuts(parts []sym.Value, name string, glued bool) {
	cause := sym.Cause{Name: name, At: s.word.at}
	if len(parts) > 1 && !s.setting.Lists && isOnePath(parts, name, glued) {
		certain := cause
		certain.Certain = true
		parts[0] = sym.Concat(parts[0], sym.Mark(sym.Split, certain))
	}
	for i, part := range parts {
		for _, piece := range part {
			if piece.Kind == sym.Unknown && s.mayHoldSpace(piece.Sym) {
				cause.Names = piece.Sym.Origin == sym.FileName || piece.Sym.Origin == sym.Input
				cause.List = piece.Sym.Listing
				parts[i] = sym.Concat(part, sym.Mark(sym.Split, cause))
			}
		}
	}
}

func (p *path) mayHoldSpace(s *sym.Symbol) bool {
	return s.Spaces && !p.knows("spaceless "+sym.Value{{Kind: sym.Unknown, Sym: s}}.Identity())
}

// isOnePath guesses whether a value with spaces was meant as one path rather than as a list.
func isOnePath(parts []sym.Value, name string, glued bool) bool {
	words := slices.DeleteFunc(slices.Clone(parts), func(v sym.Value) bool { return v.Len() == 0 })
	if len(words) < 2 || slices.ContainsFunc(words[1:], func(v sym.Value) bool { return v.IsAbsolute() || v.Flat()[0] == '-' }) {
		return false
	}
	name = strings.ToLower(strings.TrimSuffix(name, "}"))
	singular := slices.ContainsFunc([]string{"dir", "directory", "folder", "path", "file", "name", "root", "target", "dest"},
		func(noun string) bool { return strings.HasSuffix(name, noun) })
	return glued || singular || words[0].IsAbsolute()
}

func (s *splitter) flush() {
	if len(s.current) == 0 {
		return
	}
	f, quoted := s.word, false
	var patterns sym.Value // those matched now, unlike the ones in a variable's value
	for rest := s.current; len(rest) > 0; {
		seg, after := rest[0], rest[1:]
		quoted = quoted || seg.quoted
		if !seg.quoted && strings.ContainsAny(seg.value.Flat(), "*?[") && !s.option("noglob") {
			seg, after = joinBracket(rest)
			seg.value = wildcards(seg.value)
			patterns = append(patterns, seg.value...)
			f.matched = f.matched || isMany(seg.value)
		}
		if s.call != nil && len(f.value) == 0 {
			f.passed = f.passed || slices.Contains([]string{"$@", "$*", "${@}", "${*}", "$1"}, seg.name)
		}
		f.value, rest = append(f.value, seg.value...), after
	}
	if len(s.current) == 1 {
		f.rest = s.current[0].rest
	}
	f.gone = !quoted && f.value.Len() == 0
	s.out, s.current = append(s.out, f), nil
	if parent := s.parentMatch(f, patterns); parent != nil {
		s.out = append(s.out, f.with(parent))
	}
}
