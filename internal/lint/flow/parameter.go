package flow

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

// parameter expands ${...}.
func (p *execPath) parameter(out []segment, pe *syntax.ParamExp, q shellword.Quoting) []segment {
	if pe.Param == nil || pe.Param.Value == "" || pe.Names != 0 {
		return append(out, segment{value: anyString("..."), quoted: true})
	}
	name, subscript := pe.Param.Value, ""
	if word, ok := pe.Index.(*syntax.Word); ok {
		subscript = word.Lit()
	}
	if name == "@" || name == "*" {
		name, subscript = slotArgs, name
	}
	if subscript == "@" || subscript == "*" {
		return p.wholeArray(out, pe, name, subscript == "*" && q != shellword.Unquoted, q)
	}
	if pe.Excl {
		// What a variable holds is tested through ${!name} far more often than it is used.
		name = p.text(p.scalar(name))
		if !syntax.ValidName(name) {
			label := p.sourceText(pe)
			v := sym.OneOf(anyString(label), emptyValue(p.at(pe.Pos()), "nothing checks it"))
			return append(out, segment{value: v, quoted: q != shellword.Unquoted, name: label})
		}
	}
	v := p.lookup(name, pe)
	p.expanded = append(p.expanded, name)
	if lacksCause(v) {
		v = emptyValue(-1, "it has no value here")
	}
	v = v.Named("$" + name)
	own := segment{value: v, quoted: q != shellword.Unquoted, name: "$" + name}
	if shellword.IsConditional(pe) {
		return p.fallback(out, pe, own, q)
	}
	if v.MayBeUnset() && p.option("nounset") && isUnset(p.Resolve(v), name) {
		p.abort()
	}
	return append(out, segment{value: p.edit(v, pe), quoted: own.quoted, name: own.name})
}

func isUnset(v sym.Value, name string) bool {
	return v.MayBeUnset() && v[0].Cause.Name == "$"+name
}

func (p *execPath) lookup(name string, pe *syntax.ParamExp) sym.Value {
	switch {
	case name == "#":
		return p.count(p.array(p.get(slotArgs)))
	case name == slotStatus && !p.isAssigned(name), name == "-", name == "RANDOM", name == "SRANDOM":
		return number(false)
	case pe.Index == nil || !p.isAssigned(name):
		return p.scalar(name)
	}
	if v, ok := p.element(p.array(p.get(name)), p.key(pe.Index)); ok {
		return v
	}
	return unset(name, p.at(pe.Pos()), "the array has no such element")
}

func (p *execPath) count(a array) sym.Value {
	traits := numberTraits(len(a.values) > 0)
	switch {
	case a.open:
		return p.unknown("count "+strconv.Itoa(a.skip-len(a.values)), traits)
	case slices.ContainsFunc(a.values, standsForMany):
		traits.Positive = false
		return p.unknown("count of "+a.value().Identity(), traits)
	}
	return sym.Lit(strconv.Itoa(len(a.values)))
}

// wholeArray expands $@ and ${name[@]}.
func (p *execPath) wholeArray(out []segment, pe *syntax.ParamExp, name string, joined bool, q shellword.Quoting) []segment {
	a := p.array(p.get(name))
	if len(a.values) == 1 && a.values[0].MayBeUnset() && p.decideEmpty(a.values[0]) {
		a = array{}
	}
	switch {
	case pe.Length:
		return append(out, segment{value: p.count(a), quoted: true})
	case pe.Slice != nil:
		a = p.sliceArray(a, pe.Slice, name == slotArgs)
	case shellword.IsConditional(pe):
		alternate, none := pe.Exp.Op <= syntax.AlternateUnsetOrNull, len(a.values) == 0 && !a.open
		if alternate != none {
			return p.operand(out, pe.Exp.Word, q)
		}
	}
	label := p.sourceText(pe)
	for i, v := range a.values {
		if pe.Excl && a.keys[i] != sym.Hole {
			v = sym.Lit(a.keys[i])
			if a.keys[i] == "" {
				v = sym.Lit(strconv.Itoa(i))
			}
		} else if pe.Slice == nil {
			v = p.edit(v, pe)
		}
		if joined && i > 0 {
			v = sym.Concat(sym.Lit(" "), v)
		}
		out = append(out, segment{value: v, quoted: q != shellword.Unquoted, name: label, starts: i > 0 && !joined})
	}
	if a.open {
		out = append(out, segment{value: p.argument(a.skip + 1).Named(label), quoted: q != shellword.Unquoted, name: label, starts: len(a.values) > 0, rest: a.skip + 1})
	} else if joined {
		out = append(out, segment{quoted: true})
	}
	return out
}

