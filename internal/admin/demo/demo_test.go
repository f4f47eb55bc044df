package demo_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// traceless returns an Env in which the demo must leave nothing: not in its
// temporary folder, whose name is awkward, nor in the caller's HOME.
func traceless(t *testing.T) *testenv.Env {
	t.Parallel()
	e := testenv.New(t)
	tmp := e.Path("it's [a] $tmp")
	testenv.Must(t, os.Mkdir(tmp, 0o755))
	e = e.Unprivileged()
	e.Setenv("TMPDIR", tmp)
	e.Setenv("XDG_STATE_HOME", e.Home+"/state")
	t.Cleanup(func() {
		for _, dir := range []string{tmp, e.Home} {
			if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
				t.Errorf("left in %s: %v %v", dir, left, err)
			}
		}
	})
	return e
}

func TestWithNoTerminalItPrintsTheAccident(t *testing.T) {
	traceless(t).Run("rmguard", "demo").Want(t, 0, "rm would remove everything in", "Live shows.", "* matched all 6 entries",
		"100% of this tree", "154 files are in no verified backup", "rmguard undo", "beauty.1001-1240.exr")
}

func TestAClosedOutputStillCleansUp(t *testing.T) {
	traceless(t).Sh("rmguard demo | true").Want(t, 0)
}

func TestNoTemporaryFolder(t *testing.T) {
	e := traceless(t)
	e.Setenv("TMPDIR", e.Path("missing"))
	e.Run("rmguard", "demo").Want(t, 2, "No such file or directory", "TMPDIR")
}

const shellPrompt = "(demo) "

func TestEverySuggestionDoesWhatItSays(t *testing.T) {
	e := traceless(t)
	testenv.Need(t, "bash")
	e.Setenv("PATH", "/usr/bin:/bin")
	p := e.Start(e.Bin, "demo")
	p.Expect(shellPrompt)
	welcome := p.Output()
	for _, step := range []struct{ line, shows, word, then string }{
		{line: "rm -r -f *", shows: "* matched all 6 entries", word: "ts2", then: `test -z "$(ls)"`},
		{line: "rmguard undo", then: "test -d chars"},
		{line: "rmguard log", shows: "undone"},
		{line: "rm -r tmp", then: "test ! -e tmp"},
		{line: "mv chars ~", shows: "mv would move", word: "chars", then: "test -d ~/chars"},
		{line: "rm -r ~/latest/", shows: "rm would empty", word: "sh050", then: "test ! -e shots/sh050/render"},
		{line: "rm -r ~/archive", shows: "Delivered films", then: "test -d ~/archive/ts1"},
		{line: "cat ~/policy.yaml", shows: "scratch:", then: "chmod 0 sets/airport sets"},
	} {
		if !strings.Contains(welcome, "  "+step.line+"  ") {
			t.Errorf("%q is not suggested in\n%s", step.line, welcome)
		}
		p.Send(step.line + "\r")
		p.Expect(step.shows)
		if step.word != "" {
			p.Confirm(step.word)
		}
		p.Expect(shellPrompt)
		p.Send(step.then + "\r")
		p.Expect(shellPrompt)
		if step.then != "" {
			p.Send("echo status=$?\r")
			p.Expect("status=0")
			p.Expect(shellPrompt)
		}
	}
	p.Send("exit 7\r")
	p.Wait().Want(t, 0)
}

func TestASignalEndsTheShellAndCleansUp(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			e := traceless(t)
			testenv.Need(t, "bash")
			p := e.Start("rmguard", "demo")
			p.Expect(shellPrompt)
			p.Send("rm -r -f *\r")
			p.Expect("[y/N]")
			testenv.Must(t, p.Cmd.Process.Signal(signal))
			p.Wait().Want(t, 0)
		})
	}
}
