package browser

import (
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/fit"
)

const (
	gap = "  "
	// gutter holds the cursor, the mark and a space.
	gutter = 3
	// minName is the width that the names keep before other columns are dropped, and maxName the most that they get.
	minName, maxName = 24, 80
)

// A column is one of those to the right of the names.
type column struct {
	title string
	cells int
	align func(string, int) string
}

// The columns, from left to right.
const (
	filesColumn = iota
	sizeColumn
	whoColumn
	whenColumn
	columnCount
)

// A table is the layout of the rows at one width. A column with no cells is left out.
type table struct {
	name    int
	columns [columnCount]column
}

// columns returns those that are worth their room on the page, the most useful first.
func (p *page) columns() []int {
	switch {
	case p.opened != nil && p.opened.kind != originRow:
		return []int{sizeColumn, filesColumn} // all is from one job
	case p.filter != "":
		return []int{whenColumn, whoColumn, sizeColumn} // the names are whole paths
	}
	return []int{whenColumn, whoColumn, sizeColumn, filesColumn}
}

func newTable(width int, wanted []int) table {
	all := [columnCount]column{
		{"FILES", 7, fit.PadLeft}, {"SIZE", 7, fit.PadLeft}, {"WHO", max(8, min(width/10, 16)), fit.Pad}, {"WHEN", 12, fit.PadLeft},
	}
	t := table{name: width - gutter - 1}
	for _, i := range wanted {
		if left := t.name - len(gap) - all[i].cells; left >= minName {
			t.name, t.columns[i] = left, all[i]
		}
	}
	t.name = max(1, min(t.name, maxName))
	return t
}

func (t table) facts(values [columnCount]string) string {
	var out strings.Builder
	for i, c := range t.columns {
		if c.cells > 0 {
			out.WriteString(gap + c.align(cut(values[i], c.cells), c.cells))
		}
	}
	return out.String()
}

func (t table) heading() string {
	var titles [columnCount]string
	for i, c := range t.columns {
		titles[i] = c.title
	}
	return faint(fit.Pad("", gutter) + fit.Pad("NAME", t.name) + t.facts(titles))
}

func (m *model) drawRow(t table, r *row, now time.Time) string {
	sum := totalOf(r.nodes)
	values := [columnCount]string{shortCount(sum.files), text.Size(sum.bytes), m.whoRemoved(r), when(r.latestOperation().Time, now)}
	if sum.partial {
		values[filesColumn], values[sizeColumn] = ellipsis, ellipsis
	}
	name := fit.Pad(label(r, m.page().dir, t.name), t.name)
	mark := m.markOf(r)
	switch {
	case r == m.page().selected():
		return reversed(">" + mark + " " + name + t.facts(values) + " ")
	case r.isFolder():
		name = m.theme.folder(name)
	case r.kind == originRow:
		name = bold(name)
	}
	return " " + m.theme.mark(mark) + " " + name + t.facts(values)
}

func (m *model) markOf(r *row) string {
	if len(m.marks.nodes) == 0 {
		return " "
	}
	switch coverage := r.coverage(); {
	case coverage == allMarked:
		return m.theme.marked
	case coverage == someMarked, m.marks.areInside(r):
		return m.theme.partlyMarked
	}
	return " "
}

// shortCount fits a number into the files column.
func shortCount(n int64) string {
	if n >= 1_000_000 {
		return strings.TrimSuffix(text.Size(n), "B")
	}
	return text.Count(n)
}
