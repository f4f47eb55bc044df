// Package scan measures trees in the background, and can be read while it goes.
//
// Everything that is not a directory is a file, and adds its st_size, once for each
// name it has. Stores are left out. Memory does not grow with the tree: a scan
// keeps totals and the rows of one level, and a deeper level is another scan.
package scan

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

// RecentWindow is how new a change must be to count as recent.
const RecentWindow = 24 * time.Hour

// A Target is a file or a folder to measure. No target of a scan lies inside another.
type Target struct {
	Path string
	Name string // what to call its row
	Stat fsys.Stat
}

// Options adjust a scan.
type Options struct {
	// ListEntries makes the rows the entries of the one target, rather than the targets.
	ListEntries bool
	// OneFileSystem stays on each target's device, as rm --one-file-system does.
	OneFileSystem bool
	// Except holds paths beneath the targets that are counted elsewhere.
	Except map[string]bool
	// Covered, if not nil, says whether a file is backed up. It is called concurrently.
	Covered func(path string, st fsys.Stat) bool
}

// A Summary is what a scan has found so far.
type Summary struct {
	Files, Bytes int64
	Dirs         int64 // the targets included
	Recent       int64 // files changed within RecentWindow
	HardLinked   int64 // files that have another name
	Uncovered    int64 // files for which Options.Covered is false
	Owners       map[uint32]int64
	Mounts       PathCount // mount points beneath the targets
	Unreadable   PathCount
	Done         bool
}

// PathCount counts paths, and keeps the first in sort order as an example.
type PathCount struct {
	Count int64
	First string
}

func (p *PathCount) add(o PathCount) {
	if o.Count > 0 && (p.Count == 0 || o.First < p.First) {
		p.First = o.First
	}
	p.Count += o.Count
}

// Add adds the findings of o to s.
func (s *Summary) Add(o Summary) {
	s.Files += o.Files
	s.Bytes = addBytes(s.Bytes, o.Bytes)
	s.Dirs += o.Dirs
	s.Recent += o.Recent
	s.HardLinked += o.HardLinked
	s.Uncovered += o.Uncovered
	s.Mounts.add(o.Mounts)
	s.Unreadable.add(o.Unreadable)
	for uid, files := range o.Owners {
		s.addOwned(uid, files)
	}
}

func (s *Summary) addOwned(uid uint32, files int64) {
	if s.Owners == nil {
		s.Owners = map[uint32]int64{}
	}
	s.Owners[uid] += files
}

// A Scan is safe for concurrent use.
type Scan struct {
	options Options
	targets []Target
	files   []atomic.Int64 // for each target
	since   time.Time
	done    chan struct{}

	mu      sync.Mutex
	summary Summary
	listing listing
}

// dirState is what the walk carries for each directory.
type dirState struct {
	target int
	row    *Row // nil where the entries are rows themselves
	own    *ownState
}

// ownState is the part of a dirState that its subdirectories do not inherit.
type ownState struct {
	frames sampler
	failed atomic.Bool
}

// Start returns at once. The scan goes on until it is done or ctx ends.
func Start(ctx context.Context, targets []Target, o Options) *Scan {
	s := &Scan{
		options: o, targets: targets, files: make([]atomic.Int64, len(targets)),
		since: time.Now().Add(-RecentWindow), done: make(chan struct{}),
	}
	go credentials.Inherit(func() { s.run(ctx) })()
	return s
}

// Ended is closed when the scan is done or its context has ended.
func (s *Scan) Ended() <-chan struct{} { return s.done }

// Summary returns the findings so far.
func (s *Scan) Summary() Summary {
	s.mu.Lock()
	defer s.mu.Unlock()
	summary := s.summary
	summary.Owners = maps.Clone(summary.Owners)
	return summary
}

// Rows returns the rows so far, largest first.
func (s *Scan) Rows() []Row {
	s.mu.Lock()
	rows := s.listing.rows()
	s.mu.Unlock()
	slices.SortFunc(rows, compareRows)
	return rows
}

// FilesIn returns how many of the files found so far are in targets within dir.
func (s *Scan) FilesIn(dir string) (files int64) {
	for i, t := range s.targets {
		if fsys.Within(t.Path, dir) {
			files += s.files[i].Load()
		}
	}
	return files
}

