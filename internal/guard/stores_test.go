package guard_test

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// rules makes a policy of one-line rules, each of which lets the test's accounts through.
func rules(e *testenv.Env, lines ...string) {
	e.Policy("version: 1\nprotect:\n  - {" + strings.Join(lines, ", "+unattended+"}\n  - {") + ", " + unattended + "}\n")
}

func TestAFreeFolderCannotTakeTheOnlyCopyAlong(t *testing.T) {
	for name, c := range map[string]struct{ rule, script string }{
		"beneath a wildcard":   {"path: $DIR/show/*/chars", "HOME=$DIR/free rm -rf show"},
		"behind a link":        {"path: $DIR/link/*/chars", "rm -rf show"},
		"a rule's trash moved": {"path: $DIR/show/*, trash: $DIR/bin", "mv bin free/"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t)
			rules(e, c.rule)
			wantSilent(t, e.Sh("ln -s show link; rm -r show/ts2/chars"))
			e.Sh(c.script).Want(t, 1, "rmguard's trash")
			e.Run("rmguard", "undo").Want(t, 0, "Restored 2 files")
		})
	}
}

func TestATreeThatWasMovedAwayStillShieldsItsTrash(t *testing.T) {
	for _, moved := range []string{"show/ts2", "show"} {
		t.Run(moved, func(t *testing.T) {
			e := newShow(t, inside, unattended)
			wantSilent(t, e.Sh("rm -r show/ts2/chars; mv "+moved+" free/"))
			e.Run("rm", "-rf", "free").Want(t, 1, "rmguard's trash")
			e.Run("rmguard", "undo", operations(t, e)[0].ID).Want(t, 0, "Restored 2 files")
			wantSilent(t, e.Run("rm", "-rf", "free"))
		})
	}
}

func TestAKilledMoveStillShieldsTheTrashThatItTookAlong(t *testing.T) {
	testenv.NeedFaults(t)
	killedAfterTheRename := false
	for step, reached := int64(1), true; reached && !t.Failed(); step++ {
		t.Run(strconv.FormatInt(step, 10), func(t *testing.T) {
			e := makeShow(t, inside, unattended)
			wantSilent(t, e.Run("rm", "-r", "show/ts2/chars"))
			faulty, struck := faultAt(t, e, step, testenv.Kill, false)
			faulty.Run("mv", "show/ts2", "free/")
			if reached = struck(); e.Exists("free/ts2") {
				killedAfterTheRename = killedAfterTheRename || reached
				e.Run("rm", "-rf", "free").Want(t, 1, "rmguard's trash")
			} else {
				wantSilent(t, e.Run("rm", "-rf", "free"))
			}
		})
	}
	if !killedAfterTheRename {
		t.Error("no kill came after the rename")
	}
}

func TestAnExchangedTreeStillShieldsItsTrash(t *testing.T) {
	for _, pair := range []string{"show/ts2 free/folder", "free/folder show/ts2", "free/file show/ts2", "free/folder show"} {
		t.Run(pair, func(t *testing.T) {
			e := newShow(t, inside, unattended)
			useMv(t, e, knowsEveryOption)
			wantSilent(t, e.Sh("mkdir free/folder; rm -r show/ts2/chars; mv -T --exchange "+pair))
			e.Run("rm", "-rf", "free").Want(t, 1, "rmguard's trash")
		})
	}
}

func TestAHomeThatMovesWithATreeTakesItsIndexAlong(t *testing.T) {
	e := newShow(t, inside, unattended)
	e.Write("show/ts2/home/file", "mine")
	wantSilent(t, e.Sh("HOME=$DIR/show/ts2/home; rm -r show/ts2/chars; mv show/ts2 free/"))
	wantGone(t, e, "show/ts2")
	e.Sh("HOME=$DIR/free/ts2/home; rmguard trash list --each").Want(t, 0, "chars")
}

