package parse_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/parse"
)

func TestWhatIsNotFollowedIsUnknown(t *testing.T) {
	w := newWorld(t)
	for line, why := range map[string]string{
		"p $(q)":                            "running it",
		"X=`q`":                             "running it",
		"p <(q)":                            "running it",
		"p <<E\n$(q)\nE":                    "running it",
		"p ${A:-$(q)}":                      "running it",
		"p $RANDOM":                         "$RANDOM",
		"X=$$; p $X":                        "$X",
		"q && X=1; p $X":                    "$X",
		"q && cd sub; p":                    "working directory",
		"cd sub >log; p":                    "working directory",
		"q && set -f; p *":                  "options",
		"q | xargs p":                       "xargs",
		"eval p":                            "eval",
		". ./env":                           "runs code",
		"read X; p $X":                      "read",
		"printf -v X 1":                     "printf",
		"printf %n X":                       "printf",
		"trap p EXIT":                       "trap",
		"ls() { p; }; ls":                   "functions",
		"while q; do p; done":               "loop",
		"for i in $?; do p; done":           "$?",
		"X='a[$(q)]'; p $((X))":             "arithmetic",
		"X='a[$(q)]'; [[ X -eq 1 ]]":        "test",
		"test -v 'a[$(q)]'":                 "test",
		"p ${!A}":                           "${...}",
		"p ${A@P}":                          "operator",
		"p !(a)":                            "extended glob",
		"IFS=.; p $F":                       "IFS",
		"PATH=. ls":                         "$PATH",
		"env LD_PRELOAD=x ls":               "$LD_PRELOAD",
		"GLOBIGNORE=x; p *":                 "$GLOBIGNORE",
		"shopt -s globstar":                 "shopt",
		"p > $RANDOM":                       "writes",
		"sudo -i p":                         "-i",
		"sudo sh -c 'p $A'":                 "$A",
		"sh -c 'p {a,b}'":                   "under sh",
		"zsh -c p":                          "zsh",
		"bash -lc p":                        "-l",
		"sh -c 'p \"'":                      "does not parse",
		`export X='sh -c "$X"'; sh -c "$X"`: "too many shells",
		"p {1..99999999999}":                "limit",
		"p " + strings.Repeat("{,}", 60):    "limit",
		"p " + strings.Repeat("{", 9999):    "braces",
		"p " + strings.Repeat("*/../", 40):  "limit",
		"for i in {1..99}; do A=$A$A; done": "limit",
		"for i in {1..99999}; do p; done":   "limit",
		"for i in {1..40}; do set -- $@ $@ x; done": "limit",
	} {
		if _, unknown := w.predict(t, line); !strings.Contains(unknown, why) {
			t.Errorf("%.60q: got %q, want %q", line, unknown, why)
		}
	}
}

func TestBothWaysAreTaken(t *testing.T) {
	w := newWorld(t)
	got, unknown := w.predict(t, "q && cd sub && p 1; cd "+w.dir+"; if q; then p 2; else p 3; fi; (exit 1) || p 4")
	want := "/sub 1 END  2 END  3 END  4 END "
	if got = strings.NewReplacer(w.dir, "", "\x00", " ").Replace(got); got != want || unknown != "" {
		t.Errorf("got %q %s, want %q", got, unknown, want)
	}
}

func TestCommandDescribesTheStep(t *testing.T) {
	w := newWorld(t)
	commands, err := parse.Line("sudo -u farm env -C sub X=1 p sub/d* $U >out 2>>log & ./env p", w.dir, w.env)
	if err != nil || len(commands) != 2 {
		t.Fatal(commands, err)
	}
	c := commands[0]
	got := slices.Concat([]string{c.Text, c.Dir, c.User}, c.Args, c.Env, c.Writes, c.Appends, c.Listed, c.Tested, c.Empty, commands[1].Args)
	want := "sudo -u farm env -C sub X=1 p sub/d* $U >out 2>>log|/sub|farm|p|sub/deep|X=1|/out|/log|/sub/|/sub|U|./env|p"
	if got := strings.ReplaceAll(strings.Join(got, "|"), w.dir, ""); got != want || !c.Concurrent || commands[1].Concurrent {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if _, err := os.Lstat(w.dir + "/out"); err == nil {
		t.Error("the redirection was carried out")
	}
}

func TestBadInputIsAnError(t *testing.T) {
	for line, why := range map[string]string{
		"p 'a": "1:3", strings.Repeat("$(", 1<<19): "too deeply", strings.Repeat("a", 1<<21): "1 MiB",
	} {
		if _, err := parse.Line(line, "/", nil); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%.20q: got %v, want %q", line, err, why)
		}
	}
}

func FuzzLine(f *testing.F) {
	w := newWorld(f)
	before := testenv.Snapshot(f, w.dir)
	f.Cleanup(func() { testenv.WantTree(f, w.dir, before) })
	for _, line := range []string{
		`cd sub && for f in * {1..3}; do p "${f%.*}" ~ >$f; done`, `a=(x $A); env -i sh -ec 'p "$@"' _ "${a[@]}" &`,
		`if [[ -d a || $F == *x ]]; then export X=${U:=$'\x41'}$((1+2)); fi; case $X in a) p $(q) <<<a;; esac`,
	} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		commands, _ := parse.Line(line, w.dir, w.env)
		for _, c := range commands {
			if c.Unknown == "" && strings.Contains(strings.Join(c.Args, ""), "\ufdd0") && !strings.Contains(line, "\ufdd0") {
				t.Errorf("an unknown value in the known command %q", c.Args)
			}
		}
	})
}
