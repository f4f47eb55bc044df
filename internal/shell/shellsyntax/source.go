package shellsyntax

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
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
