package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestLint(t *testing.T) {
	e := testenv.New(t)
	e.Write("tools/safe.sh", "rm -rf /scratch/out\n")
	e.Write("tools/show.sh", "rm -rf /show/ts2/chars\n")
	e.Write("tools/old.csh", "rm -rf $dir/*\n")
	e.Write("broken.sh", "if true; then\n")
	e.Write("studio.yaml", "version: 1\nprotect:\n  - path: /show/*\n    reason: Live shows.\n")
	e.Write("invalid.yaml", "version: 1\nprotect: 3\n")
	lint := func(args ...string) testenv.Result { return e.Run(e.Bin, append([]string{"lint"}, args...)...) }

	lint("tools").Want(t, 0, "tools/old.csh:1:1: note:", "1 note in 3 files; 1 file not analysed")
	lint("--policy", "studio.yaml", "tools").Want(t, 1, "tools/show.sh:1:8: error:", "studio.yaml:3 (Live shows)", "[protected-path]")
	lint("broken.sh").Want(t, 1, "[parse-error]")
	lint("--policy", "studio.yaml", "missing.sh", "tools").Want(t, 2, "cannot read 'missing.sh'", "tools/show.sh")
	lint("--policy", "invalid.yaml", "tools").Want(t, 2, "invalid.yaml:2:")
	lint("--format", "xml", "tools").Want(t, 2, "unknown format 'xml'")
	lint().Want(t, 2, "nothing to lint")

	e.Setenv("RMGUARD_POLICY", e.Path("studio.yaml"))
	var findings []struct{ File, Rule string }
	r := lint("--format", "json", ".").Want(t, 1)
	if err := json.Unmarshal([]byte(r.Stdout), &findings); err != nil || len(findings) != 3 || findings[2].File != "tools/show.sh" {
		t.Errorf("%v in %s", err, r.Stdout)
	}
	e.Sh(`echo '@daily cd /scratch/out; rm -rf *' | rmguard lint --format github -`).Want(t, 1, "::error file=-,line=1,col=32,title=rmguard failed-cd::")
}

func TestLintExamples(t *testing.T) {
	examples := filepath.Join(testenv.ModuleRoot(t), "examples")
	e := testenv.New(t)
	r := e.Run(e.Bin, "lint", "--policy", examples+"/policies/studio.yaml", examples).Want(t, 0)
	if !strings.HasPrefix(r.Stdout, "no findings") || strings.Contains(r.Stdout, "not analysed") {
		t.Error(r.Stdout)
	}
}

// The commands that the CI examples and the pre-commit hooks run must work as they are written.
func TestLintCommandsOfTheCIExamples(t *testing.T) {
	root := testenv.ModuleRoot(t)
	for _, name := range []string{"examples/ci/.github/workflows/rmguard.yml", "examples/ci/.gitlab-ci.yml", ".pre-commit-hooks.yaml"} {
		data, err := os.ReadFile(filepath.Join(root, name))
		testenv.Must(t, err)
		ran := 0
		for line := range strings.Lines(string(data)) {
			before, args, ok := strings.Cut(strings.TrimSpace(line), "rmguard lint")
			if !ok || before != "- " && before != "- run: " && before != "entry: " {
				continue
			}
			e := testenv.New(t)
			e.Write("policy.yaml", "version: 1\nprotect:\n  - path: /show/*\n")
			e.Write("clean.sh", "rm -rf \"$1\"/*\n")
			e.Sh("rmguard lint"+args+" clean.sh").Want(t, 1, "empty-variable")
			ran++
		}
		if ran == 0 {
			t.Errorf("%s runs no rmguard lint", name)
		}
	}
}

func TestExampleCleanupScripts(t *testing.T) {
	scripts := filepath.Join(testenv.ModuleRoot(t), "examples", "scripts")
	e := testenv.New(t)
	for _, name := range []string{"show/ts2/shots/sh010/tmp/a b.exr", "show/ts2/shots/sh010/anim.ma", "reviews/old one.mov", "reviews/new.mov", "takes/t 1.mov"} {
		e.Write(name, "data")
	}
	longAgo := time.Now().AddDate(0, 0, -40)
	testenv.Must(t, os.Chtimes(e.Path("reviews/old one.mov"), longAgo, longAgo))
	e.Setenv("SHOWS", e.Path("show"))
	e.Run("bash", scripts+"/clear-shot-tmp.sh", "ts2", "").Want(t, 2, "usage")
	e.Run("bash", scripts+"/clear-shot-tmp.sh", "ts2", "sh010").Want(t, 0)
	e.Run("sh", scripts+"/expire-reviews.sh", e.Path("reviews"), "30").Want(t, 0)
	e.Run("sh", scripts+"/file-takes.sh", e.Path("takes"), e.Path("dailies")).Want(t, 0)
	filed, _ := filepath.Glob(e.Path("dailies/*/t 1.mov"))
	if e.Exists("show/ts2/shots/sh010/tmp/a b.exr") || e.Exists("reviews/old one.mov") || len(filed) != 1 ||
		!e.Exists("show/ts2/shots/sh010/anim.ma") || !e.Exists("reviews/new.mov") {
		t.Errorf("left: %q", testenv.Snapshot(t, e.Dir))
	}
}
