package flow_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/lint/sym"
	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/parse"
)

// These tests give the same code to bash and to both interpreters. For bash, p only
// prints its arguments. The rm that stands in its place for the linter is never run.
const (
	prelude = "A=x A1=y Aa=z Ab=w\n"
	printer = `p() { printf '%s\0' "$@"; }` + "\n"
	remover = `p() { rm -- "$@"; }` + "\n"
)

func environment() []string { return []string{"PATH=/usr/bin:/bin", "LC_ALL=C.UTF-8"} }

// inBash returns the arguments that each line passes to p.
func inBash(t *testing.T, dir string, lines []string) (args [][]string) {
	t.Helper()
	testenv.Need(t, "bash")
	cmd := exec.Command("bash", "--norc")
	cmd.Dir, cmd.Env = dir, environment()
	cmd.Stdin = strings.NewReader(printer + prelude + strings.Join(lines, "\np END\n") + "\np END\n")
	out, err := cmd.Output()
	testenv.Must(t, err)
	for output := range strings.SplitSeq(strings.TrimSuffix(string(out), "END\x00"), "END\x00") {
		args = append(args, strings.FieldsFunc(output, func(r rune) bool { return r == 0 }))
	}
	if len(args) != len(lines) {
		t.Fatalf("bash ran %d of %d lines", len(args), len(lines))
	}
	return args
}

// inParse is inBash for package parse, which may refuse a line.
func inParse(dir, line string) (args []string, followed bool) {
	commands, err := parse.Line(prelude+line, dir, environment())
	for _, c := range commands {
		if c.Unknown != "" {
			return nil, false
		}
		if len(c.Args) > 0 && c.Args[0] == "p" {
			args = append(args, c.Args[1:]...)
		}
	}
	return args, err == nil
}

type targets []sym.Value

func (all *targets) Target(t flow.Target) { *all = append(*all, t.Path) }
func (*targets) Flaw(flow.Flaw)           {}

func inLint(t *testing.T, line string) (all targets) {
	t.Helper()
	file, err := shellsyntax.Parse([]byte(remover + prelude + line))
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	testenv.Must(t, flow.Analyse(file, flow.Setting{Shell: "bash", Dir: "/"}, new(flow.WorkLimit), &all))
	return all
}

// compare checks lines whose arguments for p are absolute paths without wildcards.
func compare(t *testing.T, lines []string) (followed int) {
	t.Helper()
	dir := t.TempDir()
	for i, want := range inBash(t, dir, lines) {
		var got []string
		for _, path := range inLint(t, lines[i]) {
			got = append(got, path.Flat())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s\nlint %q\nbash %q", lines[i], got, want)
		}
		if got, ok := inParse(dir, lines[i]); ok {
			followed++
			if !slices.Equal(got, want) {
				t.Errorf("%s\nparse %q\n bash %q", lines[i], got, want)
			}
		}
	}
	return followed
}

// generate returns n texts, each of up to most of the pieces, which spaces separate.
func generate(n, most int, pieces string) []string {
	random, from := rand.New(rand.NewPCG(uint64(n), uint64(most))), strings.Fields(pieces)
	texts := make([]string, n)
	for i := range texts {
		for range 1 + random.IntN(most) {
			texts[i] += from[random.IntN(len(from))]
		}
	}
	return texts
}

// fill puts each text in place of the @ in each form.
func fill(texts []string, forms ...string) (lines []string) {
	for _, form := range forms {
		for _, text := range texts {
			lines = append(lines, strings.ReplaceAll(form, "@", text))
		}
	}
	return lines
}

