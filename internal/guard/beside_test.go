package guard_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func setUp(t *testing.T, admin *testenv.Env) testenv.Result {
	t.Helper()
	return admin.Run("rmguard", "trash", "setup").Want(t, 0, "its trash is beside it")
}

func TestAShowHasNoTraceOfAColleaguesRemoval(t *testing.T) {
	testenv.Need(t, "tar", "rsync", "git")
	admin, first, second := newShare(t)
	setUp(t, admin)
	const git = "git -c safe.directory='*' -c user.name=a -c user.email=a@b --git-dir=$HOME/git --work-tree=. "
	second = second.In("show/ts2")
	second.Sh(git+"init -q;"+git+"add -A;"+git+"commit -qm all").Want(t, 0)
	wantSilent(t, first.Sh("rm -r show/ts2/chars; mv show/ts2/notes.txt show/ts2/shots/010/beauty.1001.exr"))
	admin.AsUser(60003, 60003, crew).Run("rm", "-r", "show/ts2/shots").Want(t, 1, "refused")
	r := second.Sh("tar cvf ~/t.tar .; rsync -av . ~/copy; du -a .; cp -rv . ~/again;"+git+"status --ignored; find . -mindepth 1 -delete").Want(t, 0)
	if strings.Contains(r.Stdout, ".rmguard") || r.Stderr != "" {
		t.Errorf("%+v", r)
	}
	first.Run("rmguard", "undo", operations(t, first)[0].ID).Want(t, 0, "Restored 2 files")
}

func TestWhereTheTrashGoes(t *testing.T) {
	for name, c := range map[string]struct{ rules, setUp, want string }{
		"beside the tree":              {"$DIR/show/*", "", "show"},
		"beside the outermost":         {"$DIR/show/*/chars|$DIR/show/*", "", "show"},
		"although it is scratch there": {"$DIR/show/*/chars|$DIR/show/*, scratch: hero", "", "show"},
		"where the rule says":          {"$DIR/show/*, trash: $DIR/bin", "", "bin"},
		"inside, if the rule says":     {"$DIR/show/*|$DIR/show/*/chars, trash: .", "", "show/ts2/chars"},
		"inside, if it cannot be made": {"$DIR/show/*", "chmod 555 show", "show/ts2"},
		"not in a temporary folder":    {"$DIR/show/*", "export TMPDIR=$DIR/show/", "show/ts2"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t).Unprivileged()
			rules(e, strings.Split("path: "+strings.ReplaceAll(c.rules, "|", "|path: "), "|")...)
			got := e.Sh(c.setUp+"\nrm show/ts2/chars/hero/rig.ma; find . -name '.rmguard*'; rmguard undo >&2").Want(t, 0).Stdout
			if got != "./"+c.want+"/.rmguard\n" {
				t.Errorf("the stores are:\n%s", got)
			}
		})
	}
}

func TestAStoreInsideHidesFromGitAndFromBackups(t *testing.T) {
	testenv.Need(t, "git", "tar")
	e := newShow(t, watching, inside).Unprivileged().In("show/ts2")
	// The second store stands for one that has no markers yet.
	for _, before := range []string{"git init -q", "/bin/rm .rmguard/.gitignore .rmguard/CACHEDIR.TAG"} {
		r := e.Sh(before+"; echo key > secret; rm secret; git add -A; git ls-files; tar -cv --exclude-caches-all --exclude .git -f ~/t.tar . 2>/dev/null").Want(t, 0, "notes.txt")
		if strings.Contains(r.Stdout, ".rmguard") {
			t.Errorf("%+v", r)
		}
	}
}

