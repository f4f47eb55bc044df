package shellsyntax

// NewSource indexes the lines of a text that need not be shell code.
func NewSource(text string) *Source { return newSource(text) }

// Locate returns the line and the column in bytes of an offset, both from 1.
func (s *Source) Locate(offset int) (line, column int) { return s.locate(offset) }

// Offset is the reverse of Locate.
func (s *Source) Offset(line, column int) int {
	return min(s.starts[min(max(line, 1), len(s.starts))-1]+max(column, 1)-1, len(s.text))
}
