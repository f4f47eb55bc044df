package guard_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestAFaultInACommandThatJoinsABinLosesNothing(t *testing.T) {
	for _, command := range []string{"rm show/ts2/notes.txt", "mv show/ts2/notes.txt show/ts2/n"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
				before, argv := contents(testenv.Snapshot(t, e.Dir)), strings.Fields(command)
				wantSilent(t, e.Run("rm", "-r", "show/ts2/chars"))
				faulty.Run(argv[0], argv[1:]...)
				wantSilent(t, e.Run("rm", "-r", "show/ts2/shots"))
				e.Run("rmguard", "undo", "--since", "1h").Want(t, 0)
				if diff := testenv.Diff(before, contents(testenv.Snapshot(t, e.Dir))); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

// atEachCall runs one command, and before each of its calls in turn lets another run from start to end.
func atEachCall(t *testing.T, trial func(t *testing.T, e *testenv.Env, interrupted func(by func()) *testenv.Env)) {
	testenv.NeedFaults(t)
	t.Parallel()
	for step, reached := int64(1), true; reached && !t.Failed(); step++ {
		var calls atomic.Int64
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			e := makeShow(t, watching)
			trial(t, e, func(by func()) *testenv.Env {
				return e.WithFaults(func(c testenv.Call) testenv.Fault {
					if (c.Writes || strings.Contains(c.Dir, "/trash.")) && calls.Add(1) == step {
						by()
					}
					return testenv.Proceed
				})
			})
		})
		reached = calls.Load() >= step
	}
}

func TestABinCanBeRemovedWhileACommandJoinsIt(t *testing.T) {
	for _, command := range []string{"rm notes.txt", "mv notes.txt n", "rm -r notes.txt shots"} {
		for _, first := range []string{"command", "undo"} {
			t.Run(command+", "+first+" first", func(t *testing.T) {
				atEachCall(t, func(t *testing.T, e *testenv.Env, interrupted func(func()) *testenv.Env) {
					before, argv := contents(testenv.Snapshot(t, e.Dir)), strings.Fields(command)
					wantSilent(t, e.Run("rm", "-r", "show/ts2/chars"))
					id := operations(t, e)[0].ID
					var joined, undone testenv.Result
					join := func(e *testenv.Env) { joined = e.In("show/ts2").Run(argv[0], argv[1:]...) }
					undo := func(e *testenv.Env) { undone = e.Run("rmguard", "undo", id) }
					outer, inner := join, undo
					if first == "undo" {
						outer, inner = undo, join
					}
					once := sync.OnceFunc(func() { inner(e) })
					outer(interrupted(once))
					once()
					wantSilent(t, joined)
					undone.Want(t, 0)
					wantSilent(t, e.Sh("find show -name '.rmguard-kept*'"))
					e.Run("rmguard", "undo").Want(t, 0, command)
					if diff := testenv.Diff(before, contents(testenv.Snapshot(t, e.Dir))); diff != "" {
						t.Error(diff)
					}
				})
			})
		}
	}
}

func TestCommandsAtOnceShareBinsAndLoseNothing(t *testing.T) {
	e := newShow(t, watching)
	makeFrames(t, e, 300)
	wantSilent(t, e.Sh("ls -d show/ts2/shots/010/f* | xargs -P 12 -n 1 rm"))
	e.Run("rmguard", "undo", "--job").Want(t, 0, "Restored 300 files")
	e.Run("rmguard", "trash", "purge").Want(t, 0)
	wantSilent(t, e.Sh("find show -name 'trash.*'"))
}

// newLongHistory leaves so many bins that a search passes over some.
func newLongHistory(t *testing.T) *testenv.Env {
	e := newShow(t, watching)
	for hours := range 12 {
		protect(e, watching, fmt.Sprintf("keep: %dh", hours+1))
		wantSilent(t, e.Sh("mkdir -p show/ts2/d/e; touch show/ts2/d/e/f; rm -r show/ts2/d"))
	}
	return e
}

func TestAPurgeFindsWhatIsDueAmongWhatIsNot(t *testing.T) {
	e := newLongHistory(t)
	e.Run("rmguard", "trash", "purge").Want(t, 0, "Purged 0", "Nothing is due yet", "purge --all")
	protect(e, watching, "keep: 1s")
	wantSilent(t, e.Sh("rm show/ts2/notes.txt"))
	time.Sleep(time.Second)
	e.Run("rmguard", "trash", "purge").Want(t, 0, "Purged 1 operation: 1 file")
}

func TestTheNextPurgeFinishesAnEarlyOneAmongWhatIsNotDue(t *testing.T) {
	testenv.NeedFaults(t)
	e := newLongHistory(t)
	id := operations(t, e)[3].ID
	e.WithFaults(func(c testenv.Call) testenv.Fault {
		if c.Name == "unlinkat" && strings.Contains(c.Dir, id) {
			return testenv.Kill
		}
		return testenv.Proceed
	}).Run("rmguard", "trash", "purge", id)
	e.Run("rmguard", "undo", id).Want(t, 2, "no longer whole")
	e.Run("rmguard", "trash", "purge").Want(t, 0, "Purged 1 operation")
}

func TestACopiedStoreIsNotAddedTo(t *testing.T) {
	e := newShow(t, inside, watching)
	wantSilent(t, e.Sh("rm show/ts2/notes.txt; /bin/mv show/ts2 old; cp -a old show/ts2; rm -r show/ts2/chars"))
	if bins, err := os.ReadDir(e.Path(fmt.Sprint("show/ts2/.rmguard/trash.", os.Getuid()))); len(bins) != 2 {
		t.Errorf("got %v, %v", bins, err)
	}
	e.Run("rmguard", "undo").Want(t, 0, "rm -r show/ts2/chars")
}

func TestTheLongestKeepNamesABin(t *testing.T) {
	e := newShow(t, watching, "keep: 36500d")
	e.Sh("rm show/ts2/notes.txt; rmguard trash purge; rmguard undo").Want(t, 0, "Purged 0", "Restored 1 file")
}

func TestAPurgeNeedsNoFreeInode(t *testing.T) {
	e := newShow(t, watching)
	inNamespace(t, e, `mount -t tmpfs -o nr_inodes=100 none show; mkdir show/ts2; cd show/ts2; touch a b c; rm a; rm b; rm c
/bin/mv ../.rmguard/trash.*/*/in/files/*.1 . ; n=0; while touch fill$n 2>/dev/null; do n=$((n+1)); done
rmguard trash purge --all; ! ls ../.rmguard | grep trash`).Want(t, 0, "Purged 3")
}
