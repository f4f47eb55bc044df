package shellinit_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// inShow starts a shell in a show that holds the files 1 to 20, under a rule with these keys.
func inShow(t *testing.T, shell, keys string, hooked bool) (*testenv.Env, session) {
	e := testenv.New(t)
	e.Policy("version: 1\nprotect: [{path: $DIR/show/*, " + keys + "}]\n")
	for n := 1; n <= 20; n++ {
		e.Write(fmt.Sprint("show/ts2/", n), "frame")
	}
	writeHook(t, e, shell, e.Links)
	rc := map[bool]string{true: load(shell)}[hooked]
	return e, start(t, e.In("show/ts2"), shell, rc)
}

// loop returns the lines that run a command for each of the words, which it knows as $n.
func loop(shell, words, command string) string {
	switch shell {
	case "tcsh":
		return "foreach n ( " + words + " )\r" + command + "\rend"
	case "fish":
		return "for n in " + words + "; " + command + "; end"
	}
	return "for n in " + words + "; do " + command + "; done"
}

// jobsOf names the job of each logged command by a letter, in order of appearance.
func jobsOf(t *testing.T, e *testenv.Env) (letters string) {
	seen := map[string]string{}
	for line := range strings.Lines(e.Run("rmguard", "log", "--json").Want(t, 0).Stdout) {
		var event struct{ Job string }
		testenv.Must(t, json.Unmarshal([]byte(line), &event))
		if seen[event.Job] == "" {
			seen[event.Job] = string(rune('a' + len(seen)))
		}
		letters += seen[event.Job]
	}
	return letters
}

func TestALineOrAScriptIsOneJob(t *testing.T) {
	eachShell(t, func(t *testing.T, shell string) {
		for hooked, want := range map[bool]string{true: "aabbbccddee", false: "abcdeffgghi"} {
			e, s := inShow(t, shell, "require: none", hooked)
			s.run("rm 1; rm 2", loop(shell, "3 4 5", "rm $n"), "sh -c 'rm 6; rm 7; :'", "echo 8 9 | xargs -n1 rm", "sh -c 'rm 10; :' && rm 11")
			if got := jobsOf(t, e); got != want {
				t.Errorf("hooked %v: the jobs are %s, want %s", hooked, got, want)
			}
		}
	})
}

func TestAMarkNeverOutlivesItsLine(t *testing.T) {
	loseHook := map[string]string{
		"bash": "unset PROMPT_COMMAND", "zsh": "preexec_functions=()", "tcsh": "alias postcmd true", "fish": "functions -e __rmguard_preexec",
	}
	eachShell(t, func(t *testing.T, shell string) {
		for _, line := range []string{"env PS1=rea''dy'> ' sh -i", "exec env PS1=rea''dy'> ' sh -i", "exec " + shell, loseHook[shell]} {
			e, s := inShow(t, shell, "require: none", true)
			if line == "exec bash" {
				line += " --noprofile --rcfile ~/rc"
			}
			s.run("rm 1")
			s.Send("rm 2; " + line + "\r")
			s.Expect("to undo")
			s.Expect(ready)
			s.run("rm 3")
			s.run("rm 4")
			if got := jobsOf(t, e); got != "abcd" {
				t.Errorf("after %q the jobs are %s", line, got)
			}
			if strings.HasPrefix(line, "env") {
				s.run("exit")
			}
		}
	})
}

func TestALoopTakesTwoQuestionsAndTheNextLineIsAskedAgain(t *testing.T) {
	eachShell(t, func(t *testing.T, shell string) {
		e, s := inShow(t, shell, "", true)
		s.Send(loop(shell, "1 2 3 4 5 6", "mv $n f.$n") + "\r")
		s.Confirm("1").Allow("ts2").Expect(ready)
		s.Send("rm 7\r")
		s.Cancel().Expect(ready)
		out := s.Output()
		if strings.Count(out, "[y/N]") != 3 || strings.Count(out, "a: allow") != 1 || strings.Count(out, "to undo:") != 2 || !e.Exists("show/ts2/f.6") {
			t.Errorf("the session was:\n%s", out)
		}
	})
}

func TestOnlyWhatTheLineItselfMadeIsTemporary(t *testing.T) {
	eachShell(t, func(t *testing.T, shell string) {
		e, s := inShow(t, shell, "allow: [renames, temporary]", true)
		if out := s.run("touch t; sleep 0.05; rm t", loop(shell, "1 2", "touch t; sleep 0.05; rm t; mv $n f.$n")); strings.Contains(out, "undo") || e.Exists("show/ts2/t") {
			t.Errorf("harmless work printed:\n%s", out)
		}
		// Another program saves a file while the prompt waits.
		time.Sleep(50 * time.Millisecond)
		e.Write("show/ts2/render", "")
		time.Sleep(50 * time.Millisecond)
		s.Send("rm render\r")
		s.Cancel().Expect(ready)
	})
}