func TestATreeIsKeptAsLongAsTheTrashInIt(t *testing.T) {
	for _, keep := range []string{"1s", "0"} {
		t.Run(keep, func(t *testing.T) {
			e := newShow(t)
			rules(e, "path: $DIR/show/*, trash: ., keep: "+keep, "path: $DIR/show/*/chars, keep: 90d")
			before := testenv.Snapshot(t, e.Dir)
			wantSilent(t, e.Run("rm", "-r", "show/ts2/chars"))
			first := operations(t, e)[0].ID
			wantSilent(t, e.Run("rm", "-r", "show/ts2"))
			time.Sleep(time.Second)
			e.Run("rmguard", "trash", "purge").Want(t, 0, "Purged 0")
			e.Run("rmguard", "undo", first).Want(t, 1, "first run: rmguard undo "+operations(t, e)[0].ID)
			e.Sh("rmguard undo; rmguard undo").Want(t, 0)
			testenv.WantTree(t, e.Dir, before)
		})
	}
}

func TestKeepZeroSparesWhatWasTrashedBefore(t *testing.T) {
	e := newShow(t, inside, unattended)
	wantSilent(t, e.Run("rm", "-r", "show/ts2/chars"))
	protect(e, unattended, "keep: 0")
	e.Run("rm", "-r", "show/ts2").Want(t, 1, "rmguard's trash")
	e.Run("rmguard", "undo").Want(t, 0, "Restored 2 files")
}

func TestFreeOperandsLeaveNoStoreInTheWay(t *testing.T) {
	e := newShow(t, unattended)
	e.Sh("for i in 1 2 3; do mkdir free/$i; touch free/$i/f; done").Want(t, 0)
	before := testenv.Snapshot(t, e.Dir)
	wantSilent(t, e.Sh("rm free/*/f show/ts2/notes.txt; find free -name '.rmguard*'"))
	e.Run("rmguard", "undo").Want(t, 0, "Restored 4 files")
	testenv.WantTree(t, e.Dir, before)
}

func TestAFreeFolderOnAnotherMountStaysFree(t *testing.T) {
	inNamespace(t, newShow(t, unattended), `mount -t tmpfs none free; mkdir free/job; touch free/job/f
save; rm free/job/f show/ts2/notes.txt; rm -r free/job; rmguard undo; same`)
}

func TestAUsersRuleDoesNotRedirectTheTrashOfAStrongerOne(t *testing.T) {
	e := newShow(t, unattended)
	e.Write(e.Home+"/.config/rmguard/policy.yaml", "version: 1\nprotect:\n  - {path: "+e.Dir+", require: none, keep: 0, trash: "+e.Dir+"/mine}\n")
	wantSilent(t, e.Run("rm", "-r", "show/ts2"))
	wantGone(t, e, "mine", ".rmguard")
	e.Run("rmguard", "undo").Want(t, 0, "Restored 5 files")
}

func TestAFolderThatHoldsOnlyAStoreCountsAsEmpty(t *testing.T) {
	for _, script := range []string{"rm -d show/ts2", "mv -T free show/ts2"} {
		t.Run(script, func(t *testing.T) {
			e := newShow(t, inside, "require: none")
			before := testenv.Snapshot(t, e.Dir)
			wantSilent(t, e.Sh("rm -r show/ts2/*; "+script))
			e.Sh("rmguard undo; rmguard undo").Want(t, 0)
			testenv.WantTree(t, e.Dir, before)
		})
	}
}

func TestRequireNoneLetsScriptsNameTheStoreInPassing(t *testing.T) {
	for _, script := range []string{"rm -rf show/ts2/* show/ts2/.[!.]*", "find show -type f | xargs rm", "mv show/ts2/* show/ts2/.[!.]* free"} {
		t.Run(script, func(t *testing.T) {
			e := newShow(t, inside, "require: none")
			before := testenv.Snapshot(t, e.Dir)
			wantSilent(t, e.Sh("rm show/ts2/notes.txt; "+script))
			wantGone(t, e, "show/ts2/chars/hero/rig.ma")
			e.Run("rm", "-rf", "show/ts2/.rmguard").Want(t, 1, "rmguard's trash")
			e.Sh("rmguard undo; rmguard undo").Want(t, 0)
			testenv.WantTree(t, e.Dir, before)
		})
	}
}