func TestBracesExpandAsInBash(t *testing.T) {
	words := strings.Fields(`ep{8..010} {1..9..2} {9..1..2} {1..8..-3} {1..3..0} {-2..2} {2..-02} {-05..5..5} {+1..03} {a..g..3} {g..a..4}
		{1..1000..500} {a,b{1..3..2}}c {{a,b}} {a}b,c} {a,b}{},c} {1..2,3} {a..{b,c}} {1..2..3..4} {1..a} $A{1,a} ${A}{1,a} {a,"b,c"} {a\,b,c}`)
	if lines := fill(words, "p /x@"); compare(t, lines) != len(lines) {
		t.Error("parse refused a word")
	}
	ends := generate(40, 1, "-3 -01 0 1 2 +4 7 08 010 a c f")
	for i, end := range ends {
		words = append(words, fill(ends[i/2:][:10], "{@.."+end+"}", "{"+end+"..@..2}", "{1..9..@}", "{g..a..@}")...)
	}
	words = append(words, generate(3000, 9, `{ { { } } } , , .. a b 1 3 {a,b} {1..2} {} \{ \, \} "}" '{' ${A}`)...)
	if lines := fill(words, "p /x@"); compare(t, lines) < len(lines)*9/10 {
		t.Error("parse refused too many words")
	}
}

func TestEscapesAreReadAsInBash(t *testing.T) {
	// None of these makes a slash, a NUL or a character that has no code in Unicode.
	texts := generate(250, 4, `\a \e \E \t \n \\ \" \? \q \101 \0101 \033 \18 \8 \x41 \x9z \xz \u00e9 \u41z \uz \U0001F600 \cA \c? z é`)
	compare(t, fill(texts, `p /x$'@'y`, `p "/x$(echo -e '@')y"`, `p "/x$(echo -eE '@')y"`, `p "/x$(printf 'x@')y"`, `p "/x$(printf '%b-%s' '@' a b)y"`))
	texts = slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(text, `\\`) })
	compare(t, fill(texts, `p "/x$(echo -e "@")y"`, `p "/x$(printf "x@")y"`))
	compare(t, []string{`p /x$'a\0b'y`, `p /x$'\'\c\\a'`, `p "/x$(echo -e a\\tb \\0\1\0\1)"`})
}

const patternPieces = `* ? a b - é ] [ab] [!a] [^a] []a] [!]a] [a-] [a-c] [[:digit:]] [[:digit:]_] [![:punct:]] [a\]] [a"-"c] ["!"a] "*" \?`

func names() []string {
	return []string{"a", "b", "c", "-", "]", "!", "1", "_", "*", " ", "ab", "a1", "b]", "a]", "1a", "a-b", "ba1"}
}

func TestPatternsMatchAsInBash(t *testing.T) {
	var lines []string
	for _, name := range names() {
		lines = append(lines, fill(generate(80, 2, patternPieces),
			"case '"+name+"' in @) p /yes;; *) p /no;; esac", "v='"+name+`'; p "/x${v#@}" "/x${v%%@}"`)...)
	}
	compare(t, append(lines, `v=éaé; p "/x${v#?}" "/x${v%?}"`, "v=l\xe9; case $v in l[\xe8]) p /yes;; *) p /no;; esac"))
}

func TestGlobsMatchAsInBash(t *testing.T) {
	dir := t.TempDir()
	for _, name := range names() {
		testenv.Must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
	globs := append(generate(600, 3, patternPieces+" [{a,b}1]"), `[\ a]`, `[[:digit:]\ ]`, "[a][[:digit:]]")
	lines := fill(globs, `p ./@`)
	for i, want := range inBash(t, dir, lines) {
		if got, ok := inParse(dir, lines[i]); ok && !slices.Equal(got, want) {
			t.Errorf("%s\nparse %q\n bash %q", lines[i], got, want)
		}
		all := inLint(t, lines[i])
		for _, name := range names() {
			got := slices.ContainsFunc(all, func(path sym.Value) bool {
				glob := path.Render(func(s *sym.Symbol) string { return s.Pattern }, func(text string) string { return shellword.QuotePattern(text, false) })
				return shellword.CompilePattern(glob, 0, false)("/" + name)
			})
			if got != slices.Contains(want, "./"+name) {
				t.Errorf("%s: lint matches %q: %t; bash gives %q", lines[i], name, got, want)
			}
		}
	}
}
