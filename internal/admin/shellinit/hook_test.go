package shellinit_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// spy returns an Env whose rm, mv and `other` delete nothing, and print what they were handed.
func spy(t *testing.T, shell string) *testenv.Env {
	e := testenv.New(t)
	for _, name := range []string{"rm", "mv", "other"} {
		script := e.Write(e.Base+"/spy/"+name, "#!/bin/sh\necho \"<"+name+" got ${RMGUARD_TYPED#\"$PPID \"}>\"\n")
		testenv.Must(t, os.Chmod(script, 0o755))
	}
	writeHook(t, e, shell, e.Base+"/spy")
	return e
}

func TestOnlyRmAndMvLinesAreHandedOver(t *testing.T) {
	eachShell(t, func(t *testing.T, shell string) {
		e := spy(t, shell)
		e.Write("a", "")
		s := start(t, e, shell, alias(shell, "other")+load(shell)+load(shell)+"other\n")
		s.want(s.run(`rm -r * "b  c"`), `<rm got  rm -r * "b  c">`)
		s.want(s.run("true && nice mv a b"), "mv a b>")
		if shell != "tcsh" { // where an unset variable is an error
			s.want(s.run("rm ./$NOPE/$HOME"), "<rm got NOPE, rm ./$NOPE/$HOME>")
			s.want(s.run("true secret; rm a; true secret"), "<rm got  rm a>")
		}
		for _, line := range []string{"other", "other rm a", "other 'a; mv a b' | cat", "sh -c other"} {
			if shell != "tcsh" || !strings.Contains(line, ";") {
				s.want(s.run("rm a", line), "<other got >")
			}
		}
		s.want(s.run("rm "+strings.Repeat("a", 2000)+" \\", strings.Repeat("b", 2500)), "<rm got >")
	})
}

