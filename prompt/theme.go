package prompt

import (
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/rmguard/rmguard/internal/text"
)

// A theme is what a terminal may be sent. The zero theme is bare ASCII. Colours are
// the terminal's own eight, which suit a light or a dark theme without asking which.
type theme struct {
	emphasis bool // bold and faint
	colour   bool
	blocks   bool // bars of block characters
}

func themeFromEnvironment() theme {
	return theme{
		emphasis: true,
		colour:   os.Getenv("NO_COLOR") == "",
		blocks:   text.IsUTF8Locale(os.Getenv),
	}
}

func (l theme) bold(s string) string  { return styled(l.emphasis, ansi.Style{}.Bold(), s) }
func (l theme) faint(s string) string { return styled(l.emphasis, ansi.Style{}.Faint(), s) }

func (l theme) coloured(c ansi.BasicColor, s string) string {
	return styled(l.colour, ansi.Style{}.ForegroundColor(c), s)
}

func (l theme) toned(tone Tone, s string) string {
	switch tone {
	case Warning:
		return l.coloured(ansi.Yellow, s)
	case Strong:
		return l.bold(s)
	case Danger:
		return l.bold(l.coloured(ansi.Red, s))
	default:
		return s
	}
}

func styled(allowed bool, style ansi.Style, s string) string {
	if !allowed || s == "" {
		return s
	}
	return style.Styled(s)
}

const ellipsis = "..."

// width counts cells the way Bubble Tea's renderer does.
func width(s string) int { return ansi.StringWidthWc(s) }

func spaces(n int) string                { return strings.Repeat(" ", max(0, n)) }
func pad(s string, cells int) string     { return s + spaces(cells-width(s)) }
func padLeft(s string, cells int) string { return spaces(cells-width(s)) + s }

// shorten cuts the middle out of s: names and paths differ most at their ends.
func shorten(s string, cells int) string {
	if width(s) <= cells {
		return s
	}
	if cells <= len(ellipsis) {
		return ellipsis[:max(0, cells)]
	}
	head := ansi.TruncateWc(s, (cells-len(ellipsis))/3, "") + ellipsis
	return head + tail(s, cells-width(head))
}

// tail returns as much of the end of s as fits.
func tail(s string, cells int) string {
	for cut := width(s) - cells; width(s) > max(0, cells); cut = 2 { // a wide character may straddle the cut
		shorter := ansi.TruncateLeftWc(s, cut, "")
		if shorter == s && cut == 2 {
			return ""
		}
		s = shorter
	}
	return s
}

// wrap breaks s at spaces into at most limit lines, and shortens the last.
func wrap(s string, cells, limit int) []string {
	var lines []string
	for len(lines) < limit-1 && width(s) > cells {
		line := ansi.TruncateWc(s, cells+1, "")
		if space := strings.LastIndexByte(line, ' '); space > 0 {
			line = line[:space]
		} else {
			line = ansi.TruncateWc(s, cells, "")
		}
		lines = append(lines, line)
		s = strings.TrimLeft(strings.TrimPrefix(s, line), " ")
	}
	return append(lines, shorten(s, cells))
}

// oneLine makes one safe line of text that was written over several.
func oneLine(s string) string { return text.Safe(strings.Join(strings.Fields(s), " ")) }
