package scan

import (
	"cmp"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// mostRows bounds the folders, and separately the files, that get a row of their own.
const mostRows = 5000

// A Kind says what a row stands for.
type Kind int

// The kinds of row.
const (
	File Kind = iota
	Link
	Frames // a numbered sequence, named like beauty.1001-1240.exr
	Folder
	Others // all that found no room
)

// A Row is one line of a listing, with the totals beneath it.
type Row struct {
	Kind         Kind
	Name         string
	Path         string // of a Folder
	Files, Bytes int64
	Missing      int64 // of Frames: the numbers absent between the first and the last
	Unreadable   bool  // something beneath could not be read
	HasMount     bool  // it is, or holds, a mount point
	// Sample names the longest sequence beneath a Folder, to say what kind of thing it holds.
	Sample      string
	sampleCount int64
}

func (r *Row) add(files, bytes int64) {
	r.Files += files
	r.Bytes = addBytes(r.Bytes, bytes)
}

func (r *Row) offer(s sequence) {
	if s.count < r.sampleCount {
		return
	}
	if name := s.name(); s.count > r.sampleCount || name < r.Sample {
		r.Sample, r.sampleCount = name, s.count
	}
}

func compareRows(a, b Row) int {
	if a.Kind == Others || b.Kind == Others {
		return cmp.Compare(a.Kind, b.Kind)
	}
	return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Files, a.Files), strings.Compare(a.Name, b.Name))
}

// A listing gathers the rows of one level.
type listing struct {
	folders   []*Row
	files     []Row
	sequences map[pattern]*sequence
	others    *Row
}

func (l *listing) folder(name, path string) *Row {
	if len(l.folders) >= mostRows {
		return l.overflow()
	}
	row := &Row{Kind: Folder, Name: strings.Clone(name), Path: path}
	l.folders = append(l.folders, row)
	return row
}

func (l *listing) file(name string, st fsys.Stat) {
	p, number, numbered := splitFrame(name)
	numbered = numbered && !st.IsLink()
	if seq := l.sequences[p]; numbered && seq != nil {
		seq.add(number, st.Size)
		return
	}
	switch {
	case len(l.files)+len(l.sequences) >= mostRows:
		l.overflow().add(1, st.Size)
	case numbered:
		if l.sequences == nil {
			l.sequences = map[pattern]*sequence{}
		}
		seq := &sequence{pattern: p}
		seq.add(number, st.Size)
		l.sequences[p] = seq
	case st.IsLink():
		l.files = append(l.files, Row{Kind: Link, Name: name, Files: 1, Bytes: st.Size})
	default:
		l.files = append(l.files, Row{Kind: File, Name: name, Files: 1, Bytes: st.Size})
	}
}

func (l *listing) overflow() *Row {
	if l.others == nil {
		l.others = &Row{Kind: Others}
	}
	return l.others
}

func (l *listing) rows() []Row {
	rows := append(make([]Row, 0, len(l.files)+len(l.folders)+len(l.sequences)+1), l.files...)
	for _, row := range l.folders {
		rows = append(rows, *row)
	}
	for _, seq := range l.sequences {
		row := Row{Kind: Frames, Name: seq.name(), Files: seq.count, Bytes: seq.bytes, Missing: seq.missing()}
		if seq.count == 1 {
			row.Kind = File
		}
		rows = append(rows, row)
	}
	if l.others != nil {
		rows = append(rows, *l.others)
	}
	return rows
}
