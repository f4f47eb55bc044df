package prompt

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"github.com/rmguard/rmguard/internal/sys/tty"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/fit"
)

// firstFrameDelay is short enough that a small tree is counted before the first frame is drawn.
const firstFrameDelay = 8 * time.Millisecond

// A screen is the Bubble Tea model of the full form.
type screen struct {
	source, offered func() Preview
	listen          func(wait time.Duration) tea.Cmd
	theme           theme
	width, height   int

	preview  Preview
	dialogue dialogue
	browser  browser
}

// keysMsg is the one message that drives a screen: keys, or none after a pause.
type keysMsg struct {
	keys []key
	err  error
}

// A hookedOutput lets the prompt act just before a frame reaches the terminal. Keys
// pressed before the first one were typed ahead.
type hookedOutput struct {
	*os.File
	beforeWrite func()
}

func (o hookedOutput) Write(p []byte) (int, error) {
	o.beforeWrite()
	return o.File.Write(p)
}

func (t *Terminal) askOnScreen(ctx context.Context, d *dialogue, preview, offered func() Preview) error {
	s := &screen{source: preview, offered: offered, preview: preview(), dialogue: *d, theme: themeFromEnvironment()}
	s.width, s.height = t.size()
	drawn := make(chan struct{})
	out := hookedOutput{t.file, sync.OnceFunc(func() {
		tty.DiscardInput(t.fd)
		close(drawn)
	})}
	s.listen = func(wait time.Duration) tea.Cmd {
		return func() tea.Msg {
			select {
			case <-drawn:
				keys, err := t.readBurst(ctx, wait)
				return keysMsg{keys, err}
			case <-time.After(wait):
				return keysMsg{err: t.interruption(ctx)}
			}
		}
	}
	// Left to detect the colours, Bubble Tea would read terminfo and run tmux.
	_, err := tea.NewProgram(s, tea.WithInput(nil), tea.WithOutput(out),
		tea.WithoutSignalHandler(), tea.WithColorProfile(colorprofile.ANSI)).Run()
	*d = s.dialogue
	switch {
	case s.dialogue.step == finished && s.dialogue.result != nil:
		return s.dialogue.result
	case err != nil:
		return fmt.Errorf("%w: %w", ErrInterrupted, err)
	case s.dialogue.step != finished:
		return ErrInterrupted
	}
	return nil
}

func (s *screen) Init() tea.Cmd { return s.listen(firstFrameDelay) }

func (s *screen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		s.width, s.height = msg.Width, msg.Height
	case keysMsg:
		if msg.err != nil {
			s.dialogue.finish(msg.err)
			return s, tea.Quit
		}
		for _, k := range msg.keys {
			s.browser.press(k, s.preview.Rows, max(1, s.height/3))
		}
		// The word is the one last shown, not one that has only just become known.
		s.dialogue.handleKeys(msg.keys, s.preview.Word)
		if s.dialogue.step == finished {
			return s, tea.Quit
		}
		if s.dialogue.tookOffer && s.offered != nil {
			s.source, s.offered, s.browser = s.offered, nil, browser{}
		}
		s.preview = s.source()
		return s, s.listen(frameInterval)
	}
	return s, nil
}

func (s *screen) View() tea.View {
	if s.dialogue.step == finished {
		return tea.View{AltScreen: true}
	}
	content, cursor := s.layout()
	return tea.View{Content: content, Cursor: cursor, AltScreen: true}
}

const (
	// A window smaller than this gets the plain form.
	minWidth, minHeight = 60, 16
	// maxWidth keeps related things within one glance on a very wide window.
	maxWidth = 130
	// rulesShown is how many rules are spelt out before the rest are counted.
	rulesShown = 3
	// treeLines is how much of the tree is worth more than the least of the facts.
	treeLines = 3

	protectedBy = "protected by "
)

// A rank says how long a line survives in a window that is too short.
type rank int

const (
	rankDetail rank = iota // the reasons after the first
	rankSpace
	rankFact // plus the fact's Tone
	rankRule = rankFact + rank(Warning)
	rankTop  = rankFact + rank(Danger) + 1
)

