package flow

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/shell/shellword"
)

// conditional evaluates the inside of [[ ]].
func (in *interpreter) conditional(expr syntax.TestExpr, st *state) result {
	var passed []*state
	for _, terms := range shellsyntax.Alternatives(expr) {
		var failed []*state
		for _, t := range terms {
			var r result
			if group, ok := t.Expr.(*syntax.ParenTest); ok {
				r = in.conditional(group.X, st)
			} else {
				r = in.explore(st, func(p *path) result { return p.conclude(p.primary(t.Expr)) })
			}
			if t.Negated {
				r.ok, r.fail = r.fail, r.ok
			}
			st, failed = r.ok, append(failed, r.fail)
		}
		passed, st = append(passed, st), in.join(failed...)
	}
	return result{in.join(passed...), st}
}

func (p *path) primary(expr syntax.TestExpr) bool {
	word := func(expr syntax.TestExpr) *syntax.Word {
		w, _ := expr.(*syntax.Word)
		return w
	}
	switch expr := expr.(type) {
	case *syntax.UnaryTest:
		return p.unaryTest(expr.Op.String(), p.word(word(expr.X)))
	case *syntax.BinaryTest:
		x, y := word(expr.X), word(expr.Y)
		switch op := expr.Op.String(); {
		case x == nil || y == nil:
			return p.maybe()
		case op == "=" || op == "==" || op == "!=":
			return p.matches(p.word(x), y) == (op != "!=")
		case op == "=~":
			return p.matchesRegexp(p.Resolve(p.word(x)), p.regexpText(y))
		case comparison(op) != "":
			return p.compare(p.arithmetic(x), comparison(op), p.arithmetic(y))
		}
		return p.maybe()
	}
	return !p.isEmpty(p.word(word(expr)))
}

func comparison(op string) string {
	if i := slices.Index([]string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}, op); i >= 0 {
		return []string{"==", "!=", "<", "<=", ">", ">="}[i]
	}
	return ""
}

func (p *path) unaryTest(op string, v sym.Value) bool {
	switch op {
	case "-z":
		return p.isEmpty(v)
	case "-n":
		return !p.isEmpty(v)
	case "-v":
		name := p.text(v)
		if !syntax.ValidName(name) {
			return p.maybe()
		}
		value := p.Resolve(p.scalar(name))
		if p.isAssigned(name) || value.Len() > 0 {
			return !isUnset(value, name)
		}
		return !p.decide("unset " + name)
	case "-t", "-o", "-R":
		return p.maybe()
	}
	v = p.Resolve(v)
	p.used(v)
	switch {
	case cannotExist(v):
		return false
	case isSurelyFolder(v) && strings.Contains("defLh", op[1:]):
		return op == "-d" || op == "-e"
	case !p.maybe():
		return false
	case op == "-d":
		p.sawFolder(p.absolute(v))
	}
	return true
}

// testBuiltin carries out [ and test. It works on fields, and so sees what they
// see: [ -n $x ] with an empty x is [ -n ], which is true.
func (p *path) testBuiltin(c command) result {
	args := c.args
	if c.name == "[" {
		if len(args) == 0 || args[len(args)-1].flat() != "]" {
			return p.fail()
		}
		args = args[:len(args)-1]
	}
	t := tester{path: p, args: args}
	holds := len(args) > 0 && t.or(true)
	return p.conclude(holds && !t.invalid && len(t.args) == 0)
}

// A tester parses test's arguments, evaluating the parts whose result matters.
type tester struct {
	*path
	args    []field
	invalid bool
	depth   int
}

func (t *tester) word(i int) string {
	if i < len(t.args) {
		return t.args[i].flat()
	}
	return ""
}

func (t *tester) accept(word string) bool {
	if t.word(0) != word {
		return false
	}
	t.args = t.args[1:]
	return true
}

func (t *tester) or(matters bool) bool {
	holds := t.and(matters)
	for t.accept("-o") {
		holds = t.and(matters && !holds) || holds
	}
	return holds
}

func (t *tester) and(matters bool) bool {
	holds := t.term(matters)
	for t.accept("-a") {
		holds = t.term(matters && holds) && holds
	}
	return holds
}

func (t *tester) term(matters bool) bool {
	args, first, op := t.args, t.word(0), t.word(1)
	t.depth++
	defer func() { t.depth-- }()
	switch {
	case len(args) == 0 || t.depth > maxCallDepth:
		t.invalid, t.args = true, nil
		return false
	case len(args) >= 3 && (comparison(op) != "" || slices.Contains([]string{"=", "==", "!=", "<", ">", "-nt", "-ot", "-ef"}, op)):
		t.args = args[3:]
		return matters && t.binaryTest(t.Resolve(args[0].value), op, t.Resolve(args[2].value))
	case len(args) >= 2 && t.accept("!"):
		return !t.term(matters)
	case len(args) >= 3 && t.accept("("):
		holds := t.or(matters)
		t.invalid = !t.accept(")") || t.invalid
		return holds
	case len(args) >= 2 && len(first) == 2 && first[0] == '-':
		t.args = args[2:]
		return matters && t.unaryTest(first, args[1].value)
	}
	t.args = args[1:]
	return matters && !t.isEmpty(args[0].value)
}

func (t *tester) binaryTest(x sym.Value, op string, y sym.Value) bool {
	isNumber := func(v sym.Value) bool {
		text, known := v.Known()
		_, err := strconv.Atoi(strings.TrimSpace(text))
		return !known || err == nil
	}
	switch {
	case op == "=" || op == "==" || op == "!=":
		return t.equal(x, y) == (op != "!=")
	case comparison(op) == "":
		return t.maybe()
	case !isNumber(x) || !isNumber(y):
		t.invalid = true
		return false
	}
	return t.compare(x, comparison(op), y)
}

func (p *path) regexpText(w *syntax.Word) (text string) {
	for _, seg := range p.segments(nil, w.Parts, shellword.Unquoted) {
		if seg.quoted {
			text += regexp.QuoteMeta(p.text(seg.value))
		} else {
			text += p.text(seg.value)
		}
	}
	return text
}
