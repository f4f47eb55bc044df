package guard_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/parse/argv"
)

// followedRelease is the release of coreutils that rmguard follows inside a tree.
const followedRelease = "9.1"

var scenes = flag.Uint64("scenes", 120, "how many random commands to compare with GNU's")

// compare runs the scene for seed through GNU's tool and through ours, on twin
// trees under gnu/ and ours/, and returns the latter as it was before.
func compare(t *testing.T, e *testenv.Env, seed uint64, guarded bool) (*testenv.Env, map[string]string) {
	t.Helper()
	s := testenv.NewScene(t, seed, e.Path("gnu"), true)
	testenv.NewScene(t, seed, e.Path("ours"), true)
	e = e.Unprivileged()
	before := testenv.Snapshot(t, e.Path("ours"))
	real, release := testenv.GNU(t, s.Tool)
	run := func(tree, path string) testenv.Result {
		cmd := e.In(filepath.Join(tree, s.Cwd)).Command(path, s.Args...)
		cmd.Args[0], cmd.Stdin = s.Tool, strings.NewReader(s.Input)
		return e.Finish(cmd)
	}
	want, got := run("gnu", real), run("ours", s.Tool)
	diff := testenv.Diff(testenv.Snapshot(t, e.Path("gnu")), testenv.Snapshot(t, e.Path("ours")))
	same := got == want && diff == ""
	if guarded && release != followedRelease {
		// Other releases word their errors and questions differently.
		sameCode := got.Code == want.Code || exitCodeDiffersIn(release, s)
		same = sameCode && got.Stdout == want.Stdout && diff == ""
	}
	if excused := guarded && knownDifference(s, want, got, diff); !same && !excused {
		t.Fatalf("seed %d: %s %s %q\nGNU:  %+v\nours: %+v\n%s", seed, s.Tool, release, s.Args, want, got, diff)
	}
	return e, before
}

// knownDifference recognises the quirks of GNU's mv that docs/trash.md lists.
func knownDifference(s testenv.Scene, gnu, ours testenv.Result, diff string) bool {
	cmd := argv.Parse(s.Tool, s.Args, nil)
	misplacedBackup := cmd.Backup == argv.BackupExisting && strings.Contains(diff, cmd.Suffix+`": want`)
	backupOfItself := cmd.Backup != argv.BackupNone && strings.Contains(ours.Stderr, "are the same file")
	return cmd.Invalid || misplacedBackup || backupOfItself || strings.Contains(gnu.Stderr, "will not create hard link")
}

// exitCodeDiffersIn reports whether mv of that release is known to end the scene with another code than 9.1's.
func exitCodeDiffersIn(release string, s testenv.Scene) bool {
	cmd := argv.Parse(s.Tool, s.Args, nil)
	switch {
	case s.Tool != "mv":
		return false
	case cmd.Update == argv.UpdateNone:
		// 9.2 to 9.4 fail when -n skips a file, and 8 looks at the operands in another order.
		return strings.HasPrefix(release, "8.") || slices.Contains([]string{"9.2", "9.3", "9.4"}, release)
	}
	// Later releases take an empty destination for the working directory, which -u may find newer.
	return cmd.Update == argv.UpdateOlder && cmd.Operands[len(cmd.Operands)-1] == ""
}

func eachScene(t *testing.T, test func(*testing.T, uint64)) {
	for seed := range *scenes {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			test(t, seed)
		})
	}
}

func TestOutsideTreesNobodyCanTell(t *testing.T) {
	eachScene(t, func(t *testing.T, seed uint64) {
		e := testenv.New(t)
		protect(e)
		e, _ = compare(t, e, seed, false)
		if written := testenv.Snapshot(t, e.Home); len(written) > 0 {
			t.Errorf("a free command wrote %v", written)
		}
	})
}

// With half the names scratch, commands mix what the real program gets with what it must not.
func TestBesideScratchItIsGNU(t *testing.T) {
	eachScene(t, func(t *testing.T, seed uint64) {
		e := testenv.New(t)
		e.Policy("version: 1\nprotect:\n  - path: $DIR/ours\n    scratch: [a, c, 'b~']\n    " + unattended)
		compare(t, e, seed, true)
	})
}

func TestInsideTreesItIsGNUAndCanBeUndone(t *testing.T) {
	eachScene(t, func(t *testing.T, seed uint64) {
		e := testenv.New(t)
		e.Policy("version: 1\nprotect:\n  - path: $DIR/ours\n    " + unattended)
		e, before := compare(t, e, seed, true)
		if diff := testenv.Diff(before, testenv.Snapshot(t, e.Path("ours"))); diff != "" {
			if r := e.Run("rmguard", "undo"); r.Code != 0 {
				t.Fatalf("seed %d: %+v after %+v\n%s", seed, r, events(t, e), diff)
			}
			testenv.WantTree(t, e.Path("ours"), before)
		}
	})
}