func TestAFileKeptInPlaceIsNotForgottenWhenItsFolderMoves(t *testing.T) {
	inNamespace(t, newShow(t, unattended), `mount -t tmpfs -o nr_inodes=3 none show/ts2/shots; mkdir show/ts2/shots/a; touch show/ts2/shots/a/f
save; rm show/ts2/shots/a/f; /bin/mv show/ts2/shots/a show/ts2/shots/b
if rmguard undo; then exit 8; fi
/bin/mv -T show/ts2/shots/b show/ts2/shots/a; rmguard undo; same`).Want(t, 0, "no longer at")
}

func TestABareUndoNeverReachesPastTheLatestCommand(t *testing.T) {
	for name, c := range map[string]struct{ rule, after, why string }{
		"it kept nothing":   {"keep: 0", "", "keep: 0"},
		"its store is away": {inside, "/bin/mv other gone", "out of reach"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t)
			e.Write("other/f", "")
			rules(e, "path: $DIR/show/*", "path: $DIR/other, "+c.rule)
			wantSilent(t, e.Sh("mv show/ts2/chars free; rm other/f; "+c.after))
			older := operations(t, e)[0].ID
			e.Run("rmguard", "undo").Want(t, 1, "rm other/f", c.why, "rmguard undo "+older)
			wantGone(t, e, "show/ts2/chars")
			e.Run("rmguard", "undo", older).Want(t, 0)
		})
	}
}

func TestABareUndoPointsToSudo(t *testing.T) {
	admin, first, _ := newShare(t)
	wantSilent(t, first.Run("rm", "show/ts2/notes.txt"))
	wantSilent(t, admin.Sh("SUDO_USER=artist SUDO_UID=60001 rm -r show/ts2/chars"))
	first.Run("rmguard", "undo").Want(t, 1, "sudo rmguard undo")
	wantGone(t, admin, "show/ts2/notes.txt")
	admin.Sh("SUDO_USER=artist SUDO_UID=60001 rmguard undo").Want(t, 0, "Restored 2 files")
	first.Run("rmguard", "undo").Want(t, 0, "Restored 1 file")
}

func TestAnEarlyPurgeOfASweepAsksWhatTheSweepAsked(t *testing.T) {
	e := newShow(t, "scope: folder", unattended)
	wantSilent(t, e.Sh("rm -r show/ts2/*"))
	protect(e, "scope: folder", "require: deny")
	e.Run("rmguard", "trash", "purge", "--all").Want(t, 1, "denies")
}

func TestAWaivedRuleDoesNotCoverTheEarlyPurgeOfAnotherOperation(t *testing.T) {
	e := newShow(t)
	rules(e, "path: $DIR/show/*", "path: $DIR/free")
	wantSilent(t, e.Sh("rm show/ts2/notes.txt; rm free/file"))
	rules(e, "path: $DIR/free")
	e.Run("rmguard", "trash", "purge", "--all").Want(t, 1, "no terminal")
}

func TestNoStoreIsLeftBesideWhatIsFree(t *testing.T) {
	for name, script := range map[string]string{
		"a free file above a tree": "touch loose; rm -r loose show/ts2; rmguard undo",
		"a refused ancestor":       "touch show/ts2/1 show/ts2/2; if rm -r show; then exit 9; fi",
		"two undos":                "mount -t tmpfs none free; for f in notes.txt chars; do touch free/$f; rm -r free/$f show/ts2/$f; done; rmguard undo; rmguard undo",
		"a partial restore":        "mount -t tmpfs none free; touch free/f; rm free/f show/ts2/notes.txt; rmguard trash restore $(rmguard trash list | tail -n 1 | cut -d' ' -f1) notes.txt; rmguard undo",
	} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t, "unattended: {users: [0, "+strconv.Itoa(os.Getuid())+"], files: 5, per: 1h}")
			if r := inNamespace(t, e, script+"\nfind . -path ./show -prune -o -name '.rmguard*' -print"); strings.Contains(r.Stdout, ".rmguard") {
				t.Errorf("a store is left:\n%s", r.Stdout)
			}
		})
	}
}
