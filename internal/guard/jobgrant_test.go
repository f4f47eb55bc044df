package guard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

const offer = "a: allow the rest of this job in "

// newFrames returns an ordinary user in a show with the files 1 to 9 in each of these folders.
func newFrames(t *testing.T, keys ...string) *testenv.Env {
	e := newShow(t, keys...)
	for _, dir := range []string{"seq/a", "seq/a/deep", "seq/b", "seq/c", "seq/d"} {
		for n := 1; n <= 9; n++ {
			e.Write(fmt.Sprintf("show/ts2/%s/%d", dir, n), "frame")
		}
	}
	return e.Unprivileged().In("show/ts2/seq")
}

func wantQuestions(t *testing.T, r testenv.Result, want int) {
	t.Helper()
	if got := strings.Count(r.Stdout, "[y/N]"); got != want {
		t.Errorf("%d questions, want %d:\n%s", got, want, r.Stdout)
	}
}

func TestOneAnswerCoversTheRestOfAJobInAFolder(t *testing.T) {
	e := newFrames(t)
	before := testenv.Snapshot(t, e.Dir)
	p := e.Start("sh", "-ec", "for n in 1 2 3 4; do rm a/$n; done; mv a/5 a/6; rm -r a/deep; setsid -w sh -c 'rm a/7 || true'; rm a/8 b/1")
	if p.Confirm("1"); strings.Contains(p.Output(), offer) {
		t.Error("the first question has the offer")
	}
	p.Expect(offer + e.Path("show/ts2/seq/a") + "\nContinue? ")
	p.Allow("a").Expect("refused") // the other session is another job
	p.Cancel()
	wantQuestions(t, p.Wait().Want(t, 1, "anything in "+e.Path("show/ts2/seq/a"), "17 files", "deep/", "idle for 10 minutes"), 3)
	logged := events(t, e)
	if len(logged) != 8 || fmt.Sprint(logged[2].Allowed) != "[job]" || logged[0].Job != logged[7].Job || logged[0].Job == logged[6].Job {
		t.Errorf("logged %+v", logged)
	}
	e.Sh("for i in 1 2 3 4 5 6; do rmguard undo; done").Want(t, 0)
	testenv.WantTree(t, e.Dir, before)
}

func TestWhatAGrantDoesNotCover(t *testing.T) {
	for name, then := range map[string]string{
		"the folder itself": "rm -r a",
		"a link out of it":  "ln -s ../b a/link; rm a/link/1",
		"ten minutes later": `sed -i 's/"used":"20[0-9]*/"used":"2001/' ~/.local/state/rmguard/jobs/*; rm a/3`,
		"no trash":          "echo '    keep: 0' | cat $RMGUARD_POLICY - > ~/p; RMGUARD_POLICY=~/p rm a/3",
	} {
		t.Run(name, func(t *testing.T) {
			p := newFrames(t).Start("sh", "-ec", "rm a/1; rm a/2; "+then).Confirm("1").Allow("a")
			wantQuestions(t, p.Cancel().Wait().Want(t, 1, "cancelled"), 3)
		})
	}
}

func TestEmptyingAShowUnderAGrantShowsTheWayBack(t *testing.T) {
	e := newFrames(t).In("show/ts2")
	e.Sh("touch 1 2").Want(t, 0)
	p := e.Start("sh", "-ec", "rm 1; rm 2; echo sweeping; rm -rf *").Confirm("1").Allow("ts2")
	p.Expect("sweeping")
	p.Expect("to undo: rmguard undo")
	p.Wait().Want(t, 0)
}

func TestTheOfferTakesTheFoldersNameAndNoOther(t *testing.T) {
	e := newFrames(t)
	p := e.Start("sh", "-c", "rm a/1; rm a/2; rm a/3; rm a/4")
	p.Expect("[y/N]")
	p.Send("a\r") // not yet offered
	p.Allow("2").Cancel().Cancel().Wait().Want(t, 1, "did not match")
	if len(operations(t, e)) > 0 {
		t.Error("something was removed")
	}
}

func TestAJobThatGoesFromFolderToFolderIsOfferedThemAll(t *testing.T) {
	p := newFrames(t).Start("sh", "-ec", "for d in a b c d; do rm $d/1; done").Confirm("1").Confirm("1").Allow("seq")
	wantQuestions(t, p.Wait().Want(t, 0), 3)
}

func TestParallelCommandsShareOneAnswer(t *testing.T) {
	e := newFrames(t)
	p := e.Start("sh", "-ec", "rm b/1; seq 2 9 | xargs -P8 -I{} rm b/{}").Confirm("1").Allow("b")
	wantQuestions(t, p.Wait().Want(t, 0), 2)
}

func TestAGrantWorksWithoutAHomeAndOnAFullScreen(t *testing.T) {
	e := newFrames(t, "routine: {files: 1, per: 1h}")
	e.Setenv("HOME", "/nonexistent")
	e.Setenv("TERM", "xterm-256color")
	p := e.Start("sh", "-ec", "for n in 1 2 3 4 5; do rm a/$n; done")
	p.Expect("browse")
	p.Send("y")
	p.Expect("to confirm")
	p.Send("2\r")
	p.Expect("allow the rest of this job")
	p.Send("a")
	p.Expect(`"a" to confirm`)
	p.Send("a\r")
	p.Wait().Want(t, 0, "anything in")
	if got := events(t, e); len(got) != 5 || got[4].Abnormal {
		t.Errorf("logged %+v", got)
	}
}
