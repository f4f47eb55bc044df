package flow

import (
	"cmp"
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
				r = in.explore(st, func(p *execPath) result { return p.finishTest(p.primary(t.Expr)) })
			}
			if t.Negated {
				r = r.not()
			}
			st, failed = r.ok, append(failed, r.fail)
		}
		passed, st = append(passed, st), in.join(failed...)
	}
	return result{in.join(passed...), st}
}

func (p *execPath) primary(expr syntax.TestExpr) bool {
	switch expr := expr.(type) {
	case *syntax.Word:
		return !p.decideEmpty(p.word(expr))
	case *syntax.UnaryTest:
		x, _ := expr.X.(*syntax.Word)
		return p.unaryTest(expr.Op.String(), p.word(x))
	case *syntax.BinaryTest:
		x, _ := expr.X.(*syntax.Word)
		y, _ := expr.Y.(*syntax.Word)
		switch op := expr.Op.String(); {
		case x == nil || y == nil:
		case op == "=" || op == "==" || op == "!=":
			return p.decideMatch(p.word(x), y) == (op != "!=")
		case op == "=~":
			return p.decideRegexpMatch(p.Resolve(p.word(x)), p.regexpText(y))
		case comparison(op) != "":
			return p.compare(p.arithmetic(x), comparison(op), p.arithmetic(y))
		}
	}
	return p.forkBool()
}

func comparison(op string) string {
	if i := slices.Index([]string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}, op); i >= 0 {
		return []string{"==", "!=", "<", "<=", ">", ">="}[i]
	}
	return ""
}

func (p *execPath) unaryTest(op string, v sym.Value) bool {
	switch op {
	case "-z":
		return p.decideEmpty(v)
	case "-n":
		return !p.decideEmpty(v)
	case "-v":
		name := p.text(v)
		if !syntax.ValidName(name) {
			return p.forkBool()
		}
		value := p.Resolve(p.scalar(name))
		if p.isAssigned(name) || value.Len() > 0 {
			return !isUnset(value, name)
		}
		return !p.decide("unset " + name)
	case "-t", "-o", "-R":
		return p.forkBool()
	}
	v = p.Resolve(v)
	p.noteUse(v)
	switch {
	case cannotExist(v):
		return false
	case isSurelyFolder(v) && strings.Contains("defLh", op[1:]):
		return op == "-d" || op == "-e"
	case !p.forkBool():
		return false
	case op == "-d":
		p.noteFolder(p.absolute(v))
	}
	return true
}

// testBuiltin carries out [ and test. It works on fields, and so sees what they
// see: [ -n $x ] with an empty x is [ -n ], which is true.
func (p *execPath) testBuiltin(c command) result {
	args := c.args
	if c.name == "[" {
		if len(args) == 0 || args[len(args)-1].flat() != "]" {
			return p.fail()
		}
		args = args[:len(args)-1]
	}
	t := tester{execPath: p, args: args}
	holds := len(args) > 0 && t.or(true)
	return p.finishTest(holds && !t.invalid && len(t.args) == 0)
}

// A tester parses test's arguments, evaluating the parts whose result matters.
type tester struct {
	*execPath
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
	return matters && !t.decideEmpty(args[0].value)
}

func (t *tester) binaryTest(x sym.Value, op string, y sym.Value) bool {
	isNumber := func(v sym.Value) bool {
		text, known := v.Known()
		_, err := strconv.Atoi(strings.TrimSpace(text))
		return !known || err == nil
	}
	switch {
	case op == "=" || op == "==" || op == "!=":
		return t.decideEqual(x, y) == (op != "!=")
	case comparison(op) == "":
		return t.forkBool()
	case !isNumber(x) || !isNumber(y):
		t.invalid = true
		return false
	}
	return t.compare(x, comparison(op), y)
}

func (p *execPath) regexpText(w *syntax.Word) (text string) {
	for _, seg := range p.segments(nil, w.Parts, shellword.Unquoted) {
		if seg.quoted {
			text += regexp.QuoteMeta(p.text(seg.value))
		} else {
			text += p.text(seg.value)
		}
	}
	return text
}

// arithmetic evaluates an expression. In a loop or a function a sum is not exact, so that
// a counter stands for all its values; it keeps only whether it is above zero.
func (p *execPath) arithmetic(expr syntax.ArithmExpr) sym.Value {
	p.spend(1)
	switch expr := expr.(type) {
	case *syntax.Word:
		v := p.word(expr)
		if name := v.Flat(); syntax.ValidName(name) {
			v = p.scalar(name)
		}
		v = p.Resolve(v)
		if v.Len() == 0 {
			return sym.Lit("0")
		}
		return v
	case *syntax.ParenArithm:
		return p.arithmetic(expr.X)
	case *syntax.UnaryArithm:
		return p.unaryArithmetic(expr)
	case *syntax.BinaryArithm:
		return p.binaryArithmetic(expr)
	}
	return number(false)
}

