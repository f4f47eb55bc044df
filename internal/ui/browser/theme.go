package browser

import (
	"github.com/charmbracelet/x/ansi"

	"github.com/rmguard/rmguard/internal/text"
)

// A theme is what a terminal may be sent. Colours are the terminal's own, which suit a light or a dark background.
//
// Styles come from x/ansi and not from lipgloss, which on being imported reads terminfo and runs tmux. Every rm would wait for that.
type theme struct {
	colour bool
	glyphs
}

type glyphs struct{ rule, marked, partlyMarked, separator, crumb string }

func themeFor(getenv func(string) string) theme {
	t := theme{getenv("NO_COLOR") == "", glyphs{"-", "*", "+", ", ", " > "}}
	if text.IsUTF8Locale(getenv) {
		t.glyphs = glyphs{"─", "●", "○", " · ", " › "}
	}
	return t
}

func bold(s string) string     { return ansi.Style{}.Bold().Styled(s) }
func faint(s string) string    { return ansi.Style{}.Faint().Styled(s) }
func reversed(s string) string { return ansi.Style{}.Reverse(true).Styled(s) }

func (t theme) folder(s string) string  { return bold(t.coloured(ansi.Blue, s)) }
func (t theme) mark(s string) string    { return t.coloured(ansi.Green, s) }
func (t theme) warning(s string) string { return t.coloured(ansi.Yellow, s) }

func (t theme) coloured(c ansi.BasicColor, s string) string {
	if !t.colour {
		return s
	}
	return ansi.Style{}.ForegroundColor(c).Styled(s)
}
