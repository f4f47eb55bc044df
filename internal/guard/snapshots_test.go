package guard_test

import (
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// addSnapshots gives the show two snapshots of a folder d, which has then been emptied around the guard.
func addSnapshots(t *testing.T, e *testenv.Env) *testenv.Env {
	t.Helper()
	e.Policy("version: 1\nprotect:\n  - {path: $DIR/show/*, require: none}\nbackups:\n  - {name: filer, of: $DIR/show, snapshots: $DIR/snap/*}\n")
	// The names sort the other way than the dates.
	e.Write("snap/weekly.2020-01-01_0000/ts2/d/a", "older\n")
	e.Write("snap/weekly.2020-01-01_0000/ts2/d/early", "early\n")
	e.Write("snap/daily.2020-01-05_0000/ts2/d/a", "newer\n")
	e.Write("snap/daily.2020-01-05_0000/ts2/d/sub/b", "b\n")
	e.Sh("mkdir show/ts2/d; chmod 750 snap/*/ts2/d/sub").Want(t, 0)
	return e.Unprivileged().In("show/ts2")
}

func TestWithoutATerminalASnapshotIsOnlyOffered(t *testing.T) {
	for args, want := range map[string]string{
		"d/a": "a:newer", "d/early": "early:early", "--before 2020-01-03 d/a": "a:older",
		"d": "a:newer sub/b:b", "'d/*'": "a:newer early:early sub/b:b", "--to d/x d/sub": "x/sub/b:b",
	} {
		t.Run(args, func(t *testing.T) {
			e := addSnapshots(t, newShow(t))
			before := testenv.Snapshot(t, e.Dir)
			r := e.Sh("rmguard restore "+args).Want(t, 1, "but a snapshot has", "_0000/ts2/d")
			testenv.WantTree(t, e.Dir, before)
			e.In("free").Sh(adviceIn(t, r.Stderr, "Copy it back with: ")).Want(t, 0, "Restored ", "From the snapshot of 2020-01-0")
			wantFiles(t, e, "d", strings.Fields(want)...)
		})
	}
}

func TestOnATerminalASnapshotIsCopiedAfterAYes(t *testing.T) {
	e := addSnapshots(t, newShow(t))
	answer := func(keys string) testenv.Result {
		p := e.Start("rmguard", "restore", "d/sub/b")
		p.Expect("Copy it back? [y/N]")
		p.Send(keys)
		return p.Wait()
	}
	answer("n\n").Want(t, 1, "--from-snapshot")
	wantGone(t, e, "show/ts2/d/sub")
	answer("y\n").Want(t, 0, "Restored 1 file")
	wantFiles(t, e, "d", "sub/b:b")
	e.Sh("stat -c %a d/sub").Want(t, 0, "750")
	e.Run("rmguard", "log", "d/sub/b").Want(t, 0, "restored", "snapshot of the backup filer")
}

func TestASnapshotNeverOverwrites(t *testing.T) {
	e := addSnapshots(t, newShow(t))
	e.Sh("echo live > d/a").Want(t, 0)
	restore(e, "--from-snapshot", "d/a").Want(t, 1, "'d/a' exists", "--keep-both")
	restore(e, "--from-snapshot", "--keep-both", "--dry-run", "d/a").Want(t, 0, "Would restore 1 file")
	restore(e, "--from-snapshot", "--keep-both", "d/a").Want(t, 0)
	wantFiles(t, e, "d", "a:live", "a_restored:newer")
}

func TestTheTrashComesBeforeASnapshot(t *testing.T) {
	e := addSnapshots(t, newShow(t))
	e.Sh("echo live > d/a; rm d/a; rmguard restore d/a d/early").Want(t, 1, "Restored only 1 file", "nothing from 'd/early'")
	wantFiles(t, e, "d", "a:live")
}

func TestALinkInASnapshotIsNotFollowed(t *testing.T) {
	e := addSnapshots(t, newShow(t))
	e.Sh("ln -s $PWD/chars ../../snap/daily.2020-01-05_0000/ts2/cast").Want(t, 0)
	restore(e, "--from-snapshot", "cast/hero/rig.ma").Want(t, 1, "no snapshot has")
}

func TestAPartlyClosedSnapshotIsNotCalledRestored(t *testing.T) {
	e := addSnapshots(t, newShow(t))
	e.Sh("chmod 0 ../../snap/*/ts2/d/a; rmdir d").Want(t, 0)
	restore(e, "--from-snapshot", "d").Want(t, 1, "Restored only 1 file", "closed to you")
	wantFiles(t, e, "d", "sub/b:b")
}

func TestAReadOnlyFolderComesBackFromASnapshotAsItWas(t *testing.T) {
	e := addSnapshots(t, newShow(t))
	e.Sh("chmod 555 ../../snap/*/ts2/d/sub").Want(t, 0)
	restore(e, "--from-snapshot", "d/sub").Want(t, 0)
	e.Sh("stat -c %a d/sub; chmod 755 d/sub ../../snap/*/ts2/d/sub").Want(t, 0, "555")
	wantFiles(t, e, "d", "sub/b:b")
}
