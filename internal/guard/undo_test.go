package guard_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestUndoGivesBackAnIdenticalTree(t *testing.T) {
	long := strings.Repeat("n", 255)
	for name, script := range map[string]string{
		"the tree":             "rm -rf show/ts2",
		"its parent":           "rm -rf show",
		"through a link":       "rm -rf link/",
		"the working folder":   "cd show/ts2/chars; rm -rf ../chars ../shots",
		"nested operands":      "rm -rf show/ts2/chars/hero show/ts2/chars show/ts2/chars",
		"equal base names":     "rm show/ts2/a/same show/ts2/b/same free/same",
		"odd names":            "rm -r show/ts2/odd/*",
		"one by one":           "yes | rm -ri show/ts2/chars 2>/dev/null",
		"an overwriting mv":    "mv free/file show/ts2/notes.txt",
		"an mv with backups":   "mv -b show/ts2/a/same show/ts2/b/",
		"an mv of the tree":    "mv show/ts2 show/ts3",
		"an mv of its parent":  "mv show elsewhere",
		"an mv over a folder":  "mv -T show/ts2/chars show/ts2/empty",
		"an mv of a long name": "mv -b free/file show/ts2/odd/" + long,
	} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t, unattended)
			for _, path := range []string{"a/same", "b/same", "b/same~", "../../free/same", "odd/" + long, "odd/\xff\n\x1b/f", "odd/-r"} {
				e.Write("show/ts2/"+path, path)
			}
			e.Sh("ln -s show/ts2 link; ln show/ts2/notes.txt show/ts2/chars/hard; mkdir -m 2750 show/ts2/empty").Want(t, 0)
			hasAttrs := unix.Setxattr(e.Path("show/ts2/chars"), "user.status", []byte("final"), 0) == nil
			e = e.Unprivileged()
			before := testenv.Snapshot(t, e.Dir)
			wantSilent(t, e.Sh(script))
			if testenv.Diff(before, testenv.Snapshot(t, e.Dir)) == "" {
				t.Fatal("the command did nothing")
			}
			e.In("/").Run("rmguard", "undo").Want(t, 0)
			testenv.WantTree(t, e.Dir, before)
			if n, _ := unix.Getxattr(e.Path("show/ts2/chars"), "user.status", make([]byte, 9)); hasAttrs && n != len("final") {
				t.Error("an extended attribute is gone")
			}
			wantGone(t, e, "free/.rmguard")
			if left := operations(t, e); len(left) > 0 {
				t.Errorf("the trash still lists %+v", left)
			}
		})
	}
}

func TestUndoRestoresTheTimeOfAFolderThatNobodyElseChanged(t *testing.T) {
	e := newShow(t, unattended)
	old := time.Unix(1e9, 5)
	testenv.Must(t, os.Chtimes(e.Path("show/ts2/chars/hero"), old, old))
	e.Sh("rm show/ts2/chars/hero/*; rmguard undo").Want(t, 0)
	if st, err := os.Stat(e.Path("show/ts2/chars/hero")); err != nil || !st.ModTime().Equal(old) {
		t.Errorf("the folder's time is %v (%v)", st.ModTime(), err)
	}
}

func TestUndoNeverOverwritesAndCanBeRunAgain(t *testing.T) {
	e := newShow(t, unattended)
	wantSilent(t, e.Sh("chmod 700 show/ts2/chars; cd show/ts2; rm -rf *"))
	id := operations(t, e)[0].ID
	e.Write("show/ts2/notes.txt", "newer")
	e.Write("show/ts2/chars/hero/rig.ma", "newer")
	e.Run("rmguard", "undo").Want(t, 1, "notes.txt", "hero/rig.ma", "2 conflicts")
	wantContent(t, e, "show/ts2/notes.txt", "newer")
	wantContent(t, e, "show/ts2/chars/hero/rig.ma", "newer")
	wantContent(t, e, "show/ts2/chars/hero/skin.tx", "the content of chars/hero/skin.tx")
	if st, _ := os.Stat(e.Path("show/ts2/chars")); st.Mode().Perm() != 0o700 {
		t.Errorf("private files came back into a folder of mode %v", st.Mode())
	}

	e.Sh("unlink show/ts2/notes.txt; unlink show/ts2/chars/hero/rig.ma; rmguard undo").Want(t, 0)
	wantContent(t, e, "show/ts2/chars/hero/rig.ma", "the content of chars/hero/rig.ma")
	e.Run("rmguard", "undo", id).Want(t, 0, "already been undone")
	e.Run("rmguard", "undo", "../../etc").Want(t, 2, "holds no operation")
}

func TestUndoDoesNotSkipAMoveThatItCannotReverse(t *testing.T) {
	e := newShow(t, unattended)
	wantSilent(t, e.Sh("rm show/ts2/notes.txt; mv show/ts2/chars free/; /bin/mv free/chars free/further; mkdir free/chars"))
	e.Run("rmguard", "undo").Want(t, 1, "no longer at")
	wantGone(t, e, "show/ts2/notes.txt", "show/ts2/chars")
}

