package shellword

import (
	"strconv"
	"strings"
)

// unescape reads the inside of $'...'.
func (x *Expander) unescape(s string) string {
	if x.Plain {
		x.unsupported("$'...' under sh")
	}
	var out []byte
	for {
		plain, rest, _ := strings.Cut(s, `\`)
		out = append(out, plain...)
		if rest == "" {
			break
		}
		s = rest[1:]
		switch c := rest[0]; {
		case strings.IndexByte(`abeEfnrtv\'"?`, c) >= 0:
			out = append(out, "\a\b\x1b\x1b\f\n\r\t\v\\'\"?"[strings.IndexByte(`abeEfnrtv\'"?`, c)])
		case '0' <= c && c <= '7':
			out, s = appendNumber(out, rest, 8, 3)
		case c == 'x' && s != "" && strings.IndexByte("0123456789abcdefABCDEF", s[0]) >= 0:
			out, s = appendNumber(out, s, 16, 2)
		case strings.IndexByte("cuUx", c) >= 0:
			x.unsupported(`\` + string(c) + " in $'...'")
		default:
			out = append(out, '\\', c)
		}
	}
	// An argument is a C string.
	value, _, _ := strings.Cut(string(out), "\x00")
	return value
}

// appendNumber appends the byte that the first digits of s spell, and returns the rest of s.
func appendNumber(out []byte, s string, base, digits int) ([]byte, string) {
	for digits = min(digits, len(s)); ; digits-- {
		if n, err := strconv.ParseUint(s[:digits], base, 16); err == nil {
			return append(out, byte(n)), s[digits:]
		}
	}
}
