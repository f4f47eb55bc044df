package plan_test

import (
	"flag"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

var scenes = flag.Uint64("scenes", 600, "how many random commands to compare with GNU's")

func files(t *testing.T, dir string) map[string]fsys.Stat {
	all := map[string]fsys.Stat{}
	testenv.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			all[path], err = fsys.Lstat(path)
		}
		return err
	}))
	return all
}

func TestWhateverGNUTakesIsInThePlan(t *testing.T) {
	tools := map[string]string{}
	tools["rm"], _ = testenv.GNU(t, "rm")
	tools["mv"], _ = testenv.GNU(t, "mv")
	taken := 0
	for seed := range *scenes {
		dir, err := filepath.EvalSymlinks(t.TempDir())
		testenv.Must(t, err)
		s := testenv.NewScene(t, seed, dir, false)
		cwd := filepath.Join(dir, s.Cwd)
		p, err := plan.Make(argv.Parse(s.Tool, s.Args, nil), cwd, policy.Builtin().OnDisk())
		testenv.Must(t, err)

		before := files(t, dir)
		cmd := exec.Command(tools[s.Tool], s.Args...)
		cmd.Dir, cmd.Env, cmd.Stdin = cwd, []string{}, strings.NewReader(s.Input)
		_ = cmd.Run()
		after := files(t, dir)

		for path, st := range before {
			if after[path].Same(st) {
				continue
			}
			taken++
			if !slices.ContainsFunc(p.Effects, func(e effect.Effect) bool {
				return fsys.Within(path, e.Path) && (e.Kind != effect.Empty || path != e.Path)
			}) {
				t.Errorf("seed %d: %s %q took %q, which is not in the plan", seed, s.Tool, s.Args, strings.TrimPrefix(path, cwd))
			}
		}
	}
	if taken < int(*scenes)/2 {
		t.Errorf("GNU took only %d files, so the scenes prove little", taken)
	}
}
