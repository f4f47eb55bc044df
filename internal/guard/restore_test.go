package guard_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// newArtist makes a show that belongs to an ordinary user, and returns that user, standing in it.
func newArtist(t *testing.T, keys ...string) *testenv.Env {
	t.Helper()
	return newShow(t, append(keys, unattended)...).Unprivileged().In("show/ts2")
}

func restore(e *testenv.Env, args ...string) testenv.Result {
	return e.Run("rmguard", append([]string{"restore"}, args...)...)
}

// wantFiles fails unless the files beneath dir, with their contents, are just these.
func wantFiles(t *testing.T, e *testenv.Env, dir string, want ...string) {
	t.Helper()
	got := strings.Fields(e.Sh("cd "+dir+"; grep -r ''").Want(t, 0).Stdout)
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("%s holds %q, want %q", dir, got, want)
	}
}

// adviceIn returns the command that follows lead in a message.
func adviceIn(t *testing.T, message, lead string) string {
	t.Helper()
	_, rest, found := strings.Cut(message, lead)
	if !found {
		t.Fatalf("no %q in:\n%s", lead, message)
	}
	return firstLine(rest)
}

func TestRestoreBringsBackAllThatWasRemoved(t *testing.T) {
	for name, c := range map[string]struct{ remove, restore string }{
		"a file":                      {"rm notes.txt", "notes.txt"},
		"a folder":                    {"rm -r chars", "chars/"},
		"a file, then its neighbour":  {"rm -r chars", "chars/hero/rig.ma; rmguard restore chars/hero/skin.tx"},
		"a folder emptied by a loop":  {"for f in chars/hero/*; do rm $f; done", "chars"},
		"and then removed":            {"for f in chars/hero/*; do rm $f; done; rm -r chars", "chars"},
		"and then removed unguarded":  {"for f in chars/hero/*; do rm $f; done; rmdir chars/hero chars", "chars"},
		"by find, a name at a time":   {"find chars shots -depth -exec rm -d {} ';'", "chars shots"},
		"a folder made again":         {"rm -r chars; mkdir -p chars/hero", "chars"},
		"the working directory":       {"rm -r *s notes.txt", "."},
		"from inside what has gone":   {"cd chars/hero; rm -r ../../chars", "rig.ma skin.tx"},
		"a glob":                      {"rm chars/hero/rig.ma; rm chars/hero/skin.tx", "'chars/*/*'"},
		"a glob in a removed folder":  {"rm -r chars shots", "'**/*.[emt][xa]*'"},
		"the same path twice":         {"rm -r chars", "chars chars/hero/rig.ma chars"},
		"the whole tree":              {"cd ..; rm -r ts2", "ts2"},
		"through a link to a folder":  {"ln -s $PWD/chars ~/link; rm chars/hero/rig.ma", "~/link/hero/rig.ma"},
		"a path that climbs and ends": {"rm -r chars", "shots/../chars/."},
	} {
		t.Run(name, func(t *testing.T) {
			e := newArtist(t)
			before := testenv.Snapshot(t, e.Dir)
			r := e.Sh(c.remove+"; rmguard restore "+c.restore).Want(t, 0, "Restored ")
			if r.Stderr != "" {
				t.Error(r.Stderr)
			}
			testenv.WantTree(t, e.Dir, before)
		})
	}
}

func TestRestoreTakesOneFileFromDeepInAFolder(t *testing.T) {
	e := newArtist(t)
	e.Sh("chmod 750 chars; chmod 700 chars/hero").Want(t, 0)
	before := testenv.Snapshot(t, e.Dir)
	e.Sh("rm -r chars; rmguard restore chars/hero/rig.ma").Want(t, 0, "Restored 1 file", "rm -r chars")
	wantGone(t, e, "show/ts2/chars/hero/skin.tx")
	e.Sh("stat -c %a chars chars/hero").Want(t, 0, "750\n700\n")
	e.Run("rmguard", "undo").Want(t, 0, "Restored 1 file")
	testenv.WantTree(t, e.Dir, before)
}

func TestRestoreChoosesAVersion(t *testing.T) {
	e := newArtist(t)
	e.Sh("mkdir d; echo one > d/f; rm d/f; echo two > d/f; echo three > new; mv new d/f").Want(t, 0)
	between := time.Now().Format(time.RFC3339Nano)
	e.Sh("rm d/f").Want(t, 0)
	first := operations(t, e)[0].ID

	restore(e, "--before", "1h", "d/f").Want(t, 1, "neither the trash nor a snapshot has 'd/f' (looking before ")
	restore(e, "--operation", "none-such", "d/f").Want(t, 1, "no operation 'none-such'")
	restore(e, "--before", between, "d/f").Want(t, 0, "mv new d/f")
	wantFiles(t, e, "d", "f:two")
	restore(e, "d/f").Want(t, 1, "something else has this name now", "--keep-both")
	restore(e, "--operation", first, "--keep-both", "d/f").Want(t, 0, "f_restored'")
	restore(e, "--keep-both", "d/f").Want(t, 0, "f_restored2'")
	wantFiles(t, e, "d", "f:two", "f_restored2:three", "f_restored:one")
}

