package shellsyntax

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/text"
)

// placeholder stands in for a byte that the parser would reject or drop. It is
// one byte wide, so no position moves, and means nothing to a shell.
const placeholder = 0x1a

// Decode returns a file's text as Parse reads it. It undoes the ways of saving a file that would
// hide code from the parser: a byte-order mark, UTF-16, and carriage returns in place of newlines.
func Decode(file []byte) string {
	// Half a UTF-16 character at the end would change the last word.
	script := strings.TrimSuffix(text.Decode(file), "\ufffd")
	if !strings.Contains(script, "\n") {
		return strings.ReplaceAll(script, "\r", "\n")
	}
	return script
}

// mask hides invalid UTF-8, and on request carriage returns, from the parser.
func mask(code []byte, returns bool) []byte {
	masked := bytes.Clone(code)
	for i := 0; i < len(code); {
		r, width := utf8.DecodeRune(code[i:])
		invalid := r == utf8.RuneError && width == 1
		if invalid || returns && r == '\r' {
			masked[i] = placeholder
		}
		i += width
	}
	return masked
}

// unmask puts the masked bytes back. A literal may lack some of its source's
// bytes, such as escaped newlines, but has all its placeholders, in order.
func unmask(tree *syntax.File, code, masked []byte) {
	restore := func(value *string, pos syntax.Pos) {
		if strings.IndexByte(*value, placeholder) < 0 {
			return
		}
		restored, from := []byte(*value), min(int(pos.Offset()), len(masked))
		for i, b := range restored {
			if b != placeholder {
				continue
			}
			if skip := bytes.IndexByte(masked[from:], placeholder); skip >= 0 {
				restored[i] = code[from+skip]
				from += skip + 1
			}
		}
		*value = string(restored)
	}
	syntax.Walk(tree, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Lit:
			restore(&node.Value, node.Pos())
		case *syntax.SglQuoted:
			restore(&node.Value, node.Pos())
		case *syntax.Comment:
			restore(&node.Text, node.Pos())
		}
		return true
	})
}
