// Package wrapper finds the command behind sudo, env, xargs and their like.
//
// It reads words and nothing else. What it cannot be sure of it reports in
// Call.Opaque; it never guesses where a command starts.
package wrapper

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/shell/program"
)

// Unknown is what a caller passes for a word, or puts in one for a part, whose
// value it does not know. No real argument holds a NUL.
const Unknown = "\x00"

// A Call is what a list of words comes to once its wrappers are skipped.
type Call struct {
	// Start is the index of the command's name, or the number of words if no
	// command is run, as in `command -v rm` or a bare `env`.
	Start int
	// Wrappers are the base names of those skipped, outermost first.
	Wrappers []string
	// Opaque, if not empty, says why the command or its paths cannot be told
	// from the words. Start is then a best effort.
	Opaque string

	Dirs     []string // changes of directory, in order
	Env      []string // NAME=VALUE sets and NAME unsets, in order
	ClearEnv bool     // the inherited environment is dropped or filtered
	User     string   // whom the command runs as, if that changes
	Writes   []string // files that a wrapper itself overwrites
	// External reports that the command is run as a program, so that it cannot
	// be a builtin such as cd. Behind any wrapper it cannot be a function.
	External bool
	// Input reports that xargs supplies more arguments: in place of Replace, or
	// at the end if that is empty.
	Input     bool
	Replace   string
	Xargs     int  // the index of its name
	InputFile bool // it reads them from a file, and not from its standard input
	Delimited bool // it does not split them at blanks
}

// Skip reads the wrappers at the start of words. With none, Start is 0.
func Skip(words []string) Call {
	var c Call
	for c.Start < len(words) {
		name := path.Base(words[c.Start])
		g, ok := grammarOf(name)
		if !ok {
			break
		}
		c.Wrappers = append(c.Wrappers, name)
		c.External = c.External || !g.builtin
		r := reader{Call: &c, grammar: g, name: name, words: words}
		r.read()
	}
	return c
}

// A reader advances Call.Start past one wrapper.
type reader struct {
	*Call
	grammar
	name  string
	words []string
}

// next returns the word at Start, or "" at the end.
func (r *reader) next() string {
	if r.Start == len(r.words) {
		return ""
	}
	return r.words[r.Start]
}

func (r *reader) read() {
	if r.name == "xargs" && !r.Input {
		r.Input, r.Xargs = true, r.Start
	}
	r.Start++
	if r.elevates {
		r.User, r.ClearEnv = "root", true
	}
	user := r.User
	r.readOptions()
	if r.name == "runuser" && r.User == user {
		r.markOpaque("no -u")
	}
	r.Start = min(r.Start+r.operands, len(r.words))
	for ; r.assigns && strings.Contains(r.next(), "="); r.Start++ {
		r.Env = append(r.Env, r.next())
	}
	if strings.HasPrefix(r.next(), "-") {
		r.markOpaque(r.next())
	}
}

func (r *reader) readOptions() {
	all := program.Grammar{Options: strings.Fields(strings.Join(r.options[:], " "))}
	for word := r.next(); strings.HasPrefix(word, "-"); word = r.next() {
		r.Start++
		switch {
		case word == "--":
			return
		case word == "-" && r.name == "env":
			r.apply(clears, word, "")
		case r.name == "nice" && strings.Trim(word, "-+0123456789") == "":
		default:
			r.readOption(all, word)
		}
	}
}

// readOption reads the word that was just taken.
func (r *reader) readOption(all program.Grammar, word string) {
	options, next := all.Read(nil, r.words, r.Start-1)
	for _, o := range options {
		if !o.Listed {
			r.markOpaque(word)
			return
		}
		r.apply(r.effectOf(o), word, o.Value)
	}
	r.Start = max(r.Start, next)
}

func (r *reader) apply(e effect, word, value string) {
	switch e {
	case changesDir:
		r.Dirs = append(r.Dirs, value)
	case setsUser:
		r.User = value
	case setsEnv:
		r.Env = append(r.Env, value)
	case clears:
		r.Env, r.ClearEnv = nil, true
	case writes:
		r.Writes = append(r.Writes, value)
	case replaces:
		r.Replace = cmp.Or(value, "{}")
	case readsFile:
		r.InputFile = true
	case delimits:
		r.Delimited = true
	case runsNothing:
		r.Start = len(r.words)
	case obscures:
		r.markOpaque(word)
	}
}

func (r *reader) markOpaque(option string) {
	r.Opaque = cmp.Or(r.Opaque, "what "+r.name+" does with "+strings.ReplaceAll(option, Unknown, "...")+" is not followed")
}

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

// A Shell is a call of sh, bash or a relative.
type Shell struct {
	// Code is the index of the word that -c runs, or 0 without -c. The word
	// after it is $0, and the rest are $1 and on.
	Code int
	// Script is the index of the script's name, or 0. With neither Code nor
	// Script the shell reads its standard input.
	Script int
	// Options are the options but -c, one each: "-e", "+x", "-o pipefail", "--login".
	Options []string
}

// IsShell reports whether a command's name is that of a Bourne-like shell.
func IsShell(name string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"}, path.Base(name))
}

// ShellOf reads words as a call of a Bourne-like shell, if they are one.
func ShellOf(words []string) (s Shell, ok bool) {
	if len(words) == 0 || !IsShell(words[0]) {
		return s, false
	}
	i := 1
	for i < len(words) && strings.IndexAny(words[i], "-+") == 0 {
		if words[i] == "-" || words[i] == "--" {
			i++
			break
		}
		options, used := ShellOptions(words[i:])
		s.Options, i = append(s.Options, options...), i+used
	}
	isCode := func(option string) bool { return option[1:] == "c" }
	code := slices.ContainsFunc(s.Options, isCode)
	stdin := slices.Contains(s.Options, "-s") || slices.Contains(s.Options, "+s")
	s.Options = append([]string(nil), slices.DeleteFunc(s.Options, isCode)...)
	switch {
	case i == len(words):
	case code:
		s.Code = i
	case !stdin:
		s.Script = i
	}
	return s, true
}

// ShellOptions spells out the options in the first of words, as a shell and its set
// read them: "-euo" "pipefail" gives "-e", "-u" and "-o pipefail", and uses two words.
func ShellOptions(words []string) (options []string, used int) {
	word, used := words[0], 1
	add := func(option string, takesValue bool) {
		if takesValue && used < len(words) {
			option, used = option+" "+words[used], used+1
		}
		options = append(options, option)
	}
	if strings.HasPrefix(word, "--") {
		add(word, word == "--rcfile" || word == "--init-file")
		return options, used
	}
	for _, letter := range word[1:] {
		add(word[:1]+string(letter), letter == 'o' || letter == 'O')
	}
	return options, used
}

// Installed reports whether a command's name means the system's program of that
// name, rather than whatever someone has called so in a folder of their own.
func Installed(name string) bool {
	dir, _ := path.Split(name)
	return slices.Contains([]string{"", "/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/local/bin/"}, dir)
}