func TestAFolderComesBackWithTheNewestOfEachFile(t *testing.T) {
	e := newArtist(t)
	e.Sh("mkdir d; echo old > d/a; rm d/a; echo new > d/a; echo b > d/b; rm d/a; rm d/b").Want(t, 0)
	restore(e, "d").Want(t, 0, "Restored 2 files")
	wantFiles(t, e, "d", "a:new", "b:b")
}

func TestAFolderComesBackWithoutWhatAnEarlierJobRemoved(t *testing.T) {
	e := newArtist(t)
	e.Sh("rm chars/hero/skin.tx").Want(t, 0)
	e.Sh("rm -r chars").Want(t, 0)
	restore(e, "chars").Want(t, 0, "Restored 1 file", "restore it once more")
	wantGone(t, e, "show/ts2/chars/hero/skin.tx")
	restore(e, "chars").Want(t, 0, "Restored 1 file", "skin.tx")
}

func TestAGlobThatCannotBeSearchedInFullIsNotCalledRestored(t *testing.T) {
	e := newArtist(t)
	e.Sh("mkdir chars/extra; touch chars/extra/crowd.ma; rm -r chars").Want(t, 0)
	var shown struct{ Items []struct{ Location string } }
	testenv.Must(t, json.Unmarshal([]byte(e.Run("rmguard", "trash", "show", "--json", operations(t, e)[0].ID).Stdout), &shown))
	closed := shown.Items[0].Location + "/extra"
	testenv.Must(t, os.Chmod(closed, 0))
	restore(e, "chars/*/*.ma").Want(t, 1, "Restored only 1 file", "cannot search all of")
	testenv.Must(t, os.Chmod(closed, 0o700))
}

func TestRestoreOnLesserFileSystems(t *testing.T) {
	for name, faults := range map[string]map[string]testenv.Fault{
		"no RENAME_NOREPLACE":        {"renameat2": syscall.EINVAL},
		"nor hard links":             {"renameat2": syscall.EINVAL, "linkat": syscall.EPERM},
		"no creation times":          {"statx": syscall.ENOSYS},
		"a quota that stops folders": {"mkdirat": syscall.EDQUOT},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.NeedFaults(t)
			e := newShow(t, unattended).In("show/ts2")
			faulty := e.WithFaults(func(c testenv.Call) testenv.Fault {
				if c.Name == "mkdirat" && !strings.HasPrefix(c.Dir, e.Dir) {
					return testenv.Proceed
				}
				return faults[c.Name]
			})
			e.Sh("mkdir -p d/sub; echo a > d/a; echo b > d/sub/b").Want(t, 0)
			faulty.Sh("rm d/a d/sub/b; echo new > d/a; mv d e").Want(t, 0)
			restore(faulty, "e/a", "d/sub/b").Want(t, 1, "Restored only 1 file")
			restore(faulty, "--keep-both", "e/a").Want(t, 0)
			wantFiles(t, e, "e", "a:new", "a_restored:a", "sub/b:b")
		})
	}
}

func TestRestoreNeverOverwrites(t *testing.T) {
	for name, remove := range map[string]string{"whole": "rm -r d", "by a loop": "rm d/a.1001.exr; rm d/b"} {
		t.Run(name, func(t *testing.T) {
			e := newArtist(t)
			e.Sh("mkdir d; echo old > d/a.1001.exr; echo b > d/b; "+remove+"; mkdir -p d; echo new > d/a.1001.exr").Want(t, 0)
			restore(e, "--dry-run", "d").Want(t, 1, "Would restore only 1 file", "1 conflict")
			restore(e, "d").Want(t, 1, "Restored only 1 file", "a.1001.exr': something else", "1 conflict")
			wantFiles(t, e, "d", "a.1001.exr:new", "b:b")
			restore(e, "--keep-both", "d/*.exr").Want(t, 0)
			wantFiles(t, e, "d", "a.1001.exr:new", "a_restored.1001.exr:old", "b:b")
		})
	}
}

func TestAnOverwrittenFileIsNoConflictForItsFolder(t *testing.T) {
	e := newArtist(t)
	e.Sh("mkdir d; echo old > d/a; echo b > d/b; echo new > a; mv a d; rm d/b").Want(t, 0)
	restore(e, "d").Want(t, 0, "Restored 1 file", "an overwritten version of 1 file")
	restore(e, "d").Want(t, 1, "nothing was restored")
	restore(e, "--keep-both", "d").Want(t, 0)
	wantFiles(t, e, "d", "a:new", "a_restored:old", "b:b")
}