func (s *Scan) run(ctx context.Context) {
	defer close(s.done)
	var roots []string
	index := map[string]int{}
	for i, t := range s.targets {
		if t.Stat.IsDir() {
			roots, index[t.Path] = append(roots, t.Path), i
			continue
		}
		s.count(dirState{target: i}, []walk.Entry{{Name: t.Name, Stat: t.Stat}}, func(string) string { return t.Path })
	}
	err := walk.Walk(ctx, roots, walk.Visitor[dirState]{
		Enter: func(d *walk.Dir[dirState]) bool {
			if d.Parent == nil {
				d.Data.target = index[d.Name]
			}
			return s.enter(d)
		},
		Entries: s.entries,
		Leave:   s.leave,
		Error:   s.noteUnreadable,
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.summary.Done = err == nil
}

func (s *Scan) enter(d *walk.Dir[dirState]) bool {
	mounted := false
	if parent := d.Parent; parent != nil {
		if s.skips(parent, d.Name) || (s.options.OneFileSystem && d.Stat.Dev != parent.Stat.Dev) {
			return false
		}
		d.Data = parent.Data
		mounted = !d.Stat.SameMount(parent.Stat)
	}
	d.Data.own = new(ownState)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.summary.Dirs++
	switch {
	case d.Depth == 0 && !s.options.ListEntries:
		d.Data.row = s.listing.addFolder(s.targets[d.Data.target].Name, d.Name)
	case d.Depth == 1 && s.options.ListEntries:
		d.Data.row = s.listing.addFolder(d.Name, d.Path())
	}
	if mounted {
		s.summary.Mounts.add(PathCount{1, d.Path()})
		d.Data.row.HasMount = true
	}
	return true
}

func (s *Scan) skips(d *walk.Dir[dirState], name string) bool {
	return reserved.IsName(name) || (len(s.options.Except) > 0 && s.options.Except[fsys.Join(d.Path(), name)])
}

func (s *Scan) entries(d *walk.Dir[dirState], entries []walk.Entry) {
	entries = slices.DeleteFunc(entries, func(e walk.Entry) bool { return s.skips(d, e.Name) })
	if d.Data.row != nil {
		d.Data.own.frames.add(entries)
	}
	dir := ""
	if s.options.Covered != nil {
		dir = d.Path()
	}
	s.count(d.Data, entries, func(name string) string { return fsys.Join(dir, name) })
}

// count adds a batch of files, and takes the lock once for them all.
func (s *Scan) count(at dirState, entries []walk.Entry, pathOf func(name string) string) {
	batch := Summary{Files: int64(len(entries))}
	for i := range entries {
		st := &entries[i].Stat
		batch.Bytes = addBytes(batch.Bytes, st.Size)
		if st.Mtime.After(s.since) {
			batch.Recent++
		}
		if st.Nlink > 1 {
			batch.HardLinked++
		}
		if s.options.Covered != nil && !s.options.Covered(pathOf(entries[i].Name), *st) {
			batch.Uncovered++
		}
	}
	s.files[at.target].Add(batch.Files)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.summary.Add(batch)
	for i, run := 0, int64(1); i < len(entries); i, run = i+1, run+1 {
		// Neighbours mostly have one owner, and are counted together.
		if uid := entries[i].Stat.UID; i+1 == len(entries) || entries[i+1].Stat.UID != uid {
			s.summary.addOwned(uid, run)
			run = 0
		}
		if at.row == nil {
			s.listing.addFile(entries[i].Name, entries[i].Stat)
		}
	}
	if at.row != nil {
		at.row.add(batch.Files, batch.Bytes)
	}
}

func (s *Scan) leave(d *walk.Dir[dirState], _ int) {
	if longest := d.Data.own.frames.longest(); longest.Count > 1 {
		s.mu.Lock()
		defer s.mu.Unlock()
		d.Data.row.offerSample(longest)
	}
}

func (s *Scan) noteUnreadable(d *walk.Dir[dirState], _ string, _ error) {
	// In a folder that can be listed but not searched every entry fails; it counts once.
	if d.Data.own != nil && d.Data.own.failed.Swap(true) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.summary.Unreadable.add(PathCount{1, d.Path()})
	if d.Data.row != nil {
		d.Data.row.Unreadable = true
	}
}

// addBytes stops at the largest int64, which a few sparse files can pass.
func addBytes(a, b int64) int64 { return a + min(max(b, 0), math.MaxInt64-a) }

// CountOutside counts the files of the tree at root that are in none of the targets. It
// reads names only and enters no other mount. The count is exact only if nothing
// was unreadable and ctx did not end; otherwise it is too low.
func CountOutside(ctx context.Context, root string, targets []Target) (files int64, exact bool) {
	// Only the folders on the way to a target need their paths, and their entries looked up.
	isTarget, aboveTarget := map[string]bool{}, map[string]bool{}
	for _, t := range targets {
		isTarget[t.Path] = true
		for dir := t.Path; dir != root && fsys.Within(dir, root); {
			dir, _ = fsys.Split(dir)
			if aboveTarget[dir] {
				break
			}
			aboveTarget[dir] = true
		}
	}
	counts := func(d *walk.Dir[string], name string) bool {
		return !reserved.IsName(name) && (d.Data == "" || !isTarget[fsys.Join(d.Data, name)])
	}
	var count atomic.Int64
	var failed atomic.Bool
	err := walk.Walk(ctx, []string{root}, walk.Visitor[string]{
		NamesOnly: true,
		Enter: func(d *walk.Dir[string]) bool {
			if d.Parent == nil {
				d.Data = root
				return !isTarget[root]
			}
			if path := fsys.Join(d.Parent.Data, d.Name); d.Parent.Data != "" && aboveTarget[path] {
				d.Data = path
				return true
			}
			return counts(d.Parent, d.Name) && d.Stat.SameMount(d.Parent.Stat)
		},
		Entries: func(d *walk.Dir[string], entries []walk.Entry) {
			var n int64
			for i := range entries {
				if counts(d, entries[i].Name) {
					n++
				}
			}
			count.Add(n)
		},
		Error: func(*walk.Dir[string], string, error) { failed.Store(true) },
	})
	return count.Load(), err == nil && !failed.Load()
}
