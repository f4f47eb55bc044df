package flow

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
)

// inherited returns the value of a variable that the script has not assigned.
func (in *interpreter) inherited(name string) sym.Value {
	if !isVariable(name) && name != "$" && name != "!" {
		return nil
	}
	return in.memoize("$"+name, func() sym.Value {
		label := "$" + name
		switch name {
		case "IFS":
			return sym.Lit(" \t\n")
		case "HOME":
			return sym.New(sym.Traits{Origin: sym.Home, Label: "~"})
		case "0", "BASH_SOURCE":
			return in.unknown("script", sym.Traits{Origin: sym.Script, Label: "$0", Spaces: true})
		case "$", "!", "BASHPID", "PPID", "LINENO", "SECONDS", "EPOCHSECONDS", "OPTIND", "UID", "EUID",
			"USER", "LOGNAME", "HOSTNAME", "OSTYPE", "BASH_VERSION":
			return sym.New(sym.Traits{Origin: sym.Plain, Label: label, Relative: true})
		case "PATH", "SHELL", "BASH", "BASH_REMATCH", "FUNCNAME", "PIPESTATUS":
			return anyString(label)
		}
		if in.setting.Provided != nil && in.setting.Provided(name) {
			return anyString(label)
		}
		return sym.OneOf(sym.New(sym.Traits{Label: label, Spaces: !in.setting.Lists}), in.missing(name))
	})
}

// missing is the value of a variable that the environment does not supply.
func (in *interpreter) missing(name string) sym.Value {
	// Only a name in capitals that the script never assigns is expected from the
	// environment, where it may well be set to nothing.
	cause := sym.Cause{Name: "$" + name, At: -1, Unset: name != strings.ToUpper(name), Why: "nothing here sets or checks it"}
	if in.prescan.assigned[name] {
		cause.Unset, cause.Why = true, "not every way here assigns it in this shell"
	} else if other := in.prescan.similarName(name); other != "" {
		cause.Unset, cause.Why = true, "nothing sets it, though $"+other+" is set"
	}
	return sym.Mark(sym.Empty, cause)
}

// valueIfUnassigned returns a variable's value on a path that has not assigned it, though another has.
// A name in small letters is the script's own, unless a test has shown it to come from outside.
func (in *interpreter) valueIfUnassigned(name string, facts sym.Facts) sym.Value {
	v := in.inherited(name)
	own := !in.sourced && name != strings.ToUpper(name)
	if own && v.MayBeUnset() && facts.Allows(v[0].Sym, 1) {
		return in.missing(name)
	}
	return v
}

func unset(name string, at int, why string) sym.Value {
	return sym.Mark(sym.Empty, sym.Cause{Name: "$" + name, At: at, Why: why, Unset: true, Certain: true})
}

// argument returns the script's own argument n.
func (in *interpreter) argument(n int) sym.Value {
	label := "$" + strconv.Itoa(n)
	return in.memoize(label, func() sym.Value {
		return sym.OneOf(sym.New(sym.Traits{Origin: sym.Input, Label: label, Spaces: true}), emptyValue(-1, "the caller may leave it out or pass an empty string"))
	})
}

// An array is the elements of a variable, or the positional parameters.
type array struct {
	keys   []string
	values []sym.Value
	// open reports that the script's own arguments follow, all but the first skip.
	open bool
	skip int
}

func (p *execPath) array(v sym.Value) (a array) {
	for _, piece := range p.ResolveItems(v) {
		switch {
		case piece.Kind == sym.Rest:
			a.open, a.skip = true, piece.At
		case piece.Kind == sym.Item:
			a.keys, a.values = append(a.keys, piece.Text), append(a.values, nil)
		case a.values == nil:
			a.keys, a.values = []string{""}, []sym.Value{{piece}}
		default:
			a.values[len(a.values)-1] = append(a.values[len(a.values)-1], piece)
		}
	}
	p.spend(len(a.values) / 8)
	return a
}

func (a array) value() (v sym.Value) {
	for i, element := range a.values {
		v = append(append(v, sym.Piece{Kind: sym.Item, Text: a.keys[i]}), element...)
	}
	if a.open {
		v = append(v, sym.Piece{Kind: sym.Rest, At: a.skip})
	}
	return v
}

// from returns the array without its first n elements.
func (a array) from(n int) array {
	known := min(n, len(a.values))
	return array{a.keys[known:], a.values[known:], a.open, a.skip + n - known}
}

// arrayOf turns words into positional parameters or elements.
func arrayOf(fields []field) (a array) {
	for i, f := range fields {
		if f.rest > 0 && i == len(fields)-1 {
			a.open, a.skip = true, f.rest-1
		} else {
			a.keys, a.values = append(a.keys, ""), append(a.values, f.value)
		}
	}
	return a
}

// element returns the element with a key, which is a Hole if it is not known.
func (p *execPath) element(a array, key string) (sym.Value, bool) {
	for i, k := range slices.Backward(a.keys) {
		if k == key && k != sym.Hole {
			return a.values[i], true
		}
	}
	n, err := strconv.Atoi(key)
	if n < 0 {
		n += len(a.values)
	}
	several := slices.ContainsFunc(a.values, standsForMany) || slices.Contains(a.keys, sym.Hole)
	isIndex := err == nil && n >= 0
	switch {
	case isIndex && n < len(a.values) && a.keys[n] == "":
		return a.values[n], true
	case isIndex && a.open:
		return p.argument(a.skip + n - len(a.values) + 1), true
	case len(a.values) > 0 && (several || strings.Contains(key, sym.Hole)):
		return sym.OneOf(a.values[:min(len(a.values), sym.MaxAlternatives)]...), true
	case a.open:
		return p.argument(a.skip + 1), true
	}
	return nil, false
}

