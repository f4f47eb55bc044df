package guard_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// knowsEveryOption is the script that stands in for coreutils 9.5 or later.
const knowsEveryOption = "exit 0"

// useMv puts a script behind the guard, which only asks it whether it knows an option.
func useMv(t *testing.T, e *testenv.Env, script string) {
	testenv.Must(t, os.Chmod(e.Write("newer/mv", "#!/bin/sh\n"+script+"\n"), 0o755))
	e.Setenv("PATH", e.Links+":"+e.Path("newer")+":/usr/bin:/bin")
}

func TestADeclinedOverwriteExitsAsTheInstalledMvWould(t *testing.T) {
	for standIn, want := range map[string]int{knowsEveryOption: 1, `[ "$1" != --no-copy ]`: 0} {
		t.Run(standIn, func(t *testing.T) {
			e := newShow(t, unattended)
			useMv(t, e, standIn)
			e.Sh("echo n | mv -i free/file show/ts2/notes.txt").Want(t, want, "overwrite")
			wantContent(t, e, "free/file", "free")
		})
	}
}

func TestAnExchangeIsUndone(t *testing.T) {
	e := newShow(t, unattended)
	useMv(t, e, knowsEveryOption)
	e.Write("free/file~", "an old backup")
	before := testenv.Snapshot(t, e.Dir)
	e.Run("mv", "--exchange", "-b", "show/ts2/notes.txt", "free/file").Want(t, 1, "cannot combine")
	e.Run("mv", "--update=none", "-b", "show/ts2/notes.txt", "free/missing").Want(t, 1, "cannot combine")
	e.Run("mv", "--exchange", "show/ts2/notes.txt", "free/missing").Want(t, 1, "cannot exchange")
	wantSilent(t, e.Run("mv", "--exchange", "show/ts2/notes.txt", "free/file"))
	wantContent(t, e, "show/ts2/notes.txt", "free")
	e.Run("rmguard", "undo").Want(t, 0)
	testenv.WantTree(t, e.Dir, before)
}

func TestAMoveOntoANameCountsTheSameEverywhere(t *testing.T) {
	const free, notes, rig = len("free"), len("the content of notes.txt"), len("the content of chars/hero/rig.ma")
	for line, want := range map[string]struct{ files, bytes int }{
		"mv free/file show/ts2/notes.txt":                  {1, notes},
		"mv -b free/file show/ts2/notes.txt":               {1, notes},
		"mv show/ts2/chars/hero/rig.ma show/ts2/notes.txt": {2, rig + notes},
		"mv --exchange free/file show/ts2/notes.txt":       {2, free + notes},
	} {
		t.Run(line, func(t *testing.T) {
			e := newShow(t)
			useMv(t, e, knowsEveryOption)
			e.Run("rmguard", "check", "--json", line).Want(t, 1, fmt.Sprintf(`"files": %d,`, want.files), fmt.Sprintf(`"bytes": %d,`, want.bytes))
			e.Sh(line).Want(t, 1)
			protect(e, unattended)
			wantSilent(t, e.Sh(line))
			for _, counted := range append(events(t, e), operations(t, e)...) {
				if counted.Files != int64(want.files) || counted.Bytes != int64(want.bytes) {
					t.Errorf("counted %+v, want %+v", counted, want)
				}
			}
		})
	}
}
