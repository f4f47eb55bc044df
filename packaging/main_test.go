// Package packaging_test tries install.sh, the start-up hooks and the packages as their users would.
package packaging_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// awkward is a folder name that every shell would misread unless it is quoted.
const awkward = "it's  a \"prefix\" $x !y `z` \\ * [é]"

const refusal = "Live shows"

// bare returns a world with a protected show, and no rmguard on PATH. $SOURCE is this source tree.
func bare(t *testing.T) *testenv.Env {
	t.Helper()
	e := testenv.New(t)
	e.Setenv("PATH", os.Getenv("PATH"))
	e.Setenv("SOURCE", testenv.ModuleRoot(t))
	e.Policy("version: 1\nprotect:\n  - {path: $DIR/show, reason: " + refusal + "}\n")
	e.Write("show/chars/hero.usd", "hero")

	// The scripts that read these run in other processes, where go test's cache cannot see them.
	for _, pattern := range []string{"*.sh", "*.yaml", "../install.sh", "../examples/timers/*"} {
		names, _ := filepath.Glob(pattern)
		for _, name := range names {
			_, _ = os.Stat(name)
		}
	}
	return e
}

// builder is bare, with the Go caches that a new HOME would otherwise have to fill.
func builder(t *testing.T) *testenv.Env {
	t.Helper()
	e := bare(t)
	keys := []string{"GOCACHE", "GOMODCACHE", "GOPROXY"}
	out, err := exec.Command("go", append([]string{"env"}, keys...)...).Output()
	testenv.Must(t, err)
	for i, value := range strings.Split(strings.TrimSuffix(string(out), "\n"), "\n") {
		e.Setenv(keys[i], value)
	}
	// Go's telemetry would write in HOME, from a process that outlives the build.
	e.Write(e.Home+"/.config/go/telemetry/mode", "off")
	return e
}

// overlays makes folders writable inside a namespace, with the changes kept in memory.
func overlays(folders ...string) string {
	return `mkdir -p "$TMPDIR/layers" && mount -t tmpfs none "$TMPDIR/layers"
n=0
for folder in ` + strings.Join(folders, " ") + `; do
	layer=$TMPDIR/layers/$((n += 1))
	mkdir -p "$layer/upper" "$layer/work"
	mount -t overlay -o "lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work" none "$folder"
done
`
}

// contents describes a tree by the bytes, modes and link targets in it, but not the times.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	testenv.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		target, _ := os.Readlink(path)
		data, _ := os.ReadFile(path)
		tree[path] = info.Mode().String() + " " + target + " " + string(data)
		return nil
	}))
	return tree
}

func wantContents(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	if diff := testenv.Diff(want, contents(t, dir)); diff != "" {
		t.Fatalf("%s differs:\n%s", dir, diff)
	}
}

// wantGuarded fails unless the command's attempt on the show is refused by its rule.
func wantGuarded(t *testing.T, e *testenv.Env, name string, args ...string) {
	t.Helper()
	e.Run(name, args...).Want(t, 1, refusal)
	if !e.Exists("show/chars/hero.usd") {
		t.Fatal("the protected file is gone")
	}
}

// everyShell, in a namespace script, prints where rm is found by each way of starting each shell.
const everyShell = `
every_shell() {
	for shell in 'bash -l' 'bash -i' 'sh -l' zsh 'zsh -i' 'zsh -l' tcsh fish 'fish -l'; do
		echo "$1 $shell: $($shell -c "sh -c 'command -v rm'" 2>/dev/null </dev/null)"
	done
}
`

// wantEveryShell checks the lines that every_shell printed under a label.
func wantEveryShell(t *testing.T, r testenv.Result, label, links string) {
	t.Helper()
	count := 0
	for line := range strings.Lines(r.Stdout) {
		if strings.HasPrefix(line, label+" ") {
			count++
			if !strings.HasSuffix(line, links+"/rm\n") {
				t.Errorf("want rm from %s, got: %s", links, line)
			}
		}
	}
	if count != 9 {
		t.Errorf("%d shells answered for %q:\n%s%s", count, label, r.Stdout, r.Stderr)
	}
}
