package yamlform

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rmguard/rmguard/internal/text"
)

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
	line, column, indent, comment := 1, 0, true, false
	for i, r := range src {
		column++
		p := Problem{Line: line, Column: column}
		switch {
		case r == '\n':
			line, column, indent, comment = line+1, 0, true, false
		case r == ' ' || r == '\t':
		case r > ' ' && r < 0x7f:
			comment = comment || r == '#' && (i == 0 || src[i-1] <= ' ')
			indent = indent && r == '-'
		case r == utf8.RuneError && !strings.HasPrefix(src[i:], "\ufffd"), r == 0:
			p.Message, p.Hint = fmt.Sprintf("the file is not UTF-8 text (byte 0x%02x)", src[i]), "save it with the UTF-8 encoding"
		case r < 0xa0, r == 0x2028, r == 0x2029, r == 0xfffe, r == 0xffff:
			p.Message, p.Hint = fmt.Sprintf("the line holds the control character U+%04X", r), "remove it"
		case comment:
		case r == 0xa0 && (indent || src[i-1] == ':' || src[i-1] == ',' || strings.HasPrefix(src[i:], "\u00a0:") || strings.HasPrefix(src[i:], "\u00a0\n")):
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

// foreignCharacter points out what makes a keyword differ from the one that it looks like.
func foreignCharacter(word string) string {
	for _, r := range word {
		if r >= utf8.RuneSelf {
			return fmt.Sprintf(" (it holds U+%04X, which is not a plain ASCII character)", r)
		}
	}
	return ""
}

// endsInHalfCharacter reports whether decoding made U+FFFD of a byte left over at the end, as when
// a UTF-16 file is cut short. That character would become part of the last value.
func endsInHalfCharacter(data []byte, src string) bool {
	return strings.HasSuffix(src, "\ufffd") && len(data)%2 == 1 && !utf8.Valid(data)
}
