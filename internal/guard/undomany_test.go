package guard_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

const frameLoop = `cd show/ts2/shots/010; for f in f*; do rm $f; done`

func makeFrames(t *testing.T, e *testenv.Env, n int) {
	t.Helper()
	for i := range n {
		e.Write(fmt.Sprint("show/ts2/shots/010/f", i), "frame")
	}
}

func TestAJobIsOneRowAndOneUndo(t *testing.T) {
	e := newShow(t, watching)
	makeFrames(t, e, 200) // more than one bin holds
	wantSilent(t, e.Sh("rm show/ts2/notes.txt"))
	before := testenv.Snapshot(t, e.Dir)
	wantSilent(t, e.Sh(frameLoop))
	ops := operations(t, e)
	listing := e.Run("rmguard", "trash", "list").Want(t, 0, "200 commands", ops[200].ID, "undo --job")
	if rows, each := strings.Count(listing.Stdout, "\n"), strings.Count(e.Run("rmguard", "trash", "list", "--each").Stdout, "\n"); rows != 3 || each != 202 {
		t.Errorf("got %d lines, and %d with --each", rows, each)
	}
	e.Run("rmguard", "undo", "--job", "--dry-run").Want(t, 0, "Would restore 200 files", "010/f199")
	e.Run("rmguard", "undo").Want(t, 0, "Restored 1 file")
	e.Run("rmguard", "undo", "--job", ops[200].ID).Want(t, 0, "Restored 199 files", "199 commands")
	e.Run("rmguard", "undo", "--job="+ops[5].ID).Want(t, 0, "nothing is left of its job")
	testenv.WantTree(t, e.Dir, before)
}

func TestUndoOfAJobOverwritesNothingAndCanBeRunAgain(t *testing.T) {
	e := newShow(t, watching).In("show/ts2")
	wantSilent(t, e.Sh("mv notes.txt n; rm n; rm -r chars"))
	e.Sh("echo newer > n; echo newest > notes.txt").Want(t, 0)
	conflict := e.Run("rmguard", "undo", "--job").Want(t, 1, "Restored only 2 files", "/n': something else")
	_, again, _ := strings.Cut(conflict.Stderr, "and run ")
	again, _, _ = strings.Cut(again, "\n")
	e.Sh("/bin/mv n n2; /bin/mv notes.txt n3; "+again).Want(t, 0, "2 commands")
	wantContent(t, e, "show/ts2/notes.txt", "the content of notes.txt")
	wantContent(t, e, "show/ts2/n2", "newer\n")
}

func TestUndoSinceTakesYourOwnOrAnyonesAtAPath(t *testing.T) {
	admin, ann, bob := newShare(t)
	wantSilent(t, ann.Run("rm", "show/ts2/notes.txt"))
	since := time.Now().Format(time.RFC3339Nano)
	wantSilent(t, ann.Run("rm", "show/ts2/chars/hero/rig.ma"))
	wantSilent(t, bob.Sh("rm show/ts2/chars/hero/skin.tx; rm -r show/ts2/shots"))
	admin.Run("rmguard", "undo", "--since", since).Want(t, 0, "nothing that matches")
	ann.Run("rmguard", "undo", "--since", since).Want(t, 0, "1 command", "rig.ma")
	ann.Run("rmguard", "undo", "--since", since, "--user", "60002", "show/ts2/shots/010").Want(t, 0, "1 command", "shots")
	ann.Run("rmguard", "undo", "--since", since, "show/ts2").Want(t, 0, "1 command", "60002", "skin.tx")
	ann.Run("rmguard", "undo", "--since", since, "show/ts2").Want(t, 0, "nothing that matches")
	wantGone(t, admin, "show/ts2/notes.txt")
}

func TestUndoRefusesWhatItCannotMean(t *testing.T) {
	e := newShow(t, watching)
	wantSilent(t, e.Sh("rm show/ts2/notes.txt"))
	for args, want := range map[string]string{
		"--since ''": "empty", "--job ''": "empty", "--job=": "empty", "--since soon": "no age or date", "--job --since 1h": "one of them",
		"--user 0": "goes with --since", "--job a b": "at most 1", "--job 261229-000000-aaaaaa": "no operation",
	} {
		e.Sh("rmguard undo "+args).Want(t, 2, want)
	}
	wantGone(t, e, "show/ts2/notes.txt")
}

// Whatever a script has done and whatever is in the way, a dry run changes nothing and says what the real one then does.
func TestADryRunForeseesTheUndo(t *testing.T) {
	type outcome struct {
		Restored  []string
		Files     int64
		Conflicts []struct{ Path string }
	}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			e, r := newShow(t, watching).In("show/ts2"), rand.New(rand.NewPCG(seed, 0))
			e.Sh("mkdir d e; for f in a b d/a d/b e/a; do echo $f > $f; done").Want(t, 0)
			before := testenv.Snapshot(t, e.Path("show/ts2"))
			name := func() string { return []string{"a", "b", "c", "d", "e", "f", "d/a", "d/b", "e/a", "f/a"}[r.IntN(10)] }
			script := "set +e; rm notes.txt"
			for range 8 {
				script += []string{"; rm -r " + name(), "; mv -T " + name() + " " + name(), "; mv " + name() + " " + name()}[r.IntN(3)]
			}
			e.Sh(script)
			if seed%2 == 1 {
				e.Sh("set +e; mkdir d; echo new >> " + name() + "; echo new >> " + name())
			}
			var results [2]outcome
			removed := testenv.Snapshot(t, e.Dir)
			for i, flag := range []string{"--dry-run", "--json"} {
				testenv.WantTree(t, e.Dir, removed)
				testenv.Must(t, json.Unmarshal([]byte(e.Run("rmguard", "undo", "--job", "--json", flag).Stdout), &results[i]))
			}
			if !reflect.DeepEqual(results[0], results[1]) {
				t.Errorf("after %s\nforeseen: %v\n    done: %v", script, results[0], results[1])
			}
			if seed%2 == 0 {
				testenv.WantTree(t, e.Path("show/ts2"), before)
			}
		})
	}
}

func TestAfterAFaultUndoOfAJobFinishesIt(t *testing.T) {
	atEachStep(t, func(t *testing.T, e, faulty *testenv.Env) {
		before := contents(testenv.Snapshot(t, e.Dir))
		wantSilent(t, e.Sh("cd show/ts2; mv notes.txt chars/hero/rig.ma; mv chars cast; rm -r cast"))
		id := operations(t, e)[2].ID
		faulty.Run("rmguard", "undo", "--job", id)
		e.Run("rmguard", "undo", "--job", id).Want(t, 0)
		if diff := testenv.Diff(before, contents(testenv.Snapshot(t, e.Dir))); diff != "" {
			t.Error(diff)
		}
	})
}

func TestUndoSinceLeavesAMoveThatItAskedFor(t *testing.T) {
	_, ann, bob := newShare(t)
	ann, bob = ann.In("show/ts2"), bob.In("show/ts2")
	wantSilent(t, bob.Sh("rm notes.txt; rm -r chars"))
	ann.Sh("umask 002; mkdir -p chars/hero; echo new | tee notes.txt chars/hero/rig.ma; rmguard undo --since 1h .").Want(t, 1, "Move aside")
	ann.Sh("mv notes.txt n; mv chars/hero/rig.ma r; rmguard undo --since 1h .").Want(t, 0, "made room")
	ann.Sh("cat n r notes.txt chars/hero/rig.ma").Want(t, 0, "new\nnew\nthe content of notes.txtthe content of chars")
}
