package guard_test

import (
	"os"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestTheAccidentIsConfirmedAndUndone(t *testing.T) {
	e := newShow(t)
	before := testenv.Snapshot(t, e.Dir)
	p := e.In("show/ts2").Start("sh", "-c", "rm -r -f *")
	p.Expect("everything in " + e.Path("show/ts2"))
	p.Confirm("ts2").Wait().Want(t, 0, "Live shows.", "5 files", "rmguard undo "+operations(t, e)[0].ID)
	wantGone(t, e, "show/ts2/chars", "show/ts2/tmp", "show/ts2/notes.txt")

	e.In("/").Run("rmguard", "undo").Want(t, 0, "Restored 5 files")
	testenv.WantTree(t, e.Dir, before)
	if log := events(t, e); len(log) != 2 || log[0].Outcome != "done" || log[0].Files != 5 || log[1].Outcome != "undone" || log[1].Operation != log[0].ID {
		t.Errorf("logged %+v", log)
	}
}

func TestEveryOtherAnswerLeavesEveryFile(t *testing.T) {
	signal := func(s syscall.Signal) func(*testenv.Process) {
		return func(p *testenv.Process) { _ = p.Cmd.Process.Signal(s) }
	}
	keys := func(k string) func(*testenv.Process) { return func(p *testenv.Process) { p.Send(k) } }
	for name, c := range map[string]struct {
		answer func(*testenv.Process)
		code   int
	}{
		"enter": {keys("\r"), 1}, "ctrl-c": {keys("\x03"), 130}, "ctrl-d": {keys("\x04"), 1},
		"hang-up": {signal(syscall.SIGHUP), 130}, "terminated": {signal(syscall.SIGTERM), 130},
		"wrong name": {func(p *testenv.Process) { p.Send("y\r"); p.Expect("to confirm"); p.Send("ts3\r") }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t)
			before := testenv.Snapshot(t, e.Dir)
			p := e.Start("rm", "-rf", "free", "show/ts2")
			p.Expect("[y/N]")
			time.Sleep(400 * time.Millisecond)
			c.answer(p)
			p.Wait().Want(t, c.code)
			testenv.WantTree(t, e.Dir, before)
			if log := events(t, e); len(log) != 1 || log[0].Outcome != "cancelled" {
				t.Errorf("logged %+v", log)
			}
		})
	}
}

func TestATargetThatChangesUnderThePromptIsRefused(t *testing.T) {
	for name, change := range map[string]string{
		"swapped for a link":   "/bin/mv show/ts2/chars old; ln -s ../../other show/ts2/chars",
		"replaced by a folder": "/bin/mv show/ts2/chars/hero old; /bin/mv other/hero show/ts2/chars/",
		"a missing name came":  "touch show/ts2/chars/later",
	} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t)
			e.Write("other/hero/precious", "")
			p := e.Start("rm", "-rf", "show/ts2/chars/hero", "show/ts2/chars/later")
			p.Expect("At stake")
			e.Sh(change).Want(t, 0)
			before := testenv.Snapshot(t, e.Dir)
			p.Confirm("hero").Wait().Want(t, 1, "while you were being asked")
			testenv.WantTree(t, e.Dir, before)
		})
	}
}

func TestKeepZeroWarnsAndThenDeletes(t *testing.T) {
	e := newShow(t, "keep: 0")
	p := e.Start("rm", "-r", "show/ts2/chars")
	p.Expect("cannot be undone")
	p.Expect("[y/N]")
	e.Write("show/ts2/chars/hero/saved-just-now.ma", "")
	time.Sleep(400 * time.Millisecond)
	p.Send("y\r")
	p.Expect("to confirm")
	p.Send("chars\r")
	p.Wait().Want(t, 1, "more files arrived")

	e.Start("rm", "-r", "show/ts2/chars").Confirm("chars").Wait().Want(t, 0)
	wantGone(t, e, "show/ts2/chars")
	e.Run("rmguard", "undo").Want(t, 1, "nothing to undo")
}

