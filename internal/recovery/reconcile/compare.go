package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	maxTrees = 64
	// workers is sized for a share's latency, not for processor cores.
	workers = 16
)

// Options adjusts a run.
type Options struct {
	// Into is the folder to build, or empty to only compare.
	Into string
	// PreferNewer trusts modification times over the number of copies.
	PreferNewer bool
	Progress    *Progress
}

// Progress says how far a run is. It may be read meanwhile.
type Progress struct{ found, total, compared, built atomic.Int64 }

func (p *Progress) String() string {
	total := text.Plural(p.total.Load(), "path")
	switch {
	case p.built.Load() > 0:
		return "building: " + text.Count(p.built.Load()) + " of " + total
	case p.compared.Load() > 0:
		return "comparing: " + text.Count(p.compared.Load()) + " of " + total
	}
	return "listing: " + text.Plural(p.found.Load(), "file")
}

// Run compares trees, and builds o.Into if it is set. Bad arguments are refused before any work.
func Run(ctx context.Context, trees []string, o Options) (*Report, error) {
	roots, err := resolveTrees(trees)
	if err != nil {
		return nil, err
	}
	var b *builder
	if o.Into != "" {
		if b, err = newBuilder(o.Into, roots); err != nil {
			return nil, fmt.Errorf("cannot build in %s: %s", text.Quote(o.Into), text.Cause(err))
		}
		defer fsys.Close(b.fd)
	}
	r := &Report{Trees: text.Names(trees), Counts: map[Class]int{}, Paths: []*Path{}, Mixed: []Mixed{}, Unread: []Problem{}, roots: roots}
	all := r.list(ctx, o.Progress)
	r.separateFolders(all)
	o.Progress.total.Store(int64(len(r.Paths)))
	eachInParallel(ctx, r.Paths, func(p *Path, buf *buffers) {
		files := copyReader{ctx, roots, string(p.Path), buf}
		for _, c := range p.Copies {
			files.examine(c)
		}
		if p.Class == "" {
			p.settle(len(roots), o.PreferNewer, files.lossAgainst)
		}
		o.Progress.compared.Add(1)
	})
	r.summarise()
	if b != nil && ctx.Err() == nil {
		r.Built = b.build(ctx, r, o.Progress)
	}
	return r, ctx.Err()
}

func resolveTrees(trees []string) ([]string, error) {
	if len(trees) > maxTrees {
		return nil, fmt.Errorf("at most %d trees can be compared", maxTrees)
	}
	roots := make([]string, len(trees))
	stats := make([]fsys.Stat, len(trees))
	for i, tree := range trees {
		fd, err := fsys.OpenDir(tree)
		if err == nil {
			stats[i], _ = fsys.Fstat(fd)
			fsys.Close(fd)
			roots[i], err = fsys.Resolve(tree)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot open the tree %s: %s", text.Quote(tree), text.Cause(err))
		}
		for j := range i {
			// A filer may give each snapshot the inode of the folder that it shows.
			inSnapshots := reserved.InSnapshots(roots[i]) || reserved.InSnapshots(roots[j])
			if roots[i] == roots[j] || stats[i].Same(stats[j]) && !inSnapshots {
				return nil, fmt.Errorf("%s and %s are the same folder, which would vote twice", text.Quote(trees[j]), text.Quote(tree))
			}
		}
	}
	return roots, nil
}

