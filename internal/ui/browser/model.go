package browser

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/rmguard/rmguard/internal/store/trash"
)

const (
	// firstPause is short enough that a small trash is there in the first frame.
	firstPause = 10 * time.Millisecond
	// loadPause is the time between two refreshes while the trash is being read.
	loadPause = 100 * time.Millisecond
	// typingPause lets keys that came together cost one search.
	typingPause = 5 * time.Millisecond

	foldersPerBatch = 64
	// idleLimit is how many names are read from removed folders before anyone searches,
	// and searchLimit how many for a search. They bound the memory, and the load on a file server.
	idleLimit, searchLimit = 200_000, 2_000_000
)

// A model is the browser's whole state.
type model struct {
	Options
	ctx           context.Context
	feed          *feed
	keys          keyMap
	theme         theme
	width, height int

	catalog  catalog
	warnings []string
	// loading is set until the source is done, and indexing while folders from the queue are being read.
	loading, indexing bool

	grouping grouping
	// pages leads from the top to the page on the screen.
	pages []*page
	// typed is set if the filter has changed since the rows were built, and stale if the catalog has.
	typed, stale bool
	// refreshDue is set while a refreshMsg for stale rows is on its way.
	refreshDue bool
	// peek, if set, covers the page.
	peek          *peek
	marks         marks
	warnedOfMarks bool
	// awaited is the row to restore once loading has ended, since it may still grow.
	awaited *row

	closed, interrupted bool
	chosen              []trash.Entry
}

type (
	refreshMsg struct{}
	typedMsg   struct{}
)

func newModel(ctx context.Context, o Options, t theme) *model {
	return &model{
		Options: o, ctx: ctx, feed: startFeed(ctx, o.Source, o.Dir), keys: newKeyMap(), theme: t,
		loading: true, pages: []*page{{dir: o.Dir}},
	}
}

func (m *model) Init() tea.Cmd { return m.feed.next(firstPause) }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if m.closed {
		return m, nil
	}
	hadTyped := m.typed
	cmds := []tea.Cmd{m.handle(msg), m.index()}
	if m.typed && !hadTyped {
		cmds = append(cmds, after(typingPause, typedMsg{}))
	}
	if m.needsRefresh() && !m.refreshDue {
		m.refreshDue, cmds = true, append(cmds, after(loadPause, refreshMsg{}))
	}
	m.page().scrollToCursor(m.bodyHeight())
	return m, tea.Batch(cmds...)
}

func after(pause time.Duration, msg tea.Msg) tea.Cmd {
	return tea.Tick(pause, func(time.Time) tea.Msg { return msg })
}

func (m *model) handle(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		m.fitPeek()
	case tea.KeyPressMsg:
		return m.press(msg)
	case tea.PasteMsg:
		m.typeText(msg.Content)
	case foundMsg:
		return m.addFound(msg)
	case listedMsg:
		m.addListings(msg)
	case peekedMsg:
		if m.peek != nil && m.peek.node == msg.node {
			m.peek.excerpt = msg.excerpt
			m.fitPeek()
		}
	case typedMsg:
		m.refreshIfTyped()
	case refreshMsg:
		m.refreshDue = false
		if m.needsRefresh() {
			m.refresh()
		}
	}
	return nil
}

func (m *model) page() *page { return m.pages[len(m.pages)-1] }

// needsRefresh is false during a peek, whose row must stay the selected one.
func (m *model) needsRefresh() bool { return m.stale && m.peek == nil }

func (m *model) refresh() {
	m.page().refresh(&m.catalog, m.grouping)
	m.typed, m.stale = false, false
}

func (m *model) refreshIfTyped() {
	if m.typed {
		m.refresh()
	}
}

func (m *model) addFound(msg foundMsg) tea.Cmd {
	m.warnings, m.loading = msg.warnings, !msg.last
	if len(msg.items) > 0 {
		m.catalog.addItems(msg.items)
		m.stale = true
	}
	if m.needsRefresh() {
		m.refresh()
	}
	switch {
	case msg.last:
		return m.restoreAwaited()
	case len(m.catalog.jobs) == 0:
		return m.feed.next(firstPause)
	}
	return m.feed.next(loadPause)
}

func (m *model) addListings(msg listedMsg) {
	awaited := false
	for _, l := range msg.listings {
		m.catalog.addListing(l)
		awaited = awaited || l.folder == m.page().folder()
	}
	m.indexing = m.indexing && !msg.queued
	m.stale = m.stale || m.page().filter != ""
	if awaited {
		m.refresh()
	}
}

// index goes on reading removed folders, for their sizes and for the filter.
func (m *model) index() tea.Cmd {
	limit := idleLimit
	if m.page().filter != "" {
		limit = searchLimit
	}
	if m.indexing || m.catalog.inner >= limit {
		return nil
	}
	folders := m.catalog.takeUnread(foldersPerBatch)
	if len(folders) == 0 {
		return nil
	}
	m.indexing = true
	return readFolders(m.ctx, folders, true)
}

func (m *model) setFilter(typed string) {
	if p := m.page(); typed != p.filter {
		p.filter, p.cursor, m.typed = typed, 0, true
	}
}

func (m *model) open(r *row) tea.Cmd {
	if r.isFile() {
		m.peek = &peek{node: r.node, excerpt: excerpt{remark: "Reading..."}}
		return readPeek(r.node)
	}
	m.pages = append(m.pages, m.page().open(r))
	m.refresh()
	if r.isFolder() && r.node.state == notRead {
		r.node.state = beingRead
		return readFolders(m.ctx, r.nodes, false)
	}
	return nil
}

func (m *model) back() {
	if len(m.pages) > 1 {
		m.pages = m.pages[:len(m.pages)-1]
		m.refresh()
	}
}

// regroup goes to the top of the other grouping, and takes the filter along.
func (m *model) regroup() {
	m.grouping, m.pages = m.grouping.other(), []*page{{dir: m.Dir, filter: m.page().filter}}
	m.refresh()
}

func (m *model) fitPeek() {
	if m.peek != nil {
		m.peek.wrap(m.innerWidth())
		m.peek.scroll(0, m.bodyHeight())
	}
}

// restore ends the browser with what is marked, or else with the selected row.
func (m *model) restore() tea.Cmd {
	selected := m.page().selected()
	switch {
	case len(m.marks.nodes) > 0:
		return m.choose(m.marks.nodes)
	case selected == nil:
		return nil
	}
	if mayGrow := m.loading && selected.kind != entryRow; mayGrow && m.awaited == nil {
		m.awaited = selected
		return nil
	}
	return m.choose(selected.targets())
}

func (m *model) restoreAwaited() tea.Cmd {
	awaited := m.awaited
	if awaited == nil {
		return nil
	}
	m.awaited = nil
	if i := m.page().indexOf(awaited); i >= 0 {
		return m.choose(m.page().rows[i].targets())
	}
	return nil
}

func (m *model) choose(nodes []*node) tea.Cmd {
	m.chosen = entriesToRestore(nodes)
	return m.quit()
}

func (m *model) quit() tea.Cmd {
	m.closed = true
	return tea.Quit
}
