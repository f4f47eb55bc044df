package preview

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect/scan"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/prompt"
)

// rows lists what would be lost, then what would only move.
func (l *Live) rows() []prompt.Row {
	lost, moved := "", ""
	if s := l.stakes; len(s.lost) > 0 && len(s.moved) > 0 {
		lost, moved = s.fate(), "moved"
	}
	return append(l.rowsOf(l.lost, lost), l.rowsOf(l.moved, moved)...)
}

// fate is what becomes of the files that are lost.
func (s *stakes) fate() string {
	if s.tool == "mv" {
		return "overwritten"
	}
	return "lost"
}

func (l *Live) rowsOf(s *scan.Scan, fate string) []prompt.Row {
	found := s.Rows()
	rows := make([]prompt.Row, len(found))
	for i, row := range found {
		rows[i] = prompt.Row{Name: row.Name, Files: row.Files, Bytes: row.Bytes, Note: note(row, fate)}
		switch row.Kind {
		case scan.Folder:
			rows[i].Name += "/"
			rows[i].Open = func() []prompt.Row { return l.rowsOf(l.open(row.Path), "") }
		case scan.Overflow:
			rows[i].Name = "(all the others)"
		}
	}
	return rows
}

func note(row scan.Row, fate string) string {
	var parts []string
	for _, part := range []struct {
		applies bool
		text    string
	}{
		{fate != "", fate},
		{row.Kind == scan.Link, "a link"},
		{row.HasMount, "another mount"},
		{row.Unreadable, "not all readable"},
	} {
		if part.applies {
			parts = append(parts, part.text)
		}
	}
	if row.Missing > 0 {
		parts = append(parts, "skips "+text.Plural(row.Missing, "number"))
	}
	if len(parts) == 0 {
		return row.Sample
	}
	return strings.Join(parts, ", ")
}

// open returns the scan of one folder's entries, and starts it the first time.
func (l *Live) open(path string) *scan.Scan {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.opened[path] == nil {
		folder := scan.Target{Path: path, Stat: fsys.Stat{Mode: unix.S_IFDIR}}
		l.opened[path] = scan.Start(l.ctx, []scan.Target{folder}, scan.Options{ListEntries: true, OneFileSystem: l.stakes.oneFileSystem})
	}
	return l.opened[path]
}
