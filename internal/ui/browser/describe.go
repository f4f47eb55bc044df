package browser

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/fit"
)

// label names a row in at most cells.
func label(r *row, dir string, cells int) string {
	switch r.kind {
	case jobRow:
		return summarize(r.job.foldedRows(), dir, cells)
	case originRow:
		// Without this it would look like a folder that has been removed itself.
		return cut(text.Safe(r.name(dir))+" ("+text.Count(int64(len(r.nodes)))+" removed inside)", cells)
	}
	return shortenPath(text.Safe(r.name(dir)), cells)
}

// shortenPath gives up a path's start, and cuts into its last name only if that alone is too long.
func shortenPath(path string, cells int) string {
	if fit.Width(path) <= cells {
		return path
	}
	name := path[strings.LastIndexByte(strings.TrimSuffix(path, "/"), '/')+1:]
	if fit.Width(ellipsis+"/"+name) > cells {
		return fit.Shorten(name, cells)
	}
	end := fit.Tail(path, cells-len(ellipsis))
	return ellipsis + end[max(0, strings.IndexByte(end, '/')):]
}

// summarize names as many of the rows as fit, and counts the rest.
func summarize(rows []*row, dir string, cells int) string {
	rest := func(named int) string {
		if named == len(rows) {
			return ""
		}
		return " and " + text.Count(int64(len(rows)-named)) + " more"
	}
	names, named := text.Safe(rows[0].name(dir)), 1
	for ; named < len(rows); named++ {
		longer := names + ", " + text.Safe(rows[named].name(dir))
		if fit.Width(longer+rest(named+1)) > cells {
			break
		}
		names = longer
	}
	return cut(shortenPath(names, cells-len(rest(named)))+rest(named), cells)
}

// latestOperation returns the last of the operations that took the row's nodes.
func (r *row) latestOperation() *trash.Operation {
	latest := r.nodes[0].Op
	for _, n := range r.nodes {
		if n.Op != latest && n.Op.Time.After(latest.Time) {
			latest = n.Op
		}
	}
	return latest
}

// who names the person behind an operation.
func (m *model) who(op *trash.Operation) string { return text.Safe(cmp.Or(op.Invoker, m.Owner(op))) }

func (m *model) whoRemoved(r *row) string {
	first := r.nodes[0].Op
	if slices.ContainsFunc(r.nodes, func(n *node) bool { return n.Op.UID != first.UID || n.Op.Invoker != first.Invoker }) {
		return "several"
	}
	return m.who(first)
}

// when is as exact as a person needs to tell one removal from another.
func when(t, now time.Time) string {
	t = t.In(now.Location())
	isOn := func(day time.Time) bool { return t.Year() == day.Year() && t.YearDay() == day.YearDay() }
	switch {
	case t.IsZero():
		return "unknown"
	case isOn(now):
		return t.Format("today 15:04")
	case t.Year() == now.Year():
		return t.Format("Jan _2 15:04")
	}
	return t.Format(time.DateOnly)
}

func (t total) describe() string {
	if t.partial {
		return "at least " + text.Files(t.files, t.bytes)
	}
	return text.Files(t.files, t.bytes)
}

// details returns what the table has no room for: where the row was, what took it, and who did that when.
func (m *model) details(r *row, now time.Time) (where, command, circumstances string) {
	op := r.latestOperation()
	command = "$ " + audit.ShortLine(op.Argv)
	if others := r.countOperations() - 1; others > 0 {
		command += "  (and " + text.Plural(others, "earlier command") + ")"
	}
	return m.whereabouts(r, now), command, strings.Join(m.circumstances(r, op, now), m.theme.separator)
}

func (r *row) countOperations() int64 {
	ops := map[*trash.Operation]bool{}
	var last *trash.Operation
	for _, n := range r.nodes {
		if n.Op != last {
			ops[n.Op], last = true, n.Op
		}
	}
	return int64(len(ops))
}

func (m *model) whereabouts(r *row, now time.Time) string {
	path := text.Safe(r.name(""))
	switch {
	case r.kind == jobRow:
		// The items are in order of path, so the two ends share what all do.
		first, _ := fsys.Split(r.nodes[0].Path)
		last, _ := fsys.Split(r.nodes[len(r.nodes)-1].Path)
		return text.Plural(int64(len(r.nodes)), "item") + " from " + text.Safe(fsys.CommonFolder([]string{first, last}))
	case r.kind == originRow:
		return text.Plural(int64(len(r.nodes)), "item") + " from " + text.Safe(r.dir)
	case r.kind == sequenceRow && r.sequence.Missing() > 0:
		return path + m.theme.separator + "without " + text.Plural(r.sequence.Missing(), "frame")
	case r.isFile():
		return path + m.theme.separator + "modified " + when(r.node.Modified, now)
	}
	return path
}

func (m *model) circumstances(r *row, op *trash.Operation, now time.Time) []string {
	verb, who := "Removed", m.who(op)
	if r.kind == entryRow && r.node.Item.Kind == trash.Overwritten {
		verb = "Overwritten"
	}
	if op.Invoker != "" {
		who += " as " + text.Safe(m.Owner(op))
	}
	facts := []string{verb + " " + text.Ago(op.Time, now) + " by " + who + " on " + text.Safe(op.Host)}
	switch {
	case op.Copy:
		return append(facts, "in a copy of the trash")
	case op.Expires.IsZero():
		return facts
	case op.Expires.Before(now):
		return append(facts, "kept until the next purge")
	}
	return append(facts, "kept until "+when(op.Expires, now))
}
