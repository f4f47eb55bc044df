package prompt

import (
	"math"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/fit"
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

func (t theme) bold(s string) string  { return styled(t.emphasis, ansi.Style{}.Bold(), s) }
func (t theme) faint(s string) string { return styled(t.emphasis, ansi.Style{}.Faint(), s) }

func (t theme) coloured(c ansi.BasicColor, s string) string {
	return styled(t.colour, ansi.Style{}.ForegroundColor(c), s)
}

func (t theme) toned(tone Tone, s string) string {
	switch tone {
	case Warning:
		return t.coloured(ansi.Yellow, s)
	case Strong:
		return t.bold(s)
	case Danger:
		return t.bold(t.coloured(ansi.Red, s))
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

// oneLine makes one safe line of text that was written over several.
func oneLine(s string) string { return text.Safe(strings.Join(strings.Fields(s), " ")) }

const (
	// unlimited is the width of a table that cuts nothing short.
	unlimited = math.MaxInt32
	// Names wider than usualName widen their column only if they are not the exception.
	usualName = 32
	sizeCells = len("1000 MB")
	gap       = "  "
)

// A table lays out the rows of one folder in columns: name, bar, size, files, note.
type table struct {
	theme                   theme
	width, name, bar, files int // in cells
	total                   Row
}

func newTable(rows []Row, cells int, style theme) table {
	t := table{theme: style, width: cells, bar: 14}
	var most int64
	var widest, long int
	for _, row := range rows {
		t.total.Files += row.Files
		t.total.Bytes += row.Bytes
		most = max(most, row.Files)
		if len(row.Name) <= t.name { // measuring thousands of names for each frame would be slow
			continue
		}
		cells := fit.Width(text.Safe(row.Name))
		widest = max(widest, cells)
		if cells > usualName {
			long++
		}
		t.name = max(t.name, min(cells, usualName))
	}
	if long*4 > len(rows) {
		t.name = min(widest, 3*usualName)
	}
	t.files = len(text.Count(most))
	if cells < 76 {
		t.bar = 8
	}
	numbers := t.bar + sizeCells + t.files + len(" files") + 4*len(gap)
	t.name = min(t.name, max(12, cells-numbers))
	return t
}

func (t table) line(row Row, selected bool) string {
	name := text.Safe(row.Name)
	if t.width != unlimited {
		name = fit.Shorten(name, t.name)
	}
	name = gap + fit.Pad(name, t.name)
	if selected {
		name = t.theme.bold(">" + name[1:])
	}
	unit := " files"
	if row.Files == 1 {
		unit = " file "
	}
	line := name + gap + t.drawBar(row) + gap + fit.PadLeft(text.Size(row.Bytes), sizeCells) +
		gap + fit.PadLeft(text.Count(row.Files), t.files) + unit
	if room := t.width - fit.Width(line) - len(gap); row.Note != "" && room >= 8 {
		line += gap + t.theme.faint(fit.Shorten(text.Safe(row.Note), room))
	}
	return strings.TrimRight(line, " ")
}

// drawBar shows the row's share of its folder: of the bytes, or of the files if all are empty.
func (t table) drawBar(row Row) string {
	part, whole := row.Bytes, t.total.Bytes
	if whole <= 0 {
		part, whole = row.Files, t.total.Files
	}
	filled := 0
	if part > 0 && whole > 0 {
		filled = min(t.bar, max(1, int(math.Round(float64(part)/float64(whole)*float64(t.bar)))))
	}
	full, empty := "#", "."
	if t.theme.blocks {
		full, empty = "█", "·"
	}
	return t.theme.coloured(ansi.Cyan, strings.Repeat(full, filled)) + t.theme.faint(strings.Repeat(empty, t.bar-filled))
}
