package budget

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func routineShow(t *testing.T, files int) *testenv.Env {
	t.Helper()
	e := testenv.New(t)
	e.Policy("version: 1\nprotect:\n  - {path: $DIR/show, routine: {files: 20, per: 10m}}\n")
	for i := range files {
		e.Write(fmt.Sprintf("show/frames/%03d.exr", i), "pixels")
	}
	return e
}

func TestAHundredParallelRemovalsRemoveExactlyTwenty(t *testing.T) {
	for name, rm := range map[string]string{"one home": "rm", "a home each": "HOME=$HOME/$f rm"} {
		t.Run(name, func(t *testing.T) {
			e := routineShow(t, 100)
			e.Sh(`for f in show/frames/*; do `+rm+` "$f" & done; wait`).Want(t, 0, "budget of 20 files per 10 minutes")
			left, err := os.ReadDir(e.Path("show/frames"))
			testenv.Must(t, err)
			count := func(filter ...string) int {
				return strings.Count(e.Run("rmguard", append([]string{"log", "--json"}, filter...)...).Want(t, 0).Stdout, "\n")
			}
			if done, abnormal := count("--outcome", "done"), count("--abnormal"); len(left) != 80 || done != 20 || abnormal != 80 {
				t.Fatalf("%d files are left; %d logged as done, %d as abnormal", len(left), done, abnormal)
			}
			e.Start("rm", "show/frames/"+left[0].Name()).Confirm(left[0].Name()).Wait().Want(t, 0, "budget of 20 files")
		})
	}
}

func TestAColleaguesFileIsAskedAbout(t *testing.T) {
	testenv.NeedRoot(t)
	e := routineShow(t, 3)
	e.Sh("chown -R 61001 show; chown 61002 show/frames/001.exr; chmod -R a+rwX show").Want(t, 0)
	artist := e.AsUser(61001)
	artist.Run("rm", "show/frames/000.exr").Want(t, 0)
	artist.Run("rm", "show/frames/001.exr").Want(t, 1, "not yours")
	artist.Start("rm", "show/frames/001.exr").Confirm("001.exr").Wait().Want(t, 0)
}
