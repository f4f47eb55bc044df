// Package text shows names, sizes, times and errors to people, and reads the sizes, times and
// text files that they write.
//
// A file name is any bytes. Whatever comes from a user or a disk passes through
// Quote, Word or Safe before it reaches a terminal, and through Name before it
// reaches JSON, so that it can neither move the cursor nor forge a line.
package text

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"
)

// Quote returns name in quotes, as GNU rm and mv print it in a UTF-8 locale.
// Bash and zsh read the result back as the same bytes.
func Quote(name string) string { return quote(name, visible) }

// QuoteASCII is Quote for the C locale, where only ASCII is printable.
func QuoteASCII(name string) string {
	return quote(name, func(r rune) bool { return r < utf8.RuneSelf && visible(r) })
}

// Word is Quote for a name that needs it, and the name itself otherwise.
func Word(name string) string {
	needsQuotes := func(r rune) bool {
		return !visible(r) || strings.ContainsRune(shellSpecial+" '", r)
	}
	if name == "" || strings.ContainsFunc(name, needsQuotes) {
		return Quote(name)
	}
	return name
}

// Line joins words into a command line that is safe to show and to paste.
func Line(words []string) string { return strings.Join(mapEach(words, Word), " ") }

// Safe returns s without quotes, with each invisible character and invalid byte
// written as a backslash escape.
func Safe(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return !visible(r) }) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		if visible(r) {
			b.WriteString(s[:n])
		} else {
			escape(&b, s[:n], `\x%02x`)
		}
		s = s[n:]
	}
	return b.String()
}

// SafeLines is Safe for a message of several lines.
func SafeLines(message string) string {
	return strings.Join(mapEach(strings.Split(message, "\n"), Safe), "\n")
}

// Cause returns why err happened, without the call and path that Go adds. A
// system error reads as strerror has it: "Permission denied".
func Cause(err error) string {
	var errno syscall.Errno
	if !errors.As(err, &errno) {
		return Safe(err.Error())
	}
	s := errno.Error()
	return strings.ToUpper(s[:1]) + s[1:]
}

const shellSpecial = "!\"#$&()*;<>?[\\^`{|}~"

// visible excludes controls, line separators, direction marks and, through
// RuneError, invalid UTF-8.
func visible(r rune) bool { return r != utf8.RuneError && unicode.IsGraphic(r) }

func quote(name string, printable func(rune) bool) string {
	if strings.Contains(name, "'") && fitsDoubleQuotes(name, printable) {
		return `"` + name + `"`
	}
	var b strings.Builder
	b.WriteByte('\'')
	escaping := false
	for len(name) > 0 {
		r, n := utf8.DecodeRuneInString(name)
		switch {
		case !printable(r):
			if !escaping {
				b.WriteString(`'$'`)
			}
			escape(&b, name[:n], `\%03o`)
		case r == '\'':
			b.WriteString(`'\''`)
		case escaping:
			b.WriteString(`''` + name[:n])
		default:
			b.WriteString(name[:n])
		}
		escaping = !printable(r)
		name = name[n:]
	}
	b.WriteByte('\'')
	return b.String()
}

func fitsDoubleQuotes(name string, printable func(rune) bool) bool {
	if name[0] == '#' || name[0] == '~' {
		name = name[1:]
	}
	return !strings.ContainsFunc(name, func(r rune) bool {
		return !printable(r) || strings.ContainsRune(shellSpecial+"=", r)
	})
}

func escape(b *strings.Builder, raw, format string) {
	for i := range len(raw) {
		if k := strings.IndexByte("\a\b\t\n\v\f\r", raw[i]); k >= 0 {
			b.WriteString(`\` + "abtnvfr"[k:k+1])
		} else {
			fmt.Fprintf(b, format, raw[i])
		}
	}
}