type line struct {
	text string
	rank rank
}

// layout draws one frame: heading, facts, as much of the tree as fits, and the keys.
func (s *screen) layout() (string, *tea.Cursor) {
	cells := max(1, min(s.width-2, maxWidth))
	footer := s.footer(cells)
	above := append(s.heading(cells), line{"", rankSpace})
	above = append(append(above, s.facts(cells)...), line{"", rankSpace})

	room := s.height - len(footer)
	wanted := 0
	if s.height >= minHeight {
		wanted = min(len(s.preview.Rows), treeLines) + 1
	}
	lines := dropLowest(above, room-wanted)
	if tree := s.tree(cells, room-len(lines)-1); len(tree) > 0 {
		lines = append(append(lines, tree...), "")
	}
	lines = append(lines, footer...)
	lines = lines[max(0, len(lines)-max(1, s.height)):]
	for i := range lines {
		lines[i] = ansi.TruncateWc(" "+lines[i], s.width, "")
	}
	var cursor *tea.Cursor
	if last := len(lines) - 1; s.dialogue.step == askWord && s.preview.Word != "" {
		cursor = tea.NewCursor(min(fit.Width(lines[last]), max(0, s.width-1)), last)
	}
	return strings.Join(lines, "\n"), cursor
}

// dropLowest drops the lowest ranks, from the bottom up, until the lines fit.
func dropLowest(lines []line, room int) []string {
	for r := rankDetail; r <= rankTop; r++ {
		for i := len(lines) - 1; i >= 0 && len(lines) > room; i-- {
			if lines[i].rank == r {
				lines = slices.Delete(lines, i, i+1)
			}
		}
	}
	texts := make([]string, len(lines))
	for i, l := range lines {
		texts[i] = l.text
	}
	return texts
}

