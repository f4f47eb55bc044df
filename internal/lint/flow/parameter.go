package flow

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

// parameter expands ${...}.
func (p *path) parameter(out []segment, pe *syntax.ParamExp, q shellword.Quoting) []segment {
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
			return append(out, segment{value: p.uncertain(p.spelling(pe), p.at(pe.Pos())), quoted: q != shellword.Unquoted, name: p.spelling(pe)})
		}
	}
	v := p.lookup(name, pe)
	p.expanded = append(p.expanded, name)
	if lacksCause(v) {
		v = blank(-1, "it has no value here")
	}
	v = v.Named("$" + name)
	if shellword.IsConditional(pe) {
		return p.fallback(out, pe, segment{value: v, quoted: q != shellword.Unquoted, name: "$" + name}, q)
	}
	if v.MayBeUnset() && p.option("nounset") && isUnset(p.Resolve(v), name) {
		p.abort()
	}
	return append(out, segment{value: p.edit(v, pe), quoted: q != shellword.Unquoted, name: "$" + name})
}

func (p *path) uncertain(label string, at int) sym.Value {
	return sym.OneOf(anyString(label), blank(at, "nothing checks it"))
}

func isUnset(v sym.Value, name string) bool {
	return v.MayBeUnset() && v[0].Cause.Name == "$"+name
}

func (p *path) lookup(name string, pe *syntax.ParamExp) sym.Value {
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

func (p *path) count(a array) sym.Value {
	traits := numberTraits(len(a.values) > 0)
	switch {
	case a.open:
		return p.unknown("count "+strconv.Itoa(a.skip-len(a.values)), traits)
	case slices.ContainsFunc(a.values, isMany):
		traits.Positive = false
		return p.unknown("count of "+a.value().Identity(), traits)
	}
	return sym.Lit(strconv.Itoa(len(a.values)))
}

// wholeArray expands $@ and ${name[@]}.
func (p *path) wholeArray(out []segment, pe *syntax.ParamExp, name string, joined bool, q shellword.Quoting) []segment {
	a := p.array(p.get(name))
	if len(a.values) == 1 && a.values[0].MayBeUnset() && p.isEmpty(a.values[0]) {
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
	label := p.spelling(pe)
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

func (p *path) sliceArray(a array, slice *syntax.Slice, positional bool) array {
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
func (p *path) operand(out []segment, w *syntax.Word, q shellword.Quoting) []segment {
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
func (p *path) fallback(out []segment, pe *syntax.ParamExp, own segment, q shellword.Quoting) []segment {
	op, name := pe.Exp.Op, own.name[1:]
	lacking := p.isEmpty(own.value)
	if lacking {
		own.value = p.Resolve(own.value)
	}
	if lacking && !strings.HasPrefix(op.String(), ":") {
		// Without the colon, a variable that is set to nothing passes.
		cause := own.value.Find(sym.Blank)
		ours := cause != nil && cause.Name == own.name
		lacking = ours && p.decideUnset(name, cause)
		if !lacking && ours && cause.At < 0 {
			own.value = sym.Mark(sym.Blank, sym.Cause{Name: own.name, At: p.at(pe.Pos()), Why: "without a colon, " + p.spelling(pe) + " lets an empty value through"})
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
		own.value = sym.Mark(sym.Blank, sym.Cause{Name: own.name, At: p.at(pe.Pos()), Why: "its default is empty"})
		other = []segment{own}
	}
	if op >= syntax.AssignUnset && pe.Index == nil && syntax.ValidName(name) {
		p.set(name, joinSegments(other))
	}
	return append(out, other...)
}

// decideUnset decides whether a variable that is empty for a cause has no value at all.
func (p *path) decideUnset(name string, cause *sym.Cause) bool {
	if p.isAssigned(name) {
		return cause.Unset
	}
	return cause.Unset && cause.Certain || p.decide("unset "+name)
}
