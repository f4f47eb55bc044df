package browser

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/fit"
)

const (
	// headerLines are the title, the filter and the table's heading. footerLines are the status and the keys.
	headerLines, footerLines = 3, 2
	detailLines              = 3
	// roomyHeight is the least at which the details are shown.
	roomyHeight = 16
	filterLabel = " Filter: "
	ellipsis    = "..."
)

func (m *model) innerWidth() int { return max(1, m.width-2) }

// bodyHeight returns how many rows, or lines of a file, are on the screen.
func (m *model) bodyHeight() int {
	height := m.height - headerLines - footerLines - len(m.notices())
	if m.height >= roomyHeight {
		height -= detailLines
	}
	return max(1, height)
}

func (m *model) View() tea.View {
	view := tea.View{AltScreen: true}
	if m.closed || m.width == 0 {
		return view
	}
	now := time.Now()
	var lines []string
	if m.peek != nil {
		lines = m.drawPeek()
	} else {
		lines = m.drawPage(now)
		view.Cursor = tea.NewCursor(min(len(filterLabel)+fit.Width(m.shownFilter()), m.width-1), min(1, m.height-1))
	}
	lines = append(fill(lines, headerLines+m.bodyHeight()), m.drawStatus())
	if m.height >= roomyHeight {
		lines = append(lines, fill(m.drawDetails(now), detailLines)...)
	}
	for _, notice := range m.notices() {
		lines = append(lines, " "+m.theme.warning(notice))
	}
	lines = fill(append(lines, m.drawKeys()), m.height)
	for i, line := range lines {
		lines[i] = ansi.TruncateWc(line, m.width, "")
	}
	view.Content = strings.Join(lines, "\n")
	return view
}

// fill adds or drops lines at the end until there are n.
func fill(lines []string, n int) []string {
	return append(lines, make([]string, max(0, n-len(lines)))...)[:n]
}

// cut shortens s at its end.
func cut(s string, cells int) string { return ansi.TruncateWc(s, cells, ellipsis) }

func (m *model) drawPage(now time.Time) []string {
	p := m.page()
	lines := []string{m.drawTitle(), m.drawFilter()}
	if len(p.rows) == 0 {
		return append(lines, m.drawRemarks(m.explainEmpty()...)...)
	}
	t := newTable(m.width, p.columns())
	lines = append(lines, t.heading())
	for _, r := range p.rows[p.top:min(len(p.rows), p.top+m.bodyHeight())] {
		lines = append(lines, m.drawRow(t, r, now))
	}
	return lines
}

func (m *model) drawTitle() string {
	tabs := [...]string{byJob: " By job ", byFolder: " By folder "}
	tabs[m.grouping], tabs[m.grouping.other()] = reversed(tabs[m.grouping]), faint(tabs[m.grouping.other()])
	right := strings.Join(tabs[:], " ")
	room := m.innerWidth() - fit.Width(right) - len(gap)
	if room < minName {
		right, room = "", m.innerWidth()
	}
	return " " + bold(fit.Pad(m.title(room), room)) + gap + right
}

// title says where the page is. The way there gives up its start first.
func (m *model) title(cells int) string {
	const lead = "Removed from "
	if len(m.pages) == 1 {
		return lead + fit.Shorten(text.Safe(m.Dir), cells-len(lead))
	}
	crumbs := []string{text.Safe(m.Dir)}
	for i, p := range m.pages[1:] {
		if p.shows(jobRow) {
			op := p.opened.latestOperation()
			crumbs = append(crumbs, m.who(op)+", "+when(op.Time, time.Now()))
		} else {
			crumbs = append(crumbs, text.Safe(strings.TrimSuffix(p.opened.name(m.pages[i].dir), "/")))
		}
	}
	way := strings.Join(crumbs, m.theme.crumb)
	if fit.Width(way) > cells {
		return ellipsis + fit.Tail(way, cells-len(ellipsis))
	}
	return way
}

func (m *model) shownFilter() string {
	return fit.Tail(text.Safe(m.page().filter), m.width-len(filterLabel)-1)
}

func (m *model) drawFilter() string {
	if m.page().filter == "" {
		return filterLabel + faint("type part of a name; it looks inside removed folders too")
	}
	return filterLabel + bold(m.shownFilter())
}

func (m *model) isSearching() bool { return m.loading || m.indexing || m.stale }

// explainEmpty says why there are no rows, and what to try.
func (m *model) explainEmpty() []string {
	p := m.page()
	folder := p.folder()
	switch {
	case m.loading && len(m.catalog.jobs) == 0:
		return []string{"Looking in the trash..."}
	case len(m.catalog.jobs) == 0:
		return []string{
			"The trash holds nothing from this folder or beneath it.",
			"To look further, run this from a folder higher up, or try:",
			"  rmguard trash find NAME   searches the whole trash\n" +
				"  rmguard restore PATH      also looks in snapshots\n" +
				"  rmguard log PATH          tells what became of a file",
		}
	case p.filter != "" && m.isSearching():
		return []string{"Searching..."}
	case p.filter != "" && len(m.pages) > 1:
		return []string{"Nothing in here matches.", "Tab searches all of " + text.Word(m.Dir) + "."}
	case p.filter != "":
		return []string{"Nothing matches.", "Try a shorter part of the name. A * stands for anything."}
	case folder == nil, folder.state != read:
		return []string{"Reading..."}
	case folder.err != nil:
		return []string{"Cannot read this folder: " + text.Safe(text.Cause(folder.err))}
	}
	return []string{"This folder was empty."}
}