func TestRestoreTakesAPartToAnyPlace(t *testing.T) {
	e := newShow(t, unattended)
	before := testenv.Snapshot(t, e.Path("show"))
	wantSilent(t, e.Sh("cd show/ts2; rm -rf *"))
	id := operations(t, e)[0].ID
	e.Run("rmguard", "trash", "show", id, "chars/hero").Want(t, 0, "rig.ma", "skin.tx")
	e.Run("rmguard", "trash", "restore", id, "show/ts2/chars/hero/rig.ma").Want(t, 0, "Restored 1 file")
	wantGone(t, e, "show/ts2/chars/hero/skin.tx", "show/ts2/notes.txt")
	e.Run("rmguard", "trash", "restore", id, "show/ts2/never").Want(t, 1, "holds nothing from there")
	e.Run("rmguard", "trash", "restore", id[len(id)-6:], "shots/010", "--to", "saved/here").Want(t, 0)
	wantContent(t, e, "saved/here/010/beauty.1001.exr", "the content of shots/010/beauty.1001.exr")

	e.Sh("rmguard undo; /bin/mv saved/here/010 show/ts2/shots").Want(t, 0, "Restored 3 files")
	testenv.WantTree(t, e.Path("show"), before)
}

func TestPurgeDropsOnlyWhatIsDue(t *testing.T) {
	e := newShow(t, unattended, "keep: 1s")
	wantSilent(t, e.Sh("ln -s \"$DIR/free\" show/ts2/chars/out; rm -r show/ts2/chars"))
	protect(e, unattended)
	wantSilent(t, e.Run("rm", "show/ts2/notes.txt"))
	time.Sleep(time.Second)
	e.Run("rmguard", "trash", "purge", "--tree", "free").Want(t, 0, "Purged 0")
	e.Run("rmguard", "trash", "purge", "--dry-run").Want(t, 0, "show/ts2/chars")
	e.Run("rmguard", "trash", "purge").Want(t, 0, "Purged 1 operation: 3 files")
	wantContent(t, e, "free/file", "free")
	if left := operations(t, e); len(left) != 1 || left[0].Files != 1 {
		t.Errorf("left %+v", left)
	}
	for args, want := range map[string]bool{"--since 1h": true, "--older-than 1h": false, "--user $(id -u)": true, "--user $(($(id -u) + 1))": false, "show": true, "free": false} {
		if out := e.Sh("rmguard trash list "+args).Want(t, 0).Stdout; strings.Contains(out, "notes.txt") != want {
			t.Errorf("trash list %s: %q", args, out)
		}
	}
}

func TestARuleCanNameItsTrash(t *testing.T) {
	e := newShow(t, unattended, "trash: $DIR/bin/shows")
	before := testenv.Snapshot(t, e.Path("show"))
	wantSilent(t, e.Run("rm", "-r", "show/ts2/chars"))
	wantGone(t, e, "show/ts2/.rmguard")
	e.Sh("grep -rl rig.ma bin/shows").Want(t, 0)
	e.Run("rm", "-rf", "bin").Want(t, 1, "rmguard's trash")
	e.Sh("HOME=$DIR/free rmguard undo").Want(t, 0)
	testenv.WantTree(t, e.Path("show"), before)
}

func TestARemovedHomeStaysGoneAndComesBackWhole(t *testing.T) {
	for name, between := range map[string]string{"at once": "", "after another command": "rm show/ts2/tmp/../notes.txt; rmguard undo"} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t)
			e.Setenv("HOME", e.Path("homes/artist"))
			e.Write("homes/artist/scene.ma", "mine")
			rules(e, "path: $DIR/homes/*, scope: folder", "path: $DIR/show/*")
			wantSilent(t, e.Sh("rm -r show/ts2/chars; rm -rf ~"))
			wantGone(t, e, "homes/artist")
			e.Sh(between+"\nrmguard undo").Want(t, 0, "rm -rf")
			wantContent(t, e, "homes/artist/scene.ma", "mine")
		})
	}
}

func TestRestoreTakesAPathFromTheTopOfTheTree(t *testing.T) {
	e := newShow(t, unattended)
	wantSilent(t, e.Run("rm", "-r", "show/ts2/chars"))
	e.Run("rmguard", "trash", "restore", operations(t, e)[0].ID, "chars/hero/rig.ma").Want(t, 0, "Restored 1 file")
	wantContent(t, e, "show/ts2/chars/hero/rig.ma", "the content of chars/hero/rig.ma")
}

func TestAnImmutableFileStopsOnlyItsOwnFolders(t *testing.T) {
	testenv.NeedRoot(t)
	testenv.Need(t, "chattr")
	e := newShow(t, unattended)
	before := testenv.Snapshot(t, e.Dir)
	if e.Sh("chattr +i show/ts2/chars/hero/rig.ma").Code != 0 {
		t.Skip("this file system has no immutable flag")
	}
	defer e.Sh("chattr -R -i show")
	e.Run("rm", "-rf", "show/ts2").Want(t, 1, "rig.ma': Operation not permitted")
	e.Run("mv", "free/file", "show/ts2/chars/hero/rig.ma").Want(t, 1, "Operation not permitted")
	wantGone(t, e, "show/ts2/shots", "show/ts2/chars/hero/skin.tx")
	e.Run("rmguard", "undo").Want(t, 0, "Restored 4 files")
	testenv.WantTree(t, e.Dir, before)
}
