package shellword

import (
	"cmp"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxEdited bounds a value that is trimmed, since each of its cuts is tried.
const maxEdited = 4096

func (b *builder) parameter(p *syntax.ParamExp, quoted bool) {
	x := b.x
	indirect := p.Excl || p.Names != 0
	if p.Param == nil || indirect || p.Slice != nil {
		x.unsupported("this form of ${...}")
		return
	}
	v, all := x.lookUp(p)
	plain := p.Exp == nil && p.Repl == nil
	switch {
	case v.Unknown && plain:
		b.add(x.opaque("$"+p.Param.Value+" is not known"), quoted)
	case v.Unknown:
		x.unsupported("an operation on the unknown $" + p.Param.Value)
	case all != "" && p.Length:
		b.add(strconv.Itoa(len(v.Values)), quoted)
	case all != "" && plain:
		b.list(v.Values, all, quoted)
	case all != "":
		x.unsupported("an operation on a whole array")
	case IsConditional(p):
		b.conditional(p, v, quoted)
	case len(v.Values) == 0 && x.NoUnset:
		x.Err = cmp.Or(x.Err, ErrAborts)
	default:
		b.addValue(x.edit(p, strings.Join(v.Values, "")), quoted)
	}
}

// lookUp returns at most one value, unless all is "@" or "*".
func (x *Expander) lookUp(p *syntax.ParamExp) (v Var, all string) {
	name, index := p.Param.Value, 0
	if n, err := strconv.Atoi(name); err == nil && n > 0 {
		name, index = "@", n-1
	} else if name == "@" || name == "*" {
		return x.Get("@"), name
	} else if name == "#" {
		v = x.Get("@")
		v.Values = []string{strconv.Itoa(len(v.Values))}
		return v, ""
	}
	if p.Index != nil {
		if word, ok := p.Index.(*syntax.Word); ok && (word.Lit() == "@" || word.Lit() == "*") {
			return x.Get(name), word.Lit()
		}
		index = int(x.evaluate(p.Index))
		if index < 0 {
			x.unsupported("a negative index")
			return v, ""
		}
	}
	v = x.Get(name)
	v.Values = v.Values[min(index, len(v.Values)):]
	v.Values = v.Values[:min(1, len(v.Values))]
	return v, ""
}

func (b *builder) list(values []string, all string, quoted bool) {
	joins := !b.splits || quoted && all == "*"
	ifs := b.x.Get("IFS")
	otherIFS := ifs.Unknown || len(ifs.Values) > 0 && !strings.HasPrefix(ifs.Values[0], " ")
	if joins {
		if otherIFS {
			b.x.unsupported("joining with another IFS")
		}
		b.add(strings.Join(values, " "), quoted)
		return
	}
	for i, value := range values {
		if i > 0 {
			b.end()
		}
		b.addValue(value, quoted)
		if b.x.Err != nil {
			return
		}
	}
}

// IsConditional reports ${x:-y} and its relatives with +, = and ?.
func IsConditional(p *syntax.ParamExp) bool {
	return p.Exp != nil && p.Exp.Op >= syntax.AlternateUnset && p.Exp.Op <= syntax.AssignUnsetOrNull
}

func (b *builder) conditional(p *syntax.ParamExp, v Var, quoted bool) {
	op, value := p.Exp.Op.String(), strings.Join(v.Values, "")
	missing := len(v.Values) == 0 || op[0] == ':' && value == ""
	b.started = b.started || quoted
	switch kind := op[len(op)-1]; {
	case kind == '-' && missing, kind == '+' && !missing:
		b.alternative(p.Exp.Word, quoted)
	case kind == '+':
	case !missing:
		b.addValue(value, quoted)
	case kind == '?':
		b.x.Err = cmp.Or(b.x.Err, ErrAborts)
	default:
		inner := builder{x: b.x}
		inner.alternative(p.Exp.Word, quoted)
		value = inner.text.String()
		if b.x.Unknown != "" || p.Index != nil || !syntax.ValidName(p.Param.Value) {
			b.x.unsupported("this form of ${...=...}")
			return
		}
		b.x.Set(p.Param.Value, value)
		b.addValue(value, quoted)
	}
}

// alternative adds the word inside ${x:-word}, whose own blanks split it.
func (b *builder) alternative(word *syntax.Word, quoted bool) {
	if word == nil {
		return
	}
	for i, part := range word.Parts {
		lit, ok := part.(*syntax.Lit)
		tilde := ok && !quoted && lit.Value[0] == '~'
		switch {
		case ok && strings.Contains(lit.Value, `\`), tilde && strings.ContainsAny(lit.Value, " \t\n:"):
			b.x.unsupported("this word inside ${...}")
		case !ok || quoted:
			b.part(part, quoted)
		case tilde && i == 0:
			b.tilde(lit.Value, true, len(word.Parts) == 1)
		default:
			b.addValue(lit.Value, false)
		}
	}
}

// edit applies ${#x}, ${x#y}, ${x%y} and ${x/y/z}.
func (x *Expander) edit(p *syntax.ParamExp, value string) string {
	if !p.Length && p.Exp == nil && p.Repl == nil {
		return value
	}
	if len(value) > maxEdited {
		x.unsupported("an operation on so long a value")
		return ""
	}
	length := len(boundaries(value, x.Bytes)) - 1
	switch {
	case p.Length:
		return strconv.Itoa(length)
	case p.Repl != nil:
		return x.replace(p.Repl, value)
	}
	op := p.Exp.Op.String()
	if op[0] != '#' && op[0] != '%' {
		x.unsupported("the operator " + op + " in ${...}")
		return ""
	}
	matches := x.Matcher(x.One(p.Exp.Word).Pattern)
	x.spend(0, 0, len(value)*(length+1))
	from, to, _ := Trim(value, p.Exp.Op, x.Bytes, matches)
	return value[from:to]
}

// replace follows only plain text: anchors and & differ between versions of bash.
func (x *Expander) replace(r *syntax.Replace, value string) string {
	from, to := x.One(r.Orig), x.One(r.With).Text
	plainText := !from.Glob && from.Text != "" && !strings.ContainsAny(from.Text, `#%\`)
	if x.POSIX || !plainText || strings.ContainsAny(to, `&\`) {
		x.unsupported("this form of ${.../...}")
	}
	if !x.spend(0, 0, len(value)*len(to)) {
		return ""
	}
	if r.All {
		return strings.ReplaceAll(value, from.Text, to)
	}
	return strings.Replace(value, from.Text, to, 1)
}

// evaluate follows sums and products of decimal numbers. It goes no further
// because bash evaluates a variable's text in turn, and that can run a command.
func (x *Expander) evaluate(expr syntax.ArithmExpr) int64 {
	switch expr := expr.(type) {
	case *syntax.ParenArithm:
		return x.evaluate(expr.X)
	case *syntax.Word:
		s := x.One(expr).Text
		if syntax.ValidName(s) {
			v := x.Get(s)
			if len(v.Values) == 0 && !v.Unknown && !x.NoUnset {
				return 0
			}
			s = strings.Join(v.Values, " ")
		}
		if n, err := strconv.ParseInt(s, 10, 64); err == nil && strconv.FormatInt(n, 10) == s {
			return n
		}
	case *syntax.UnaryArithm:
		if expr.Op == syntax.Minus {
			return -x.evaluate(expr.X)
		}
	case *syntax.BinaryArithm:
		switch a, b := x.evaluate(expr.X), x.evaluate(expr.Y); {
		case expr.Op == syntax.Add:
			return a + b
		case expr.Op == syntax.Sub:
			return a - b
		case expr.Op == syntax.Mul:
			return a * b
		case expr.Op == syntax.Quo && b != 0:
			return a / b
		case expr.Op == syntax.Rem && b != 0:
			return a % b
		}
	}
	x.unsupported("this arithmetic")
	return 0
}
