package policy

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func randomText(r *rand.Rand, most int, pieces ...string) string {
	var b strings.Builder
	for range 1 + r.IntN(most) {
		b.WriteString(pieces[r.IntN(len(pieces))])
	}
	return b.String()
}

func randomWildcard(r *rand.Rand) string {
	return randomText(r, 5, "a", "b", "1", "-", ",", "*", "*", "*", "?", `\*`, "[a-bA-B]", "[!a]", "[^1]", "[[:digit:]]", "[]a]", "[a-]", "[-1]", "[![:alpha:]!]", `[\]]`)
}

func randomName(r *rand.Rand) string {
	return randomText(r, 4, "a", "a", "b", "B", "1", "-", ",", "]", "!", "*")
}

func TestWildcardsMatchAsBashDoes(t *testing.T) {
	testenv.Need(t, "bash")
	r := rand.New(rand.NewPCG(1, 2))
	var script bytes.Buffer
	var cases [][2]string
	for range 5000 {
		glob, text := randomWildcard(r), randomName(r)
		cases = append(cases, [2]string{glob, text})
		fmt.Fprintf(&script, "p='%s'; case '%s' in $p|\"$p\") printf y ;; *) printf n ;; esac\n", glob, text)
	}
	cmd := exec.Command("bash")
	cmd.Stdin, cmd.Env = &script, []string{"LC_ALL=C"}
	out, err := cmd.Output()
	testenv.Must(t, err)
	for i, c := range cases {
		s, err := parseSegment(c[0])
		testenv.Must(t, err)
		if got := s.covers(name{text: c[1]}); got != (out[i] == 'y') && c[0] != c[1] {
			t.Errorf("%q against %q = %v, and bash disagrees", c[0], c[1], got)
		}
	}
}

// Lint compares wildcards with wildcards. Whatever real name bears on the answer must agree with it.
func TestWildcardComparisonsAreSound(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		rule, _ := parseSegment(randomWildcard(r))
		shell := shellName(randomWildcard(r))
		for i := 0; i < 30 && shell.wild != nil; i++ {
			text := randomName(r)
			if !shell.wild.match(text) || text == rule.text && rule.wild != nil {
				continue
			}
			if matched := rule.covers(name{text: text}); matched && !rule.mayMatch(shell) || !matched && rule.covers(shell) {
				t.Fatalf("%q and the shell's %q are compared wrongly, as %q shows", rule.text, shell.text, text)
			}
		}
	}
}

func TestDeepPatterns(t *testing.T) {
	var slow func(p pattern, names []name) bool
	slow = func(p pattern, names []name) bool {
		if len(p) == 0 {
			return len(names) == 0
		}
		if p[0].deep {
			return slow(p[1:], names) || len(names) > 0 && slow(p, names[1:])
		}
		return len(names) > 0 && p[0].covers(names[0]) && slow(p[1:], names[1:])
	}
	r := rand.New(rand.NewPCG(5, 6))
	for range 20000 {
		p, err := parsePattern(randomText(r, 5, "a/", "b/", "*/", "**/") + "a")
		testenv.Must(t, err)
		var names []name
		for _, c := range randomText(r, 7, "a", "b") {
			names = append(names, name{text: string(c)})
		}
		walked := false
		for _, c := range newMatcher([]rulePattern{{rule: &Rule{Scope: Folder}, pattern: p}}).match(names) {
			walked = walked || c.found()
		}
		if want := slow(p, names); p.covers(names) != want || walked != want {
			t.Fatalf("%s against %s: want %v", p, joinNames(names), want)
		}
	}
}

func TestOddNames(t *testing.T) {
	for _, c := range []struct {
		glob, text     string
		caseless, want bool
	}{
		{"a?c", "a\xffc", false, true},
		{"*é*x*", "\xffé\nx", false, true},
		{"??", "é", false, false},
		{"[é-ë]", "ê", false, true},
		{"take[1]", "take[1]", false, true},
		{"{a}*", "{a}b", false, true},
		{strings.Repeat("*a", 40) + "*b", strings.Repeat("a", 255), false, false},
		{"Show", "sHOW", false, false},
		{"Show", "sHOW", true, true},
		{"TS[A-C]*", "tsb2", true, true},
	} {
		s, err := parseSegment(c.glob)
		testenv.Must(t, err)
		n := name{text: c.text, caseless: c.caseless}
		if got := s.mayMatch(n); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
		if c.caseless && s.covers(n) {
			t.Errorf("%+v: letter case must still count for scratch", c)
		}
	}
}

func TestFixedPrefixAndMaxDepth(t *testing.T) {
	for _, c := range []struct {
		path, prefix string
		depth        int
	}{
		{"/", "/", 0},
		{"/**", "/", 0},
		{"/show/ts2", "/show/ts2", 0},
		{"/show//./ts2/", "/show/ts2", 0},
		{"/show/ts2/**", "/show/ts2", 0},
		{`/show/take\[1\]`, "/show/take[1]", 0},
		{"/*", "/", 1},
		{"/show/ts*", "/show", 2},
		{"/show/ts[12]/chars/**", "/show", 3},
		{"/show/{ts2,ts3}", "/show", 2},
		{"/show/{ts2/chars,ts3/sets}/*", "/show", 4},
		{"/show/{ts2,ts2/chars}", "/show/ts2", 3},
		{"{/show,/film/ts2}", "/", 2},
		{"/show/**/final", "/show", math.MaxInt},
		{"/show/{ts2,**/final}", "/show", math.MaxInt},
		{"~", "/h[o]me/al", 0},
		{"~/work", "/h[o]me/al/work", 0},
		{"~/work/{a,b}", "/h[o]me/al/work", 4},
	} {
		// A machine's rule also covers the account's own home, which changes neither answer.
		for _, rank := range []rank{userFile, machineFile} {
			p := newPolicy(environment("HOME", "/h[o]me/al"))
			testenv.Must(t, errorsIn(p.add("p.yaml", []byte("version: 1\nprotect: '"+c.path+"'"), rank, nil)))
			if r := p.rules[0]; r.FixedPrefix() != c.prefix || r.MaxDepth() != c.depth {
				t.Errorf("%s at rank %d: got %s and %d, want %s and %d", c.path, rank, r.FixedPrefix(), r.MaxDepth(), c.prefix, c.depth)
			}
		}
	}
}

func TestAWildcardGoesByCharacters(t *testing.T) {
	for _, c := range []struct {
		glob, name string
		want       bool
	}{
		{"*??", "€", false},
		{"*??", "a€", true},
		{"*[!€]", "€", false},
		{"a?b", "a\xffb", true},
		{"a?b", "a\xe2\x82b", false},
		{"*ab*ab", "aabab", true},
		{strings.Repeat("*a", 60) + "b", strings.Repeat("a", 255), false},
	} {
		s, err := parseSegment(c.glob)
		if err != nil || s.wild.match(c.name) != c.want {
			t.Errorf("%q on %q: want %v (%v)", c.glob, c.name, c.want, err)
		}
	}
}