func (p *execPath) unaryArithmetic(expr *syntax.UnaryArithm) sym.Value {
	if expr.Op == syntax.Not {
		return truth(!p.decideTrue(expr.X))
	}
	old := p.arithmetic(expr.X)
	switch text, known := old.Known(); {
	case expr.Op == syntax.Minus && known:
		return sym.Lit("-" + text)
	case expr.Op != syntax.Inc && expr.Op != syntax.Dec:
		return number(false)
	}
	next := p.store(expr.X, number(expr.Op == syntax.Inc && atLeast(old, 0)))
	if expr.Post {
		return old
	}
	return next
}

func (p *execPath) binaryArithmetic(expr *syntax.BinaryArithm) sym.Value {
	switch expr.Op {
	case syntax.AndArit:
		return truth(p.decideTrue(expr.X) && p.decideTrue(expr.Y))
	case syntax.OrArit:
		return truth(p.decideTrue(expr.X) || p.decideTrue(expr.Y))
	case syntax.Assgn:
		return p.store(expr.X, p.arithmetic(expr.Y))
	}
	x, y := p.arithmetic(expr.X), p.arithmetic(expr.Y)
	nonNegative := atLeast(x, 0) && atLeast(y, 0)
	sum := number(nonNegative && (atLeast(x, 1) || atLeast(y, 1)))
	a, errA := strconv.ParseInt(x.Flat(), 10, 32)
	b, errB := strconv.ParseInt(y.Flat(), 10, 32)
	runsOnce := p.loop == nil && p.call == nil
	exact := runsOnce && errA == nil && errB == nil
	switch op := expr.Op.String(); {
	case exact && op == "+":
		return sym.Lit(strconv.FormatInt(a+b, 10))
	case exact && op == "-":
		return sym.Lit(strconv.FormatInt(a-b, 10))
	case op == "+":
		return sum
	case op == "+=":
		return p.store(expr.X, sum)
	case slices.Contains([]string{"==", "!=", "<", "<=", ">", ">="}, op):
		return truth(p.compare(x, op, y))
	case strings.HasSuffix(op, "="):
		return p.store(expr.X, number(false))
	}
	return number(false)
}

func (p *execPath) store(target syntax.ArithmExpr, v sym.Value) sym.Value {
	if word, ok := target.(*syntax.Word); ok && syntax.ValidName(word.Lit()) {
		p.set(word.Lit(), v)
	}
	return v
}

func (p *execPath) decideTrue(expr syntax.ArithmExpr) bool {
	return p.compare(p.arithmetic(expr), "!=", sym.Lit("0"))
}

func (p *execPath) integer(expr syntax.ArithmExpr) (int, bool) {
	n, err := strconv.ParseInt(p.arithmetic(expr).Flat(), 10, 32)
	return int(n), err == nil
}

func truth(yes bool) sym.Value {
	if yes {
		return sym.Lit("1")
	}
	return sym.Lit("0")
}

func atLeast(v sym.Value, least int) bool {
	if s := v.SoleSymbol(); s != nil {
		return s.Positive
	}
	n, err := strconv.Atoi(v.Flat())
	return err == nil && n >= least
}

// compare decides a comparison of two resolved numbers.
func (p *execPath) compare(x sym.Value, op string, y sym.Value) bool {
	a, errA := strconv.Atoi(x.Flat())
	b, errB := strconv.Atoi(y.Flat())
	order := cmp.Compare(a, b)
	testsBelow := op == "<" || op == ">="
	belowAllPositive := b <= 0 || b == 1 && testsBelow
	switch {
	case errA == nil && errB == nil:
	case errB == nil && atLeast(x, 1) && belowAllPositive:
		order = 1
	case errA == nil && atLeast(y, 1) && a <= 0:
		order = -1
	case op == "==" || op == "!=":
		return p.decideEqual(x, y) == (op == "==")
	case testsBelow:
		return p.decide(x.Identity()+" < "+y.Identity()) == (op == "<")
	default:
		return p.decide(y.Identity()+" < "+x.Identity()) == (op == ">")
	}
	if op == "!=" {
		return order != 0
	}
	return strings.Contains(op, string("<=>"[order+1]))
}
