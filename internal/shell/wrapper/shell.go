package wrapper

import (
	"path"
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
	i, code, stdin := 1, false, false
	withValue := func(option string) string {
		if i == len(words) {
			return option
		}
		i++
		return option + " " + words[i-1]
	}
	for i < len(words) && strings.IndexAny(words[i], "-+") == 0 {
		word := words[i]
		i++
		if word == "-" || word == "--" {
			break
		}
		if strings.HasPrefix(word, "--") {
			if word == "--rcfile" || word == "--init-file" {
				word = withValue(word)
			}
			s.Options = append(s.Options, word)
			continue
		}
		for _, letter := range word[1:] {
			option := word[:1] + string(letter)
			switch letter {
			case 'c':
				code = true
				continue
			case 's':
				stdin = true
			case 'o', 'O':
				option = withValue(option)
			}
			s.Options = append(s.Options, option)
		}
	}
	switch {
	case i == len(words):
	case code:
		s.Code = i
	case !stdin:
		s.Script = i
	}
	return s, true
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
