package trash

import (
	"context"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/sys/mounts"
)

// A version is something in the trash that answers to what was asked for.
type version struct {
	Entry
	// name is its path as the request spells it: as it was, or as it would be now. A restore into
	// another folder puts that in the place of base.
	name, base string
	// asked is the path, or the start of the glob, that the request spells out.
	asked string
	// named is false for what only lay in a folder that was asked for.
	named bool
}

// jobPause is how long before a folder's removal, or its own last one, a job is taken to have been emptying it.
const jobPause = time.Hour

// A pathQuery collects the versions of one path, and of what lay beneath it, newest first.
type pathQuery struct {
	path  string
	found []version
	// Once a whole version has been found, nothing older than horizon counts. job is that of its removal.
	horizon time.Time
	job     string
}

func (q *pathQuery) isOver(at time.Time) bool { return at.Before(q.horizon) }

func (q *pathQuery) add(ctx context.Context, e Entry, name string) {
	q.found = append(q.found, version{e, name, parentOf(q.path), q.path, name == q.path})
	switch {
	case !q.horizon.IsZero():
		if q.job != "" && e.Op.Job == q.job {
			q.horizon = e.Op.Time.Add(-jobPause)
		}
	case name != q.path:
	case !e.IsDir():
		q.horizon = e.Op.Time
	case e.holdsFiles(ctx):
		q.horizon, q.job = e.Op.Time.Add(-jobPause), e.Op.Job
	}
}

// holdsFiles reports whether a folder has anything but folders in it.
func (e Entry) holdsFiles(ctx context.Context) (found bool) {
	if e.Path == string(e.Item.Path) {
		return e.Files > 0
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	_ = e.Walk(ctx, func(inner Entry) bool { // what cannot be read cannot be restored either
		if !inner.IsDir() {
			found = true
			stop()
		}
		return true
	})
	return found
}

// A versionFinder matches the trash against many paths at once, at a cost that does not multiply them.
type versionFinder struct {
	folders *folderFinder
	// queries holds each query by its path, and beneath by each folder above that.
	queries map[string]*pathQuery
	beneath map[string][]*pathQuery
	// open holds the first query of each Wanted, until it is over.
	open []*pathQuery
}

// findVersions returns, for each of wanted, the versions that the options admit.
func (s *Search) findVersions(ctx context.Context, folders *folderFinder, wanted []Wanted, o RestoreOptions) [][]version {
	f := &versionFinder{folders: folders, queries: map[string]*pathQuery{}, beneath: map[string][]*pathQuery{}}
	for _, w := range wanted {
		f.ask(ctx, w)
	}
	s.lookAround(wanted, folders.storeFolders)
	hasGlobs := slices.ContainsFunc(wanted, func(w Wanted) bool { return w.Glob != nil })
	var read []*Operation
	for op := range s.NewestFirst(ctx) {
		if f.isOver(op.Time) {
			break
		}
		folders.noteRemoved(op)
		if !o.admits(op) {
			continue
		}
		f.eachName(ctx, op, f.offer)
		if hasGlobs {
			read = append(read, op)
		}
	}
	folders.knowsRemoved = true
	found := make([][]version, len(wanted))
	for i, w := range wanted {
		found[i] = f.answer(ctx, w, read)
	}
	return found
}

// lookAround makes the search take in the stores above the wanted paths and in the given folders, besides the policy's.
func (s *Search) lookAround(wanted []Wanted, folders []string) {
	near, _ := s.PolicyPlaces()
	var asked []string
	for _, w := range wanted {
		for _, path := range w.paths() {
			asked = append(asked, parentOf(path))
		}
	}
	slices.Sort(asked)
	s.Trees = slices.Concat(slices.Compact(asked), folders, near)
}

func (f *versionFinder) ask(ctx context.Context, w Wanted) {
	for _, path := range w.paths() {
		if f.queries[path] != nil {
			continue
		}
		q := &pathQuery{path: path}
		f.queries[path] = q
		for dir := path; dir != "/"; {
			dir = parentOf(dir)
			f.beneath[dir] = append(f.beneath[dir], q)
		}
		f.folders.noteWayTo(path)
		f.folders.noteBeneath(ctx, path, nil)
	}
	if w.Glob != nil {
		f.folders.noteBeneath(ctx, w.Glob.Root, w.Glob)
	}
	f.open = append(f.open, f.queries[w.Path])
}

// isOver reports whether nothing from this time or before can matter.
func (f *versionFinder) isOver(at time.Time) bool {
	for len(f.open) > 0 && f.open[0].isOver(at) {
		f.open = f.open[1:]
	}
	return len(f.open) == 0
}

// eachName calls visit with each item that can be restored, the last one first: under the path
// that it had, and again under the one that it would have now, if that differs.
func (f *versionFinder) eachName(ctx context.Context, op *Operation, visit func(ctx context.Context, e Entry, name string)) {
	for _, e := range slices.Backward(append(op.emptyFolders(), op.Entries()...)) {
		visit(ctx, e, e.Path)
		now := f.folders.follow(ctx, e, false).apply(e.Path)
		if now != e.Path {
			visit(ctx, e, now)
		}
	}
}

// emptyFolders returns entries for the folders that the record only describes.
func (op *Operation) emptyFolders() (entries []Entry) {
	for _, it := range op.Items {
		if it.Kind == Folder && !op.Purging {
			entries = append(entries, Entry{Op: op, Item: it, Path: string(it.Path), Mode: it.Was.Mode})
		}
	}
	return entries
}

// offer gives an item, which is called name, to the queries that it answers.
func (f *versionFinder) offer(ctx context.Context, e Entry, name string) {
	for dir := name; ; dir = parentOf(dir) {
		if q := f.queries[dir]; q != nil && !q.isOver(e.Op.Time) {
			q.add(ctx, e, name)
		}
		if dir == "/" {
			break
		}
	}
	if !e.IsDir() || !e.Item.Holds() {
		return
	}
	for _, q := range f.beneath[name] {
		if q.isOver(e.Op.Time) {
			continue
		}
		if inner, err := e.Lookup(mounts.Rebase(q.path, name, e.Path)); err == nil {
			q.add(ctx, inner, q.path)
		}
	}
}

// answer returns the versions of the first reading of w that has any. ops are all that count, newest first.
func (f *versionFinder) answer(ctx context.Context, w Wanted, ops []*Operation) (found []version) {
	for _, path := range w.paths() {
		if found = f.queries[path].found; len(found) > 0 {
			return found
		}
	}
	if w.Glob == nil {
		return nil
	}
	for _, op := range ops {
		f.eachName(ctx, op, func(ctx context.Context, e Entry, name string) {
			found = append(found, f.matchesIn(ctx, w.Glob, e, name)...)
		})
	}
	return found
}

// matchesIn returns the item, which is called name, if g covers it, and otherwise the outermost matches in it.
func (f *versionFinder) matchesIn(ctx context.Context, g *Glob, item Entry, name string) (found []version) {
	visit := func(e Entry) (enter bool) {
		path := mounts.Rebase(e.Path, item.Path, name)
		m := g.match(path)
		if m.itself || m.above {
			found = append(found, version{e, path, g.Root, g.Root, !m.above})
			return false
		}
		return m.inside
	}
	if !visit(item) || !item.Item.Holds() {
		return found
	}
	if err := item.Walk(ctx, visit); err != nil {
		f.folders.search.noteUnread(item, err)
	}
	return found
}
