package guard_test

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// otherDisk returns a folder on another file system, which scripts know as $FAR.
func otherDisk(t *testing.T, e *testenv.Env) string {
	far, err := os.MkdirTemp("/dev/shm", "rmguard-")
	if err != nil {
		testenv.Unavailable(t, "no second file system in /dev/shm")
	}
	t.Cleanup(func() { testenv.Must(t, os.RemoveAll(far)) })
	testenv.Must(t, os.Chmod(far, 0o777))
	e.Setenv("FAR", far)
	return far
}

func TestUndoFindsWhatStayedBehindWhenItsTreeMoved(t *testing.T) {
	for name, c := range map[string]struct{ command, since string }{
		"a free file":                  {"rm show/ts2/notes.txt free/file", ""},
		"whose folder has a namesake":  {"rm show/ts2/notes.txt free/file", "mkdir archive/free"},
		"whose folder is gone":         {"rm show/ts2/notes.txt free/file", "rmdir free"},
		"a move out of the tree":       {"mv show/ts2/notes.txt free", ""},
		"a move onto a name out of it": {"mv show/ts2/notes.txt free/file", ""},
	} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t, watching).Unprivileged()
			wantSilent(t, e.Sh(c.command+"; mkdir -p archive/2026; mv show/ts2 archive/2026/ts2; "+c.since))
			e.Run("rmguard", "undo", operations(t, e)[0].ID).Want(t, 0)
			wantContent(t, e, "archive/2026/ts2/notes.txt", "the content of notes.txt")
			wantContent(t, e, "free/file", "free")
			wantGone(t, e, "archive/free/file")
		})
	}
}

func TestAPlainRecordIsFollowedOnlyToTheVeryFolder(t *testing.T) {
	for since, code := range map[string]int{"true": 0, "rmdir free": 1} {
		t.Run(since, func(t *testing.T) {
			e := newShow(t, inside, watching)
			wantSilent(t, e.Sh("rm show/ts2/notes.txt free/file; mkdir -p archive/2026; mv show/ts2 archive/2026/ts2; "+toVersion1+"; "+since))
			e.Run("rmguard", "undo", operations(t, e)[0].ID).Want(t, code)
			if wantGone(t, e, "archive/free"); e.Exists("free/file") != (code == 0) {
				t.Error("the exit code does not tell whether the file is back")
			}
		})
	}
}

func TestAnUndoOverTwoShowsNeverCallsHalfOfItAll(t *testing.T) {
	for _, moved := range []string{"ts2", "ts3"} {
		t.Run(moved, func(t *testing.T) {
			eachRecordForm(t, func(t *testing.T, reduce string) {
				e := newShow(t, inside, watching)
				e.Write("show/ts3/notes.txt", "")
				wantSilent(t, e.Sh("rm show/*/notes.txt; mkdir -p archive/2026; /bin/mv show/"+moved+" archive/2026; "+reduce))
				id := operations(t, e)[0].ID
				e.Run("rmguard", "undo").Want(t, 1, "Restored only 1 file", "show/"+moved, "from inside it")
				e.In("archive/2026/"+moved).Run("rmguard", "undo", id).Want(t, 0, "Restored 1 file")
				wantSilent(t, e.Sh("[ -e archive/2026/*/notes.txt ]; [ -e show/*/notes.txt ]; find . -name record.jsonl"))
			})
		})
	}
}

func TestATreeThatMvTookToAnotherDiskKeepsItsTrash(t *testing.T) {
	e := newShow(t, inside, watching)
	far := otherDisk(t, e)
	wantSilent(t, e.Sh("rm show/ts2/notes.txt; mv show/ts2 $FAR"))
	e.Run("rmguard", "undo", operations(t, e)[0].ID).Want(t, 0)
	wantContent(t, e, far+"/ts2/notes.txt", "the content of notes.txt")
}