func TestRestoreFollowsARenamedFolder(t *testing.T) {
	for name, c := range map[string]struct{ since, now string }{
		"by mv":                   {"mv chars cast", "cast/hero"},
		"by another program":      {"/bin/mv chars cast", "cast/hero"},
		"twice, at two levels":    {"mv chars cast; mv cast/hero cast/lead; mv cast crew", "crew/lead"},
		"far, by another program": {"/bin/mv chars/hero shots/010/lead", "shots/010/lead"},
		"with a link left":        {"mv chars cast; ln -s cast chars", "cast/hero"},
		"and then removed":        {"mv chars cast; rm -r cast", "cast/hero"},
	} {
		for _, asked := range []string{"chars/hero", c.now} {
			t.Run(name+" as "+asked, func(t *testing.T) {
				e := newArtist(t)
				e.Sh("mkdir chars/hero/sub; echo deep > chars/hero/sub/f; rm -r chars/hero/sub chars/hero/rig.ma").Want(t, 0)
				e.Sh(c.since).Want(t, 0)
				restore(e, asked+"/rig.ma", asked+"/sub/f").Want(t, 0, "Restored 2 files", "has been renamed")
				wantContent(t, e, "show/ts2/"+c.now+"/rig.ma", "the content of chars/hero/rig.ma")
				wantContent(t, e, "show/ts2/"+c.now+"/sub/f", "deep\n")
				e.Sh("test -L chars || test ! -e chars/hero").Want(t, 0)
			})
		}
	}
}

func TestRestoreGoesToTheFolderThatWasNamed(t *testing.T) {
	e := newArtist(t)
	e.Sh("mkdir now; echo a > now/a; echo b > now/b; rm now/*; mv now v1; mkdir now").Want(t, 0)
	restore(e, "now/a").Want(t, 0)
	restore(e, "v1/b").Want(t, 0)
	wantFiles(t, e, "now", "a:a")
	wantFiles(t, e, "v1", "b:b")
}

func TestRestoreIntoAnotherFolder(t *testing.T) {
	for _, to := range []string{"$HOME/new/saved", "$FAR/saved"} {
		t.Run(to, func(t *testing.T) {
			e := newArtist(t)
			otherDisk(t, e)
			e.Sh("mkdir -p d/1 d/2; for f in 1/a 1/b 2/a; do echo $f > d/$f; done; rm d/1/*; rm -r d").Want(t, 0)
			e.Sh("rmguard restore --to "+to+" 'd/*/?'").Want(t, 0, "Restored 3 files")
			wantFiles(t, e, to, "1/a:1/a", "1/b:1/b", "2/a:2/a")
			wantGone(t, e, "show/ts2/d")
		})
	}
}

func TestTwoFilesOfOneNameDoNotShareIt(t *testing.T) {
	e := newArtist(t)
	e.Sh("mkdir x y; echo x > x/f; echo y > y/f; rm x/f; rm y/f").Want(t, 0)
	restore(e, "-n", "--to", "out", "x/f", "y/f").Want(t, 1, "Would restore only 1 file")
	restore(e, "--keep-both", "--to", "out", "x/f", "y/f").Want(t, 0)
	wantFiles(t, e, "out", "f:y", "f_restored:x")
}

func TestRestoringAnothersFilesElsewhereLeavesTheirUndoWhole(t *testing.T) {
	admin, first, _ := newShare(t)
	before := testenv.Snapshot(t, admin.Path("show"))
	wantSilent(t, first.Sh("rm -r show/ts2/chars"))
	restore(admin, "--to", "saved", "show/ts2/chars/hero/rig.ma").Want(t, 0, "the trash keeps the originals")
	wantContent(t, admin, "saved/rig.ma", "the content of chars/hero/rig.ma")
	first.Run("rmguard", "undo").Want(t, 0, "Restored 2 files")
	testenv.WantTree(t, admin.Path("show"), before)
}

func TestTheLogNamesWhoRestored(t *testing.T) {
	admin, first, _ := newShare(t)
	before := testenv.Snapshot(t, admin.Path("show"))
	wantSilent(t, first.Sh("rm -r show/ts2/chars"))
	restore(admin, "show/ts2/chars").Want(t, 0, "by 60001")
	testenv.WantTree(t, admin.Path("show"), before)
	first.Run("rmguard", "log", "--outcome", "restored", "show/ts2/chars").Want(t, 0, "restored   root on ")
}

func TestAPrivateRemovalIsMentionedButNotNamed(t *testing.T) {
	_, first, second := newShare(t)
	wantSilent(t, first.Sh("cd show/ts2; mkdir -m 700 mine; touch mine/secret; rm mine/secret"))
	for _, r := range []testenv.Result{restore(second, "show/ts2").Want(t, 1), second.Run("rmguard", "trash", "find", "*").Want(t, 0)} {
		if !strings.Contains(r.Stderr, "closed to you; ask 60001") || strings.Contains(r.Stdout+r.Stderr, "secret") {
			t.Errorf("got %+v", r)
		}
	}
}

