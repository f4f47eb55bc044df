package flow

import (
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

// A segment is the expansion of one part of a word, before splitting.
type segment struct {
	value  sym.Value
	quoted bool
	// name is set for the result of an expansion, which is split unless quoted.
	name string
	// starts reports that it begins a new field, as an element of "$@" does.
	starts bool
	rest   int // as in field
}

// word expands a word to one string, without splitting it or matching files.
func (p *execPath) word(w *syntax.Word) sym.Value {
	if w == nil {
		return nil
	}
	return joinSegments(p.segments(p.tilde(w.Parts)))
}

func joinSegments(segments []segment) (v sym.Value) {
	for i, s := range segments {
		if s.starts && i > 0 {
			v = append(v, sym.Piece{Text: " "})
		}
		v = append(v, s.value...)
	}
	return v
}

// tilde expands a leading ~, and returns the parts that are left, ready for segments.
func (p *execPath) tilde(parts []syntax.WordPart) ([]segment, []syntax.WordPart, shellword.Quoting) {
	var lit *syntax.Lit
	if len(parts) > 0 {
		lit, _ = parts[0].(*syntax.Lit)
	}
	if lit == nil || !strings.HasPrefix(lit.Value, "~") {
		return nil, parts, shellword.Unquoted
	}
	user, _, slash := strings.Cut(lit.Value[1:], "/")
	var home sym.Value
	switch {
	case !slash && len(parts) > 1, strings.ContainsAny(user, `\*?[$`):
		return nil, parts, shellword.Unquoted
	case user == "" || user == "\r":
		home = p.get("HOME")
	case user == "+":
		home = p.get("PWD")
	case user == "-":
		home = p.get("OLDPWD")
	default:
		home = p.unknown("~"+user, sym.Traits{Origin: sym.Home, Label: "~" + user})
	}
	rest := &syntax.Lit{ValuePos: lit.ValuePos, Value: lit.Value[1+len(user):]}
	return []segment{{value: home, quoted: true}}, append([]syntax.WordPart{rest}, parts[1:]...), shellword.Unquoted
}

func (p *execPath) segments(out []segment, parts []syntax.WordPart, q shellword.Quoting) []segment {
	for _, part := range parts {
		if !p.spend(1) {
			p.Impossible = true
		}
		if !p.live() {
			break
		}
		switch part := part.(type) {
		case *syntax.Lit:
			out = p.unescape(out, part, q)
		case *syntax.SglQuoted:
			text := part.Value
			if part.Dollar {
				text = shellword.Unescape(text, shellword.DollarQuote).Text
			}
			out = p.addText(out, text, int(part.Pos().Offset())+1, true)
		case *syntax.DblQuoted:
			if len(part.Parts) == 0 {
				out = append(out, segment{quoted: true})
			}
			out = p.segments(out, part.Parts, shellword.DoubleQuoted)
		case *syntax.ParamExp:
			out = p.parameter(out, part, q)
		case *syntax.CmdSubst:
			name := p.sourceText(part)
			out = append(out, segment{value: p.substitute(part, name), quoted: q != shellword.Unquoted, name: name})
		case *syntax.ArithmExp:
			out = append(out, segment{value: p.arithmetic(part.X), quoted: true})
		case *syntax.ProcSubst:
			p.write(sym.Lit(processFile), p.output(part.Stmts))
			out = append(out, segment{value: sym.Lit(processFile), quoted: true})
		case *syntax.ExtGlob:
			out = append(out, extendedGlob(part))
		}
	}
	return out
}

// sourceText returns a node as written, shortened for use in a message.
func (p *execPath) sourceText(node syntax.Node) string {
	const most = 48
	text := p.unit.file.Text(node)
	if end := strings.IndexFunc(text[:min(len(text), most)], func(r rune) bool { return r == '\n' || r >= firstPlaceholder }); end >= 0 {
		return text[:end] + "..."
	}
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "..."
	}
	return text
}

func (p *execPath) unescape(out []segment, lit *syntax.Lit, q shellword.Quoting) []segment {
	text, offset := lit.Value, int(lit.ValuePos.Offset())
	for text != "" {
		plain, escaped, rest := shellword.CutBackslash(text, q)
		if plain != "" {
			out = p.addText(out, plain, offset, q != shellword.Unquoted)
		}
		text, offset = rest, offset+len(text)-len(rest)
		if escaped != "" {
			out = p.addText(out, escaped, offset-len(escaped), true)
		}
	}
	return out
}

