package wrapper

import (
	"strings"

	"github.com/rmguard/rmguard/internal/shell/program"
)

// An effect is what an option means for the wrapped command.
type effect int

const (
	harmless effect = iota
	changesDir
	setsUser
	setsEnv
	clears
	writes
	replaces
	readsFile
	delimits
	runsNothing
	obscures
	effects // how many there are
)

// A grammar describes one wrapper. Its options are listed by effect, as in a program.Grammar.
type grammar struct {
	options  [effects]string
	operands int  // words between the options and the command
	assigns  bool // NAME=VALUE words may come before the command
	builtin  bool // it can run the shell's builtins
	elevates bool // it runs the command as root unless told otherwise
}

func grammarOf(name string) (grammar, bool) {
	type options = [effects]string
	var g grammar
	switch name {
	case "sudo":
		g = grammar{assigns: true, elevates: true, options: options{
			harmless: "A B b E H k N n P S C: c: g: p: r: t: T: askpass bell background preserve-env:: set-home " +
				"reset-timestamp no-update non-interactive preserve-groups stdin close-from: group: prompt: role: type: command-timeout:",
			changesDir: "D: chdir:", setsUser: "u: user:",
			runsNothing: "K l V v remove-timestamp list validate",
			obscures:    "e i s h:: R: U: edit login shell host: chroot: other-user:",
		}}
	case "doas":
		g = grammar{elevates: true, options: options{harmless: "n a:", setsUser: "u:", runsNothing: "L C:", obscures: "s"}}
	case "runuser":
		// Only `runuser -u NAME command` is a wrapper; its other forms start a shell.
		g.options = options{harmless: "m p P g: G: preserve-environment pty group: supp-group:", setsUser: "u: user:", obscures: "l c: s: login command: shell:"}
	case "env":
		g = grammar{assigns: true, options: options{
			harmless:   "0 v a: null debug argv0: block-signal:: default-signal:: ignore-signal:: list-signal-handling",
			changesDir: "C: chdir:", setsEnv: "u: unset:", clears: "i ignore-environment", obscures: "P: S: split-string:",
		}}
	case "command":
		g = grammar{builtin: true, options: options{harmless: "p", runsNothing: "v V"}}
	case "builtin":
		g.builtin = true
	case "exec":
		g.options = options{harmless: "l a:", clears: "c"}
	case "nohup", "busybox", "unbuffer":
	case "chronic":
		g.options[harmless] = "e v"
	case "nice":
		g.options[harmless] = "n: adjustment:"
	case "ionice":
		g.options = options{harmless: "t c: n: ignore class: classdata:", runsNothing: "p: P: u: pid: pgid: uid:"}
	case "chrt":
		g = grammar{operands: 1, options: options{harmless: "b f i o r R v batch fifo idle other rr reset-on-fork verbose", runsNothing: "m p max pid"}}
	case "taskset":
		g = grammar{operands: 1, options: options{harmless: "a c all-tasks cpu-list", runsNothing: "p pid"}}
	case "timeout":
		g = grammar{operands: 1, options: options{harmless: "f p v k: s: foreground preserve-status verbose kill-after: signal:"}}
	case "flock":
		g = grammar{operands: 1, options: options{
			harmless: "e F n o s u x E: w: shared exclusive unlock nonblock nb close no-fork verbose timeout: wait: conflict-exit-code:",
		}}
	case "setsid":
		g.options[harmless] = "c f w ctty fork wait"
	case "stdbuf":
		g.options[harmless] = "e: i: o: error: input: output:"
	case "time":
		g.options = options{harmless: "a p q v f: append portability quiet verbose format:", writes: "o: output:"}
	case "xargs":
		g.options = options{
			harmless: "o p r t x E: e:: L: l:: n: P: R: S: s: open-tty interactive no-run-if-empty verbose exit show-limits " +
				"eof:: max-lines:: max-args: max-procs: max-chars: process-slot-var:",
			replaces: "I: J: i:: replace::", readsFile: "a: arg-file:", delimits: "0 d: null delimiter:",
		}
	default:
		return g, false
	}
	g.options[runsNothing] += " help version"
	return g, true
}

// effectOf returns the effect of an option that the grammar lists.
func (g grammar) effectOf(o program.Option) effect {
	for e, list := range g.options {
		for entry := range strings.FieldsSeq(list) {
			if strings.TrimRight(entry, ":") == strings.TrimLeft(o.Name, "-") {
				return effect(e)
			}
		}
	}
	return harmless
}
