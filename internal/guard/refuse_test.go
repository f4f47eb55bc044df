package guard_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestWithNoTerminalNothingIsTouched(t *testing.T) {
	e := newShow(t)
	e.Sh("ln -s show/ts2 link; ln -s show/ts2/chars deep; echo old > show/ts2/new~; echo new > free/new; mkdir free/d").Want(t, 0)
	before := testenv.Snapshot(t, e.Dir)
	for _, script := range []string{
		"cd show/ts2; rm -r -f *",
		"rm -rf free show/ts2/notes.txt",
		"rm -rf show",
		"rm -rf \"$DIR\"",
		"rm -rf link/",
		"rm deep/../notes.txt",
		"rm show/ts2/tmp/../notes.txt",
		"rm show/ts2/chars -r",
		"rm --rec --interactive=n show/ts2/chars",
		"echo show/ts2/notes.txt | xargs rm || exit 1",
		"find show/ts2 -name '*.ma' -exec rm {} +",
		"yes | rm -i show/ts2/notes.txt",
		"rmguard rm show/ts2/notes.txt",
		"mv show/ts2 free/",
		"mv show elsewhere",
		"mv free/file show/ts2/notes.txt",
		"mv -t free show/ts2/notes.txt",
		"cp free/file free/d/notes.txt; trap 'unlink free/d/notes.txt' EXIT; mv free/d/notes.txt link",
		"mv -S .txt free/file show/ts2/notes.txt",
		"mv link/ free/n",
		"cp -P link l2; trap 'unlink l2' EXIT; ln -sfn \"$DIR/show/ts2\" l2; mv l2 free/d/l2/notes.txt free/d",
	} {
		r := e.Sh(script)
		if r.Code != 1 || !strings.Contains(r.Stderr, "policy.yaml:3") || !strings.Contains(r.Stderr, "Live shows.") {
			t.Errorf("%s: %+v", script, r)
		}
		testenv.WantTree(t, e.Dir, before)
	}
	if last := events(t, e)[0]; last.Outcome != "refused" || last.Files != 6 {
		t.Errorf("the first refusal was logged as %+v", last)
	}
}

func TestHarmlessCommandsSayAndWriteNothing(t *testing.T) {
	e := newShow(t)
	for _, script := range []string{
		"rm -rf show/ts2/tmp/*; rm -r show/ts2/tmp",
		"ln -s show/ts2 link; rm link",
		"ln -s show/ts2 link; rm -rf link",
		"rm -f show/ts2/missing show/ts2/notes.txt/",
		"mv free/file show/ts2/",
		"touch notes.txt; mv -n notes.txt show/ts2/",
		"touch -d 2001-01-01 notes.txt; mv -u notes.txt show/ts2/",
		"touch .rmguard; rm .rmguard",
	} {
		if r := e.Sh(script); r != (testenv.Result{}) && !strings.Contains(script, "mv -n") {
			t.Errorf("%s: %+v", script, r)
		}
	}
	wantGone(t, e, "show/ts2/tmp", "link", "show/ts2/.rmguard", e.Home+"/.local")
	wantContent(t, e, "show/ts2/notes.txt", "the content of notes.txt")
}

func TestUnknownOptionsAreRefusedOnlyBesideProtectedFiles(t *testing.T) {
	e := newShow(t, unattended)
	e.Run("rm", "--shred", "show/ts2/notes.txt").Want(t, 1, "does not know the option '--shred'")
	e.Run("mv", "--shred", "free/file", "show/ts2").Want(t, 1, "does not know the option")
	e.Run("rm", "--interactive=maybe", "show/ts2/notes.txt").Want(t, 1, "invalid argument 'maybe'")
	e.Run("rm", "show/ts2/notes.txt", "--help").Want(t, 0, "Usage: rm")
	e.Run("rm", "--shred", "free/file").Want(t, 1, "unrecognized option '--shred'")
	wantContent(t, e, "show/ts2/notes.txt", "the content of notes.txt")
}

func TestDenyAndWhoRefuseEvenAtATerminal(t *testing.T) {
	e := newShow(t, "require: deny")
	e.Start("rm", "show/ts2/notes.txt").Wait().Want(t, 1, "denies", "Live shows.", "ask an admin")
	protect(e, "who: {groups: [supervisors]}")
	e.Start("rm", "show/ts2/notes.txt").Wait().Want(t, 1, "the group supervisors")
	wantContent(t, e, "show/ts2/notes.txt", "the content of notes.txt")
}

