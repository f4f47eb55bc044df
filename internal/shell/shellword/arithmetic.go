package shellword

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (x *Expander) arithmetic(expr syntax.ArithmExpr) string {
	return strconv.FormatInt(x.evaluate(expr), 10)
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
