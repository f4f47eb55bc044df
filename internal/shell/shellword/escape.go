package shellword

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Quoting lists the characters that a backslash protects in source text. Outside quotes it protects all.
type Quoting string

// The places where source text can stand.
const (
	Unquoted     Quoting = ""
	DoubleQuoted Quoting = "$`\"\\"
	HereDocument Quoting = "$`\\"
)

// CutBackslash cuts source text at its first backslash. The escaped character keeps a backslash that does not protect it.
func CutBackslash(s string, q Quoting) (plain, escaped, rest string) {
	plain, rest, _ = strings.Cut(s, `\`)
	_, width := utf8.DecodeRuneInString(rest)
	escaped, rest = s[len(plain):len(s)-len(rest)+width], rest[width:]
	if width > 0 && (q == Unquoted || strings.Contains(string(q), escaped[1:])) {
		escaped = escaped[1:]
	}
	return plain, escaped, rest
}

// Escapes names one of bash's sets of escapes such as \n. They differ in octal numbers, \c and quotes.
type Escapes int

// The sets of escapes.
const (
	DollarQuote  Escapes = iota // $'...'
	PrintfFormat                // the first argument of printf
	PrintfB                     // an argument for %b
	Echo                        // echo -e
)

// Unescaped is text whose escapes have been read.
type Unescaped struct {
	Text string
	// Stopped reports a \c, which ends all the output of echo or printf.
	Stopped bool
	// Unportable is the first escape whose meaning depends on the locale or the release of bash.
	Unportable string
}

// Unescape reads the escapes of s as bash does in a UTF-8 locale.
func Unescape(s string, set Escapes) (u Unescaped) {
	const letters, meanings = `abeEfnrtv\'"?`, "\a\b\x1b\x1b\f\n\r\t\v\\'\"?"
	isOutput := set == PrintfB || set == Echo
	var out []byte
	for !u.Stopped {
		plain, rest, _ := strings.Cut(s, `\`)
		if rest == "" {
			out = append(out, s...)
			break
		}
		out, s = append(out, plain...), rest[1:]
		c, n := rest[0], uint64(0)
		hex := s != "" && strings.IndexByte("0123456789abcdefABCDEF", s[0]) >= 0
		if strings.IndexByte("cuU", c) >= 0 || c == 'x' && !hex {
			u.Unportable = cmp.Or(u.Unportable, `\`+rest[:1])
		}
		switch i := strings.IndexByte(letters, c); {
		case isOutput && strings.IndexByte(`'"?`, c) >= 0:
			out = append(out, '\\', c)
		case i >= 0:
			out = append(out, meanings[i])
		case c == '0' && isOutput:
			n, s = cutNumber(rest, 8, 4)
			out = append(out, byte(n))
		case '0' <= c && c <= '7' && set != Echo:
			n, s = cutNumber(rest, 8, 3)
			out = append(out, byte(n))
		case c == 'x' && hex:
			n, s = cutNumber(s, 16, 2)
			out = append(out, byte(n))
		case c == 'u' && hex:
			n, s = cutNumber(s, 16, 4)
			out = utf8.AppendRune(out, rune(n))
		case c == 'U' && hex:
			n, s = cutNumber(s, 16, 8)
			out = utf8.AppendRune(out, rune(n))
		case c == 'c' && isOutput:
			u.Stopped = true
		case c == 'c' && set == DollarQuote && s != "":
			c, s = cutControl(s)
			out = append(out, c)
		default:
			out = append(out, '\\', c)
		}
	}
	u.Text = string(out)
	if set == DollarQuote {
		// An argument is a C string.
		u.Text, _, _ = strings.Cut(u.Text, "\x00")
	}
	return u
}

// cutNumber reads up to so many digits. There must be one.
func cutNumber(s string, base, digits int) (n uint64, rest string) {
	for digits = min(digits, len(s)); ; digits-- {
		if n, err := strconv.ParseUint(s[:digits], base, 32); err == nil {
			return n, s[digits:]
		}
	}
}

// cutControl reads the X of \cX.
func cutControl(s string) (c byte, rest string) {
	switch s[0] {
	case '?':
		return 0x7f, s[1:]
	case '\\':
		return 0x1c, strings.TrimPrefix(s[1:], `\`)
	}
	return s[0] & 0x1f, s[1:]
}
