package guard_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

var everyCall = flag.Bool("every-call", false, "inject faults into calls that only read, too")

// faultAt returns an Env whose commands meet a fault at one step, and a function
// that tells whether they got that far. Calls that only read are steps if reads is set.
func faultAt(t *testing.T, e *testenv.Env, step int64, fault testenv.Fault, reads bool) (*testenv.Env, func() bool) {
	var calls atomic.Int64
	faulty := e.WithFaults(func(c testenv.Call) testenv.Fault {
		if (c.Writes || reads) && calls.Add(1) == step {
			t.Log("fault in", c.Name, c.Dir)
			return fault
		}
		return testenv.Proceed
	})
	return faulty, func() bool { return calls.Load() >= step }
}

// atEachStep runs trial once for each file-system step of the command that it
// runs under the given Env, with a fault at that step.
func atEachStep(t *testing.T, trial func(t *testing.T, e, faulty *testenv.Env)) {
	testenv.NeedFaults(t)
	for name, fault := range map[string]testenv.Fault{"kill": testenv.Kill, "error": syscall.EIO} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			step := int64(1)
			for reached := true; reached && !t.Failed(); step++ {
				t.Run(fmt.Sprint(step), func(t *testing.T) {
					e := makeShow(t, unattended)
					faulty, struck := faultAt(t, e, step, fault, *everyCall)
					trial(t, e, faulty)
					reached = struck()
				})
			}
			if step < 8 && !t.Failed() {
				t.Errorf("only %d steps were seen", step)
			}
		})
	}
}

var faultScripts = map[string][]string{
	"rm":        {"rm", "-rf", "free/file", "show/ts2/chars", "show/ts2/notes.txt"},
	"mv":        {"mv", "show/ts2/notes.txt", "show/ts2/chars/hero/rig.ma"},
	"mv backup": {"mv", "-S", ".tx", "show/ts2/notes.txt", "show/ts2/chars/hero/skin"},
}

func prepare(t *testing.T, e *testenv.Env) map[string]string {
	e.Write("show/ts2/chars/hero/skin", "to be backed up")
	return testenv.Snapshot(t, e.Dir)
}

func undoAll(t *testing.T, e *testenv.Env) {
	t.Helper()
	for range 3 {
		r := e.Run("rmguard", "undo")
		if strings.Contains(r.Stderr, "nothing to undo") {
			return
		}
		r.Want(t, 0)
	}
	t.Fatal("undo never runs out")
}

func TestAFaultInRmOrMvLosesNothing(t *testing.T) {
	for name, argv := range faultScripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
				before := prepare(t, e)
				faulty.Run(argv[0], argv[1:]...)
				undoAll(t, e)
				testenv.WantTree(t, e.Dir, before)
			})
		})
	}
}

func TestAfterAFaultRmOrMvFinishesTheJob(t *testing.T) {
	for _, name := range []string{"rm", "mv"} {
		argv := faultScripts[name]
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
				before := prepare(t, e)
				faulty.Run(argv[0], argv[1:]...)
				if name == "rm" && !e.Exists("show/ts2/chars") && !e.Exists("show/ts2/notes.txt") && e.Exists("free/file") {
					delete(before, "free/file") // alone it is not guarded, so it goes for good
				}
				if name == "rm" || e.Exists("show/ts2/notes.txt") {
					wantSilent(t, e.Run(argv[0], argv[1:]...))
				}
				wantGone(t, e, "show/ts2/notes.txt")
				undoAll(t, e)
				testenv.WantTree(t, e.Dir, before)
			})
		})
	}
}

func TestAfterAFaultUndoFinishesTheJob(t *testing.T) {
	for name, argv := range faultScripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
				before := prepare(t, e)
				wantSilent(t, e.Run(argv[0], argv[1:]...))
				faulty.Run("rmguard", "undo")
				undoAll(t, e)
				testenv.WantTree(t, e.Dir, before)
			})
		})
	}
}

func TestAfterAFaultPurgeFinishesTheJob(t *testing.T) {
	atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
		argv := faultScripts["rm"]
		wantSilent(t, e.Run(argv[0], argv[1:]...))
		after := testenv.Snapshot(t, e.Dir)
		faulty.Run("rmguard", "trash", "purge", "--all")
		e.Run("rmguard", "trash", "purge", "--all").Want(t, 0)
		testenv.WantTree(t, e.Dir, after)
		testenv.Must(t, filepath.WalkDir(e.Dir, func(path string, _ fs.DirEntry, err error) error {
			if strings.Contains(path, "/files/") || filepath.Base(path) == "record.jsonl" {
				t.Errorf("%s is left", path)
			}
			return err
		}))
	})
}

func TestAFaultInAMoveAcrossFileSystemsLosesNothing(t *testing.T) {
	for _, victim := range []string{"mv", "undo"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
				far, err := os.MkdirTemp("/dev/shm", "rmguard-")
				if err != nil {
					testenv.Unavailable(t, "no second file system in /dev/shm")
				}
				t.Cleanup(func() { testenv.Must(t, os.RemoveAll(far)) })
				e.Write(far+"/notes.txt", "the content") // which could pass for a cut-off copy
				before, farBefore := prepare(t, e), testenv.Snapshot(t, far)
				argv := []string{"show/ts2/shots", "show/ts2/notes.txt", far}
				if victim == "mv" {
					faulty.Run("mv", argv...)
				} else {
					wantSilent(t, e.Run("mv", argv...))
					faulty.Run("rmguard", "undo")
				}
				undoAll(t, e)
				// The real mv goes on when it cannot give a copy its time or mode, so contents are compared.
				if diff := testenv.Diff(contents(before), contents(testenv.Snapshot(t, e.Dir))); diff != "" {
					t.Error(diff)
				}
				testenv.WantTree(t, far, farBefore)
			})
		})
	}
}

// contents keeps of a snapshot the last fact about each entry, which for a file is its digest.
func contents(tree map[string]string) map[string]string {
	for path, about := range tree {
		tree[path] = about[strings.LastIndexByte(about, ' '):]
	}
	return tree
}

func TestLesserFileSystems(t *testing.T) {
	for name, faults := range map[string]map[string]testenv.Fault{
		"no RENAME_NOREPLACE":        {"renameat2": syscall.EINVAL},
		"nor hard links":             {"renameat2": syscall.EINVAL, "linkat": syscall.EPERM},
		"no locks, syncs or statx":   {"flock": syscall.ENOLCK, "fsync": syscall.EINVAL, "statx": syscall.ENOSYS},
		"a quota that stops folders": {"mkdirat": syscall.EDQUOT},
	} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t, unattended)
			faulty := e.WithFaults(func(c testenv.Call) testenv.Fault {
				if c.Name == "mkdirat" && !strings.HasPrefix(c.Dir, e.Dir) {
					return testenv.Proceed
				}
				return faults[c.Name]
			})
			before := prepare(t, e)
			for _, argv := range faultScripts {
				wantSilent(t, faulty.Run(argv[0], argv[1:]...))
				testenv.Must(t, os.WriteFile(e.Path("show/ts2/notes.txt"), []byte("newer"), 0o644))
				faulty.Run("rmguard", "undo").Want(t, 1, "notes.txt")
				wantContent(t, e, "show/ts2/notes.txt", "newer")
				testenv.Must(t, os.Remove(e.Path("show/ts2/notes.txt")))
				faulty.Run("rmguard", "undo").Want(t, 0)
				testenv.WantTree(t, e.Dir, before)
			}
		})
	}
}
