package browser_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func newShow(t *testing.T) *testenv.Env {
	t.Parallel()
	e := testenv.New(t)
	e.Policy("version: 1\nprotect:\n  - {path: $DIR/show/*, require: none}\n")
	e.Write("show/ts2/props/chair/chair.ma", "four legs\n")
	e.Write("show/ts2/props/lamp/lamp.ma", "one bulb\n")
	e.Write("show/ts2/edit/cut.edl", "first cut\n")
	e.Write("show/ts2/edit/notes.txt", "too long\n")
	for frame := 1001; frame <= 1012; frame++ {
		e.Write(fmt.Sprintf("show/ts2/comp/beauty.%d.exr", frame), "\x00")
	}
	e.Dir += "/show/ts2"
	return e.In("")
}

// remove runs each script as a job of its own.
func remove(t *testing.T, e *testenv.Env, scripts ...string) {
	t.Helper()
	for _, script := range scripts {
		e.Sh(script).Want(t, 0)
	}
}

func wantFiles(t *testing.T, e *testenv.Env, present map[string]bool) {
	t.Helper()
	for path, want := range present {
		if e.Exists(path) != want {
			t.Errorf("%s exists: want %v", path, want)
		}
	}
}

func TestByJobAndByFolder(t *testing.T) {
	e := newShow(t)
	remove(t, e, "rm -r props", "rm edit/cut.edl; rm edit/notes.txt", "rm comp/*.exr")
	s := browse(t, e).see(
		`^>  comp/beauty\.\[1001-1012\]\.exr +12 +12 B  \S+ .*\d\d:\d\d.*\n   edit/cut.edl, edit/notes.txt +2 .*\n   props/ +2 +19 B`,
		`\$ rm comp/beauty.1001.exr`, "Removed .* by .* kept until")
	s.press(enter).see(`^>  beauty.1001.exr`, "1 of 12")
	s.press(left, down).see("and 1 earlier command")
	s.press(tab).see(`^>  comp/ \(12 removed inside\).*\n   edit/ \(2 removed inside\).*\n   props/ `)
	s.press(down, enter).see(`^>  cut.edl .*\n   notes.txt `)
	s.press(escape).see(`^>  edit/`)
	s.press(escape).exits(0)
}

func TestFindAFileInARemovedFolderAndRestoreIt(t *testing.T) {
	e := newShow(t)
	remove(t, e, "rm -r props")
	s := browse(t, e).press("zebra").see("Nothing matches")
	s.press(ctrlU, "LAMP*ma").see(`^>  props/lamp/lamp.ma`, "1 of 1")
	s.press(enter).see("one bulb")
	s.press(ctrlR).exits(0, "Restored")
	wantFiles(t, e, map[string]bool{"props/lamp/lamp.ma": true, "props/chair": false})
}

func TestRestoringAllThatIsMarkedUndoesEverything(t *testing.T) {
	e := newShow(t)
	remove(t, e, "rm props/lamp/lamp.ma", "rm -r props", "for f in comp/*; do rm $f; done")
	s := browse(t, e).press(ctrlA).see("Marked: 14 files")
	s.press(escape).see("Nothing is restored yet")
	s.press(ctrlR).exits(0, "Restored")
	wantFiles(t, e, map[string]bool{"props/lamp/lamp.ma": true, "props/chair/chair.ma": true, "comp/beauty.1001.exr": true, "comp/beauty.1012.exr": true})
}

func TestAFolderLessOneThingInIt(t *testing.T) {
	e := newShow(t)
	remove(t, e, "rm -r props")
	s := browse(t, e).press(space, enter).see(`^>● chair/ +1 .*\n ● lamp/`)
	s.press(space).see(`^   chair/`, "Marked: 1 file")
	s.press(left).see(`^>○ props/`)
	s.press(ctrlR).exits(0)
	wantFiles(t, e, map[string]bool{"props/lamp/lamp.ma": true, "props/chair": false})
}

func TestOnlyFromHereDownward(t *testing.T) {
	e := newShow(t)
	remove(t, e, "rm edit/cut.edl", "rm -r props; mkdir -p props/lamp")
	browse(t, e.In("props/lamp")).see(`^>  lamp.ma`, "1 of 1").press(ctrlC).exits(130)
	browse(t, e.In("comp")).see("The trash holds nothing from this folder", "rmguard trash find").press(ctrlR, escape).exits(0)
	browse(t, e.In("../..")).see(`^>  show/ts2/props/`, "1 of 2").press(escape).exits(0)
}

func TestFromAFolderThatHasBeenRemoved(t *testing.T) {
	e := newShow(t)
	s := startOnScreen(t, e.In("props/lamp"), "sh", "-c", "rm -r $DIR/show/ts2/props; rmguard restore")
	s.see(`^>  lamp.ma`).press(ctrlR).exits(0, "Restored 1 file")
	wantFiles(t, e, map[string]bool{"props/lamp/lamp.ma": true, "props/chair": false})
}

func TestAStoreBeneathTheFolderIsFound(t *testing.T) {
	e := newShow(t)
	e.Policy("version: 1\nprotect:\n  - {path: $DIR/edit, require: none, trash: .}\n  - {path: $DIR/comp, require: none}\n")
	remove(t, e, "rm edit/cut.edl", "rm comp/beauty.1001.exr")
	e.Unsetenv("RMGUARD_POLICY")
	e.Setenv("HOME", t.TempDir())
	browse(t, e).see(`^>  comp/beauty.1001.exr +1 .*\n   edit/cut.edl +1 `, "1 of 2").press(escape).exits(0)
}