func TestAStoreBesideAPrivateShowTellsOutsidersNothing(t *testing.T) {
	testenv.Need(t, "setfacl")
	for name, closeShow := range map[string]string{
		"by its group":         "chmod 2770 show/ts2",
		"by an ACL":            "chgrp 0 show/ts2; chmod 700 show/ts2; setfacl -m g:60100:rwx show/ts2",
		"to one person":        "setfacl -m u:60009:- show/ts2",
		"owned by a colleague": "chown 60002:60001 show/ts2; chmod 770 show/ts2",
		"under an open ACL":    "chmod 2770 show/ts2; setfacl -d -m u:60009:rwx show",
	} {
		for _, moved := range []bool{false, true} {
			if moved && strings.Contains(name, "colleague") {
				continue // an owner outside the group could not read the store inside either
			}
			t.Run(fmt.Sprint(name, " ", moved), func(t *testing.T) {
				admin, first, second := newShare(t)
				outsider := admin.AsUser(60009)
				admin.Sh(closeShow).Want(t, 0)
				if !moved {
					setUp(t, admin)
				}
				first.Sh("cd show/ts2; rm -r chars; rmguard undo; rm -r chars; rm notes.txt; rmguard trash purge --all notes.txt").Want(t, 0)
				admin.AsUser(60003, 60003, 60001, crew).Run("rm", "-r", "show/ts2").Want(t, 1, "refused")
				setUp(t, admin)
				first.Run("rmguard", "undo").Want(t, 0)
				wantGone(t, admin, "show/ts2/.rmguard")

				second.Run("rmguard", "log", "show/ts2/chars/hero/rig.ma").Want(t, 0, "rm -r chars", "undone", "refused")
				wantSilent(t, outsider.Sh("rmguard log --json; rmguard log --json show/ts2; grep -rs -e ts2 -e content show/.rmguard || true; find show/.rmguard 2>&1 | grep -e chars -e notes || true"))
			})
		}
	}
}

func TestSetupMovesEveryStoreOutOfATreeAndAllGoesOnWorking(t *testing.T) {
	eachRecordForm(t, func(t *testing.T, reduce string) {
		admin, first, second := newShare(t)
		admin.Sh("cp -a show/ts2 show/ts3; chmod 755 show/ts3").Want(t, 0)
		before := testenv.Snapshot(t, admin.Dir)
		wantSilent(t, first.Sh("rm -r show/*/chars/hero; mv show/ts2/notes.txt show/ts2/n"))
		wantSilent(t, second.Sh("rm show/ts2/shots/010/*"))
		admin.Sh(reduce).Want(t, 0)
		first.Run("rmguard", "trash", "setup").Want(t, 1, "sudo rmguard trash setup")
		admin.Run("rmguard", "doctor", "--skip", "sudo").Want(t, 0, "ts2 is inside it", "ts3 is inside it", "tar, rsync", "rmguard trash setup")

		setUp(t, admin).Want(t, 0, "moved "+admin.Path("show/ts3/chars/.rmguard"))
		if again := setUp(t, admin); strings.Contains(again.Stdout, "moved") || strings.Contains(again.Stdout, "set up") {
			t.Errorf("a second run did something: %+v", again)
		}
		wantSilent(t, admin.Sh("find show/ts2 show/ts3 -name '.rmguard*'"))
		admin.Run("rmguard", "doctor", "--skip", "sudo").Want(t, 0, "All is well")
		second.Run("rmguard", "log", "show/ts2/chars/hero").Want(t, 0, "rm -r")
		admin.Run("rm", "-rf", "show/.rmguard").Want(t, 1, "rmguard's trash")
		if ops := operations(t, admin); len(ops) != 3 {
			t.Fatalf("listed %+v", ops)
		}
		first.Sh("rmguard undo; rmguard undo").Want(t, 0, "Restored 4 files")
		admin.Run("rmguard", "undo", operations(t, admin)[0].ID).Want(t, 0)
		testenv.WantTree(t, admin.Dir, before)
	})
}

func TestWhatSetupMovedCanBePurgedAndStillShieldsItsFolder(t *testing.T) {
	for _, named := range []string{"", "show/ts2/chars", "show/.rmguard"} {
		t.Run(named, func(t *testing.T) {
			e := newShow(t, watching, inside).Unprivileged()
			wantSilent(t, e.Run("rm", "-r", "show/ts2/chars"))
			e.Run("rmguard", "trash", "setup").Want(t, 0, "left alone")
			protect(e, watching)
			setUp(t, e)
			e.Sh("/bin/rm -r show/ts2; rm -r show").Want(t, 1, "rmguard's trash")
			e.Sh("rmguard trash purge --all "+named).Want(t, 0, "Purged 1 operation")
			wantTrashed(t, e, "show", "chars/hero/rig.ma", 0)
		})
	}
}

