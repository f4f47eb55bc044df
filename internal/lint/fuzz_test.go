package lint_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/lint"
	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
)

// checkSound asserts what holds for any input: each finding is complete, lies in the file, and is found again.
func checkSound(t *testing.T, linter lint.Linter, name string, data []byte) {
	r := linter.File(name, data)
	lines := strings.Count(shellsyntax.Decode(data), "\n") + 1
	for _, f := range r.Findings {
		if f.Line < 1 || f.Line > lines || f.Column < 1 || f.Column > len(f.Source)+1 || !f.Rule.Exists() || f.Message == "" || f.Fix == "" ||
			strings.HasPrefix(f.Message, "internal error") {
			t.Errorf("unsound finding %+v in %q", f, data)
		}
	}
	if again := linter.File(name, data); !slices.Equal(r.Findings, again.Findings) {
		t.Errorf("found %+v, then %+v", r.Findings, again.Findings)
	}
}

func FuzzAnalysis(f *testing.F) {
	linter := newLinter(f)
	for _, file := range archives(f, "testdata/variants/*.txtar") {
		f.Add(file.Data)
	}
	f.Fuzz(func(t *testing.T, code []byte) { checkSound(t, linter, "fuzz.sh", code) })
}

func FuzzExtractors(f *testing.F) {
	linter := newLinter(f)
	for _, file := range archives(f, "testdata/files.txtar") {
		f.Add(file.Data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, name := range []string{"Makefile", "crontab", ".github/workflows/a.yml", ".gitlab-ci.yml", lint.Stdin} {
			checkSound(t, linter, name, data)
		}
	})
}

// Swapping whole words gives code that parses far more often than changing bytes does.
func TestScrambledCases(t *testing.T) {
	linter, random := newLinter(t), rand.New(rand.NewPCG(1, 2))
	files := slices.Concat(archives(t, "testdata/variants/*.txtar"), archives(t, "testdata/files.txtar"))
	words := func() (string, []string) {
		file := files[random.IntN(len(files))]
		return file.Name, strings.Split(string(file.Data), " ")
	}
	odd := []string{"", `""`, "-", "--", "$@", "$x", "..", "/", "-d", "-c", "${1:1:-9}", "${x[-3]}", "${x//}", "$(dirname $x)", "$(basename -s)"}
	for range 4000 {
		name, code := words()
		for range 1 + random.IntN(3) {
			_, from := words()
			if random.IntN(3) == 0 {
				from = odd
			}
			code[random.IntN(len(code))] = from[random.IntN(len(from))]
		}
		checkSound(t, linter, name, []byte(strings.Join(code, " ")))
	}
}
