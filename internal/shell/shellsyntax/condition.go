package shellsyntax

import "mvdan.cc/sh/v3/syntax"

// A Term is one test in [[ ]], or a group in parentheses.
type Term struct {
	Expr    syntax.TestExpr
	Negated bool
}

// Alternatives groups the inside of [[ ]] as bash does: it holds if all the terms of
// one alternative hold. The parser's tree gives !, && and || no precedence, so that a !
// in it covers all that follows.
func Alternatives(expr syntax.TestExpr) [][]Term {
	return addTerms([][]Term{nil}, expr, false)
}

func addTerms(all [][]Term, expr syntax.TestExpr, negated bool) [][]Term {
	if not, ok := expr.(*syntax.UnaryTest); ok && not.Op == syntax.TsNot {
		return addTerms(all, not.X, !negated)
	}
	if pair, ok := expr.(*syntax.BinaryTest); ok && (pair.Op == syntax.AndTest || pair.Op == syntax.OrTest) {
		all = addTerms(all, pair.X, negated)
		if pair.Op == syntax.OrTest {
			all = append(all, nil)
		}
		return addTerms(all, pair.Y, false)
	}
	all[len(all)-1] = append(all[len(all)-1], Term{expr, negated})
	return all
}
