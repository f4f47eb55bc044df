package flow

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

// maxEdited is the longest value that is trimmed or replaced in exactly.
const maxEdited = 512

// edit applies the operators of ${...} that compute one string from another.
func (p *path) edit(v sym.Value, pe *syntax.ParamExp) sym.Value {
	hasOperator := pe.Slice != nil || pe.Repl != nil || pe.Exp != nil
	if !pe.Length && (!hasOperator || shellword.IsConditional(pe)) {
		return v
	}
	v = p.Resolve(v)
	text, known := v.Known()
	spelling := p.spelling(pe)
	var edited sym.Value
	switch {
	case pe.Length && known:
		return sym.Lit(strconv.Itoa(utf8.RuneCountInString(text)))
	case pe.Length:
		return p.unknown("length "+v.Identity(), numberTraits(true))
	case text == "":
		return v
	case len(text) > maxEdited:
		return p.derived(v, spelling)
	case pe.Slice != nil:
		edited = p.substring(v, pe.Slice, spelling)
	case pe.Repl != nil:
		edited = p.replace(v, pe.Repl, spelling)
	case pe.Exp.Op <= syntax.RemLargePrefix:
		edited = p.trim(v, pe, spelling)
	case known && pe.Exp.Op == syntax.UpperAll:
		edited = sym.Lit(strings.ToUpper(text))
	case known && pe.Exp.Op == syntax.LowerAll:
		edited = sym.Lit(strings.ToLower(text))
	case pe.Exp.Op == syntax.OtherParamOps:
		edited = shellQuoted(v)
	default:
		edited = p.derived(v, spelling)
	}
	if lacksCause(edited) {
		return sym.Mark(sym.Blank, sym.Cause{Name: spelling, At: p.at(pe.Pos()), Why: "nothing is left of the value", Certain: true})
	}
	return edited
}

func shellQuoted(v sym.Value) sym.Value { return sym.Concat(sym.Lit("'"), v, sym.Lit("'")) }

// derived returns the unknown string that an operation makes of v: the same for the same v.
func (p *path) derived(v sym.Value, operation string) sym.Value {
	return p.unknown(operation+" of "+v.Identity(), p.traitsOf(v, operation))
}

// traitsOf returns the traits of a string made from v.
func (p *path) traitsOf(v sym.Value, label string) sym.Traits {
	traits := sym.Traits{Origin: sym.Plain, Label: label, Relative: !v.IsAbsolute()}
	for _, piece := range v {
		if piece.Kind != sym.Unknown {
			continue
		}
		traits.Origin = piece.Sym.Origin
		if traits.Origin == sym.Home {
			traits.Origin = sym.Plain
		}
		traits.Spaces = traits.Spaces || p.mayHoldSpace(piece.Sym)
		traits.Many, traits.Listing = traits.Many || piece.Sym.Many, traits.Listing || piece.Sym.Listing
	}
	return traits
}

// pattern expands a word that is used as a pattern. Its unknown parts are Holes.
func (p *path) pattern(w *syntax.Word) (glob string, v sym.Value) {
	if w == nil {
		return "", nil
	}
	inBracket := false
	for _, seg := range p.segments(p.tilde(w.Parts)) {
		seg.value = p.Resolve(seg.value)
		v = append(v, seg.value...)
		if seg.quoted {
			glob += asPattern(seg.value, func(text string) string { return shellword.QuotePattern(text, inBracket) })
		} else {
			text := seg.value.Flat()
			glob, inBracket = glob+text, inBracket || strings.Contains(text, "[")
		}
	}
	return glob, v
}

// trim cuts by what is known of the value, taking its unknown parts not to match.
func (p *path) trim(v sym.Value, pe *syntax.ParamExp, spelling string) sym.Value {
	glob, literal := p.pattern(pe.Exp.Word)
	flat, op := v.Flat(), pe.Exp.Op
	suffix := op == syntax.RemSmallSuffix || op == syntax.RemLargeSuffix
	re := p.compile(glob)
	if re == nil {
		if n := literal.Len(); !suffix && n <= len(flat) && v.Slice(0, n).Identity() == literal.Identity() {
			return v.Slice(n, len(flat))
		}
		return p.derived(v, spelling)
	}
	p.spend(len(flat))
	if from, to, ok := shellword.Trim(flat, op, false, re.Match); ok {
		return v.Slice(from, to)
	}
	parts := v.Fields("/")
	switch last := parts[len(parts)-1]; {
	case suffix && !strings.HasSuffix(flat, sym.Hole), !suffix && v.Head() == nil, !strings.Contains(flat, sym.Hole):
		return v
	case suffix && glob == "/":
		if s := v.Lone(); s != nil {
			traits := s.Traits
			traits.Slashless = true
			return p.unknown("slashless "+v.Identity(), traits)
		}
		return v
	case suffix && len(parts) > 1:
		return v.Slice(0, len(flat)-last.Len()).Beneath(p.derived(last, spelling))
	case suffix:
		return p.derived(v, spelling)
	}
	traits := p.traitsOf(v, spelling)
	traits.Relative = true
	name := p.unknown(glob+" off "+v.Identity(), traits)
	s := v.Lone()
	mayEndInSlash := s != nil && s.Origin == sym.Input && !s.Slashless
	if mayEndInSlash && glob == "*/" && op == syntax.RemLargePrefix {
		return p.once("name of "+v.Identity(), func() sym.Value {
			return sym.OneOf(name, sym.Mark(sym.Blank, sym.Cause{Name: spelling, At: p.at(pe.Pos()), Why: "nothing is left of a path that ends in a slash"}))
		})
	}
	return name
}

func (p *path) substring(v sym.Value, slice *syntax.Slice, spelling string) sym.Value {
	text, known := v.Known()
	from, ok := 0, true
	if slice.Offset != nil {
		from, ok = p.integer(slice.Offset)
	}
	length, fixed := len(text), true
	if slice.Length != nil {
		length, fixed = p.integer(slice.Length)
	}
	if !known || !ok || !fixed {
		return p.derived(v, spelling)
	}
	if from < 0 {
		from += len(text)
	}
	to := from + min(length, len(text))
	if length < 0 {
		to = len(text) + length
	}
	if from < 0 || from > to {
		return nil
	}
	return v.Slice(from, to)
}

func (p *path) replace(v sym.Value, repl *syntax.Replace, spelling string) sym.Value {
	glob, _ := p.pattern(repl.Orig)
	with, flat := p.word(repl.With), v.Flat()
	atStart, atEnd := strings.HasPrefix(glob, "#"), strings.HasPrefix(glob, "%")
	if atStart || atEnd {
		glob = glob[1:]
	}
	re := p.compile(glob)
	if re == nil || !p.spend(len(flat)*len(flat)/16) {
		return p.derived(v, spelling)
	}
	var out sym.Value
	done, replaced := 0, false
	anchored := atStart || atEnd
	for from := 0; from <= len(flat); from++ {
		finished := replaced && !repl.All
		if finished || atStart && from > 0 {
			break
		}
		for to := len(flat); to >= from && (to == len(flat) || !atEnd); to-- {
			if (to > from || anchored) && re.Match(flat[from:to]) {
				out = sym.Concat(out, v.Slice(done, from), with)
				done, from, replaced = to, max(from, to-1), true
				break
			}
		}
	}
	if !replaced && v.Lone() != nil {
		traits := p.traitsOf(v, spelling)
		traits.Spaces = traits.Spaces && (!repl.All || !re.Match(" "))
		return p.unknown(spelling+" of "+v.Identity(), traits)
	}
	return append(out, v.Slice(done, len(flat))...)
}
