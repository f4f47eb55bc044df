package guard_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestRootUndoesWhatASupplementaryGroupAllowed(t *testing.T) {
	testenv.NeedRoot(t)
	admin := newShow(t, unattended)
	admin.Sh("chgrp -R 60100 show/ts2; chgrp -R 60101 show/ts2/chars; chgrp 60102 show/ts2/chars/hero; chmod -R g+w,o= show/ts2").Want(t, 0)
	before := testenv.Snapshot(t, admin.Dir)
	wantSilent(t, admin.AsUser(60001, 60001, crew, 60101, 60102).Run("rm", "-r", "show/ts2/chars/hero", "show/ts2/notes.txt"))
	admin.Run("rmguard", "undo", operations(t, admin)[0].ID).Want(t, 0)
	testenv.WantTree(t, admin.Dir, before)
	wantGone(t, admin, "show/ts2/.rmguard/trash.60001")
}

func TestARecordCannotClaimAGroup(t *testing.T) {
	admin, first, _ := newShare(t)
	admin.Sh("mkdir -m 770 show/ts2/closed; chgrp 60101 show/ts2/closed").Want(t, 0)
	wantSilent(t, first.Run("rm", "show/ts2/notes.txt"))
	first.Sh(`cd show/ts2/.rmguard/trash.60001/*/in; touch group-60101; `+dropSums+`; sed -i 's|"path":"notes.txt"|"path":"closed/planted"|; s|60100|60101|g' record.jsonl`).Want(t, 0)
	admin.Run("rmguard", "undo", operations(t, admin)[0].ID).Want(t, 1, "Permission denied")
	wantGone(t, admin, "show/ts2/closed/planted")
}

func TestUndoGivesPrivateFilesNoNewReader(t *testing.T) {
	for name, c := range map[string]struct{ was, operand, since string }{
		"a colleague's folder":   {"chmod 700 mine", "mine", "mkdir -m 777 mine; touch mine/x"},
		"their empty folder":     {"chmod 700 mine", "mine", "mkdir -m 777 mine"},
		"a folder that is gone":  {"chgrp 60001 mine; chmod 750 mine", "mine/secret", "rmdir mine"},
		"a folder in some group": {"chgrp 60001 mine; chmod 770 mine", "mine", "mkdir -m 770 mine; touch mine/x"},
	} {
		t.Run(name, func(t *testing.T) {
			_, first, second := newShare(t)
			first, second = first.In("show/ts2"), second.In("show/ts2")
			wantSilent(t, first.Sh("mkdir mine; echo secret > mine/secret; chmod 644 mine/secret; "+c.was+"; rm -r "+c.operand))
			second.Sh(c.since).Want(t, 0)
			first.Run("rmguard", "undo")
			second.Run("cat", "mine/secret").Want(t, 1)
		})
	}
}

func TestPurgeOpensItsOwnersFoldersAndLeavesColleaguesToRoot(t *testing.T) {
	admin, first, second := newShare(t, inside, "keep: 1s")
	admin.Sh("chmod 777 show").Want(t, 0)
	wantSilent(t, first.Sh("cd show/ts2; mkdir -p d/e; touch d/e/f; rm -r d; chmod 0 .rmguard/trash.60001/*/in/files/*.1/e"))
	first.Run("rmguard", "trash", "purge", "--all").Want(t, 0, "Purged 1")
	wantSilent(t, second.Run("rm", "show/ts2/notes.txt"))
	wantSilent(t, first.Run("rm", "-r", "show/ts2"))
	time.Sleep(time.Second)
	first.Run("rmguard", "trash", "purge").Want(t, 1, "root's purge")
	admin.Run("rmguard", "trash", "purge").Want(t, 0, "Purged 1")
	wantSilent(t, admin.Sh("find show -name files"))
}

func TestMovesOntoOneNameAtOnceLoseNothing(t *testing.T) {
	e := newShow(t, "require: none")
	const writers = 20
	for i := range writers {
		e.Write(fmt.Sprint("free/v", i), fmt.Sprintln("version", i))
	}
	// Slow renames widen the gap between keeping a file and replacing it.
	wantSilent(t, e.WithFaults(func(c testenv.Call) testenv.Fault {
		if strings.HasPrefix(c.Name, "rename") {
			time.Sleep(10 * time.Millisecond)
		}
		return testenv.Proceed
	}).Sh("ls -d free/v* | xargs -P20 -I{} mv {} show/ts2/notes.txt"))
	e.Sh("grep -rh ^version show | sort -u | wc -l").Want(t, 0, fmt.Sprint(writers))
}

// One failed look at the disk must never make a protected target pass for a free one.
func TestAFailedLookIsNotTakenForAbsence(t *testing.T) {
	testenv.NeedFaults(t)
	for name, c := range map[string]struct {
		scope string
		argv  []string
	}{
		"a sweep":          {"folder", []string{"rm", "-r", "show/ts2/chars", "show/ts2/shots", "show/ts2/notes.txt", "show/ts2/tmp"}},
		"through a link":   {"tree", []string{"rm", "-r", "link/"}},
		"into a folder":    {"tree", []string{"mv", "free/notes.txt", "show/ts2"}},
		"several into one": {"tree", []string{"mv", "free/file", "show/ts2/notes.txt", "show/ts2/tmp"}},
	} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t, "scope: "+c.scope)
			e.Sh("ln -s show/ts2 link; touch free/notes.txt").Want(t, 0)
			before := testenv.Snapshot(t, e.Dir)
			for step, reached := int64(1), true; reached; step++ {
				faulty, struck := faultAt(t, e, step, syscall.EIO, true)
				faulty.Run(c.argv[0], c.argv[1:]...)
				testenv.WantTree(t, e.Dir, before)
				reached = struck()
			}
		})
	}
}
