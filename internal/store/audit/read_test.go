package audit

import (
	"os"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/account"
)

func TestWhoRemovedThis(t *testing.T) {
	w := newTree(t)
	w.mkdir("shots", 0o755)
	testenv.Must(t, os.Symlink("chars/hero", w.path("dangling")))
	testenv.Must(t, os.Symlink(w.path("shots"), w.path("link")))
	testenv.Must(t, os.Symlink("loop", w.path("loop")))
	w.log(w.removal("chars", "chars"), w.removal("frame", "shots/0001.exr", "odd\xff\nname"))
	for path, ids := range map[string][]string{
		"":                     {"chars", "frame"},
		"..":                   {"chars", "frame"},
		"chars/":               {"chars"},
		"chars/hero/rig/v3.ma": {"chars"},
		"chars2":               nil,
		"shots":                {"frame"},
		"shots/0002.exr":       nil,
		"link/0001.exr":        {"frame"},
		"link/../chars":        {"chars"},
		"dangling/rig":         {"chars"},
		"odd\xff\nname":        {"frame"},
		"loop/x":               nil,
	} {
		w.wantAt(path, ids...)
	}
	t.Chdir(w.path("shots"))
	w.want(Query{Paths: []string{"0001.exr", "../chars/x"}}, "chars", "frame")
}

func TestMovesAreFollowedBothWays(t *testing.T) {
	w := newTree(t)
	for _, dir := range []string{"a", "b", "c"} {
		w.mkdir(dir, 0o755)
	}
	w.log(w.removal("older b", "b/x"), w.removal("early", "a/y"))
	refused := w.move("refused", "a", "c")
	refused.Outcome = Refused
	w.log(refused, w.move("move", "a", "b"), w.removal("late", "b/x"), w.removal("other", "b/z", "c/x"))
	w.wantAt("a/x", "refused", "move", "late")
	w.wantAt("b/y", "early", "refused", "move")
}

func TestATreeThatWasRenamedOrMountedElsewhere(t *testing.T) {
	w := newTree(t)
	w.log(w.removal("gone", "chars"))
	t.Setenv("HOME", "")
	testenv.Must(t, os.Rename(w.dir, w.dir+"-old"))
	w.wantAt("../show-old/chars/hero", "gone")
	w.wantAt("../show-old/sets")
}

func TestAWholeTreeIsFoundInAStoreAbove(t *testing.T) {
	w := newTree(t)
	t.Setenv("HOME", "")
	testenv.Must(t, Write(account.Self(), w.removal("tree", "ts2"), []string{w.path(".rmguard-12345")}))
	w.wantAt("ts2/chars/hero", "tree")
}

func TestADrillConcernsTheTreeAndNotEachFile(t *testing.T) {
	w := newTree(t)
	drill := w.removal("drill", "")
	drill.Outcome, drill.Targets[0].Kind = Verified, Verify
	w.log(drill)
	w.wantAt("", "drill")
	w.wantAt("chars")
}

func TestFilters(t *testing.T) {
	w := newTree(t)
	old, refused, undo := w.removal("old", "a"), w.removal("refused", "b"), w.removal("undo")
	old.Time = old.Time.AddDate(0, -2, 0)
	refused.Outcome, refused.Abnormal, refused.Invoker = Refused, true, &Person{"supervisor", 61002}
	undo.Outcome, undo.Operation = Undone, "old"
	w.log(refused, undo, old)
	hourAgo := time.Now().Add(-time.Hour)
	w.want(Query{Stores: []string{w.store, w.store}}, "old", "refused", "undo")
	w.want(Query{User: old.User}, "old", "refused", "undo")
	w.want(Query{User: "supervisor"}, "refused")
	w.want(Query{User: "61002"}, "refused")
	w.want(Query{Abnormal: true}, "refused")
	w.want(Query{Since: hourAgo}, "refused", "undo")
	w.want(Query{Outcomes: []Outcome{Done, Undone}}, "old", "undo")
	w.wantAt("a", "old", "undo")
	w.want(Query{Paths: []string{w.path("a")}, Since: hourAgo}, "undo")
}