func TestAFaultInSetupLosesNothing(t *testing.T) {
	atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
		before := testenv.Snapshot(t, e.Dir)
		protect(e, unattended, inside)
		wantSilent(t, e.Sh("rm -r show/ts2/chars; rm show/ts2/notes.txt"))
		protect(e, unattended)
		faulty.Run("rmguard", "trash", "setup")
		e.Run("rmguard", "undo").Want(t, 0)
		setUp(t, e)
		e.Run("rmguard", "undo").Want(t, 0)
		testenv.WantTree(t, e.Dir, before)
	})
}

func TestDrillsSurviveSetup(t *testing.T) {
	e := newShow(t)
	e.Policy("version: 1\nprotect: $DIR/show/*\nbackups: {name: filer, of: $DIR/show/ts2, snapshots: $DIR/snap/*}")
	e.Sh("mkdir snap; cp -a show/ts2 snap/1; touch snap/1; rmguard backup verify; rmguard trash setup; rmguard backup status").Want(t, 0, "moved")
}

func TestTheTrashSurvivesItsTree(t *testing.T) {
	for since, want := range map[string]string{
		"/bin/rm -r show/ts2":                   "show/ts2",
		"/bin/mv show/ts2 free":                 "show/ts2",
		"/bin/mv show/ts2 show/ts3":             "show/ts3",
		"mv show/ts2 free":                      "free/ts2",
		"mv show/ts2 show/old; mkdir show/ts2":  "show/old",
		"/bin/rm -r show/ts2; mkdir show/other": "show/ts2",
	} {
		t.Run(since, func(t *testing.T) {
			e := newShow(t, watching).Unprivileged()
			e.Sh("chmod 750 show/ts2; rm -r show/ts2/chars show/ts2/shots/010;"+since).Want(t, 0)
			id := operations(t, e)[0].ID
			e.Run("rmguard", "trash", "restore", id, "chars/hero/skin.tx").Want(t, 0)
			e.Run("rmguard", "undo", id).Want(t, 0, "Restored 2 files")
			wantContent(t, e, want+"/chars/hero/rig.ma", "the content of chars/hero/rig.ma")
			e.Run("stat", "-c", "%a", want).Want(t, 0, "750")
		})
	}
}

func TestWhatSetupMovedStaysOutOfAMoreOpenShowOfTheSameName(t *testing.T) {
	admin, first, _ := newShare(t)
	admin.Sh("chmod 2770 show/ts2").Want(t, 0)
	wantSilent(t, first.Sh("rm show/ts2/notes.txt; rm show/ts2/chars/hero/rig.ma"))
	setUp(t, admin)
	admin.Sh("/bin/mv show/ts2 show/old; install -d -m 2775 -g 60100 show/ts2").Want(t, 0)
	for _, op := range operations(t, first) {
		first.Run("rmguard", "undo", op.ID).Want(t, 1, "more people can read")
	}
	admin.Sh("rmdir show/ts2; /bin/mv show/old show/ts2; chmod 2775 show/ts2").Want(t, 0)
	first.Sh("rmguard undo; rmguard undo; cat show/ts2/notes.txt show/ts2/chars/hero/rig.ma").Want(t, 0)
}

func TestUndoNamesTheShowThatOnlyAnAdminCanMakeAgain(t *testing.T) {
	admin, first, _ := newShare(t)
	setUp(t, admin)
	wantSilent(t, first.Sh("rm -r show/ts2/chars/hero"))
	admin.Sh("/bin/rm -r show/ts2").Want(t, 0)
	admin.Run("rmguard", "undo", operations(t, first)[0].ID).Want(t, 1, "/show/ts2' is gone, and 60001 may not make it")
	admin.Sh("install -d -m 2775 -g 60100 show/ts2").Want(t, 0)
	first.Run("rmguard", "undo").Want(t, 0, "Restored 2 files")
}

