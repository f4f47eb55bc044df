package guard_test

import (
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// finishRestore runs a restore again after a fault. It finds nothing if the first had moved everything.
func finishRestore(t *testing.T, e *testenv.Env, args ...string) {
	t.Helper()
	if r := restore(e, args...); r.Code > 1 || strings.Contains(r.Stderr, "cannot restore") {
		t.Fatalf("got %+v", r)
	}
}

func TestAfterAFaultRestoreFinishesTheJob(t *testing.T) {
	for name, c := range map[string]struct {
		remove, args string
		want         []string
	}{
		"in a folder":      {"rm -r d", "d/sub/b d/a", []string{"a:a", "sub/b:b"}},
		"a loop":           {"rm d/a; rm d/sub/b; rm -r d", "d", []string{"a:a", "c:c", "sub/b:b"}},
		"a folder remade":  {"rm -r d; mkdir -p d/sub", "d", []string{"a:a", "c:c", "sub/b:b"}},
		"a renamed folder": {"/bin/mv d old; rm -r old/a old/sub; /bin/mv old d", "old/a d/sub/b", []string{"a:a", "c:c", "sub/b:b"}},
		"beside":           {"rm d/a d/c; echo new > d/a", "--keep-both d/a d/c", []string{"a:new", "a_restored:a", "c:c", "sub/b:b"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
				e, faulty = e.In("show/ts2"), faulty.In("show/ts2")
				wantSilent(t, e.Sh("mkdir -p d/sub; echo a > d/a; echo b > d/sub/b; echo c > d/c; "+c.remove))
				restore(faulty, strings.Fields(c.args)...)
				finishRestore(t, e, strings.Fields(c.args)...)
				wantFiles(t, e, "d", c.want...)
			})
		})
	}
}

func TestAFaultInCopyingOutLeavesTheTrashWhole(t *testing.T) {
	atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
		far := otherDisk(t, e)
		e.Sh("mkdir -p show/ts2/d/sub; cd show/ts2/d; echo a > a; echo b > sub/b").Want(t, 0)
		before := testenv.Snapshot(t, e.Dir)
		wantSilent(t, e.Sh("rm -r show/ts2/d"))
		args := []string{"--to", far, "show/ts2/d/*"}
		restore(faulty, args...)
		restore(e, args...).Want(t, 0, "Restored 2 files")
		wantFiles(t, e, far, "a:a", "sub/b:b")
		undoAll(t, e)
		testenv.WantTree(t, e.Dir, before)
	})
}

func TestAFaultLeavesNoHalfCopyOfASnapshot(t *testing.T) {
	atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
		e.Policy("version: 1\nbackups:\n  - {name: filer, of: $DIR/show, snapshots: $DIR/snap/*}\n")
		e.Write("snap/1/d/sub/a", "a\n")
		e.Write("snap/1/d/sub/b", "b\n")
		restore(faulty, "--from-snapshot", "show/d/sub")
		if !e.Exists("show/d/sub") {
			restore(e, "--from-snapshot", "show/d/sub").Want(t, 0)
		}
		wantFiles(t, e, "show/d", "sub/a:a", "sub/b:b")
	})
}

func TestAFaultInRestoringElsewhereLosesNothing(t *testing.T) {
	atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
		wantSilent(t, e.Sh("mkdir -p show/ts2/d/sub; cd show/ts2/d; echo a > a; echo b > sub/b; rm a; rm -r sub"))
		args := []string{"--to", "free/new", "show/ts2/d"}
		restore(faulty, args...)
		finishRestore(t, e, args...)
		wantFiles(t, e, "free/new/d", "a:a", "sub/b:b")
	})
}
