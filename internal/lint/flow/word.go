package flow

import (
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
func (p *path) word(w *syntax.Word) sym.Value {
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
func (p *path) tilde(parts []syntax.WordPart) ([]segment, []syntax.WordPart, shellword.Quoting) {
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

func (p *path) segments(out []segment, parts []syntax.WordPart, q shellword.Quoting) []segment {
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
			out = p.written(out, text, int(part.Pos().Offset())+1, true)
		case *syntax.DblQuoted:
			if len(part.Parts) == 0 {
				out = append(out, segment{quoted: true})
			}
			out = p.segments(out, part.Parts, shellword.DoubleQuoted)
		case *syntax.ParamExp:
			out = p.parameter(out, part, q)
		case *syntax.CmdSubst:
			name := p.spelling(part)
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

// spelling returns a node as written, shortened for use in a message.
func (p *path) spelling(node syntax.Node) string {
	const most = 48
	text := p.unit.file.Text(node)
	if end := strings.IndexFunc(text[:min(len(text), most)], func(r rune) bool { return r == '\n' || r >= firstStandIn }); end >= 0 {
		return text[:end] + "..."
	}
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "..."
	}
	return text
}

func (p *path) unescape(out []segment, lit *syntax.Lit, q shellword.Quoting) []segment {
	text, offset := lit.Value, int(lit.ValuePos.Offset())
	for text != "" {
		plain, escaped, rest := shellword.CutBackslash(text, q)
		if plain != "" {
			out = p.written(out, plain, offset, q != shellword.Unquoted)
		}
		text, offset = rest, offset+len(text)-len(rest)
		if escaped != "" {
			out = p.written(out, escaped, offset-len(escaped), true)
		}
	}
	return out
}

// written adds text that stands at an offset of the unit. In code that was put together
// from values, it turns the stand-ins back into the pieces that they stand for.
func (p *path) written(out []segment, text string, offset int, quoted bool) []segment {
	p.spend(len(text) / 64)
	// The parser drops the CR of a CRLF, so each line needs an offset of its own.
	if n := strings.IndexByte(text, '\n') + 1; n > 0 && n < len(text) {
		line, _ := p.unit.file.Locate(offset)
		for part := range strings.Lines(text) {
			out, line = p.written(out, part, offset, quoted), line+1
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
		if n := int(r - firstStandIn); n >= 0 && n < len(p.unit.embedded) {
			flush(i)
			start = i + utf8.RuneLen(r)
			piece := p.unit.embedded[n : n+1 : n+1]
			out = append(out, segment{value: piece, quoted: quoted, name: "a value that is put into this code"})
		}
	}
	flush(len(text))
	return out
}

// effects expands words only as far as that can end the shell, assign or run something.
func (p *path) effects(words ...*syntax.Word) {
	for _, w := range words {
		if w != nil {
			p.partEffects(w.Parts)
		}
	}
}

func (p *path) partEffects(parts []syntax.WordPart) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.DblQuoted:
			p.partEffects(part.Parts)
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