// addText adds text that stands at an offset of the unit. In code that was put together
// from values, it turns the placeholders back into the pieces that they stand for.
func (p *execPath) addText(out []segment, text string, offset int, quoted bool) []segment {
	p.spend(len(text) / 64)
	// The parser drops the CR of a CRLF, so each line needs an offset of its own.
	if n := strings.IndexByte(text, '\n') + 1; n > 0 && n < len(text) {
		line, _ := p.unit.file.Locate(offset)
		for part := range strings.Lines(text) {
			out, line = p.addText(out, part, offset, quoted), line+1
			offset = p.unit.file.Offset(line, 1)
		}
		return out
	}
	if p.unit.offset == nil {
		return append(out, segment{value: sym.Value{{Text: text, At: offset + 1}}, quoted: quoted})
	}
	start := 0
	flush := func(end int) {
		if start < end || text == "" {
			out = append(out, segment{value: sym.Value{{Text: text[start:end], At: p.unit.offset(offset+start) + 1}}, quoted: quoted})
		}
	}
	for i, r := range text {
		if n := int(r - firstPlaceholder); n >= 0 && n < len(p.unit.embedded) {
			flush(i)
			start = i + utf8.RuneLen(r)
			piece := p.unit.embedded[n : n+1 : n+1]
			out = append(out, segment{value: piece, quoted: quoted, name: "a value that is put into this code"})
		}
	}
	flush(len(text))
	return out
}

// expandForEffects expands words only as far as that can end the shell, assign or run something.
func (p *execPath) expandForEffects(words ...*syntax.Word) {
	for _, w := range words {
		if w != nil {
			p.expandPartsForEffects(w.Parts)
		}
	}
}

func (p *execPath) expandPartsForEffects(parts []syntax.WordPart) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.DblQuoted:
			p.expandPartsForEffects(part.Parts)
		case *syntax.CmdSubst:
			sym.Pick(p.Trail, func() []bool {
				p.capture(part.Stmts, true)
				return []bool{true}
			})
		case *syntax.ProcSubst, *syntax.ArithmExp:
			p.segments(nil, []syntax.WordPart{part}, shellword.DoubleQuoted)
		case *syntax.ParamExp:
			if part.Exp != nil && part.Exp.Op >= syntax.ErrorUnset && part.Exp.Op <= syntax.AssignUnsetOrNull {
				p.parameter(nil, part, shellword.DoubleQuoted)
			}
		}
	}
}

// A field is one word of a command, after expansion. Its quoted choices are still open.
type field struct {
	value   sym.Value
	at, end int // where its word is written
	// vanished reports an unquoted expansion that came to nothing. The command never sees it.
	vanished bool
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

func withoutVanished(fields []field) []field {
	return slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.vanished })
}

func flatTexts(fields []field) []string {
	words := make([]string, len(fields))
	for i, f := range fields {
		words[i] = f.flat()
	}
	return words
}

// asListItems is for the words of a for loop or an array, where splitting a variable
// is the point. Splitting a list of file names is still a mistake.
func asListItems(fields []field) []field {
	for i, f := range fields {
		if cause := f.value.Find(sym.Split); cause != nil && !cause.List {
			fields[i].value = f.value.Without(sym.Split)
		}
	}
	return fields
}

// fields expands words as a command's arguments are.
func (p *execPath) fields(words ...*syntax.Word) (fields []field) {
	for _, w := range words {
		s := splitter{execPath: p, word: field{at: p.at(w.Pos()), end: p.at(w.End())}, out: fields}
		s.expand(w)
		fields = s.out
	}
	return fields
}

// A splitter cuts the segments of one word into fields, and matches their patterns.
type splitter struct {
	*execPath
	word    field
	out     []field
	current []segment
}

func (s *splitter) expand(w *syntax.Word) {
	// A word with too many braces is taken as it stands.
	braces, _ := shellword.ParseBraces(w, func(bytes int) bool { return s.spend(bytes / 256) })
	if braces == nil {
		s.split(s.segments(s.tilde(w.Parts)))
		return
	}
	count := 0
	for parts := range braces.Words(sampleSequence) {
		s.spend(braces.Len())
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
			s.markSplits(parts, seg.name, glued)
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

// markSplits marks the parts of an unquoted expansion that may be fragments of a path.
func (s *splitter) markSplits(parts []sym.Value, name string, glued bool) {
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

func (p *execPath) mayHoldSpace(s *sym.Symbol) bool {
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
			f.matched = f.matched || standsForMany(seg.value)
		}
		if s.call != nil && len(f.value) == 0 {
			f.passed = f.passed || slices.Contains([]string{"$@", "$*", "${@}", "${*}", "$1"}, seg.name)
		}
		f.value, rest = append(f.value, seg.value...), after
	}
	if len(s.current) == 1 {
		f.rest = s.current[0].rest
	}
	f.vanished = !quoted && f.value.Len() == 0
	s.out, s.current = append(s.out, f), nil
	if parent := s.parentMatch(f, patterns); parent != nil {
		s.out = append(s.out, f.with(parent))
	}
}
