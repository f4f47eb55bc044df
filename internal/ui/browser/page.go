package browser

import (
	"slices"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A grouping is one of the two ways to arrange the trash.
type grouping uint8

const (
	byJob grouping = iota
	byFolder
)

func (g grouping) other() grouping { return 1 - g }

// A page is one level of the browser: the top, or a row that has been opened.
type page struct {
	// opened is nil at the top.
	opened *row
	// dir is the folder from which the rows are named.
	dir    string
	filter string

	rows []*row
	// cursor is the selected row, and top the first on the screen.
	cursor, top int
}

// open returns the page for one of p's rows.
func (p *page) open(r *row) *page {
	inner := &page{opened: r, dir: p.dir}
	switch r.kind {
	case entryRow:
		inner.dir = r.node.Path
	case sequenceRow:
		inner.dir, _ = fsys.Split(r.nodes[0].Path)
	case originRow:
		inner.dir = r.dir
	}
	return inner
}

// folder returns the removed folder that the page shows, or nil.
func (p *page) folder() *node {
	if p.opened == nil {
		return nil
	}
	return p.opened.node
}

func (p *page) shows(kind rowKind) bool { return p.opened != nil && p.opened.kind == kind }

// nodes returns all that the page is about, less what lies inside that.
func (p *page) nodes(c *catalog) []*node {
	switch {
	case p.shows(entryRow):
		return p.opened.node.children
	case p.shows(sequenceRow):
		return p.opened.nodes
	case p.shows(jobRow):
		return p.opened.job.items
	}
	return slices.DeleteFunc(c.items(), func(n *node) bool { return n.Path == p.dir || !fsys.Within(n.Path, p.dir) })
}

func (p *page) buildRows(c *catalog, g grouping) []*row {
	// Rows keep parts of this slice, and a job's items are sorted again as more arrive.
	nodes := slices.Clone(p.nodes(c))
	if p.filter != "" {
		nodes = newFilter(p.filter).search(nil, nodes, p.dir)
	}
	switch {
	case p.shows(sequenceRow):
		return entryRows(nodes)
	case p.filter != "" && g == byFolder:
		slices.SortFunc(nodes, byPathThenNewest)
		return foldedRows(nodes)
	case p.filter != "", p.shows(entryRow), p.shows(jobRow):
		return foldedRows(nodes)
	case g == byJob:
		return jobRows(c.jobs)
	}
	return originRows(nodes, p.dir)
}

// refresh builds the rows anew. A cursor that has been moved stays on its row.
func (p *page) refresh(c *catalog, g grouping) {
	selected := p.selected()
	p.rows = p.buildRows(c, g)
	if p.cursor > 0 {
		if i := p.indexOf(selected); i >= 0 {
			p.cursor, p.top = i, p.top+i-p.cursor
		}
	}
	p.move(0)
}

// indexOf finds a row from before a refresh, or returns -1.
func (p *page) indexOf(old *row) int {
	return slices.IndexFunc(p.rows, func(r *row) bool { return r.rowID == old.rowID })
}

// selected returns the row under the cursor, or nil if there are none.
func (p *page) selected() *row {
	if len(p.rows) == 0 {
		return nil
	}
	return p.rows[p.cursor]
}

func (p *page) move(by int) { p.cursor = max(0, min(p.cursor+by, len(p.rows)-1)) }

// scrollToCursor moves a window of height rows no further than it must.
func (p *page) scrollToCursor(height int) {
	p.top = max(p.cursor-height+1, min(p.top, p.cursor, len(p.rows)-height), 0)
}