func TestPeekIsSafe(t *testing.T) {
	e := newShow(t)
	e.Write("odd/\x1b]0;name\a\n.txt", "\x1b]0;content\a\n")
	e.Write("odd/huge.log", strings.Repeat("a line\n", 20_000))
	testenv.Must(t, os.Truncate(e.Path("odd/huge.log"), 1e12))
	remove(t, e, "mkfifo odd/pipe; ln -s ../edit/cut.edl odd/link; cp comp/beauty.1001.exr odd/picture; rm -r odd")
	s := browse(t, e).press(enter).see(`^>  \\x1b\]0;name\\a\\n.txt`)
	for _, shown := range []string{`\\x1b\]0;content`, "the first 64 kB of 1.0 TB", "A link to '../edit/cut.edl'", "Not a text file", "A pipe"} {
		s.press(enter).see(shown).press(left, down).see("Filter:")
	}
	s.press(ctrlC).exits(130)
	if strings.Contains(s.Raw(), "\x1b]0;") {
		t.Error("an escape sequence from the trash reached the terminal")
	}
}

func TestNoKeyButRestoreChangesAnything(t *testing.T) {
	e := newShow(t)
	remove(t, e, "rm -r props")
	before := testenv.Snapshot(t, e.Base)
	s := browse(t, e).press(space)
	for key := range rune(128) {
		if !strings.ContainsRune(ctrlC+ctrlR+escape+"\x1c", key) {
			s.press(string(key), ctrlU)
		}
	}
	const deleteKey = "\x1b[3~"
	s.press(deleteKey, left, left, up, "done").see("Filter: done").press(ctrlC).exits(130)
	testenv.WantTree(t, e.Base, before)
}

func TestResize(t *testing.T) {
	e := newShow(t)
	remove(t, e, "rm -r comp")
	s := browse(t, e).press(enter).see(`beauty.\[`).press(enter, end).see("^>  beauty.1012.exr")
	s.resize(40, 8).see(`\n>  beauty.1012.exr.*\n─+ 12 of 12 ─\n ctrl-r`)
	s.resize(120, 40).see(`^.{100,} By folder`, "^   beauty.1001.exr", "^>  beauty.1012.exr")
	s.press(ctrlC).exits(130)
}

func TestASignalGivesTheTerminalBack(t *testing.T) {
	e := newShow(t)
	s := startOnScreen(t, e, "sh", "-c", `modes=$(stty -g); sh -c 'echo $$ >pid; exec rmguard restore'; echo "code $?"; [ "$modes" = "$(stty -g)" ]`)
	s.see("holds nothing")
	var pid int
	written, err := os.ReadFile(e.Path("pid"))
	testenv.Must(t, err)
	_, err = fmt.Sscan(string(written), &pid)
	testenv.Must(t, err)
	testenv.Must(t, syscall.Kill(pid, syscall.SIGTERM))
	s.exits(0, "code 130")
}

func TestClosedOperationsAreMentionedAndNotNamed(t *testing.T) {
	e := newShow(t)
	testenv.NeedRoot(t)
	testenv.Must(t, exec.Command("chown", "-R", "60001:60001", e.Path("..")).Run())
	testenv.Must(t, os.Chmod(e.Path("props"), 0o700))
	remove(t, e.AsUser(60001), "rm -r props/lamp")
	s := browse(t, e.AsUser(60002)).see("closed to you; ask 60001")
	s.press(escape).exits(0)
	if strings.Contains(s.Raw(), "lamp") {
		t.Error("a private name was shown")
	}
}

func TestWithoutATerminal(t *testing.T) {
	e := newShow(t)
	e.Run("rmguard", "restore").Want(t, 2, "name the PATH", "needs a terminal")
	e.Start("rmguard", "restore").Wait().Want(t, 2, "TERM is 'dumb'")
	e.Setenv("TERM", "xterm")
	e.Start("sh", "-c", "rmguard restore </dev/null").Wait().Want(t, 2, "needs a terminal")
}

func TestRmStartsNoLibraryThatProbesItsSurroundings(t *testing.T) {
	e := newShow(t)
	e.Setenv("GODEBUG", "inittrace=1")
	trace := e.Run("rm", "-f", e.Base+"/absent").Want(t, 0, "init ").Stderr
	for _, library := range []string{"lipgloss", "clipboard", "bubbles", "ui/browser"} {
		if strings.Contains(trace, library) {
			t.Errorf("%s does work at start-up:\n%s", library, trace)
		}
	}
}

func TestTheFlagsOfRestoreApply(t *testing.T) {
	e := newShow(t)
	remove(t, e, "rm edit/cut.edl; echo second >edit/cut.edl")
	browse(t, e, "--before", "1h").see("holds nothing", "Only what was removed before").press(escape).exits(0)
	browse(t, e).press(ctrlR).exits(1, "--keep-both")
	browse(t, e, "--dry-run", "--to", "out").see("A dry run").press(ctrlR).exits(0)
	wantFiles(t, e, map[string]bool{"out": false})
	browse(t, e, "--keep-both").see("Keeps both").press(ctrlR).exits(0)
	e.Sh("cat edit/cut*").Want(t, 0, "first cut", "second")

	remove(t, e, "rm edit/notes.txt")
	browse(t, e, "--to", "out").see("Restores into .*/out").press(ctrlR).exits(0)
	wantFiles(t, e, map[string]bool{"out/notes.txt": true, "edit/notes.txt": false})
}