func (p *execPath) sliceArray(a array, slice *syntax.Slice, positional bool) array {
	from, ok := p.integer(slice.Offset)
	if positional && from > 0 {
		from--
	} else if from < 0 {
		from = max(from+len(a.values), 0)
	}
	if !ok {
		return a
	}
	a = a.from(from)
	if n, ok := p.integer(slice.Length); ok && n >= 0 && n <= len(a.values) {
		return array{keys: a.keys[:n], values: a.values[:n]}
	}
	return a
}

// operand expands the word in ${name:-word}, whose unquoted text is split like a variable's.
func (p *execPath) operand(out []segment, w *syntax.Word, q shellword.Quoting) []segment {
	if w == nil {
		return out
	}
	if q != shellword.Unquoted {
		return p.segments(out, w.Parts, q)
	}
	for _, seg := range p.segments(p.tilde(w.Parts)) {
		if seg.name == "" && !seg.quoted {
			seg.name = "the default"
		}
		out = append(out, seg)
	}
	return out
}

// fallback expands the forms that depend on whether a variable has a value.
func (p *execPath) fallback(out []segment, pe *syntax.ParamExp, own segment, q shellword.Quoting) []segment {
	op, name := pe.Exp.Op, own.name[1:]
	lacking := p.decideEmpty(own.value)
	if lacking {
		own.value = p.Resolve(own.value)
	}
	if lacking && !strings.HasPrefix(op.String(), ":") {
		// Without the colon, a variable that is set to nothing passes.
		cause := own.value.Find(sym.Empty)
		ours := cause != nil && cause.Name == own.name
		lacking = ours && p.decideUnset(name, cause)
		if !lacking && ours && cause.At < 0 {
			own.value = sym.Mark(sym.Empty, sym.Cause{Name: own.name, At: p.at(pe.Pos()), Why: "without a colon, " + p.sourceText(pe) + " lets an empty value through"})
		}
	}
	switch {
	case op <= syntax.AlternateUnsetOrNull && lacking:
		// Leaving a part out is what this form is for.
		return append(out, segment{quoted: own.quoted})
	case op <= syntax.AlternateUnsetOrNull:
		return p.operand(append(out, segment{quoted: own.quoted}), pe.Exp.Word, q)
	case !lacking:
		return append(out, own)
	case op == syntax.ErrorUnset || op == syntax.ErrorUnsetOrNull:
		p.abort()
		return out
	}
	other := p.operand(nil, pe.Exp.Word, q)
	if v := joinSegments(other); lacksCause(v) {
		own.value = sym.Mark(sym.Empty, sym.Cause{Name: own.name, At: p.at(pe.Pos()), Why: "its default is empty"})
		other = []segment{own}
	}
	if op >= syntax.AssignUnset && pe.Index == nil && syntax.ValidName(name) {
		p.set(name, joinSegments(other))
	}
	return append(out, other...)
}

// decideUnset decides whether a variable that is empty for a cause has no value at all.
func (p *execPath) decideUnset(name string, cause *sym.Cause) bool {
	if p.isAssigned(name) {
		return cause.Unset
	}
	return cause.Unset && cause.Certain || p.decide("unset "+name)
}

// maxEdited is the longest value that is trimmed or replaced in exactly.
const maxEdited = 512

// edit applies the operators of ${...} that compute one string from another.
func (p *execPath) edit(v sym.Value, pe *syntax.ParamExp) sym.Value {
	hasOperator := pe.Slice != nil || pe.Repl != nil || pe.Exp != nil
	if !pe.Length && (!hasOperator || shellword.IsConditional(pe)) {
		return v
	}
	v = p.Resolve(v)
	text, known := v.Known()
	spelling := p.sourceText(pe)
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
		return sym.Mark(sym.Empty, sym.Cause{Name: spelling, At: p.at(pe.Pos()), Why: "nothing is left of the value", Certain: true})
	}
	return edited
}