func TestABrokenPolicyStopsEverythingButHelpAndUndo(t *testing.T) {
	e := newShow(t, unattended)
	wantSilent(t, e.Run("rm", "show/ts2/notes.txt"))
	path := e.Policy("version: 1\nprotect:\n  - paht: /show\n")
	e.Run("rm", "free/file").Want(t, 1, path+":3:5")
	e.Run("mv", "free/file", "free/other").Want(t, 1, path+":3:5")
	e.Run("rm", "--help").Want(t, 0)
	e.Run("rmguard", "undo").Want(t, 0)
	wantContent(t, e, "free/file", "free")
	wantContent(t, e, "show/ts2/notes.txt", "the content of notes.txt")
}

func TestNamesCannotReachTheTerminalRaw(t *testing.T) {
	e := newShow(t)
	name := "show/ts2/\x1b]0;x\a\n\xff\u202e"
	e.Write(name, "")
	outputs := []string{e.Run("rm", name).Want(t, 1).Stderr}
	protect(e, unattended)
	outputs = append(outputs, e.Run("rm", "-v", name).Want(t, 0).Stdout)
	id := operations(t, e)[0].ID
	for _, args := range [][]string{{"trash", "list"}, {"trash", "list", "--json"}, {"trash", "show", id, "/"}, {"log"}, {"undo"}} {
		outputs = append(outputs, e.Run("rmguard", args...).Want(t, 0).Stdout)
	}
	for _, out := range outputs {
		if strings.ContainsAny(out, "\x1b\a\u202e") || strings.Contains(out, "\xff") || !strings.Contains(out, "]0;x") {
			t.Errorf("unsafe or missing name in %q", out)
		}
	}
}

func TestRmAndMvLeaveTheTrashAlone(t *testing.T) {
	e := newShow(t, inside, unattended)
	wantSilent(t, e.Run("rm", "show/ts2/notes.txt"))
	for _, script := range []string{
		"rm -rf show/ts2/.rmguard", "rm show/ts2/.rmguard/*/*/in/files/*.1", "mv show/ts2/.rmguard free",
		"mv free/file show/ts2/.rmguard/", "ln -s show/ts2/.rmguard l; rm -r l/",
	} {
		e.Sh(script).Want(t, 1, "rmguard's trash")
	}
	// With its last tree gone, the folder above is no longer protected, and holds the only copy.
	wantSilent(t, e.Run("rm", "-r", "show/ts2"))
	e.Run("rm", "-rf", "show").Want(t, 1, "rmguard's trash")
	e.Run("rm", "-rf", e.Dir).Want(t, 1, "rmguard's trash")
	e.Sh("rmguard undo; rmguard undo").Want(t, 0)
	wantContent(t, e, "show/ts2/notes.txt", "the content of notes.txt")
}

func TestTheRealCommandIsNeverAnotherGuard(t *testing.T) {
	e := newShow(t)
	binary, err := os.ReadFile(e.Bin)
	testenv.Must(t, err)
	testenv.Must(t, os.Chmod(e.Write("copy/rm", string(binary)), 0o755))
	testenv.Must(t, os.Chmod(e.Write("script/rm", "#!/bin/sh\nexec rmguard rm \"$@\"\n"), 0o755))
	testenv.Must(t, os.Chmod(e.Write("before/rm", "#!/bin/sh\necho wrapper\nexec \"$NEXT\" \"$@\"\n"), 0o755))
	testenv.Must(t, os.Chmod(e.Write("rm", "#!/bin/sh\necho planted\n"), 0o755))
	e.Setenv("NEXT", e.Links+"/rm")
	for _, path := range []string{"$DIR/copy:$DIR/script:$PATH", "$PATH:$DIR/copy", e.Links + ":.::$PATH", e.Links, "$DIR/before:$PATH"} {
		e.Write("victim/f", "")
		r := e.Sh("PATH="+path+"; rm -r victim").Want(t, 0)
		if wantGone(t, e, "victim"); strings.Contains(r.Stdout, "planted") || strings.Count(r.Stdout, "wrapper") > 1 {
			t.Errorf("PATH=%s ran %q", path, r.Stdout)
		}
	}
}

func TestBindMountsAreGuardedBothWays(t *testing.T) {
	e := newShow(t)
	before := testenv.Snapshot(t, e.Path("show/ts2"))
	e.Namespace(`mkdir -p view real/sub show/ts3; touch real/sub/f
mount --bind show/ts2 view; mount --bind real show/ts3
for target in view/notes.txt view real/sub real; do
	if rm -rf $target; then exit 9; fi
done`).Want(t, 0)
	testenv.WantTree(t, e.Path("show/ts2"), before)
	wantContent(t, e, "real/sub/f", "")
}