func TestTheLogFollowsAShowThatIsRenamedAndThenClosed(t *testing.T) {
	admin, first, second := newShare(t)
	outsider := admin.AsUser(60009)
	setUp(t, admin)
	wantSilent(t, first.Sh("rm show/ts2/notes.txt"))
	admin.Sh("/bin/mv show/ts2 show/ts3").Want(t, 0)
	outsider.Run("rmguard", "log", "show/ts3/notes.txt").Want(t, 0, "rm show/ts2/notes.txt")
	admin.Sh("chmod 2770 show/ts3").Want(t, 0)
	second.Run("rmguard", "log", "show/ts3/notes.txt").Want(t, 0, "rm show/ts2/notes.txt")
	wantSilent(t, outsider.Sh("rmguard log --json; rmguard log --json show/ts2 show/ts3"))
}

func TestATreeWithAQuotaOfItsOwnKeepsItsTrashInside(t *testing.T) {
	e := newShow(t, watching)
	before := testenv.Snapshot(t, e.Dir)
	// Such a file system refuses to rename or link out of the tree, which here is all that is tried before a store is inside it.
	walled := e.WithFaults(func(c testenv.Call) testenv.Fault {
		leaves := strings.HasPrefix(c.Name, "rename") || strings.HasPrefix(c.Name, "link")
		if _, err := os.Stat(e.Path("show/ts2/.rmguard/trash." + fmt.Sprint(os.Getuid()))); leaves && err != nil {
			return syscall.EXDEV
		}
		return testenv.Proceed
	})
	for _, script := range []string{"rm -r chars notes.txt", "mv notes.txt chars/hero/rig.ma"} {
		wantSilent(t, walled.In("show/ts2").Sh(script+"; find . -name '.rmguard-kept*'"))
		wantTrashed(t, e, "show/ts2", "chars/hero/rig.ma", 1)
		e.Run("rmguard", "undo").Want(t, 0)
		testenv.WantTree(t, e.Dir, before)
	}
}

func TestANearlyFullDiskIsToldOfWithTheCommandThatFreesIt(t *testing.T) {
	const advice = `To free it for good: (rmguard trash purge .*)`
	for name, c := range map[string]struct {
		fill, remove string
		advices      int
	}{
		"room enough": {"true", "rm big1", 0},
		"nearly full": {"head -c 3400k /dev/zero > ../filler", "rm big1 big2 big3", 1},
		"full":        {"cat /dev/zero > ../filler 2>/dev/null || true", "rm big1 big2 big3", 1},
		"a loop":      {"head -c 3400k /dev/zero > ../filler", "for f in big*; do rm $f; done", 2},
		"a rename":    {"head -c 3400k /dev/zero > ../filler", "mv big1 big4", 0},
	} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t, watching)
			p := e.Start("unshare", e.NamespaceArgs(`mount -t tmpfs -o size=4m none show; mkdir show/ts2; cd show/ts2
for n in 1 2 3; do head -c 200k /dev/zero > big$n; done; `+c.fill+"\n"+c.remove+`; echo waiting; read -r line; $line; echo "held $(find .. -size 200k | wc -l)"`)...)
			p.Expect("waiting")
			found := regexp.MustCompile(advice).FindAllStringSubmatch(p.Output(), -1)
			if len(found) != c.advices {
				t.Fatalf("want %d advices in:\n%s", c.advices, p.Output())
			}
			if c.advices == 0 {
				p.Send("true\r")
				p.Wait().Want(t, 0, "held 3")
				return
			}
			p.Send(found[len(found)-1][1] + "\r")
			p.Wait().Want(t, 0, "% full", "held 0")
		})
	}
}

func TestAPurgeWithNothingDueSaysWhatIsWaiting(t *testing.T) {
	e := newShow(t, watching)
	wantSilent(t, e.Sh("rm -r show/ts2/chars; rm show/ts2/notes.txt; mv show/ts2/shots show/ts2/s"))
	e.Run("rmguard", "trash", "purge").Want(t, 0, "Purged 0", "Waiting in 2 operations: 3 files, 89 B")
	e.Sh(advice(t, e.Run("rmguard", "trash", "purge", "show/ts2/chars/hero/rig.ma").Want(t, 0, "1 file, 32 B"), "for good")).Want(t, 0, "1 file")
	e.Run("rmguard", "trash", "purge", "--job").Want(t, 2, "needs the ID")
}