func TestADryRunSaysWhatTheRestoreThenDoes(t *testing.T) {
	e := newArtist(t)
	e.Sh("rm chars/hero/rig.ma; rm -r chars; rm notes.txt; echo new > notes.txt").Want(t, 0)
	before, logged := testenv.Snapshot(t, e.Dir), len(events(t, e))
	args := []string{"--json", "chars", "notes.txt", "never"}
	dry := restore(e, append(args, "--dry-run")...).Want(t, 1).Stdout
	testenv.WantTree(t, e.Dir, before)
	if n := len(events(t, e)); n != logged {
		t.Errorf("%d events have become %d", logged, n)
	}
	done := restore(e, args...).Want(t, 1).Stdout
	if strings.Replace(dry, `"dry_run": true`, `"dry_run": false`, 1) != done {
		t.Errorf("the dry run said %s and the restore %s", dry, done)
	}
	var got struct {
		Files      int
		Conflicts  []struct{ Path string }
		Operations []struct{ ID string }
		NotFound   []string `json:"not_found"`
	}
	testenv.Must(t, json.Unmarshal([]byte(done), &got))
	if counts := []int{got.Files, len(got.Conflicts), len(got.Operations), len(got.NotFound)}; !slices.Equal(counts, []int{2, 1, 2, 1}) {
		t.Errorf("got %s", done)
	}
}

func TestAFolderThatCannotBeWrittenIsAConflict(t *testing.T) {
	e := newArtist(t)
	e.Sh("rm chars/hero/rig.ma; chmod 555 chars/hero").Want(t, 0)
	restore(e, "-n", "chars/hero/rig.ma").Want(t, 1, "Permission denied")
	restore(e, "chars/hero/rig.ma").Want(t, 1, "Permission denied", "add --to DIR")
	restore(e, "chars/hero/rig.ma", "--to", "saved").Want(t, 0)
	wantContent(t, e, "show/ts2/saved/rig.ma", "the content of chars/hero/rig.ma")
	testenv.Must(t, os.Chmod(e.Path("show/ts2/chars/hero"), 0o755))
}

func TestRestoreTakesAnyName(t *testing.T) {
	for _, name := range []string{"a[1].txt", "*", "-n", "two\nlines\x1b[2J", "caf\xe9", "it's $(x)", strings.Repeat("é", 127)} {
		t.Run("", func(t *testing.T) {
			e := newShow(t, unattended)
			e.Write("show/ts2/"+name, "old")
			e.Write("show/ts2/a1.txt", "not asked for")
			e = e.Unprivileged().In("show/ts2")
			wantSilent(t, e.Run("rm", "--", name, "a1.txt"))
			e.Write("show/ts2/"+name, "new")
			r := restore(e, "--keep-both", "--", name).Want(t, 0, "Restored 1 file")
			if out := r.Stdout + r.Stderr; strings.Contains(out, "\x1b") || !utf8.ValidString(out) {
				t.Errorf("unescaped: %q", out)
			}
			wantContent(t, e, "show/ts2/"+name, "new")
			e.Sh("cat ./*_restored*").Want(t, 0, "old")
		})
	}
}

func TestWhatIsGoneIsExplainedFromTheLog(t *testing.T) {
	e := newArtist(t, "require: none")
	e.Sh("rm -r chars; rmguard trash purge --all; mv notes.txt readme.txt").Want(t, 0)
	restore(e, "chars/hero/rig.ma").Want(t, 1, "neither the trash nor a snapshot has", "rm -r chars", "purged")
	restore(e, "c*/hero").Want(t, 1, "rm -r chars", "purged")
	restore(e, "notes.txt").Want(t, 1, "notes.txt to ", "readme.txt")
	restore(e, "shots").Want(t, 1, "'shots' exists")
	r := restore(e, "never").Want(t, 1, "The log has nothing")
	e.Sh(adviceIn(t, r.Stderr, "look for it with: ")).Want(t, 0, "nothing in the trash matches 'never'")
}

func TestRestoreRejectsBadUsage(t *testing.T) {
	e := newArtist(t)
	for args, message := range map[string]string{
		"''": "a path is empty", "--to '' x": "--to is empty", "--before '' x": "--before is empty", "--before soon x": "'soon' is no age or date",
		"--to notes.txt x": "cannot restore into 'notes.txt'", "--to .rmguard/x x": "inside a trash",
		"--from-snapshot": "need the PATH", "--from-snapshot --operation abcd x": "give one of them",
	} {
		e.Sh("rmguard restore "+args).Want(t, 2, message)
	}
}
