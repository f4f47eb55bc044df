package lint_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/lint/rule"
)

// numbered repeats a format, with %[1]d as the number of the line and %[2]d as the next.
func numbered(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format+"%.0[3]s\n", i, i+1, "")
	}
	return b.String()
}

const hazard = "rm -rf /show/ts2\n"

// An ordeal is an input made to exhaust time, memory or the stack.
type ordeal struct {
	name, file, code string
	want             rule.Name
}

func ordeals() []ordeal {
	const mega = 1 << 20
	return []ordeal{
		{"a megabyte of $(", "a.sh", strings.Repeat("$(", mega/2), rule.TooComplex},
		{"a megabyte of braces", "a.sh", strings.Repeat("{ ", mega/2), rule.TooComplex},
		{"past the size limit", "a.sh", strings.Repeat("# comment\n", mega/4), rule.TooComplex},
		{"nested substitutions", "a.sh", "x=" + strings.Repeat("$(echo ", 150) + "$1" + strings.Repeat(")", 150) + "\n" + hazard, rule.ProtectedPath},
		{"branches", "a.sh", numbered(900, `if [ -n "$A%[1]d" ]; then v%[1]d=a; else v%[1]d=b; fi`) + hazard, rule.ProtectedPath},
		{"branches on one variable", "a.sh", "d=\n" + numbered(500, `if t%[1]d; then d=$d/%[1]d; fi`) + `rm -rf "$d"/*`, rule.EmptyVariable},
		{"branches that choose", "a.sh", "d=/show/ts2\n" + numbered(500, `if t%[1]d; then d=/scratch/%[1]d; fi`) + `rm -rf "$d"`, rule.ProtectedPath},
		{"branches that bury a value", "a.sh", "d=/show/ts2/a\n" + numbered(500, `t%[1]d && d=/a/%[1]d; u%[1]d && d=/scratch/long/%[1]d`) + `rm -rf "$d"`, rule.TooComplex},
		{"branches on an array", "a.sh", "a=(/show/ts2)\n" + numbered(200, `t%[1]d && a+=(/scratch/%[1]d)`) + `rm -rf "${a[@]}"`, rule.ProtectedPath},
		{"many variables under set -e", "a.sh", "set -e\ntrap 'echo done' EXIT\n" + numbered(200, `v%[1]d=$(t%[1]d); mkdir /a/%[1]d`) + hazard, rule.ProtectedPath},
		{"deep code in deep calls", "a.sh", numbered(40, "f%[1]d() { f%[2]d"+strings.Repeat(" && :", 1500)+"; }") + "f0\n" + hazard, rule.TooComplex},
		{"long pipes", "a.sh", strings.Repeat("echo $a"+strings.Repeat(" | cat", 300)+"\n", 2) + hazard, rule.ProtectedPath},
		{"a long path", "a.sh", "rm -rf " + strings.Repeat("/a", 50000) + "/$x\n" + hazard, rule.ProtectedPath},
		{"unchecked cds", "a.sh", numbered(100, `cd d%[1]d`) + "rm -rf *", rule.FailedCd},
		{"many operands", "a.sh", "rm -rf " + strings.ReplaceAll(numbered(100, `$A%[1]d/x`), "\n", " ") + "$LAST/*", rule.EmptyVariable},
		{"recursion", "a.sh", "f() { f; g; f; }\ng() { g \"$1$1\"; f; }\nf x\n" + hazard, rule.ProtectedPath},
		{"a fork bomb", "a.sh", ":(){ :|:& };:\n" + hazard, rule.ProtectedPath},
		{"a tree of calls", "a.sh", numbered(40, `f%[1]d() { f%[2]d; f%[2]d; f%[2]d; }`) + "f0\n" + hazard, rule.ProtectedPath},
		{"a chain of calls", "a.sh", numbered(500, `f%[1]d() { f%[2]d; }`) + "f0\n" + hazard, rule.TooComplex},
		{"an eval of itself", "a.sh", "c='eval \"$c\"; eval \"$c\"'\neval \"$c\"\n" + hazard, rule.ProtectedPath},
		{"a doubling value", "a.sh", "x=ab\n" + strings.Repeat("x=$x$x\n", 100) + hazard, rule.ProtectedPath},
		{"nested loops", "a.sh", hazard + strings.Repeat("for i in 1 2 3 4 5 6 7 8; do ", 40) + ":" + strings.Repeat("; done", 40), rule.TooComplex},
		{"brace products", "a.sh", "rm -rf /show/ts2/" + strings.Repeat("{a,b}", 60) + "{1..999999999}", rule.ProtectedPath},
		{"braces that nothing closes", "a.sh", hazard + strings.Repeat("for i in 1 2 3 4; do ", 5) + "rm " + strings.Repeat("{", 200) + strings.Repeat("a,", mega/4) + strings.Repeat("; done", 5), rule.TooComplex},
		{"brackets that nothing closes", "a.sh", hazard + "rm /a/" + strings.Repeat("[[:", mega/4), rule.ProtectedPath},
		{"a long find", "a.sh", "find /show/ts2 " + strings.Repeat(`-name a -o -name b -delete `, 500), rule.ProtectedPath},
		{"make variables", "Makefile", numbered(15, "V%[1]d = "+strings.Repeat("$(V%[2]d) ", 9)) + "clean:\n\trm -rf $(V0)\n", rule.TooComplex},
		{"YAML aliases", ".gitlab-ci.yml", ".a0: &a0 [rm x]\n" + numbered(9, ".a%[2]d: &a%[2]d ["+strings.Repeat("*a%[1]d, ", 9)+"]") + "job:\n  script: *a9\n", rule.TooComplex},
	}
}

func TestOrdealsEndWithAFindingOrARefusal(t *testing.T) {
	linter := newLinter(t)
	for _, o := range ordeals() {
		t.Run(o.name, func(t *testing.T) {
			r := linter.File(o.file, []byte(o.code))
			has := func(name rule.Name) bool {
				return slices.ContainsFunc(r.Findings, func(f rule.Finding) bool { return f.Rule == name })
			}
			if !has(o.want) || has(rule.TooComplex) != (o.want == rule.TooComplex) || !r.Failed() {
				t.Errorf("found %.200q, want %s", found(r), o.want)
			}
		})
	}
}
