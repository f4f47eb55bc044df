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

// A Grammar lists options, with spaces between them. As for getopt, one letter is a
// short option, ":" marks a value, and "::" a value that counts only when attached.
type Grammar struct {
	Options string
	Exact   bool // long options cannot be shortened
}

// grammarOf lists those options of a program that take a value, as far as callers need them.
func grammarOf(name string) (g Grammar) {
	switch name {
	case "rsync":
		g.Exact = true
		g.Options = "e: f: B: T: M: rsh: filter: exclude: include: exclude-from: include-from: files-from: rsync-path: log-file: " +
			"backup-dir: suffix: link-dest: compare-dest: copy-dest: temp-dir: partial-dir: bwlimit: chmod: chown: timeout: port: " +
			"password-file: max-size: min-size: max-delete: out-format:"
	case "git clean":
		g.Options = "e: exclude:"
	case "shred":
		g.Options = "n: s: iterations: size: random-source:"
	case "mv", "gmv", "cp", "ln":
		g.Options = "S: t: suffix: target-directory:"
	case "mkdir", "install":
		g.Options = "g: m: o:"
	case "mktemp":
		g.Options = "p: suffix: tmpdir::"
	case "basename":
		g.Options = "s:"
	case "ls":
		g.Options = "I:"
	case "date":
		g.Options = "d: I:: date:"
	case "grep", "egrep", "fgrep":
		g.Options = "A: B: C: f: m:"
	case "head", "tail", "shuf":
		g.Options = "c: n:"
	case "sort":
		g.Options = "k: t:"
	case "su":
		g.Options = "c: command:"
	case "ssh":
		g.Options = "B: b: c: D: E: e: F: I: i: J: L: l: m: O: o: p: Q: R: S: W: w:"
	case "sh":
		g.Options = "o: O:"
	case "read":
		g.Options = "a: d: i: n: N: p: t: u:"
	case "mapfile", "readarray":
		g.Options = "C: c: d: n: O: s: u:"
	}
	return g
}

// find returns the entry for an option. A long one may be any unambiguous prefix, as for getopt_long.
func (g Grammar) find(name string, long bool) (entry string) {
	matches := 0
	for candidate := range strings.FieldsSeq(g.Options) {
		switch full := strings.TrimRight(candidate, ":"); {
		case long != (len(full) > 1):
		case full == name:
			return candidate
		case !g.Exact && strings.HasPrefix(full, name):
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

// Read reads the long option or the cluster of short ones in words[i], and returns the index of the next word to read.
func (g Grammar) Read(words []string, i int) (options []Option, next int) {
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
	for n := 1; n < len(word); n++ {
		letter, rest := word[n:n+1], word[n+1:]
		if strings.Contains(word[1:n], letter) {
			continue // So a cluster of any length yields few options.
		}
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
			var options []Option
			options, next = g.Read(words, i)
			a.Options = append(a.Options, options...)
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
