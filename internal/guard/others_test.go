package guard_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// useOthers puts the rm and mv of a multi-call program behind the guard.
func useOthers(t *testing.T, e *testenv.Env, program string) {
	testenv.Need(t, program)
	path, _ := exec.LookPath(program)
	testenv.Must(t, os.Mkdir(e.Base+"/others", 0o755))
	for _, tool := range []string{"rm", "mv"} {
		testenv.Must(t, os.Symlink(path, e.Base+"/others/"+tool))
	}
	e.Setenv("PATH", e.Links+":"+e.Base+"/others:/usr/bin:/bin")
}

func firstLine(s string) string { return strings.Split(s, "\n")[0] }

// uutils is where Debian's rust-coreutils keeps them.
const uutils = "/usr/lib/cargo/bin/coreutils/rm"

func TestAnotherProgramNeverGetsWhatGNUWouldRefuse(t *testing.T) {
	lines := []string{
		"cd show/ts2; rm -rf ./$EMPTY", "cd show/ts2/tmp; rm -rf ../", "rm -rf show/ts2/chars/.", "rm -rf show/./", "rm -rfv tmp show/ts2/./ missing",
		"rm -f show/ts2/notes.txt/", "POSIXLY_CORRECT=1 rm show/ts2/chars -r", "rm link/", "rm -d show/ts2/chars", "rm -rI show/ts2/./",
		"rm -rf show/ts2/missing/../chars", "rm -rf keeps-nothing/f show/ts2/./",
		"mv -t=show/ts2 free/notes.txt", "mv -u free/notes.txt show/ts2/", "mv -u free/old/notes.txt show/ts2/", "mv -n free/notes.txt show/ts2/notes.txt",
		"mv show/ts2/notes.txt/ free/", "mv show/ts2/notes.txt show/ts2/chars missing", "POSIXLY_CORRECT=1 mv free/file show/ts2/notes.txt -f",
		"mv -T free/file show/ts2/chars",
	}
	for _, program := range []string{"busybox", uutils} {
		for _, line := range lines {
			t.Run(program+" "+line, func(t *testing.T) {
				e := newShow(t)
				e.Policy("version: 1\nprotect:\n  - {path: $DIR/show/*, require: deny, scratch: tmp}\n  - {path: $DIR/keeps-nothing, require: none, keep: 0}\n")
				const setUp = "mkdir -p tmp keeps-nothing free/old; touch keeps-nothing/f; ln -sfn show/ts2 link; touch -d 2001-01-01 free/notes.txt; " +
					"ln -sf ../file free/old/notes.txt; touch -hd 2001-01-01 free/old/notes.txt"
				e.Sh(setUp).Want(t, 0)
				before := testenv.Snapshot(t, e.Path("show"))
				ours := e.Sh(line)
				e.Sh(setUp).Want(t, 0)
				useOthers(t, e, program)
				theirs := e.Sh(line)
				testenv.WantTree(t, e.Path("show"), before)
				if theirs.Code != ours.Code || firstLine(theirs.Stderr) != firstLine(ours.Stderr) {
					t.Errorf("got %+v, and in front of GNU's %+v", theirs, ours)
				}
			})
		}
	}
}

func TestAnotherProgramStillGetsWhatIsFree(t *testing.T) {
	for _, program := range []string{"busybox", uutils} {
		t.Run(program, func(t *testing.T) {
			e := newShow(t)
			far := otherDisk(t, e)
			useOthers(t, e, program)
			e.Run("rm", "-rf", "show/ts2/tmp", "show/ts2/.", "show/ts2/missing", "free").Want(t, 1, "refusing to remove '.' or '..' directory: skipping 'show/ts2/.'")
			wantGone(t, e, "show/ts2/tmp", "free")
			wantSilent(t, e.Run("mv", e.Write(far+"/new", "new"), "show/ts2"))
			wantContent(t, e, "show/ts2/new", "new")
			wantGone(t, e, "show/ts2/.rmguard")
		})
	}
}

func TestAFolderThatHoldsATrashIsNotLeftToAnotherProgram(t *testing.T) {
	e := newShow(t, inside, watching)
	wantSilent(t, e.Sh("rm -r show/ts2/chars; mv show/ts2 free"))
	useOthers(t, e, uutils)
	for _, line := range []string{"rm -rf free/./", "POSIXLY_CORRECT=1 rm free -r"} {
		if r := e.Sh(line).Want(t, 1); !strings.Contains(r.Stderr, "'free") {
			t.Errorf("%s: %+v", line, r)
		}
		wantTrashed(t, e, "free", "chars/hero/rig.ma", 1)
	}
}
