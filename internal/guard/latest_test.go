package guard_test

import (
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestABareUndoDoesNotReachPastScratch(t *testing.T) {
	for _, line := range []string{"rm -r tmp", "rm tmp/junk", "mv tmp/more tmp/junk"} {
		t.Run(line, func(t *testing.T) {
			e := newShow(t, watching).In("show/ts2")
			wantSilent(t, e.Sh("touch tmp/more; mv chars cast; "+line))
			refusal := e.Run("rmguard", "undo").Want(t, 1, line, "scratch is not kept")
			wantGone(t, e, "show/ts2/chars")
			e.Sh("rm notes.txt; rm -f tmp/missing; rmguard undo").Want(t, 0, "Restored 1 file")
			e.Sh(advice(t, refusal, "instead")).Want(t, 0, "Restored 2 files")
		})
	}
}

func TestABareUndoAsksAboutAnOldCommand(t *testing.T) {
	e := newShow(t, inside, watching)
	remove := func(age time.Duration) {
		wantSilent(t, e.Sh(`rm show/ts2/notes.txt; sed -i 's/"time":"[^"]*"/"time":"`+time.Now().Add(-age).Format(time.RFC3339)+`"/' show/ts2/.rmguard/*/*/in/record.jsonl`))
	}
	answer := func(keys string) testenv.Result {
		p := e.Start("rmguard", "undo")
		p.Expect("Undo it? [y/N]")
		p.Send(keys)
		return p.Wait()
	}
	remove(11 * time.Minute)
	answer("\r").Want(t, 1, "rm show/ts2/notes.txt", "11 minutes ago", "nothing was undone")
	answer("\x03").Want(t, 130)
	wantGone(t, e, "show/ts2/notes.txt")
	answer("y\r").Want(t, 0, "Restored 1 file")

	remove(9 * time.Minute)
	e.Start("rmguard", "undo").Wait().Want(t, 0, "Restored 1 file")
	remove(time.Hour)
	e.Start("rmguard", "undo", operations(t, e)[0].ID).Wait().Want(t, 0, "Restored 1 file")
	remove(time.Hour)
	e.Run("rmguard", "undo").Want(t, 0, "Restored 1 file")
}

func TestMovingAConflictAsideLetsTheUndoFinish(t *testing.T) {
	for _, bare := range []bool{true, false} {
		for command, blocked := range map[string]string{"rm -r chars": "chars/hero/rig.ma", "mv notes.txt old.txt": "notes.txt"} {
			t.Run(command, func(t *testing.T) {
				e := newShow(t, watching).In("show/ts2")
				wantSilent(t, e.Sh(command))
				e.Write("show/ts2/"+blocked, "newer")
				again := advice(t, e.Run("rmguard", "undo").Want(t, 1), "in the way and run")
				if bare {
					again = "rmguard undo"
				}
				e.Sh("mv "+blocked+" aside; "+again).Want(t, 0, "Restored 1 file")
				wantContent(t, e, "show/ts2/"+blocked, "the content of "+blocked)
				wantContent(t, e, "show/ts2/aside", "newer")
			})
		}
	}
}

func TestAnUnrelatedMoveIsUndoneBeforeAnUnfinishedUndo(t *testing.T) {
	e := newShow(t, watching).In("show/ts2")
	e.Sh("rm -r chars; mkdir -p chars/hero; touch chars/hero/rig.ma chars/new; rmguard undo").Want(t, 1)
	e.Sh("mv chars/new chars/newer; rmguard undo").Want(t, 0, "mv chars/new")
}
