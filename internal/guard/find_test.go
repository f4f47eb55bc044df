package guard_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

type found struct {
	Path, Kind string
	Restore    []string
}

func findInTrash(t *testing.T, e *testenv.Env, pattern string) (list []found) {
	t.Helper()
	testenv.Must(t, json.Unmarshal([]byte(e.Run("rmguard", "trash", "find", "--json", pattern).Want(t, 0).Stdout), &list))
	return list
}

func TestFindSearchesInsideRemovedFolders(t *testing.T) {
	e := newArtist(t)
	e.Sh("rm -r chars; rm -r shots notes.txt").Want(t, 0)
	for pattern, want := range map[string]string{
		"RIG": "chars/hero/rig.ma", "hero": "chars/hero", "*.tx": "chars/hero/skin.tx", ".tx": "notes.txt chars/hero/skin.tx",
		"hero/*": "chars/hero/rig.ma chars/hero/skin.tx", "shots/**/*.exr": "shots/010/beauty.1001.exr", "./notes": "notes.txt",
		"rig.m[": "", "junk": "",
	} {
		var paths []string
		for _, f := range findInTrash(t, e, pattern) {
			paths = append(paths, strings.TrimPrefix(f.Path, e.Cwd+"/"))
		}
		if got := strings.Join(paths, " "); got != want {
			t.Errorf("%s finds %q, want %q", pattern, got, want)
		}
	}
	e.Run("rmguard", "trash", "find", "hero").Want(t, 0, "chars/hero/  (2 files)", operations(t, e)[0].ID)
	e.Run("rmguard", "trash", "find", "").Want(t, 2, "PATTERN is empty")
}

func TestFindSaysHowToRestoreEachVersion(t *testing.T) {
	e := newArtist(t)
	e.Sh(`mkdir d; echo one > "d/it's"; echo two > new; mv new "d/it's"; rm -r d`).Want(t, 0)
	list := findInTrash(t, e, "it's")
	if len(list) != 2 || list[1].Kind != "overwrite" {
		t.Fatalf("got %+v", list)
	}
	table := e.Run("rmguard", "trash", "find", "it's").Want(t, 0, "(overwritten)", "--operation ID").Stdout
	e.Run(list[1].Restore[0], list[1].Restore[1:]...).Want(t, 0)
	e.Sh(adviceIn(t, table, "as in: ")+" --keep-both").Want(t, 0)
	wantFiles(t, e, "d", "it's:one", "it's_restored:two")
}

func TestFindTakesNoWildcardFromTheWorkingDirectory(t *testing.T) {
	e := newShow(t, watching).In("show/ts2")
	wantSilent(t, e.Sh("mkdir 's[1]' s1; touch 's[1]/a' s1/a; rm s*/a"))
	for _, pattern := range []string{"./a", "./*"} {
		if r := e.In("show/ts2/s[1]").Run("rmguard", "trash", "find", pattern); strings.Contains(r.Stdout, "s1/a") || !strings.Contains(r.Stdout, "s[1]/a") {
			t.Errorf("%s: got %+v", pattern, r)
		}
	}
	e.In("show/ts2/s[1]").Run("rmguard", "trash", "find", "../s?/a").Want(t, 0, "s1/a")
}
