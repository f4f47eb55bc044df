package guard_test

import (
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestUndoNamesWhatWasDeletedFromTheTrash(t *testing.T) {
	for names, restored := range map[string]int{"-name '*.1'": 1, "-name '*.1' -o -name '*.2'": 0} {
		t.Run(names, func(t *testing.T) {
			e := newShow(t, inside, watching).Unprivileged().In("show/ts2")
			wantSilent(t, e.Sh("mv shots takes; rm notes.txt chars/hero/rig.ma; find .rmguard -type f '(' "+names+" ')' -delete"))
			r := e.Run("rmguard", "undo").Want(t, 1, "notes.txt': another program has taken it out")
			if strings.Count(r.Stdout, "Restored only 1 file") != restored || e.Exists("show/ts2/shots") {
				t.Errorf("got %+v", r)
			}
			e.Sh("rmguard undo; rmguard undo").Want(t, 0, "mv shots takes")
		})
	}
}

func TestUndoDoesNotMissWhatLeftTheTrashOnPurpose(t *testing.T) {
	for _, since := range []string{
		"rmguard trash purge --all notes.txt",
		"rmguard trash restore $ID notes.txt --to ../../free",
		"rmguard trash restore $ID notes.txt; /bin/rm notes.txt",
		"/bin/mv .rmguard/*/*/in/files/$ID.1 notes.txt",
	} {
		t.Run(since, func(t *testing.T) {
			e := newShow(t, inside, watching).Unprivileged().In("show/ts2")
			wantSilent(t, e.Sh("rm notes.txt chars/hero/rig.ma"))
			e.Setenv("ID", operations(t, e)[0].ID)
			e.Sh(since+"; rmguard undo $ID").Want(t, 0)
			wantContent(t, e, "show/ts2/chars/hero/rig.ma", "the content of chars/hero/rig.ma")
		})
	}
}

func TestUndoFollowsUnprotectedFilesOnAnotherDiskOrSaysSo(t *testing.T) {
	for since, want := range map[string][]string{
		"mv d e":              {"Restored 2 files"},
		"mkdir up; mv d up/e": {"Restored only 1 file", "did not come back"},
	} {
		t.Run(since, func(t *testing.T) {
			e := newShow(t, watching)
			otherDisk(t, e)
			wantSilent(t, e.Sh("mkdir $FAR/d; touch $FAR/d/z; rm show/ts2/notes.txt $FAR/d/z; cd $FAR; "+since))
			id := operations(t, e)[0].ID
			e.Run("rmguard", "undo").Want(t, 0, want...)
			e.Sh("cd $(find $FAR -name e); rmguard undo "+id+" || true; test -e z").Want(t, 0)
		})
	}
}

func TestUndoWaitsForUnprotectedFilesThatItCannotRead(t *testing.T) {
	e := newShow(t, watching).Unprivileged()
	otherDisk(t, e)
	wantSilent(t, e.Sh("mkdir $FAR/d; touch $FAR/d/z; rm show/ts2/notes.txt $FAR/d/z; chmod 0 $FAR/d"))
	e.Run("rmguard", "undo").Want(t, 1, "Restored only 1 file", "out of reach")
	e.Sh("chmod 755 $FAR/d; rmguard undo; test -e $FAR/d/z").Want(t, 0, "Restored 1 file")
}

func TestUndoDoesNotTakeAColleaguesFolderFromThem(t *testing.T) {
	_, first, second := newShare(t)
	first, second = first.In("show/ts2"), second.In("show/ts2")
	second.Sh("mkdir -m 755 p; mkdir -m 777 p/out; touch p/scene.ma").Want(t, 0)
	wantSilent(t, first.Sh("touch p/out/f; rm p/out/f"))
	wantSilent(t, second.Sh("rm -r p"))
	first.Run("rmguard", "undo").Want(t, 1, "only its owner")
	second.Sh("rmguard undo; touch p/new").Want(t, 0)
	first.Sh("rmguard undo; cat p/out/f p/scene.ma").Want(t, 0)
}

func TestUndoSaysWhenItClosesAFolderThatIsInUse(t *testing.T) {
	for _, removal := range []string{"rm p/key; rmdir p", "rm -r p"} {
		t.Run(removal, func(t *testing.T) {
			e := newShow(t, watching).Unprivileged().In("show/ts2")
			wantSilent(t, e.Sh("mkdir -m 700 p; mkdir -m 755 new; touch p/key new/work; "+removal+"; /bin/mv new p"))
			e.Run("rmguard", "undo").Want(t, 0, "/p' from 755 to 700")
		})
	}
}

func TestMovingAsideAFileInAFoldersPlaceLetsTheUndoFinish(t *testing.T) {
	e := newShow(t, watching).In("show/ts2")
	e.Sh("rm shots/010/*; rmdir shots/010; echo newer > shots/010; rmguard undo").Want(t, 1, "Move aside")
	e.Sh("mv shots/010 aside; rmguard undo; cat aside shots/010/*").Want(t, 0, "newer", "the content of")
}

func TestPurgingACopyInTheOriginalsPlaceLeavesTheOriginal(t *testing.T) {
	e := newShow(t, inside, watching)
	wantSilent(t, e.Sh("rm show/ts2/notes.txt"))
	id := operations(t, e)[0].ID
	e.Sh("/bin/mv show/ts2 show/old; cp -a show/old show/ts2; rmguard trash purge --all show/ts2").Want(t, 0, "Purged 1")
	e.Run("rmguard", "undo", id).Want(t, 0)
	wantContent(t, e, "show/old/notes.txt", "the content of notes.txt")
}

func TestAPurgeTakesTheOldFileRatherThanFollowANewLink(t *testing.T) {
	for name, c := range map[string]struct{ removal, path string }{
		"a link":             {"ln -s shots latest; rm latest", "latest"},
		"a folder":           {"cp -r chars latest; rm -r latest", "latest/"},
		"a file in a folder": {"cp -r chars latest; rm -r latest", "latest/hero/rig.ma"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t, watching).Unprivileged().In("show/ts2")
			wantSilent(t, e.Sh("rm chars/hero/rig.ma; echo other > chars/hero/rig.ma; "+c.removal+"; unlink chars/hero/rig.ma; ln -s chars latest"))
			id := operations(t, e)[0].ID
			e.Run("rmguard", "trash", "purge", "--all", c.path).Want(t, 0, "1 operation")
			e.Run("rmguard", "undo", id).Want(t, 0)
			wantContent(t, e, "show/ts2/chars/hero/rig.ma", "the content of chars/hero/rig.ma")
		})
	}
	t.Run("a link that was always one", func(t *testing.T) {
		e := newShow(t, watching)
		e.Sh("rm show/ts2/notes.txt; ln -s show/ts2 job; rmguard trash purge --all job").Want(t, 0, "Purged 1 operation: 1 file")
	})
}

func TestAPurgeSaysWhenAPathsTrashWentWithItsTree(t *testing.T) {
	e := newShow(t, inside, watching)
	e.Sh("rm show/ts2/notes.txt; rm -r show/ts2; rmguard trash purge --all show/ts2/notes.txt").Want(t, 0, "first run: rmguard undo", "Purged 0")
}

// An undo that is stopped on its last steps shows what a purge meets when it loses the race.
func TestAPurgeClaimsNothingOfAnOperationThatIsClosed(t *testing.T) {
	atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
		wantSilent(t, e.Sh("rm show/ts2/notes.txt"))
		faulty.Run("rmguard", "undo")
		closed := e.Sh(`find show -name '*.closed' | grep . || ! find show -name record.jsonl | grep .`).Code == 0
		if r := e.Run("rmguard", "trash", "purge", "--all").Want(t, 0); closed && !strings.Contains(r.Stdout, "Purged 0") {
			t.Errorf("got %+v", r)
		}
	})
}
