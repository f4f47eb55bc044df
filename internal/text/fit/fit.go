// Package fit measures text in a terminal's cells, and pads, cuts or wraps it to a width.
package fit

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const ellipsis = "..."

// Width counts cells the way Bubble Tea's renderer does.
func Width(s string) int { return ansi.StringWidthWc(s) }

func spaces(n int) string { return strings.Repeat(" ", max(0, n)) }

// Pad fills s up to a width with spaces on the right.
func Pad(s string, cells int) string { return s + spaces(cells-Width(s)) }

// PadLeft is Pad with the spaces on the left.
func PadLeft(s string, cells int) string { return spaces(cells-Width(s)) + s }

// Shorten cuts the middle out of s: names and paths differ most at their ends.
func Shorten(s string, cells int) string {
	if Width(s) <= cells {
		return s
	}
	if cells <= len(ellipsis) {
		return ellipsis[:max(0, cells)]
	}
	head := ansi.TruncateWc(s, (cells-len(ellipsis))/3, "") + ellipsis
	return head + Tail(s, cells-Width(head))
}

// Tail returns as much of the end of s as fits.
func Tail(s string, cells int) string {
	for cut := Width(s) - cells; Width(s) > max(0, cells); cut = 2 { // a wide character may straddle the cut
		shorter := ansi.TruncateLeftWc(s, cut, "")
		if shorter == s && cut == 2 {
			return ""
		}
		s = shorter
	}
	return s
}

// Wrap breaks s at spaces into at most limit lines, and shortens the last.
func Wrap(s string, cells, limit int) []string {
	var lines []string
	for len(lines) < limit-1 && Width(s) > cells {
		line := ansi.TruncateWc(s, cells+1, "")
		if space := strings.LastIndexByte(line, ' '); space > 0 {
			line = line[:space]
		} else {
			line = ansi.TruncateWc(s, cells, "")
		}
		lines = append(lines, line)
		s = strings.TrimLeft(strings.TrimPrefix(s, line), " ")
	}
	return append(lines, Shorten(s, cells))
}
