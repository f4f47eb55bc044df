package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/store/audit"
)

const watchOnly = "version: 1\nprotect:\n  - {path: $DIR/show/*, require: none}\n"

func logged(t *testing.T, e *testenv.Env, args ...string) []audit.Event {
	t.Helper()
	var events []audit.Event
	for line := range strings.Lines(e.Run("rmguard", append([]string{"log", "--json"}, args...)...).Want(t, 0).Stdout) {
		var event audit.Event
		testenv.Must(t, json.Unmarshal([]byte(line), &event))
		events = append(events, event)
	}
	return events
}

func wantOutcomes(t *testing.T, events []audit.Event, want string) {
	t.Helper()
	var got []string
	for _, e := range events {
		got = append(got, string(e.Outcome))
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("got %q, want %q: %+v", got, want, events)
	}
}

func TestLogHoldsEveryOutcome(t *testing.T) {
	e := testenv.New(t)
	e.Policy("version: 1\nprotect:\n  - path: $DIR/show\n")
	e.Write("show/chars/hero/rig.ma", "12345")
	e.Write("show/notes", "")
	e.Write("free", "")
	e.Run("rm", "free").Want(t, 0)
	e.Run("rmguard", "log").Want(t, 0, "no guarded command")

	e.Run("rm", "-r", "show/chars").Want(t, 1)
	e.Start("rm", "-r", "show/chars").Confirm("wrong").Wait().Want(t, 1)
	e.Start("rm", "-r", "show/chars").Confirm("chars").Wait().Want(t, 0)
	e.Run("rmguard", "undo").Want(t, 0)
	for _, args := range [][]string{nil, {"show/chars/hero/rig.ma"}, {"."}, {"--since", "1 hour"}} {
		wantOutcomes(t, logged(t, e, args...), "refused cancelled done undone")
	}
	wantOutcomes(t, logged(t, e, "show/notes"), "")
	wantOutcomes(t, logged(t, e, "--since", "2999-01-01"), "")
	done := logged(t, e, "--outcome", "done")[0]
	if done.Files != 1 || done.Bytes != 5 || int(done.UID) != os.Getuid() || string(done.Cwd) != e.Dir || len(done.Argv) != 3 {
		t.Errorf("got %+v", done)
	}
	e.Run("rmguard", "log", "show/chars/hero").Want(t, 0, done.ID, "rm -r show/chars", "1 file, 5 B", "policy.yaml:3")

	e.Run("rmguard", "log", "--outcome", "gone").Want(t, 2, "choose from done")
	e.Run("rmguard", "log", "--since", "3").Want(t, 2, "no age or date")
	e.Run("rmguard", "log", "").Want(t, 2, "empty")
	e.Policy("protect: [")
	e.Run("rmguard", "log", "show").Want(t, 0, done.ID, "policy cannot be read")
}

func TestLogOfWhatIsGoneWithNoHome(t *testing.T) {
	e := testenv.New(t)
	e.Policy(watchOnly)
	e.Unsetenv("HOME")
	e.Write("show/ts2/chars/\x1b[31m\xff", "")
	e.Write("show/ts2/notes", "")
	e.Sh("mv show/ts2/chars show/ts2/cast; rm show/ts2/cast/*").Want(t, 0)
	wantOutcomes(t, logged(t, e, "show/ts2/chars/\x1b[31m\xff"), "done done")
	if out := e.Run("rmguard", "log").Want(t, 0, `\033`).Stdout; strings.Contains(out, "\x1b") || !utf8.ValidString(out) {
		t.Errorf("unsafe for a terminal: %q", out)
	}
	e.Run("rm", "-r", "show/ts2").Want(t, 0)
	wantOutcomes(t, logged(t, e, "show/ts2/notes"), "done")
	wantOutcomes(t, logged(t, e), "done done done")
}

func TestLogBetweenColleagues(t *testing.T) {
	e := testenv.New(t)
	artist, colleague := e.AsUser(61001), e.AsUser(61002)
	for _, user := range []*testenv.Env{e, artist, colleague} {
		user.Policy(watchOnly)
	}
	e.Sh("mkdir -p show/ts2; chmod 777 show/ts2").Want(t, 0)
	artist.Sh("cd show/ts2; touch open; rm open; umask 077; mkdir mine; touch mine/secret; rm mine/secret").Want(t, 0)
	for _, reader := range []*testenv.Env{e, artist} {
		reader.Run("rmguard", "log", "--user", "61001").Want(t, 0, "rm open", "rm mine/secret")
	}
	colleague.Run("rmguard", "log").Want(t, 0, "rm open", "mine  (something inside)")
	colleague.Run("grep", "-rqs", "secret", "show").Want(t, 2)

	colleague.Sh(`cd show/ts2/.rmguard/log; sed 's/open/forged/g' *.61001.*[!e].jsonl >x.jsonl`).Want(t, 0)
	if out := e.Run("rmguard", "log").Want(t, 0, "in the name of uid 61001").Stdout; strings.Contains(out, "forged") {
		t.Errorf("believed:\n%s", out)
	}
}

func TestLogThroughABindMount(t *testing.T) {
	e := testenv.New(t)
	e.Policy(watchOnly)
	e.Unsetenv("HOME")
	e.Write("show/ts2/chars/a", "")
	e.Write("show/ts2/chars/b", "")
	e.Namespace(`mkdir view; mount --bind show/ts2/chars view; rm show/ts2/chars/a view/b
		rmguard log view/a | grep -c '^  command'; rmguard log show/ts2/chars/b | grep -c '^  command'`).Want(t, 0, "1\n1\n")
}

func TestLogAndBudgetOnAFullShareOrHome(t *testing.T) {
	for name, fill := range map[string]string{"share": "show/ts2", "home": "$HOME"} {
		t.Run(name, func(t *testing.T) {
			e := testenv.New(t)
			e.Policy("version: 1\nprotect:\n  - {path: $DIR/show/*, routine: {files: 2, per: 10m}}\n")
			e.Namespace(fmt.Sprintf(`mkdir -p show/ts2; mount -t tmpfs -o size=64k none %[1]s; touch show/ts2/1 show/ts2/2 show/ts2/3
				cat /dev/zero >%[1]s/filler 2>/dev/null || true
				rm show/ts2/1; rm show/ts2/2; rm show/ts2/3 || rmguard log --json | grep -o '"outcome":"[a-z]*"' | tr -d '\n'`, fill)).
				Want(t, 0, `"outcome":"done""outcome":"done""outcome":"refused"`)
		})
	}
}

func TestLogLeavesOutOtherTreesOfAStoreAbove(t *testing.T) {
	e := testenv.New(t)
	for _, tree := range []string{"ours", "theirs"} {
		e.Write(tree+"/file", "")
		e.Policy("version: 1\nprotect: [{path: $DIR/" + tree + ", require: none}]\n")
		e.Run("rm", "-r", tree).Want(t, 0)
	}
	wantOutcomes(t, logged(t, e), "done done") // both are the caller's own
	e.Setenv("HOME", e.Path("elsewhere"))
	e.Setenv("XDG_STATE_HOME", e.Path("elsewhere"))
	if events := logged(t, e); len(events) != 1 || events[0].Argv[2] != "theirs" {
		t.Errorf("got %+v", events)
	}
	wantOutcomes(t, logged(t, e, "ours"), "done")
}
