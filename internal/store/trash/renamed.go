package trash

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

// A Rename says that the folder which a record knows as From is now at To.
type Rename struct{ From, To string }

// renames are those of the folders above one item, outermost first.
type renames []Rename

// apply returns where a recorded path belongs now.
func (rs renames) apply(path string) string {
	for _, r := range slices.Backward(rs) {
		if fsys.Within(path, r.From) {
			return mounts.Rebase(path, r.From, r.To)
		}
	}
	return path
}

// A folderFinder finds the folders that items came from, by their inodes. It looks at each folder once.
type folderFinder struct {
	search *Search
	stats  map[string]folderStat
	// live and removed hold, by inode, the folders that have been seen in place and in the trash.
	live    map[uint64][]string
	removed map[uint64]Entry
	walked  map[string]bool
	answers map[folderQuestion]string
	trees   []string
	// storeFolders are the folders in which a walk has met a store.
	storeFolders []string
	// knowsRemoved is set once removed has all that is newer than the items in question.
	knowsRemoved bool
}

type folderStat struct {
	fsys.Stat
	err error
}

type folderQuestion struct {
	path     string
	folder   Identity
	thorough bool
}

func newFolderFinder(s *Search) *folderFinder {
	return &folderFinder{
		search: s, stats: map[string]folderStat{}, live: map[uint64][]string{}, removed: map[uint64]Entry{},
		walked: map[string]bool{}, answers: map[folderQuestion]string{},
	}
}

// stat follows no link: one is often left in the place of a folder that was renamed.
func (f *folderFinder) stat(dir string) folderStat {
	st, known := f.stats[dir]
	if !known {
		var fd int
		if fd, st.err = fsys.OpenPhysical(dir); st.err == nil {
			st.Stat, st.err = fsys.Fstat(fd)
			fsys.Close(fd)
		}
		f.stats[dir] = st
	}
	return st
}

func (f *folderFinder) isAt(folder Identity, dir string) bool {
	st := f.stat(dir)
	return st.err == nil && folder.matches(st.Stat)
}

// mayBeAt gives a folder that cannot be seen the benefit of the doubt.
func (f *folderFinder) mayBeAt(folder Identity, dir string) bool {
	return f.isAt(folder, dir) || errors.Is(f.stat(dir).err, unix.EACCES)
}

// noteWayTo notes the folders that are or hold path.
func (f *folderFinder) noteWayTo(path string) {
	for dir := path; dir != "/"; dir = parentOf(dir) {
		if st := f.stat(dir); st.err == nil && !slices.Contains(f.live[st.Ino], dir) {
			f.live[st.Ino] = append(f.live[st.Ino], dir)
		}
	}
}

// noteBeneath notes the folders beneath root, on its mount. With a glob, only those that lead to a match or lie in one.
func (f *folderFinder) noteBeneath(ctx context.Context, root string, g *Glob) {
	if f.walked[root] || f.stat(root).err != nil {
		return
	}
	var mu sync.Mutex
	_ = walk.Walk(ctx, []string{root}, walk.Visitor[string]{
		NamesOnly: true,
		Avoid:     func(_ *walk.Dir[string], name string) bool { return reserved.IsSnapshots(name) },
		Enter: func(d *walk.Dir[string]) bool {
			if d.Parent == nil {
				d.Data = root
				return true
			}
			d.Data = fsys.Join(d.Parent.Data, d.Name)
			mu.Lock()
			defer mu.Unlock()
			if reserved.IsName(d.Name) {
				f.storeFolders = append(f.storeFolders, d.Parent.Data)
				return false
			}
			f.live[d.Stat.Ino] = append(f.live[d.Stat.Ino], d.Data)
			isWanted := g == nil || g.Concerns(d.Data)
			return isWanted && !f.walked[d.Data] && d.Stat.SameMount(d.Parent.Stat)
		},
	})
	f.walked[root] = g == nil
}

// noteRemoved notes the folders that an operation holds.
func (f *folderFinder) noteRemoved(op *Operation) {
	for _, e := range op.Entries() {
		if e.IsDir() && !op.Copy {
			f.removed[e.Item.Was.Inode] = e
		}
	}
}

