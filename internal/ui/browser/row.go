package browser

import (
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text/frames"
)

type rowKind uint8

const (
	// entryRow is one file or folder in the trash.
	entryRow rowKind = iota
	// sequenceRow is the frames that one job removed.
	sequenceRow
	// jobRow is a job that removed several things.
	jobRow
	// originRow is a folder from which things were removed.
	originRow
)

// A rowID names a row across refreshes.
type rowID struct {
	kind    rowKind
	node    *node
	job     *job
	pattern frames.Pattern
	dir     string
}

// A row is a line of the table, and stands for one node or several.
type row struct {
	rowID
	nodes    []*node
	sequence *frames.Sequence
	// newest caches targets.
	newest []*node
}

func entryRows(nodes []*node) []*row {
	rows := make([]*row, len(nodes))
	for i := range nodes {
		rows[i] = newEntryRow(nodes, i)
	}
	return rows
}

func newEntryRow(nodes []*node, i int) *row {
	return &row{rowID: rowID{node: nodes[i]}, nodes: nodes[i : i+1 : i+1]}
}

// foldedRows gives each node a row, except that a sequence's frames share the row of the first.
func foldedRows(nodes []*node) (rows []*row) {
	type sequenceKey struct {
		job     *job
		pattern frames.Pattern
	}
	sequences := map[sequenceKey]*row{}
	for i, n := range nodes {
		pattern, frame, numbered := frames.Split(n.Path)
		if !numbered || n.IsDir() {
			rows = append(rows, newEntryRow(nodes, i))
			continue
		}
		key := sequenceKey{n.job, pattern}
		r := sequences[key]
		if r == nil {
			r = newEntryRow(nodes, i)
			r.sequence = &frames.Sequence{Pattern: pattern}
			sequences[key], rows = r, append(rows, r)
		} else {
			r.rowID, r.nodes = rowID{kind: sequenceRow, job: n.job, pattern: pattern}, append(r.nodes, n)
		}
		r.sequence.Add(frame)
	}
	return rows
}

func (j *job) foldedRows() []*row {
	if j.rows == nil {
		j.rows = foldedRows(slices.Clone(j.items))
	}
	return j.rows
}

// jobRows gives each job one row. A job that removed only one thing is shown as that thing.
func jobRows(jobs []*job) []*row {
	rows := make([]*row, len(jobs))
	for i, j := range jobs {
		if own := j.foldedRows(); len(own) == 1 {
			rows[i] = own[0]
		} else {
			rows[i] = &row{rowID: rowID{kind: jobRow, job: j}, nodes: slices.Clone(j.items)}
		}
	}
	return rows
}

// originRows lists dir as a file manager would: its subfolders that have lost something, then what it has lost itself.
func originRows(items []*node, dir string) (rows []*row) {
	var own []*node
	subfolders := map[string]*row{}
	for _, n := range items {
		name, _, deeper := strings.Cut(relative(n.Path, dir), "/")
		if !deeper {
			own = append(own, n)
			continue
		}
		r := subfolders[name]
		if r == nil {
			r = &row{rowID: rowID{kind: originRow, dir: fsys.Join(dir, name)}}
			subfolders[name], rows = r, append(rows, r)
		}
		r.nodes = append(r.nodes, n)
	}
	slices.SortFunc(rows, func(a, b *row) int { return strings.Compare(a.dir, b.dir) })
	slices.SortFunc(own, byPathThenNewest)
	return append(rows, foldedRows(own)...)
}

// targets returns what restoring the row would restore: of each path, the version that was removed last.
func (r *row) targets() []*node {
	if len(r.nodes) == 1 {
		return r.nodes
	}
	if r.newest == nil {
		r.newest = slices.Clone(r.nodes)
		slices.SortFunc(r.newest, byPathThenNewest)
		r.newest = slices.CompactFunc(r.newest, func(a, b *node) bool { return a.Path == b.Path })
	}
	return r.newest
}

// name returns the row's path from dir on, unescaped. A job has none.
func (r *row) name(dir string) string {
	switch r.kind {
	case sequenceRow:
		return relative(r.pattern.Before, dir) + "[" + r.sequence.Range() + "]" + r.pattern.After
	case originRow:
		return relative(r.dir, dir) + "/"
	case entryRow:
		return relativeName(r.node, dir)
	}
	return ""
}

func (r *row) isFolder() bool { return r.kind == entryRow && r.node.IsDir() }
func (r *row) isFile() bool   { return r.kind == entryRow && !r.node.IsDir() }

// relative returns a path beneath dir from there on. With no dir, it returns the whole path.
func relative(path, dir string) string {
	if dir == "" {
		return path
	}
	return strings.TrimPrefix(path[len(dir):], "/")
}

func relativeName(n *node, dir string) string {
	if n.IsDir() {
		return relative(n.Path, dir) + "/"
	}
	return relative(n.Path, dir)
}

// A total says how much some nodes hold.
type total struct {
	files, bytes int64
	// partial is set if there are folders among them that have yet to be counted.
	partial bool
}

func (t *total) add(n *node) {
	t.files, t.bytes, t.partial = t.files+n.Files, t.bytes+n.Bytes, t.partial || !n.isCounted()
}

func totalOf(nodes []*node) (t total) {
	for _, n := range nodes {
		t.add(n)
	}
	return t
}
