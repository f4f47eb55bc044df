package preview_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func guardedShow(t *testing.T, more string) *testenv.Env {
	e := testenv.New(t)
	e.Policy("version: 1\nprotect:\n  - path: $DIR/show/*\n" + more)
	e.Write("show/ts2/chars/a.ma", "aaaa")
	e.Write("show/ts2/shots/b.exr", "bb")
	return e
}

// look returns what the plain form shows before its first question, and cancels.
func look(t *testing.T, p *testenv.Process, wants ...string) string {
	t.Helper()
	p.Expect("[y/N]")
	p.Send("\r")
	return p.Wait().Want(t, 1, wants...).Stdout
}

func TestTheAccidentOnAFullScreen(t *testing.T) {
	e := guardedShow(t, "")
	e.Setenv("TERM", "xterm-256color")
	before := testenv.Snapshot(t, e.Dir)
	for _, name := range []string{"ts3", "ts2"} {
		testenv.WantTree(t, e.Dir, before)
		p := e.In("show/ts2").Start("sh", "-c", "rm -r -f *")
		p.Expect("rm would remove everything in")
		p.Send("y")
		p.Expect(`Type "ts2" to confirm`)
		p.Send(name + "\r")
		if got, gone := p.Wait(), !e.Exists("show/ts2/chars"); gone != (name == "ts2") || gone != (got.Code == 0) {
			t.Errorf("after %s: exit code %d, removed: %v", name, got.Code, gone)
		}
	}
}

func TestUnreadableFolders(t *testing.T) {
	e := guardedShow(t, "")
	e.Write("show/ts2/listed/one", "x")
	e.Write("show/ts2/listed/two", "x")
	e = e.Unprivileged()
	for name, mode := range map[string]os.FileMode{"show/ts2/chars": 0, "show/ts2/listed": 0o400} {
		testenv.Must(t, os.Chmod(e.Path(name), mode))
		t.Cleanup(func() { _ = os.Chmod(e.Path(name), 0o700) })
	}
	look(t, e.Start("rm", "-rf", "show/ts2"), "at least 1 file, 2 B", "2 folders could not be read", "show/ts2/chars", "not all readable")
	look(t, e.Start("rm", "-rf", "show/ts2/shots"), "1 file, 2 B: at most 33% of the files in ts2")
}

func TestMounts(t *testing.T) {
	e := guardedShow(t, "")
	e.Write("library/tex.png", "ttt")
	e.Namespace(`mkdir show/ts2/lib show/ts2/ram alias
		mount --bind library show/ts2/lib
		mount -t tmpfs none show/ts2/ram
		mount --bind show/ts2/chars alias
		touch show/ts2/ram/x
		rmguard check 'rm -r show/ts2' || true
		rmguard check 'rm -r --one-file-system show/ts2' || true
		rmguard check 'rm -r show/ts2/chars alias' || true
	`).Want(t, 0, "4 files, 9 B", "2 other mounts", "3 files, 9 B", "1 other mount:", "another mount", "1 file, 4 B")
}

func TestBackups(t *testing.T) {
	e := guardedShow(t, "backups:\n  - {name: filer, of: $DIR/show, snapshots: $DIR/snap/*}\n")
	look(t, e.Start("rm", "-r", "show/ts2"), "2 files are in no verified backup", "filer: never verified")

	e.Sh("mkdir -p snap/1 && cp -Rp show/ts2 snap/1 && touch snap/1 && rmguard backup verify --all").Want(t, 0)
	look(t, e.Start("rm", "-r", "show/ts2"), "every file is in a verified backup")

	e.Write("show/ts2/chars/a.ma", "edited")
	look(t, e.Start("rm", "-r", "show/ts2"), "1 file is in no verified backup")
	look(t, e.Start("rm", "show/ts2/shots/b.exr"), "every file is in a verified backup")
	if out := look(t, e.Start("mv", "show/ts2", "away"), "moved"); strings.Contains(out, "Backups") {
		t.Errorf("a move loses nothing, yet:\n%s", out)
	}
}

func TestLinksThatWillDangle(t *testing.T) {
	e := guardedShow(t, "").In("show/ts2")
	e.Sh(`mkdir v011 v012 new; touch v012/rig; ln -s v012 latest; ln -s latest/rig approved; ln -s v011 older; ln -s v012/none broken; ln -s loop loop; ln -s "$PWD/v011" abs`).Want(t, 0)
	for line, want := range map[string]string{
		"rm -r v012":                 "2 links will dangle, such as approved -> latest/rig",
		"rm -r v012 approved":        "the link latest -> v012 will dangle",
		"mv v011 v010":               "2 links will dangle, such as abs -> /",
		"rm latest":                  "the link approved -> latest/rig will dangle",
		"rm -r v012 latest approved": "",
		"rm -r new":                  "",
		"mv -T new v011":             "",
	} {
		if out := look(t, e.Start("sh", "-c", line), want); want == "" && strings.Contains(out, "dangle") {
			t.Errorf("%s:\n%s", line, out)
		}
	}
}

func TestAMoveOutOfProtection(t *testing.T) {
	e := guardedShow(t, "").In("show/ts2")
	e.Policy("version: 1\nprotect:\n  - {path: $DIR/show/*, scratch: tmp, disposable: cache}\n  - $DIR/show/*/chars")
	for line, want := range map[string]string{
		"mv shots tmp":              "out of protection: at " + e.Path("show/ts2/tmp") + " an rm would be final",
		"mv shots ../../out":        "an rm would be final",
		"mv ../../show ../../shows": "an rm would be final",
		"mv shots cache":            "they are disposable",
		"mv chars/a.ma shots":       "out of the protection of " + e.Base + "/policy.yaml:4",
		"mv shots s":                "",
		"mv shots ../ts3":           "",
		"mv ../ts2 ../ts3":          "",
	} {
		if out := look(t, e.Start("sh", "-c", line), want); want == "" && strings.Contains(out, "out of") {
			t.Errorf("%s:\n%s", line, out)
		}
	}
}