// drawRemarks lays out paragraphs in place of the rows or of a file.
func (m *model) drawRemarks(paragraphs ...string) (lines []string) {
	for _, paragraph := range paragraphs {
		lines = append(lines, "")
		for line := range strings.SplitSeq(paragraph, "\n") {
			for _, part := range fit.Wrap(line, max(1, m.width-gutter-1), 4) {
				lines = append(lines, fit.Pad("", gutter)+part)
			}
		}
	}
	return lines
}

func (m *model) drawPeek() []string {
	p := m.peek
	size := text.Size(p.node.Bytes)
	if p.cut {
		size = "the first " + text.Size(peekLimit) + " of " + size
	}
	name := shortenPath(text.Safe(relative(p.node.Path, m.Dir)), m.innerWidth())
	lines := []string{" " + bold(name), " " + faint(size), m.rule(m.width)}
	if p.remark != "" {
		return append(lines, m.drawRemarks(p.remark)...)
	}
	for _, line := range p.wrapped[p.top:min(len(p.wrapped), p.top+m.bodyHeight())] {
		lines = append(lines, " "+line)
	}
	return lines
}

func (m *model) rule(cells int) string { return faint(strings.Repeat(m.theme.rule, max(0, cells))) }

// drawStatus draws a rule that carries what is marked, and the position.
func (m *model) drawStatus() string {
	var left, right string
	if len(m.marks.nodes) > 0 {
		left = " " + bold(m.theme.mark("Marked: "+totalOf(m.marks.nodes).describe())) + " "
	}
	if position := m.position(); position != "" {
		right = " " + position + " "
	}
	return m.rule(1) + left + m.rule(m.width-2-fit.Width(left+right)) + right + m.rule(1)
}

func (m *model) position() string {
	of := func(i, n int) string { return text.Count(int64(i)) + " of " + text.Count(int64(n)) }
	if m.peek != nil {
		if lines := len(m.peek.wrapped); lines > m.bodyHeight() {
			return "line " + of(m.peek.top+1, lines)
		}
		return ""
	}
	p := m.page()
	var parts []string
	switch {
	case p.filter != "" && m.isSearching():
		parts = append(parts, "searching")
	case m.loading:
		parts = append(parts, "loading")
	}
	if len(p.rows) > 0 {
		parts = append(parts, of(p.cursor+1, len(p.rows)))
	}
	return strings.Join(parts, m.theme.separator)
}

func (m *model) drawDetails(now time.Time) []string {
	r := m.page().selected()
	if r == nil {
		return nil
	}
	where, command, circumstances := m.details(r, now)
	cells := m.innerWidth()
	return []string{" " + shortenPath(where, cells), " " + faint(cut(command, cells)), " " + faint(cut(circumstances, cells))}
}

// notices returns lines that say what the listing leaves out, and what a restore will do differently.
func (m *model) notices() (lines []string) {
	notices := slices.Clone(m.warnings)
	if len(m.Flags) > 0 {
		notices = append(notices, strings.Join(m.Flags, m.theme.separator))
	}
	if m.page().filter != "" {
		if m.catalog.unreadable > 0 {
			notices = append(notices, "Not searched: "+text.Plural(m.catalog.unreadable, "removed folder")+" that you cannot read")
		}
		if m.catalog.inner >= searchLimit && len(m.catalog.queue) > 0 {
			notices = append(notices, "The search stopped at "+text.Count(searchLimit)+" names; 'rmguard trash find' has no limit")
		}
	}
	for _, notice := range notices {
		lines = append(lines, fit.Wrap(notice, m.innerWidth(), 2)...)
	}
	return lines
}

// A hint says what a key does at the moment.
type hint struct{ key, action string }

// hints are in order of importance, since a narrow window drops the last.
func (m *model) hints() []hint {
	selected := m.page().selected()
	leave := hint{"esc", "quit"}
	switch {
	case m.peek != nil, m.page().filter == "" && len(m.pages) > 1:
		leave.action = "back"
	case m.page().filter != "":
		leave.action = "clear"
	}
	restore, mark := hint{"ctrl-r", "restore"}, hint{"space", "mark"}
	if len(m.marks.nodes) > 0 {
		restore.action = "restore marked"
	}
	regroup := hint{"tab", [...]string{byJob: "by folder", byFolder: "by job"}[m.grouping]}
	switch {
	case m.peek != nil:
		return []hint{restore, mark, leave, {"up/down", "scroll"}}
	case selected == nil && len(m.marks.nodes) > 0:
		return []hint{restore, leave}
	case selected == nil:
		return []hint{leave}
	}
	open := hint{"enter", "open"}
	if selected.isFile() {
		open.action = "peek"
	}
	return []hint{restore, mark, open, leave, regroup, {"ctrl-a", "mark all"}}
}

func (m *model) drawKeys() (line string) {
	if m.awaited != nil {
		return " " + m.theme.warning("Restoring once the rest is loaded; ctrl-r takes only what is listed now")
	}
	if m.warnedOfMarks {
		return " " + m.theme.warning("Nothing is restored yet: ctrl-r restores what is marked, esc quits")
	}
	for _, h := range m.hints() {
		longer := line + " " + bold(h.key) + " " + faint(h.action) + " "
		if fit.Width(longer) > m.width+1 {
			break
		}
		line = longer
	}
	return line
}