// list gathers the copies of each path, in the order of the trees.
func (r *Report) list(ctx context.Context, progress *Progress) map[string]*Path {
	type dirState struct {
		tree   int
		prefix string // the folder's path from the top, with a slash after it
	}
	var mu sync.Mutex
	all := map[string]*Path{}
	add := func(rel string, tree int, st fsys.Stat) {
		c := &Copy{Tree: tree, Type: File, Size: st.Size, Mtime: st.Mtime, dev: st.Dev, ino: st.Ino, mode: st.Mode, uid: st.UID, gid: st.GID}
		mu.Lock()
		defer mu.Unlock()
		switch {
		case st.IsDir():
			c.Type, c.Size = Folder, 0
		case st.IsLink():
			c.Type = Link
		case !st.IsRegular():
			r.Special++
			return
		}
		if all[rel] == nil {
			all[rel] = &Path{Path: text.Name(rel)}
		}
		all[rel].Copies = append(all[rel].Copies, c)
	}
	_ = walk.Walk(ctx, r.roots, walk.Visitor[dirState]{
		Enter: func(d *walk.Dir[dirState]) bool {
			if d.Parent == nil {
				d.Data.tree = slices.Index(r.roots, d.Name) + 1
			} else if reserved.IsName(d.Name) || reserved.IsSnapshots(d.Name) || slices.Contains(r.roots, d.Path()) {
				return false
			} else {
				d.Data = dirState{d.Parent.Data.tree, d.Parent.Data.prefix + d.Name + "/"}
			}
			add(strings.TrimSuffix(d.Data.prefix, "/"), d.Data.tree, d.Stat)
			return true
		},
		Entries: func(d *walk.Dir[dirState], entries []walk.Entry) {
			for _, e := range entries {
				if !reserved.IsName(e.Name) && !strings.HasPrefix(e.Name, partPrefix) {
					add(d.Data.prefix+e.Name, d.Data.tree, e.Stat)
				}
			}
			progress.found.Add(int64(len(entries)))
		},
		Error: func(d *walk.Dir[dirState], name string, err error) {
			mu.Lock()
			defer mu.Unlock()
			r.Unread = append(r.Unread, Problem{text.Name(strings.TrimSuffix(fsys.Join(d.Path(), name), "/")), text.Cause(err)})
		},
	})
	sortProblems(r.Unread)
	return all
}

func sortProblems(list []Problem) {
	slices.SortFunc(list, func(a, b Problem) int { return cmp.Compare(a.Path, b.Path) })
}

// separateFolders sorts the paths into folders and files, and settles paths that are both. A
// folder wins by a majority or over empty files. It never loses, since that
// would drop all that it holds.
func (r *Report) separateFolders(all map[string]*Path) {
	disputed := map[string]bool{}
	for _, rel := range slices.Sorted(maps.Keys(all)) {
		p := all[rel]
		slices.SortFunc(p.Copies, func(a, b *Copy) int { return a.Tree - b.Tree })
		folders, nonEmptyFiles := 0, 0
		for _, c := range p.Copies {
			if c.Type == Folder {
				folders++
				p.From = cmp.Or(p.From, c.Tree)
			} else if c.Size > 0 {
				nonEmptyFiles++
			}
		}
		switch {
		case disputed[parentOf(rel)]:
			disputed[rel] = true
			p.conflict("its folder is in conflict")
		case folders == 0:
		case folders <= nonEmptyFiles:
			disputed[rel] = true
			p.conflict("a folder in one tree and not in another")
		default:
			r.folders = append(r.folders, p)
			p.Class = Majority
			if nonEmptyFiles == 0 {
				p.Class = Intact
			}
		}
		if folders < len(p.Copies) {
			r.Paths = append(r.Paths, p)
		}
	}
}

func parentOf(rel string) string { return rel[:max(0, strings.LastIndexByte(rel, '/'))] }

// summarise counts the classes and finds the mixed folders.
func (r *Report) summarise() {
	type origins struct {
		common uint64 // a bit for each tree that has all the chosen files
		files  []int
	}
	folders := map[string]*origins{}
	for _, class := range []Class{Agree, Some, Majority, Intact, Newest, Conflict} {
		r.Counts[class] = 0
	}
	for _, p := range r.Paths {
		r.Counts[p.Class]++
		if p.holderTrees == 0 {
			continue
		}
		dir := cmp.Or(parentOf(string(p.Path)), ".")
		if folders[dir] == nil {
			folders[dir] = &origins{p.holderTrees, make([]int, len(r.roots))}
		}
		folders[dir].common &= p.holderTrees
		folders[dir].files[p.From-1]++
	}
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		if folders[dir].common == 0 {
			r.Mixed = append(r.Mixed, Mixed{text.Name(dir), folders[dir].files})
		}
	}
}

// eachInParallel calls do for all paths, in parallel, until ctx ends.
func eachInParallel(ctx context.Context, paths []*Path, do func(*Path, *buffers)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range min(workers, len(paths)) {
		group.Go(func() {
			buf := new(buffers)
			for i := int(next.Add(1)); i <= len(paths) && ctx.Err() == nil; i = int(next.Add(1)) {
				do(paths[i-1], buf)
			}
		})
	}
	group.Wait()
}