func (s *screen) heading(cells int) []line {
	var lines []line
	for _, part := range fit.Wrap(text.Safe(s.preview.Headline), cells, 2) {
		lines = append(lines, line{s.theme.toned(Danger, part), rankTop})
	}
	var reasons, sources []string
	for _, rule := range s.preview.Rules {
		sources = append(sources, text.Safe(rule.Source))
		if reason := oneLine(rule.Reason); reason != "" && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	for i, reason := range reasons[:min(len(reasons), rulesShown)] {
		importance := rankRule
		if i > 0 {
			importance = rankDetail
		}
		for _, part := range fit.Wrap(reason, cells, 3) {
			lines = append(lines, line{part, importance})
		}
	}
	if len(sources) == 0 {
		return lines
	}
	if rest := len(sources) - rulesShown; rest > 0 {
		sources = append(sources[:rulesShown], text.Plural(int64(rest), "more rule"))
	}
	attribution := protectedBy + strings.Join(sources, " and ")
	if first := &lines[0]; fit.Width(first.text)+2*len(gap)+fit.Width(attribution) <= cells {
		first.text = fit.Pad(first.text+gap+gap, min(cells, 78)-fit.Width(attribution)) + s.theme.faint(attribution)
		return lines
	}
	for _, part := range fit.Wrap(attribution, cells, 2) {
		lines = append(lines, line{s.theme.faint(part), rankFact})
	}
	return lines
}

func (s *screen) facts(cells int) []line {
	var lines []line
	column := labelWidth(s.preview.Facts)
	for _, fact := range s.preview.Facts {
		label, importance := text.Safe(fact.Label), rankFact+rank(min(max(fact.Tone, Normal), Danger))
		for _, part := range fit.Wrap(text.Safe(fact.Text), max(1, cells-column), 3) {
			lines = append(lines, line{s.theme.faint(fit.Pad(label, column)) + s.theme.toned(fact.Tone, part), importance})
			label = ""
		}
	}
	return lines
}

func labelWidth(facts []Fact) int {
	cells := len("You typed")
	for _, fact := range facts {
		cells = max(cells, fit.Width(text.Safe(fact.Label)))
	}
	return cells + len(gap)
}

// tree draws the open folder in at most room lines.
func (s *screen) tree(cells, room int) []string {
	if room < 1 {
		return nil
	}
	rows, selected := s.browser.rows(s.preview.Rows)
	var lines []string
	if len(s.browser.opened) > 0 && room > 1 {
		lines = append(lines, s.theme.faint("< "+fit.Shorten(text.Safe(strings.Join(s.browser.opened, "")), cells-2)))
		room--
	}
	scrolls := len(rows) > room && room > 1
	if scrolls {
		room--
	}
	table := newTable(rows, cells, s.theme)
	from, to := s.browser.scroll(selected, len(rows), room)
	for i := from; i < to; i++ {
		lines = append(lines, table.line(rows[i], i == selected))
	}
	if scrolls {
		lines = append(lines, s.theme.faint(gap+moreRowsLine(from, len(rows)-to)))
	}
	return lines
}

func moreRowsLine(above, below int) string {
	var parts []string
	if above > 0 {
		parts = append(parts, text.Count(int64(above))+" more above")
	}
	if below > 0 {
		parts = append(parts, text.Count(int64(below))+" more below")
	}
	return strings.Join(parts, ", ")
}

// footer is two lines in both steps, so that nothing moves between them.
func (s *screen) footer(cells int) []string {
	if s.dialogue.step == askYes {
		keys := s.theme.bold("y") + " continue    " + s.theme.bold("arrows") + " browse    " +
			s.theme.bold("n") + ", " + s.theme.bold("Enter") + " or " + s.theme.bold("Esc") + " cancel"
		if fit.Width(keys) > cells {
			keys = s.theme.bold("y") + " continue  " + s.theme.bold("n") + " cancel"
		}
		if s.dialogue.offer != "" {
			return []string{keys, s.theme.bold("a") + " " + fit.Shorten(text.Safe(s.dialogue.offer), cells-2)}
		}
		return []string{keys, ""}
	}
	if s.preview.Word == "" {
		return []string{"", stillCounting}
	}
	ask := question(s.preview.Word)
	return []string{
		s.theme.faint("Last step. Any other answer cancels."),
		s.theme.bold(ask) + fit.Tail(text.Safe(string(s.dialogue.typed)), cells-fit.Width(ask)),
	}
}

// A browser is the person's place in the tree. It goes by names, because the
// rows are sorted anew as the count goes on.
type browser struct {
	opened   []string // the rows that were opened, outermost first
	selected string   // empty for whichever row is first
	top      int      // the first row on the screen
}

// rows returns the rows of the innermost open row, and which of them is selected.
func (b *browser) rows(outermost []Row) (rows []Row, selected int) {
	rows = outermost
	for depth, name := range b.opened {
		at := find(rows, name)
		if at < 0 || rows[at].Open == nil {
			b.opened = b.opened[:depth]
			break
		}
		rows = rows[at].Open()
	}
	return rows, max(0, find(rows, b.selected))
}

func find(rows []Row, name string) int {
	return slices.IndexFunc(rows, func(r Row) bool { return r.Name == name })
}

func (b *browser) press(k key, outermost []Row, page int) {
	if k >= 0 {
		return
	}
	rows, at := b.rows(outermost)
	if last := len(b.opened) - 1; k == keyLeft && last >= 0 {
		b.opened, b.selected, b.top = b.opened[:last], b.opened[last], 0
		return
	}
	if len(rows) == 0 {
		return
	}
	switch k {
	case keyRight:
		if rows[at].Open != nil {
			b.opened, b.selected, b.top = append(b.opened, rows[at].Name), "", 0
		}
		return
	case keyUp:
		at--
	case keyDown:
		at++
	case keyPageUp:
		at -= page
	case keyPageDown:
		at += page
	case keyHome:
		at = 0
	case keyEnd:
		at = len(rows)
	default:
		return
	}
	b.selected = rows[min(max(at, 0), len(rows)-1)].Name
}

// scroll moves a window of the given height as little as keeps the selection in it.
func (b *browser) scroll(selected, total, height int) (from, to int) {
	b.top = max(0, min(b.top, selected, total-height), selected-height+1)
	return b.top, min(total, b.top+height)
}
