package scan

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/walk"
	"github.com/rmguard/rmguard/internal/text/frames"
)

// maxRows bounds the folders, and separately the files, that get a row of their own.
const maxRows = 5000

// A Kind says what a row stands for.
type Kind int

// The kinds of row.
const (
	File Kind = iota
	Link
	Frames // a numbered sequence, named like beauty.1001-1240.exr
	Folder
	Overflow // all that is past the limit on rows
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

func (r *Row) offerSample(s sequence) {
	if s.Count < r.sampleCount {
		return
	}
	if name := s.name(); s.Count > r.sampleCount || name < r.Sample {
		r.Sample, r.sampleCount = name, s.Count
	}
}

func compareRows(a, b Row) int {
	if a.Kind == Overflow || b.Kind == Overflow {
		return cmp.Compare(a.Kind, b.Kind)
	}
	return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Files, a.Files), strings.Compare(a.Name, b.Name))
}

// A listing gathers the rows of one level.
type listing struct {
	folders   []*Row
	files     []Row
	sequences map[frames.Pattern]*sequence
	overflow  *Row
}

func (l *listing) addFolder(name, path string) *Row {
	if len(l.folders) >= maxRows {
		return l.overflowRow()
	}
	row := &Row{Kind: Folder, Name: strings.Clone(name), Path: path}
	l.folders = append(l.folders, row)
	return row
}

func (l *listing) addFile(name string, st fsys.Stat) {
	p, number, numbered := frames.Split(name)
	numbered = numbered && !st.IsLink()
	if seq := l.sequences[p]; numbered && seq != nil {
		seq.add(number, st.Size)
		return
	}
	switch {
	case len(l.files)+len(l.sequences) >= maxRows:
		l.overflowRow().add(1, st.Size)
	case numbered:
		if l.sequences == nil {
			l.sequences = map[frames.Pattern]*sequence{}
		}
		seq := new(newSequence(p))
		seq.add(number, st.Size)
		l.sequences[p] = seq
	case st.IsLink():
		l.files = append(l.files, Row{Kind: Link, Name: name, Files: 1, Bytes: st.Size})
	default:
		l.files = append(l.files, Row{Kind: File, Name: name, Files: 1, Bytes: st.Size})
	}
}

func (l *listing) overflowRow() *Row {
	if l.overflow == nil {
		l.overflow = &Row{Kind: Overflow}
	}
	return l.overflow
}

func (l *listing) rows() []Row {
	rows := append(make([]Row, 0, len(l.files)+len(l.folders)+len(l.sequences)+1), l.files...)
	for _, row := range l.folders {
		rows = append(rows, *row)
	}
	for _, seq := range l.sequences {
		row := Row{Kind: Frames, Name: seq.name(), Files: seq.Count, Bytes: seq.bytes, Missing: seq.Missing()}
		if seq.Count == 1 {
			row.Kind = File
		}
		rows = append(rows, row)
	}
	if l.overflow != nil {
		rows = append(rows, *l.overflow)
	}
	return rows
}

// A sequence is the files of one folder that share a pattern.
type sequence struct {
	frames.Sequence
	bytes int64
}

func newSequence(p frames.Pattern) sequence { return sequence{Sequence: frames.Sequence{Pattern: p}} }

func (s *sequence) add(f frames.Frame, size int64) {
	s.Add(f)
	s.bytes = addBytes(s.bytes, size)
}

func (s *sequence) name() string { return s.Before + s.Range() + s.After }

// sampledPatterns is how many sequences of one folder compete to be its sample.
const sampledPatterns = 8

// A sampler follows the first few sequences met in one folder.
type sampler struct {
	mu        sync.Mutex
	sequences []sequence
}

func (s *sampler) add(entries []walk.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range entries {
		p, f, ok := frames.Split(entries[i].Name)
		if !ok {
			continue
		}
		at := slices.IndexFunc(s.sequences, func(seq sequence) bool { return seq.Pattern == p })
		if at < 0 && len(s.sequences) < sampledPatterns {
			at, s.sequences = len(s.sequences), append(s.sequences, newSequence(p))
		}
		if at >= 0 {
			s.sequences[at].add(f, 0)
		}
	}
}

// longest is for when every batch has been added.
func (s *sampler) longest() (longest sequence) {
	for _, seq := range s.sequences {
		if seq.Count > longest.Count || (seq.Count == longest.Count && seq.Before < longest.Before) {
			longest = seq
		}
	}
	return longest
}
