package shellinit_test

import (
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestTheAccidentReachesThePreview(t *testing.T) {
	eachShell(t, func(t *testing.T, shell string) {
		for _, rc := range []string{"", alias(shell, "rm")} {
			e := testenv.New(t)
			e.Policy("version: 1\nprotect: [{path: $DIR/show/*}]\n")
			for _, name := range []string{"chars/hero", "sets/room", "notes"} {
				e.Write("show/ts2/"+name, "data")
			}
			before := testenv.Snapshot(t, e.Dir)
			// Only the hook puts the guard on PATH.
			e.Setenv("PATH", "/usr/bin:/bin")
			writeHook(t, e, shell, e.Links)
			s := start(t, e, shell, rc+load(shell))
			s.want(s.run("printenv PATH"), e.Links+":")
			refuse := func(line string, parts ...string) {
				from := len(s.Output())
				s.Send(line + "\r")
				s.Expect("[y/N]")
				s.Send("n\r")
				s.Expect(ready)
				s.want(flowed(s.Output()[from:]), parts...)
			}
			refuse("cd show/ts2; rm -r -f *", "You typed rm -r -f * in", "where * matched all 3 entries")
			refuse("rm -r -f chars/ *", "You typed rm -r -f chars/ *", "a stray space before *")
			s.run(map[string]string{"bash": "SHOT=", "zsh": "SHOT=", "tcsh": "set SHOT", "fish": "set SHOT ''"}[shell])
			refuse("rm -r -f ../ts2/$SHOT/*", "$SHOT was empty")
			testenv.WantTree(t, e.Dir, before)
		}
	})
}

// flowed undoes the preview's alignment and wrapping.
func flowed(s string) string { return strings.Join(strings.Fields(s), " ") }
