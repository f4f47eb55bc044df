package browser

import (
	"math"
	"strings"
	"unicode/utf8"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"
)

// maxFilter is more bytes than a name can have, and keeps a stray paste from slowing the search.
const maxFilter = 1024

// A keyMap has no letters in it: those all go to the filter.
type keyMap struct {
	up, down, pageUp, pageDown, first, last key.Binding
	open, back, escape, regroup             key.Binding
	mark, markAll, restore                  key.Binding
	erase, eraseAll, interrupt              key.Binding
}

func newKeyMap() keyMap {
	bind := func(keys ...string) key.Binding { return key.NewBinding(key.WithKeys(keys...)) }
	return keyMap{
		up: bind("up", "ctrl+p"), down: bind("down", "ctrl+n"), pageUp: bind("pgup"), pageDown: bind("pgdown"),
		first: bind("home"), last: bind("end"),
		open: bind("enter", "right"), back: bind("left"), escape: bind("esc"), regroup: bind("tab", "shift+tab"),
		mark: bind("space"), markAll: bind("ctrl+a"), restore: bind("ctrl+r"),
		erase: bind("backspace", "ctrl+h"), eraseAll: bind("ctrl+u", "ctrl+w"), interrupt: bind("ctrl+c", "ctrl+\\"),
	}
}

// distance returns how many lines a key moves by, or 0.
func (k keyMap) distance(msg tea.KeyPressMsg, height int) int {
	switch {
	case key.Matches(msg, k.up):
		return -1
	case key.Matches(msg, k.down):
		return 1
	case key.Matches(msg, k.pageUp):
		return -height
	case key.Matches(msg, k.pageDown):
		return height
	case key.Matches(msg, k.first):
		return -math.MaxInt32 / 2
	case key.Matches(msg, k.last):
		return math.MaxInt32 / 2
	}
	return 0
}

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	warned := m.warnedOfMarks
	m.warnedOfMarks = false
	if !key.Matches(msg, m.keys.restore) {
		m.awaited = nil
	}
	switch {
	case key.Matches(msg, m.keys.interrupt):
		m.interrupted = true
		return m.quit()
	case m.peek != nil:
		return m.pressInPeek(msg)
	case key.Matches(msg, m.keys.escape):
		return m.escape(warned)
	case key.Matches(msg, m.keys.regroup):
		m.regroup()
	case key.Matches(msg, m.keys.back):
		m.back()
	case key.Matches(msg, m.keys.erase):
		_, size := utf8.DecodeLastRuneInString(m.page().filter)
		m.setFilter(m.page().filter[:len(m.page().filter)-size])
	case key.Matches(msg, m.keys.eraseAll):
		m.setFilter("")
	case msg.Text != "" && !key.Matches(msg, m.keys.mark):
		m.typeText(msg.Text)
	default:
		return m.pressOnRows(msg)
	}
	return nil
}

func (m *model) pressOnRows(msg tea.KeyPressMsg) tea.Cmd {
	m.refreshIfTyped()
	p := m.page()
	selected := p.selected()
	switch {
	case key.Matches(msg, m.keys.restore):
		return m.restore()
	case selected == nil:
	case key.Matches(msg, m.keys.open):
		return m.open(selected)
	case key.Matches(msg, m.keys.mark):
		m.marks.toggle(selected)
		p.move(1)
	case key.Matches(msg, m.keys.markAll):
		m.marks.toggle(p.rows...)
	default:
		p.move(m.keys.distance(msg, m.bodyHeight()))
	}
	return nil
}

func (m *model) pressInPeek(msg tea.KeyPressMsg) tea.Cmd {
	switch {
	case key.Matches(msg, m.keys.restore):
		return m.restore()
	case key.Matches(msg, m.keys.mark):
		m.marks.toggle(m.page().selected())
	case key.Matches(msg, m.keys.escape, m.keys.back), msg.Text == "q":
		m.peek = nil
	default:
		m.peek.scroll(m.keys.distance(msg, m.bodyHeight()), m.bodyHeight())
	}
	return nil
}

func (m *model) typeText(s string) {
	if typed := m.page().filter + strings.TrimSpace(s); m.peek == nil && len(typed) <= maxFilter {
		m.setFilter(typed)
	}
}

// escape undoes one step: the filter, then the opened row, then the browser itself.
func (m *model) escape(warnedOfMarks bool) tea.Cmd {
	switch {
	case m.page().filter != "":
		m.setFilter("")
	case len(m.pages) > 1:
		m.back()
	case len(m.marks.nodes) > 0 && !warnedOfMarks:
		m.warnedOfMarks = true
	default:
		return m.quit()
	}
	return nil
}
