package yamlform

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rmguard/rmguard/internal/text"
)

const noBreakSpace = '\u00a0'

// Normalize returns a file's text as UTF-8 with plain line ends and no byte-order mark.
// Problems' positions refer to this text.
func Normalize(data []byte) string {
	s := strings.TrimLeft(text.Decode(data), "\ufeff") // some tools add a mark to a file that has one
	if strings.Contains(s, "\r") {
		s = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(s)
		s = strings.TrimSuffix(s, "\x1a") // the end-of-file mark of DOS
	}
	return s
}

// badCharacter finds the first character that YAML rejects without saying where, or that an
// editor shows as something else.
func badCharacter(src string) (Problem, bool) {
	line, column, inIndent, inComment := 1, 0, true, false
	for i, r := range src {
		column++
		p := Problem{Line: line, Column: column}
		switch {
		case r == '\n':
			line, column, inIndent, inComment = line+1, 0, true, false
		case r == ' ' || r == '\t':
		case r > ' ' && r < 0x7f:
			inComment = inComment || startsComment(src, i)
			inIndent = inIndent && r == '-'
		case r == utf8.RuneError && !strings.HasPrefix(src[i:], "\ufffd"), r == 0:
			p.Message, p.Hint = fmt.Sprintf("the file is not UTF-8 text (byte 0x%02x)", src[i]), "save it with the UTF-8 encoding"
		case r < 0xa0, r == 0x2028, r == 0x2029, r == 0xfffe, r == 0xffff:
			p.Message, p.Hint = fmt.Sprintf("the line holds the control character U+%04X", r), "remove it"
		case inComment:
		case r == noBreakSpace && (inIndent || touchesSyntax(src[:i], src[i+utf8.RuneLen(r):])):
			p.Message, p.Hint = "this is a no-break space, as copying from a web page leaves", "type an ordinary space"
		case r == 0xfeff || r == 0x200b:
			p.Message, p.Hint = fmt.Sprintf("the line holds the invisible character U+%04X", r), "remove it"
		}
		if p.Message != "" {
			return p, true
		}
	}
	return Problem{}, false
}

func startsComment(src string, i int) bool { return src[i] == '#' && (i == 0 || src[i-1] <= ' ') }

// touchesSyntax reports whether a space between two texts would separate values, and not be part of one.
func touchesSyntax(before, after string) bool {
	followsSeparator := strings.HasSuffix(before, ":") || strings.HasSuffix(before, ",")
	return followsSeparator || strings.HasPrefix(after, ":") || strings.HasPrefix(after, "\n")
}

// endsInHalfCharacter reports whether decoding made U+FFFD of a byte left over at the end, as when
// a UTF-16 file is cut short. That character would become part of the last value.
func endsInHalfCharacter(data []byte, src string) bool {
	return strings.HasSuffix(src, "\ufffd") && len(data)%2 == 1 && !utf8.Valid(data)
}