func standsForMany(v sym.Value) bool { return v.Has(func(t sym.Traits) bool { return t.Many }) }

// scalar returns what $name expands to.
func (p *execPath) scalar(name string) sym.Value {
	if n, err := strconv.Atoi(name); err == nil && n > 0 {
		if v, ok := p.element(p.array(p.get(slotArgs)), strconv.Itoa(n-1)); ok {
			return v
		}
		return unset(name, p.call.site(), "the call passes no such argument")
	}
	v := p.get(name)
	if v.IsArray() {
		v, _ = p.element(p.array(v), "0")
	}
	return v
}

// assign carries out name=value, in any of its forms.
func (p *execPath) assign(as *syntax.Assign) {
	name, at := as.Name.Value, p.at(as.Pos())
	var old sym.Value
	if (as.Append || as.Index != nil) && p.isAssigned(name) {
		old = p.get(name)
	}
	if old.MayBeUnset() && p.decideEmpty(old) {
		old = nil
	}
	switch {
	case as.Array != nil:
		p.set(name, sym.Concat(old, p.arrayLiteral(as.Array)))
	case as.Index != nil:
		p.set(name, sym.Concat(old, item(p.key(as.Index), p.word(as.Value))))
	default:
		p.setScalar(name, sym.Concat(old, p.word(as.Value)), at)
	}
}

func (p *execPath) setScalar(name string, v sym.Value, at int) {
	if lacksCause(v) {
		v = emptyValue(at, "it is set to nothing, and not every way here changes that in this shell")
	}
	if p.optionAlwaysOn(p.from, "allexport") {
		p.exported[name] = true
	}
	p.set(name, v)
}

func item(key string, v sym.Value) sym.Value {
	return sym.Concat(sym.Value{{Kind: sym.Item, Text: key}}, v)
}

func (p *execPath) arrayLiteral(literal *syntax.ArrayExpr) (v sym.Value) {
	for _, element := range literal.Elems {
		if element.Index != nil {
			v = append(v, item(p.key(element.Index), p.word(element.Value))...)
		} else if element.Value != nil {
			v = append(v, arrayOf(asListItems(withoutVanished(p.fields(element.Value)))).value()...)
		}
	}
	return v
}

// key evaluates a subscript. A bare name is a variable if one is set, and else a key.
func (p *execPath) key(index syntax.ArithmExpr) string {
	v := number(false)
	if word, ok := index.(*syntax.Word); ok && (word.Lit() == "" || p.peek(p.from, word.Lit()) == nil) {
		v = p.word(word)
	} else if index != nil {
		v = p.arithmetic(index)
	}
	if key, known := p.Resolve(v).Known(); known {
		return key
	}
	return sym.Hole
}

// declare carries out local, export and their like. Their own status hides that of a substitution.
func (p *execPath) declare(variant string, args []*syntax.Assign) result {
	flags := ""
	for _, as := range args {
		name := ""
		var computed sym.Value
		if as.Name != nil {
			name = as.Name.Value
		} else if word := p.Resolve(p.word(as.Value)); strings.HasPrefix(word.Flat(), "-") {
			flags += word.Flat()
			continue
		} else {
			name, computed = cutAssignment(word)
		}
		if !syntax.ValidName(name) {
			continue
		}
		if strings.ContainsAny(flags, "fF") {
			if f := p.function(name); f != nil {
				f.exported = true
			}
			continue
		}
		p.exported[name] = p.exported[name] || variant == "export" || strings.Contains(flags, "x")
		local := declaresLocal(variant) && !strings.Contains(flags, "g") && p.call.makeLocal(name)
		switch {
		case computed != nil:
			p.setScalar(name, computed, p.at(as.Pos()))
		case !as.Naked:
			p.assign(as)
		case strings.ContainsAny(flags, "aA") && (local || !p.isAssigned(name)):
			p.set(name, nil)
		case local:
			p.set(name, unset(name, p.at(as.Pos()), "it is declared without a value, and not every way here assigns it"))
		}
		if strings.Contains(flags, "n") && variant != "export" {
			p.bindNameRef(name)
		}
	}
	return p.succeed()
}

// cutAssignment cuts NAME=VALUE in two. The value is nil if there is no "=".
func cutAssignment(word sym.Value) (name string, value sym.Value) {
	name, _, assigns := strings.Cut(word.Flat(), "=")
	if assigns {
		value = sym.Concat(sym.Lit(""), word.Slice(len(name)+1, word.Len()))
	}
	return name, value
}

func declaresLocal(builtin string) bool { return builtin != "export" && builtin != "readonly" }

// bindNameRef approximates a name reference: reading it gives the other variable's
// value, and since it may be written through, the other becomes unknown.
func (p *execPath) bindNameRef(name string) {
	if other := p.text(p.get(name)); syntax.ValidName(other) {
		if p.decideEmpty(p.get(other)) {
			p.set(other, anyString("$"+other))
		}
		p.set(name, p.get(other))
	}
}