// follow returns the renames of the folders above an item. Unless thorough, it does not walk
// the tree, and so misses what another program has moved to a place that has not been noted.
func (f *folderFinder) follow(ctx context.Context, e Entry, thorough bool) (found renames) {
	dir := parentOf(string(e.Item.Path))
	if e.Op.Copy || !e.Item.Parent.IsDir() || f.mayBeAt(e.Item.Parent, dir) {
		return nil
	}
	if thorough && !f.knowsRemoved {
		f.knowsRemoved = true
		for op := range f.search.NewestFirst(ctx) {
			f.noteRemoved(op)
		}
	}
	heldAt, heldAs := "", "" // where the last folder on the way that is in the trash lies, and its recorded path
	for _, w := range e.Item.ancestors(dir, nil) {
		expected := found.apply(w.path)
		cameAlong := heldAt != "" && w.isAt(mounts.Rebase(w.path, heldAs, heldAt))
		if cameAlong || f.mayBeAt(w.Identity, expected) {
			continue
		}
		now := ""
		if held, isHeld := f.inTrash(w.Identity, e.Op.Time); isHeld {
			heldAt, heldAs = held.Location(), w.path
			delete(f.removed, w.Inode) // an edited record may claim that a folder lay in itself
			now = f.follow(ctx, held, thorough).apply(held.Path)
			f.removed[w.Inode] = held
		} else {
			now = f.find(ctx, w, expected, e.Op.Time, thorough)
		}
		if now != "" && now != expected {
			found = append(found, Rename{w.path, now})
		}
	}
	return found
}

// inTrash returns the entry of a folder that was removed at or after a time.
func (f *folderFinder) inTrash(folder Identity, since time.Time) (Entry, bool) {
	e, known := f.removed[folder.Inode]
	if !known || e.Op.Time.Before(since) {
		return e, false
	}
	return e, e.Item.Was.Btime == folder.Btime
}

// find returns where a folder is that was at w.path at some time and is not at expected, or "".
func (f *folderFinder) find(ctx context.Context, w ancestor, expected string, then time.Time, thorough bool) string {
	question := folderQuestion{w.path, w.withoutAttributes(), thorough}
	now, asked := f.answers[question]
	if !asked {
		now = f.look(ctx, w, expected, then, thorough)
		f.answers[question] = now
	}
	return now
}

// look tries the cheapest places first.
func (f *folderFinder) look(ctx context.Context, w ancestor, expected string, then time.Time, thorough bool) string {
	firstOf := func(paths ...string) string {
		for _, path := range paths {
			sameInode := path != "" && f.isAt(w.Identity, path)
			if sameInode && (w.Btime != 0 || holdsAnythingFrom(path, then)) {
				return path
			}
		}
		return ""
	}
	if now := firstOf(f.live[w.Inode]...); now != "" {
		return now
	}
	if now := firstOf(f.search.foldersIn(parentOf(expected))[w.Inode]); now != "" {
		return now
	}
	logged := f.search.history().laterPaths(w.path, then)
	if i := slices.IndexFunc(logged, func(path string) bool { return f.isAt(w.Identity, path) }); i >= 0 {
		return logged[i]
	}
	if thorough {
		for _, dir := range f.outwardFrom(expected) {
			f.noteBeneath(ctx, dir, nil)
			if now := firstOf(f.live[w.Inode]...); now != "" {
				return now
			}
		}
	}
	// A move to another file system changes the inode, so the log's word is all there is.
	for _, path := range slices.Backward(logged) {
		if f.stat(expected).err != nil && f.stat(path).err == nil {
			return path
		}
	}
	return ""
}

// outwardFrom returns the folders above path, innermost first, as far as they are in a tree.
func (f *folderFinder) outwardFrom(path string) (dirs []string) {
	if f.trees == nil {
		_, f.trees = f.search.PolicyPlaces()
	}
	for dir := parentOf(path); dir != "/" && slices.ContainsFunc(f.trees, func(top string) bool { return fsys.Within(dir, top) }); dir = parentOf(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// holdsAnythingFrom reports whether something in dir has not been touched since a time. Where there are no creation
// times, as on NFS, that tells a renamed folder from a new one that was given the inode number of a deleted one.
func holdsAnythingFrom(dir string, then time.Time) bool {
	fd, err := openPhysicalDir(dir)
	if err != nil {
		return false
	}
	defer fsys.Close(fd)
	names, _ := fsys.Names(fd)
	return slices.ContainsFunc(names, func(name string) bool {
		st, err := fsys.LstatAt(fd, name)
		return err == nil && st.Ctime.Before(then)
	})
}
