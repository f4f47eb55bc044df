// Package program knows how standard programs read their arguments, and what they destroy.
//
// It reads words and nothing else, and answers with indexes into them, so that a
// caller may keep more about a word than its text. The full grammars of rm and
// mv, with their usage errors, are public, in parse/argv.
package program

import (
	"slices"
	"strings"
)

// A Grammar lists options. As for getopt, one letter is a short option,
// ":" marks a value, and "::" a value that counts only when attached.
type Grammar struct {
	Options []string
	Exact   bool // long options cannot be shortened
}

// valueOptions lists those options of some programs that take a value, as far as callers need them.
var valueOptions = []struct {
	programs []string
	options  string
}{
	{[]string{"rsync"}, "e: f: B: T: M: rsh: filter: exclude: include: exclude-from: include-from: files-from: rsync-path: log-file: " +
		"backup-dir: suffix: link-dest: compare-dest: copy-dest: temp-dir: partial-dir: bwlimit: chmod: chown: timeout: port: " +
		"password-file: max-size: min-size: max-delete: out-format:"},
	{[]string{"git clean"}, "e: exclude:"},
	{[]string{"shred"}, "n: s: iterations: size: random-source:"},
	{[]string{"mv", "gmv", "ln"}, "S: t: suffix: target-directory:"},
	{[]string{"mkdir", "install"}, "g: m: o:"},
	{[]string{"mktemp"}, "p: suffix: tmpdir::"},
	{[]string{"basename"}, "s:"},
	{[]string{"ls"}, "I:"},
	{[]string{"date"}, "d: I:: date:"},
	{[]string{"grep", "egrep", "fgrep"}, "A: B: C: f: m:"},
	{[]string{"head", "tail", "shuf"}, "c: n:"},
	{[]string{"sort"}, "k: t:"},
	{[]string{"su"}, "c: G: g: s: command:"},
	{[]string{"ssh"}, "B: b: c: D: E: e: F: I: i: J: L: l: m: O: o: p: Q: R: S: W: w:"},
	{[]string{"sh"}, "o: O:"},
	{[]string{"read"}, "a: d: i: n: N: p: t: u:"},
	{[]string{"mapfile", "readarray"}, "C: c: d: n: O: s: u:"},
}

func grammarOf(name string) Grammar {
	for _, row := range valueOptions {
		if slices.Contains(row.programs, name) {
			return Grammar{Options: strings.Fields(row.options), Exact: name == "rsync"}
		}
	}
	return Grammar{}
}

// find returns the entry for an option. A long one may be any unambiguous prefix, as for getopt_long.
func (g Grammar) find(name string, long bool) (entry string) {
	matches := 0
	for _, candidate := range g.Options {
		if !strings.HasPrefix(candidate, name) {
			continue
		}
		switch full := strings.TrimRight(candidate, ":"); {
		case long != (len(full) > 1):
		case full == name:
			return candidate
		case !g.Exact:
			entry, matches = candidate, matches+1
		}
	}
	if matches > 1 {
		return ""
	}
	return entry
}

// An Option is one option as given.
type Option struct {
	Name   string // with its dashes, and in full if it is listed
	Listed bool   // the grammar has it; if not, it is taken to have no value

	HasValue   bool
	Value      string
	ValueIndex int // of the word that ends in Value
}

// IsOption reports whether a word looks like an option.
func IsOption(word string) bool { return len(word) > 1 && word[0] == '-' }

