package parse

import (
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// test follows test and [. What it does not work out can go either way.
func (st *step) test(args []string) outcome {
	if st.Args[0] == "[" {
		if len(args) == 0 || args[len(args)-1] != "]" {
			return outcome{failed: st.state}
		}
		args = args[:len(args)-1]
	}
	switch {
	case slices.Contains(args, "-v"): // it evaluates a subscript, which can run a command
		return st.notFollowed(args)
	case len(args) <= 1:
		return decided(st.state, len(args) == 1 && args[0] != "")
	case len(args) == 3 && (args[1] == "=" || args[1] == "!="):
		return decided(st.state, (args[0] == args[2]) == (args[1] == "="))
	case len(args) == 2:
		return st.unary(args[0], args[1])
	case len(args) == 3 && args[0] == "!":
		// An unknown operator is an error, which ! does not turn into success.
		return st.unary(args[1], args[2]).not()
	}
	return either(st.state)
}

func (st *step) unary(op, operand string) outcome {
	look, holds := fsys.Follow, func(fsys.Stat) bool { return true }
	switch op {
	case "-n", "-z":
		return decided(st.state, (operand == "") == (op == "-z"))
	case "-e":
	case "-d":
		holds = fsys.Stat.IsDir
	case "-f":
		holds = fsys.Stat.IsRegular
	case "-L", "-h":
		look, holds = fsys.Lstat, fsys.Stat.IsLink
	default:
		return either(st.state)
	}
	switch {
	case operand == "":
		return outcome{failed: st.state}
	case st.User != "" || st.Dir == "":
		return either(st.state)
	}
	st.Tested = append(st.Tested, st.absolute(operand))
	stat, err := look(st.absolute(operand))
	return decided(st.state, err == nil && holds(stat))
}

func (sh shell) testClause(s *state, clause *syntax.TestClause) outcome {
	if s.POSIX {
		return sh.abandon(clause, "[[ under sh is not followed")
	}
	st := sh.step(s, clause)
	f := st.condition(clause.X)
	if st.state != s {
		st.fail("an assignment inside [[ is not followed")
	}
	if f, stop := st.stopIfUnknown(true); stop {
		return f
	}
	st.record()
	return f
}

// condition follows the inside of [[ ]].
func (st *step) condition(expr syntax.TestExpr) outcome {
	var all outcome
	for _, terms := range shellsyntax.Alternatives(expr) {
		f := st.conjunction(terms)
		all = f.or(outcome{ok: all.ok})
		if f.failed == nil {
			break
		}
	}
	return all
}

func (st *step) conjunction(terms []shellsyntax.Term) outcome {
	var all outcome
	for _, term := range terms {
		f := st.primary(term.Expr)
		if term.Negated {
			f = f.not()
		}
		all = f.or(outcome{failed: all.failed})
		if f.ok == nil {
			break
		}
	}
	return all
}

func (st *step) primary(expr syntax.TestExpr) outcome {
	switch expr := expr.(type) {
	case *syntax.Word:
		return decided(st.state, st.expandOne(expr).Text != "")
	case *syntax.ParenTest:
		return st.condition(expr.X)
	case *syntax.UnaryTest:
		if word, ok := expr.X.(*syntax.Word); ok && expr.Op != syntax.TsVarSet {
			return st.unary(expr.Op.String(), st.expandOne(word).Text)
		}
	case *syntax.BinaryTest:
		return st.comparison(expr)
	}
	return st.giveUp("this test is not followed")
}

func (st *step) comparison(expr *syntax.BinaryTest) outcome {
	left, isWord := expr.X.(*syntax.Word)
	right, alsoWord := expr.Y.(*syntax.Word)
	if !isWord || !alsoWord || expr.Op == syntax.TsReMatch {
		return st.giveUp("this test is not followed")
	}
	subject := st.expandOne(left).Text
	switch expr.Op {
	case syntax.TsMatch, syntax.TsMatchShort, syntax.TsNoMatch:
		return decided(st.state, st.matches(subject, right) == (expr.Op != syntax.TsNoMatch))
	}
	// Other operands may be evaluated as arithmetic, which can run a command.
	for _, operand := range []string{subject, st.expandOne(right).Text} {
		if _, err := strconv.Atoi(operand); err != nil {
			return st.giveUp("this test is not followed")
		}
	}
	return either(st.state)
}