func TestTypedTextIsNeverRun(t *testing.T) {
	eachShell(t, func(t *testing.T, shell string) {
		e := spy(t, shell)
		s := start(t, e, shell, load(shell))
		hostile := "false && rm '`touch a`' \"`touch b`\" '$(touch c)' '$x[$(touch d)]' '${x[`touch e`]}' '(touch f)' '; touch g' '\"; touch h; \"' > i"
		for _, setUp := range []string{"true", alias(shell, "rm")} {
			s.run(setUp, hostile, `false && rm "a\`, `touch j"`)
			s.want(s.run("rm x"), "<rm got  rm x>")
		}
		testenv.WantTree(t, e.Dir, testenv.Snapshot(t, testenv.New(t).Dir))
	})
}

func TestOtherHooksAndStatusAreKept(t *testing.T) {
	older := map[string]string{
		"bash": `set -u; trap 'echo "older'\''s $?" "$_" >&2' DEBUG; PS0='zero '; PROMPT_COMMAND='echo "prompt $?";'`,
		"zsh":  `set -u; preexec() { echo "older's $?"; }; mine() { echo "prompt $?"; }; precmd_functions=(mine)`,
		"tcsh": `set edit; alias rm 'rm -i'; alias postcmd 'echo "older'\''s $status" \!#:0:q'; alias precmd 'echo "prompt $status"'`,
		"fish": `function a --on-event fish_preexec; echo "older's $status"; end; function b --on-event fish_postexec; echo "prompt $status"; end`,
	}
	eachShell(t, func(t *testing.T, shell string) {
		report := `echo "status"=` + map[string]string{"bash": "$? $_", "zsh": "$? $_", "tcsh": "$status $_:q", "fish": "$status"}[shell]
		// The same lines must give the same output with and without the hook.
		transcript := func(hook string) []string {
			s := start(t, spy(t, shell), shell, older[shell]+"\n"+hook+"true\n")
			out := s.run("sh -c 'exit 7' last", report, "false rm x", report)
			if hook != "" {
				s.want(s.run("rm x"), "<rm got  rm x>")
			}
			return regexp.MustCompile(`older's \d+|prompt \d+|zero |status=.*`).FindAllString(out, -1)
		}
		want, got := strings.Join(transcript(""), "|"), strings.Join(transcript("source ~/hook\n"+load(shell)), "|")
		if got != want || !strings.Contains(want, "status=7") || !strings.Contains(want, "older's") || shell != "fish" && !strings.Contains(want, "last") {
			t.Errorf(" got %s\nwant %s", got, want)
		}
	})
}

// preexec acts as bash-preexec does: it takes the DEBUG trap at the first prompt,
// and calls a hook for the first command after its own last prompt command.
const preexec = `
bp_trap() { [[ -t 1 && $bp_armed ]] || return 0; bp_armed=; echo "preexec: $BASH_COMMAND"; }
bp_arm() { bp_armed=1; }
bp_install() { trap 'bp_trap "$_"' DEBUG; PROMPT_COMMAND=${PROMPT_COMMAND/bp_install/bp_arm}; bp_arm; }
PROMPT_COMMAND=$'trap -p DEBUG >/dev/null\nbp_install'
`

func TestBashSetUps(t *testing.T) {
	testenv.Need(t, "bash")
	hook := "source ~/hook\n"
	for name, c := range map[string]struct{ rc, also string }{
		"preexec before":         {preexec + hook, "preexec: rm a"},
		"preexec after":          {hook + preexec, "preexec: rm a"},
		"PROMPT_COMMAND later":   {hook + "PROMPT_COMMAND='echo mine'", "mine"},
		"DEBUG trap later":       {hook + "trap 'echo mine' DEBUG", "mine"},
		"extdebug and functrace": {"shopt -s extdebug; set -T; false\n" + hook, ""},
		"errexit and ERR trap":   {"set -eu; trap 'exit' ERR\n" + hook, ""},
		"no history":             {"HISTCONTROL=ignorespace HISTIGNORE='rm*'; set +o history\n" + hook, ""},
		"alias":                  {"alias rm='rm -i'\n" + hook, ""},
		"posix":                  {"set -o posix\n" + hook, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, spy(t, "bash"), "bash", c.rc+"\n")
			s.want(s.run("rm a"), "<rm got  rm a>", c.also)
			if c.also != "mine" {
				s.want(s.run("true | false last && :", `echo "${PIPESTATUS[*]} $?"`, "true last", `echo "[$_]"`), "0 1 1", "[last]")
			}
			s.want(s.run("false && :", " rm b; other", "rm c", "(other; :)"), "<rm got  rm b>\n")
			out := s.run("source ~/rc", "rm d", "(other; :)")
			if s.want(out, "<other got >"); strings.Contains(s.Output(), "other got  rm") || strings.Contains(s.Output(), "preexec: eval") {
				t.Errorf("the hook leaked:\n%s", s.Output())
			}
		})
	}
}

func TestUnrelatedCommandsStartNoProcess(t *testing.T) {
	testenv.Need(t, "strace")
	eachShell(t, func(t *testing.T, shell string) {
		forks := func(hook string, lines int) int {
			e := spy(t, shell)
			s := start(t, e, shell, hook)
			log := e.Base + "/strace"
			s.Send("exec strace -o " + log + " -e trace=fork,vfork,clone,clone3 " + strings.Join(s.Cmd.Args, " ") + "\r")
			s.run(strings.Repeat("cd .\recho rm x\r", lines))
			data, err := os.ReadFile(log)
			testenv.Must(t, err)
			return strings.Count(string(data), "exit_signal=SIGCHLD") + strings.Count(string(data), "|SIGCHLD") + strings.Count(string(data), "fork(")
		}
		if few, many := forks(load(shell), 1), forks(load(shell), 6); few == 0 || many != few {
			t.Errorf("%d processes for 2 lines and %d for 12", few, many)
		}
	})
}
