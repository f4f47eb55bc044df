// Package wrapper finds the command behind sudo, env, xargs and their like.
//
// It reads words and nothing else. What it cannot be sure of it reports in
// Call.Opaque; it never guesses where a command starts.
package wrapper

import (
	"cmp"
	"path"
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

func (r *reader) take() (string, bool) {
	if r.Start == len(r.words) {
		return "", false
	}
	r.Start++
	return r.words[r.Start-1], true
}

func (r *reader) read() {
	if r.name == "xargs" && !r.Input {
		r.Input, r.Xargs = true, r.Start
	}
	r.take()
	if r.elevates {
		r.User, r.ClearEnv = "root", true
	}
	user := r.User
	r.readOptions()
	if r.name == "runuser" && r.User == user {
		r.doubt("no -u")
	}
	for range r.operands {
		r.take()
	}
	for r.assigns && r.Start < len(r.words) && strings.Contains(r.words[r.Start], "=") {
		word, _ := r.take()
		r.Env = append(r.Env, word)
	}
	if r.Start < len(r.words) && strings.HasPrefix(r.words[r.Start], "-") {
		r.doubt(r.words[r.Start])
	}
}

func (r *reader) readOptions() {
	all := program.Grammar{Options: strings.Join(r.options[:], " ")}
	for r.Start < len(r.words) && strings.HasPrefix(r.words[r.Start], "-") {
		word, _ := r.take()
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
	options, next := all.Read(r.words, r.Start-1)
	for _, o := range options {
		if !o.Listed {
			r.doubt(word)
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
		r.doubt(word)
	}
}

func (r *reader) doubt(option string) {
	if r.Opaque == "" {
		r.Opaque = "what " + r.name + " does with " + strings.ReplaceAll(option, Unknown, "...") + " is not followed"
	}
}