func TestWhatNoRenameCanTakeIsNeverRemovedUnasked(t *testing.T) {
	e := newShow(t, unattended).WithFaults(func(c testenv.Call) testenv.Fault {
		if c.Name == "renameat" || c.Name == "renameat2" {
			return syscall.EXDEV
		}
		return testenv.Proceed
	})
	before := testenv.Snapshot(t, e.Dir)
	e.Run("rm", "-rf", "show/ts2/chars").Want(t, 1, "cannot be undone")
	testenv.WantTree(t, e.Dir, before)
	e.Start("rm", "-rf", "show/ts2/chars").Confirm("chars").Wait().Want(t, 0, "cannot be undone")
	wantGone(t, e, "show/ts2/chars")
}

func TestRequireNoneOnlyWatches(t *testing.T) {
	e := newShow(t, "require: none")
	wantSilent(t, e.Sh("cd show/ts2; rm -rf *"))
	if r := e.Start("sh", "-c", "rm -r show/ts2; true").Wait(); r.Stdout != "" {
		t.Errorf("a script at a terminal got %q", r.Stdout)
	}
	if log := events(t, e); len(log) != 2 || log[0].Outcome != "done" {
		t.Errorf("logged %+v", log)
	}
}

func TestRoutineCoversOnlyItsBudget(t *testing.T) {
	e := newShow(t, "routine: {files: 2, per: 10m}")
	e.Run("rm", "-r", "show/ts2").Want(t, 1, "no terminal")
	e.Start("rm", "show/ts2/notes.txt").Wait().Want(t, 0, "rmguard undo")
	e.Run("rm", "-r", "show/ts2/chars").Want(t, 1, "budget of 2 files")
	wantSilent(t, e.Run("mv", "show/ts2/shots", "show/ts2/old"))
	e.Start("rm", "-r", "show/ts2/chars").Confirm("chars").Wait().Want(t, 0, "Unusually much")
	if log := events(t, e); !log[2].Abnormal || log[1].Abnormal || !log[4].Abnormal {
		t.Errorf("logged %+v", log)
	}
}

func TestAnEarlyPurgeAsksWhatTheRuleAsks(t *testing.T) {
	e := newShow(t, "routine: {files: 20, per: 10m}")
	wantSilent(t, e.Run("rm", "-r", "show/ts2/chars"))
	id := operations(t, e)[0].ID
	e.Run("rmguard", "trash", "purge").Want(t, 0, "Purged 0")
	e.Run("rmguard", "trash", "purge", id).Want(t, 1, "no terminal", "Live shows.")
	protect(e, "require: deny")
	e.Start("rmguard", "trash", "purge", "--all").Wait().Want(t, 1, "denies")
	protect(e)
	e.Start("rmguard", "trash", "purge", id).Confirm("purge").Wait().Want(t, 0, "cannot be undone", "Purged 1 operation: 2 files")
	e.Run("rmguard", "undo", id).Want(t, 1, "was purged")
	if _, err := os.Stat(e.Path("show/ts2/chars")); err == nil {
		t.Error("the purged folder came back")
	}
}

func TestTheWayBackFitsOneLine(t *testing.T) {
	for keep, when := range map[string]string{"1d": `\d+ \w+ \d\d:\d\d`, "400d": `\d+ \w+ \d{4}`} {
		t.Run(keep, func(t *testing.T) {
			e := newShow(t, "keep: "+keep)
			for _, c := range []struct{ script, word, want string }{
				{"rm -r chars", "chars", "space back after"},
				{"mv tmp/junk notes.txt", "notes.txt", "space back after"},
				{"mv shots takes", "shots", "until"},
			} {
				p := e.In("show/ts2").Start("sh", "-c", c.script).Confirm(c.word)
				p.Wait().Want(t, 0)
				line := regexp.MustCompile(`(?m)^.*rmguard undo \S+ \(` + c.want + " " + when + `\)$`).FindString(p.Output())
				if line == "" || len(line) >= 80 {
					t.Errorf("%s ends with %q in:\n%s", c.script, line, p.Output())
				}
			}
		})
	}
}
