package flow

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/sym"
)

// arithmetic evaluates an expression. In a loop or a function a sum is not exact, so that
// a counter stands for all its values; it keeps only whether it is above zero.
func (p *path) arithmetic(expr syntax.ArithmExpr) sym.Value {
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

func (p *path) unaryArithmetic(expr *syntax.UnaryArithm) sym.Value {
	if expr.Op == syntax.Not {
		return truth(!p.isTrue(expr.X))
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

func (p *path) binaryArithmetic(expr *syntax.BinaryArithm) sym.Value {
	switch expr.Op {
	case syntax.AndArit:
		return truth(p.isTrue(expr.X) && p.isTrue(expr.Y))
	case syntax.OrArit:
		return truth(p.isTrue(expr.X) || p.isTrue(expr.Y))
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

func (p *path) store(target syntax.ArithmExpr, v sym.Value) sym.Value {
	if word, ok := target.(*syntax.Word); ok && syntax.ValidName(word.Lit()) {
		p.set(word.Lit(), v)
	}
	return v
}

func (p *path) isTrue(expr syntax.ArithmExpr) bool {
	return p.compare(p.arithmetic(expr), "!=", sym.Lit("0"))
}

func (p *path) integer(expr syntax.ArithmExpr) (int, bool) {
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
	if s := v.Lone(); s != nil {
		return s.Positive
	}
	n, err := strconv.Atoi(v.Flat())
	return err == nil && n >= least
}

// compare decides a comparison of two resolved numbers.
func (p *path) compare(x sym.Value, op string, y sym.Value) bool {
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
		return p.equal(x, y) == (op == "==")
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