func TestMovesThatEndOnAnotherDiskAreUndoneInReverse(t *testing.T) {
	for _, script := range []string{
		"mv chars b; rm b/hero/rig.ma; mv b $FAR",
		"mv chars b; mv b c; rm -r c/hero; mv c $FAR",
		"mv chars/hero chars/b; rm chars/b/rig.ma; mv chars d; mv d $FAR",
		"mv chars/hero chars/b; rm chars/b/rig.ma; mv chars d; mv d/b $FAR",
		"cd ..; mv ts2/chars ts2/b; rm ts2/b/hero/rig.ma; mv ts2 $FAR",
	} {
		t.Run(script, func(t *testing.T) {
			e := newShow(t, watching).Unprivileged()
			far := otherDisk(t, e)
			before := testenv.Snapshot(t, e.Dir)
			wantSilent(t, e.In("show/ts2").Sh(script))
			for range strings.Count(script, "mv ") + 1 {
				e.Run("rmguard", "undo").Want(t, 0)
			}
			testenv.WantTree(t, e.Dir, before)
			testenv.WantTree(t, far, nil)
		})
	}
}

func TestManyMovesComeBackFromAnotherDiskInOneCopy(t *testing.T) {
	e := newShow(t, watching)
	otherDisk(t, e)
	for i := range 150 {
		e.Write(fmt.Sprint("show/ts2/many/", i), fmt.Sprint(i))
	}
	e.Sh("cd show/ts2; ln many/1 many/twin; ln many/2 chars/hero/twin").Want(t, 0)
	before := testenv.Snapshot(t, e.Dir)
	wantSilent(t, e.Sh("mv show/ts2/many/* show/ts2/chars $FAR"))
	var syncs atomic.Int64
	e.WithFaults(func(c testenv.Call) testenv.Fault {
		if c.Name == "fsync" {
			syncs.Add(1)
		}
		return testenv.Proceed
	}).Run("rmguard", "undo").Want(t, 0, "Restored 154 files")
	testenv.WantTree(t, e.Dir, before)
	wantSilent(t, e.Sh("cd show/ts2; [ many/1 -ef many/twin ]; [ many/2 -ef chars/hero/twin ]; ls -A $FAR; find . -name '*.copying'"))
	if syncs.Load() > 10 {
		t.Errorf("%d syncs", syncs.Load())
	}
}

func TestUndoMakesEachMissingFolderAsItWas(t *testing.T) {
	for name, c := range map[string]struct{ setUp, since, undo string }{
		"a closed folder further up": {"mkdir -m 700 p; mkdir p/q", "", "undo $ID"},
		"one of another group":       {"mkdir -m 750 p; chgrp 60001 p; mkdir p/q", "", "undo $ID"},
		"one with an ACL":            {"mkdir -m 700 p; setfacl -m u:60009:rwx p; mkdir p/q", "", "undo $ID"},
		"one that drops an ACL":      {"mkdir p; setfacl -b p; chgrp 60001 p; chmod 750 p; mkdir p/q", "setfacl -d -m u:60002:rwx .", "undo $ID"},
		"one that was made again":    {"mkdir -m 700 p; mkdir p/q", "mkdir -p p/q", "undo $ID"},
		"a restore by path":          {"mkdir -m 700 p; mkdir p/q", "", "trash restore $ID p/q/key"},
		"a restore elsewhere":        {"mkdir -m 700 p; mkdir p/q", "", "trash restore $ID p/q/key --to p/q"},
		"version 1":                  {"mkdir -m 700 p; mkdir p/q", toVersion1, "undo $ID"},
	} {
		t.Run(name, func(t *testing.T) {
			if strings.Contains(c.setUp, "setfacl") {
				testenv.Need(t, "setfacl")
			}
			admin, first, second := newShare(t)
			admin.Sh("chown 60001 show/ts2").Want(t, 0)
			first, second = first.In("show/ts2"), second.In("show/ts2")
			wantSilent(t, first.Sh(c.setUp+"; echo k > p/q/key; rm p/q/key; rm -r p"))
			first.Setenv("ID", operations(t, first)[0].ID)
			first.Sh("{ true; "+c.since+"\n} 2>/dev/null || true; rmguard "+c.undo+"; cat p/q/key").Want(t, 0)
			second.Run("cat", "p/q/key").Want(t, 1)
		})
	}
}

func TestFoldersThatUndoMadeEndAsTheyWere(t *testing.T) {
	e := newShow(t, watching).Unprivileged()
	e.Sh("cd show/ts2; chmod 2775 chars; chmod 700 chars/hero").Want(t, 0)
	before := testenv.Snapshot(t, e.Dir)
	wantSilent(t, e.Sh("rm show/ts2/chars/hero/rig.ma; rm -r show/ts2/chars"))
	e.Sh("rmguard undo "+operations(t, e)[0].ID+"; rmguard undo").Want(t, 0)
	testenv.WantTree(t, e.Dir, before)
}
