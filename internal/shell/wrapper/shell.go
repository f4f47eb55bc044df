package wrapper

import (
	"path"
	"slices"
	"strings"
)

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

// ShellOf reads words as a call of a Bourne-like shell, if they are one.
func ShellOf(words []string) (s Shell, ok bool) {
	if len(words) == 0 {
		return s, false
	}
	switch path.Base(words[0]) {
	case "sh", "bash", "dash", "ash", "ksh", "mksh", "zsh":
	default:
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
	switch dir, _ := path.Split(name); dir {
	case "", "/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/local/bin/":
		return true
	}
	return false
}
