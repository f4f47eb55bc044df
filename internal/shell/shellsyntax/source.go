package shellsyntax

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/text"
)

// A Source is the text that the offsets in a File's tree refer to.
type Source struct {
	text   string
	starts []int // the offset of each line
}

// NewSource indexes the lines of a text, which need not be shell code.
func NewSource(text string) *Source {
	s := &Source{text: text, starts: []int{0}}
	for i := range len(text) {
		if text[i] == '\n' {
			s.starts = append(s.starts, i+1)
		}
	}
	return s
}

// Locate returns the line and the column in bytes of an offset, both from 1. Unlike the
// parser's own it stays true in very long lines and files.
func (s *Source) Locate(offset int) (line, column int) {
	offset = min(offset, len(s.text))
	line, _ = slices.BinarySearch(s.starts, offset+1)
	return line, offset - s.starts[line-1] + 1
}

// Offset is the reverse of Locate.
func (s *Source) Offset(line, column int) int {
	return min(s.starts[min(max(line, 1), len(s.starts))-1]+max(column, 1)-1, len(s.text))
}

// Line returns line n, from 1, without its ending; "" if there is none.
func (s *Source) Line(n int) string {
	if n < 1 || n > len(s.starts) {
		return ""
	}
	line, _, _ := strings.Cut(s.text[s.starts[n-1]:], "\n")
	return strings.TrimSuffix(line, "\r")
}

// Text returns a node as it was written.
func (s *Source) Text(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(s.text))
	return s.text[min(int(node.Pos().Offset()), end):end]
}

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

// MaskInvalidUTF8 replaces each byte that is no part of a character, so that a parser accepts the text and no offset moves.
func MaskInvalidUTF8(code string, with byte) []byte {
	masked := []byte(code)
	for i, r := range code {
		if r == utf8.RuneError && !strings.HasPrefix(code[i:], string(utf8.RuneError)) {
			masked[i] = with
		}
	}
	return masked
}

// unmask puts the masked bytes back. A literal may lack some of its source's
// bytes, such as escaped newlines, but has all its placeholders, in order.
func unmask(tree *syntax.File, code string, masked []byte) {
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
	for node := range syntax.Preorder(tree) {
		switch node := node.(type) {
		case *syntax.Lit:
			restore(&node.Value, node.Pos())
		case *syntax.SglQuoted:
			restore(&node.Value, node.Pos())
		case *syntax.Comment:
			restore(&node.Text, node.Pos())
		}
	}
}