// Read appends the long option or the cluster of short ones in words[i], and returns the index of the next word.
func (g Grammar) Read(options []Option, words []string, i int) (_ []Option, next int) {
	word := words[i]
	withValue := func(o Option, entry string) ([]Option, int) {
		if !o.HasValue && strings.Count(entry, ":") == 1 && i+1 < len(words) {
			i++
			o.Value, o.HasValue = words[i], true
		}
		o.ValueIndex = i
		return append(options, o), i + 1
	}
	if long, ok := strings.CutPrefix(word, "--"); ok {
		name, value, attached := strings.Cut(long, "=")
		entry := g.find(name, true)
		if entry != "" {
			name = strings.TrimRight(entry, ":")
		}
		return withValue(Option{Name: "--" + name, Listed: entry != "", Value: value, HasValue: attached}, entry)
	}
	var seen [256]bool // so that a cluster of any length yields few options
	for n := 1; n < len(word); n++ {
		if seen[word[n]] {
			continue
		}
		seen[word[n]] = true
		letter, rest := word[n:n+1], word[n+1:]
		entry := g.find(letter, false)
		o := Option{Name: "-" + letter, Listed: entry != ""}
		if strings.HasSuffix(entry, ":") {
			o.Value, o.HasValue = rest, rest != ""
			return withValue(o, entry)
		}
		options = append(options, o)
	}
	return options, i + 1
}

// Args are a program's arguments, sorted into options and operands.
type Args struct {
	Options  []Option
	Operands []int
}

// Parse reads the arguments of the named program as GNU's programs do: options may follow operands, up to a "--".
func Parse(name string, words []string) (a Args) {
	g, ended := grammarOf(name), false
	for i, next := 0, 0; i < len(words); i = next {
		next = i + 1
		switch {
		case ended || !IsOption(words[i]):
			a.Operands = append(a.Operands, i)
		case words[i] == "--":
			ended = true
		default:
			a.Options, next = g.Read(a.Options, words, i)
		}
	}
	return a
}

// Find returns the first option that has one of the names.
func (a Args) Find(names ...string) (Option, bool) {
	for _, o := range a.Options {
		if slices.Contains(names, o.Name) {
			return o, true
		}
	}
	return Option{}, false
}

// Has reports whether one of the options is given.
func (a Args) Has(names ...string) bool {
	_, ok := a.Find(names...)
	return ok
}

// Destroyer returns the usual name of a program that can destroy files, or "" for any other.
func Destroyer(name string) string {
	switch name {
	case "rm", "mv", "shred", "unlink", "find", "rsync", "git":
		return name
	case "grm", "gmv", "gfind": // GNU's, on a system that has its own
		return name[1:]
	}
	return ""
}

// Rsync is a call of rsync that copies something.
type Rsync struct {
	Sources        []int
	Destination    int
	Deletes        bool // it removes from the destination what the sources lack
	RemovesSources bool
}

// ParseRsync reads rsync's arguments. It reports false for a call that changes nothing.
func ParseRsync(words []string) (Rsync, bool) {
	args := Parse("rsync", words)
	last := len(args.Operands) - 1
	if last < 1 || args.Has("-n", "--dry-run", "--list-only") {
		return Rsync{}, false
	}
	deletes := slices.ContainsFunc(args.Options, func(o Option) bool { return o.Name == "--del" || strings.HasPrefix(o.Name, "--delete") })
	return Rsync{args.Operands[:last], args.Operands[last], deletes, args.Has("--remove-source-files")}, true
}

// Git is a call of git.
type Git struct {
	Dirs       []int // the values of -C, in order
	Subcommand int   // the number of words if there is none
	// Cleans reports a git clean that asks nothing. It works on Paths, or on the working directory if there are none.
	Cleans bool
	Paths  []int
}

// ParseGit reads git's arguments.
func ParseGit(words []string) (g Git) {
	for ; g.Subcommand < len(words)-1 && strings.HasPrefix(words[g.Subcommand], "-"); g.Subcommand++ {
		switch words[g.Subcommand] {
		case "-C":
			g.Subcommand++
			g.Dirs = append(g.Dirs, g.Subcommand)
		case "-c":
			g.Subcommand++
		}
	}
	if g.Subcommand < len(words) && words[g.Subcommand] == "clean" {
		args := Parse("git clean", words[g.Subcommand+1:])
		g.Cleans = !args.Has("-n", "-i", "--dry-run", "--interactive")
		for _, i := range args.Operands {
			g.Paths = append(g.Paths, g.Subcommand+1+i)
		}
	}
	return g
}