func shellQuoted(v sym.Value) sym.Value { return sym.Concat(sym.Lit("'"), v, sym.Lit("'")) }

// derived returns the unknown string that an operation makes of v: the same for the same v.
func (p *execPath) derived(v sym.Value, operation string) sym.Value {
	return p.unknown(operation+" of "+v.Identity(), p.traitsOf(v, operation))
}

// traitsOf returns the traits of a string made from v.
func (p *execPath) traitsOf(v sym.Value, label string) sym.Traits {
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
func (p *execPath) pattern(w *syntax.Word) (glob string, v sym.Value) {
	if w == nil {
		return "", nil
	}
	inBracket := false
	for _, seg := range p.segments(p.tilde(w.Parts)) {
		seg.value = p.Resolve(seg.value)
		v = append(v, seg.value...)
		if seg.quoted {
			glob += seg.value.Glob(func(text string) string { return shellword.QuotePattern(text, inBracket) })
		} else {
			text := seg.value.Flat()
			glob, inBracket = glob+text, inBracket || strings.Contains(text, "[")
		}
	}
	return glob, v
}

// trim cuts by what is known of the value, taking its unknown parts not to match.
func (p *execPath) trim(v sym.Value, pe *syntax.ParamExp, spelling string) sym.Value {
	glob, literal := p.pattern(pe.Exp.Word)
	flat, op := v.Flat(), pe.Exp.Op
	suffix := op == syntax.RemSmallSuffix || op == syntax.RemLargeSuffix
	matches := p.compile(glob)
	if matches == nil {
		if n := literal.Len(); !suffix && n <= len(flat) && v.Slice(0, n).Identity() == literal.Identity() {
			return v.Slice(n, len(flat))
		}
		return p.derived(v, spelling)
	}
	p.spend(len(flat))
	if from, to, ok := shellword.Trim(flat, op, false, matches); ok {
		return v.Slice(from, to)
	}
	parts := v.Fields("/")
	switch last := parts[len(parts)-1]; {
	case suffix && !strings.HasSuffix(flat, sym.Hole), !suffix && v.Head() == nil, !strings.Contains(flat, sym.Hole):
		return v
	case suffix && glob == "/":
		if s := v.SoleSymbol(); s != nil {
			traits := s.Traits
			traits.Slashless = true
			return p.unknown("slashless "+v.Identity(), traits)
		}
		return v
	case suffix && len(parts) > 1:
		return v.Slice(0, len(flat)-last.Len()).JoinPath(p.derived(last, spelling))
	case suffix:
		return p.derived(v, spelling)
	}
	traits := p.traitsOf(v, spelling)
	traits.Relative = true
	name := p.unknown(glob+" off "+v.Identity(), traits)
	s := v.SoleSymbol()
	mayEndInSlash := s != nil && s.Origin == sym.Input && !s.Slashless
	if mayEndInSlash && glob == "*/" && op == syntax.RemLargePrefix {
		return p.memoize("name of "+v.Identity(), func() sym.Value {
			return sym.OneOf(name, sym.Mark(sym.Empty, sym.Cause{Name: spelling, At: p.at(pe.Pos()), Why: "nothing is left of a path that ends in a slash"}))
		})
	}
	return name
}

func (p *execPath) substring(v sym.Value, slice *syntax.Slice, spelling string) sym.Value {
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

func (p *execPath) replace(v sym.Value, repl *syntax.Replace, spelling string) sym.Value {
	glob, _ := p.pattern(repl.Orig)
	with, flat := p.word(repl.With), v.Flat()
	atStart, atEnd := strings.HasPrefix(glob, "#"), strings.HasPrefix(glob, "%")
	if atStart || atEnd {
		glob = glob[1:]
	}
	matches := p.compile(glob)
	if matches == nil || !p.spend(len(flat)*len(flat)/16) {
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
			if (to > from || anchored) && matches(flat[from:to]) {
				out = sym.Concat(out, v.Slice(done, from), with)
				done, from, replaced = to, max(from, to-1), true
				break
			}
		}
	}
	if !replaced && v.SoleSymbol() != nil {
		traits := p.traitsOf(v, spelling)
		traits.Spaces = traits.Spaces && (!repl.All || !matches(" "))
		return p.unknown(spelling+" of "+v.Identity(), traits)
	}
	return append(out, v.Slice(done, len(flat))...)
}
