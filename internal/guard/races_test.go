package guard_test

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestTwoJobsPublishAndRemoveOneName(t *testing.T) {
	for name, source := range map[string]string{"from the tree": "t", "from scratch": "tmp/t"} {
		t.Run(name, func(t *testing.T) {
			e := newShow(t, inside, watching).In("show/ts2")
			wantSilent(t, e.Sh(`job() { for i in $(seq 40); do echo version $1.$i > `+source+`$1; mv -f `+source+`$1 latest; rm -f latest; done; }
job 1 & job 2; wait $!`))
			e.Sh("grep -rh ^version . | sort -u | wc -l").Want(t, 0, "80\n")
		})
	}
}

// changedAtEachStep runs a command once for each of its file-system calls, and puts a new file at path just before that call.
func changedAtEachStep(t *testing.T, keys, command, path string, check func(e *testenv.Env, r testenv.Result)) {
	t.Parallel()
	for step, reached := int64(1), true; reached && !t.Failed(); step += 2 {
		e := makeShow(t, keys)
		var calls atomic.Int64
		r := e.In("show/ts2").WithFaults(func(c testenv.Call) testenv.Fault {
			// Between a file's second name and the rename onto it, only rmguard's own commands are kept out.
			if !strings.HasPrefix(c.Name, "rename") && calls.Add(1) == step {
				_ = os.Rename(e.Write("free/newer", "newer"), e.Path("show/ts2/"+path))
			}
			return testenv.Proceed
		}).Run(strings.Fields(command)[0], strings.Fields(command)[1:]...)
		if reached = calls.Load() >= step; reached {
			check(e, r)
		}
	}
}

func TestWhatArrivesUnseenIsJudgedAgain(t *testing.T) {
	for command, path := range map[string]string{"rm -f missing tmp/junk": "missing", "mv tmp/junk vacant": "vacant"} {
		t.Run(command, func(t *testing.T) {
			changedAtEachStep(t, "require: confirm", command, path, func(e *testenv.Env, _ testenv.Result) {
				wantContent(t, e, "show/ts2/"+path, "newer")
			})
		})
	}
}

func TestACommandThatIsJudgedAgainStaysOneOperationAndPaysOnce(t *testing.T) {
	changedAtEachStep(t, "routine: {files: 3}", "rm -r chars notes.txt", "notes.txt", func(e *testenv.Env, r testenv.Result) {
		wantSilent(t, r)
		if log := events(t, e); len(log) != 1 || log[0].Files != 3 || len(operations(t, e)) != 1 {
			t.Errorf("logged %+v", log)
		}
	})
}

func TestCtrlCStopsTheLoopAroundTheCommand(t *testing.T) {
	for _, shell := range []string{"bash", "sh", "zsh"} {
		for _, command := range []string{"rm show/ts2/notes.txt", "rmguard mv show/ts2/notes.txt free", "rmguard trash purge --all"} {
			t.Run(shell+" "+command, func(t *testing.T) {
				testenv.Need(t, shell)
				e := newShow(t, unattended)
				wantSilent(t, e.Run("rm", "-r", "show/ts2/chars"))
				protect(e)
				p := e.Start(shell, "-c", "for i in 1 2; do "+command+"; touch went-on; done; true")
				p.Expect("[y/N]")
				time.Sleep(400 * time.Millisecond)
				p.Send("\x03")
				p.Wait().Want(t, 130)
				wantGone(t, e, "went-on")
			})
		}
	}
}

func TestCtrlCStopsALoopTypedAtAShell(t *testing.T) {
	testenv.Need(t, "bash")
	e := newShow(t)
	p := e.Start("bash", "--norc", "-i")
	p.Send("for i in 1 2; do rm show/ts2/notes.txt; touch went-on; done\r")
	p.Expect("[y/N]")
	time.Sleep(400 * time.Millisecond)
	p.Send("\x03")
	p.Expect("nothing was touched")
	p.Send("exit $((100 + $?))\r")
	p.Wait().Want(t, 230)
	wantGone(t, e, "went-on")
}

func TestTheDocumentedAddressSpaceIsEnough(t *testing.T) {
	if testenv.Race() {
		t.Skip("the race detector needs terabytes")
	}
	page, err := os.ReadFile(testenv.ModuleRoot(t) + "/docs/trash.md")
	testenv.Must(t, err)
	_, rest, _ := strings.Cut(string(page), "`ulimit -v` must be at least ")
	documented, _, _ := strings.Cut(strings.ReplaceAll(rest, ",", ""), " ")
	e := newShow(t, watching)
	for more := range 8 {
		e.Sh(fmt.Sprintf("ulimit -v $((%s + %d)); touch f; rm f; rm -r show/ts2/chars; rmguard undo", documented, more*100_000)).Want(t, 0)
	}
}
