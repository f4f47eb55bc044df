package trash

import (
	"cmp"
	"slices"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/text"
)

// followTrees notes the trees of a part. It corrects the paths in those that have been moved away from the store beside them,
// so that their files come back where the tree is now. Those of a tree that cannot be found stay as they are.
func (op *Operation) followTrees(p *part) {
	for name, was := range p.content.folders {
		tree := p.absolute(name)
		movedByItself := func(it *Item) bool { return fsys.Within(tree, string(it.Path)) }
		if !was.Tree {
			continue
		}
		now := ""
		// A tree that the operation itself has moved is put back first.
		if !p.isCopy && !was.isAt(tree) && !slices.ContainsFunc(op.all, movedByItself) {
			now = op.search.findTree(p, tree, was.Identity)
		}
		op.Trees = append(op.Trees, cmp.Or(now, tree))
		for _, it := range p.content.items {
			for _, path := range []*text.Name{&it.Path, &it.To} {
				if now != "" && fsys.Within(string(*path), tree) {
					*path, it.treeMoved = text.Name(mounts.Rebase(string(*path), tree, now)), true
				}
			}
		}
	}
}

// findTree returns where the tree is that was at path: under another name in the same folder, or where the log says.
func (s *Search) findTree(p *part, path string, was Identity) string {
	// Without a creation time, a new folder may have been given the inode number of a deleted tree.
	isConfirmedAt := func(now string) bool {
		return was.Btime != 0 || slices.ContainsFunc(p.content.items, func(it *Item) bool {
			dir, _ := fsys.Split(string(it.Path))
			return dir != path && fsys.Within(dir, path) && it.Parent.isAt(mounts.Rebase(dir, path, now))
		})
	}
	if now := s.foldersIn(p.base())[was.Inode]; now != "" && was.isAt(now) && isConfirmedAt(now) {
		return now
	}
	logged := s.history().laterPaths(path, p.content.Time)
	if i := slices.IndexFunc(logged, was.isAt); i >= 0 {
		return logged[i]
	}
	return ""
}

// foldersIn is fsys.FoldersByInode, which lists each folder once.
func (s *Search) foldersIn(dir string) map[uint64]string {
	if s.listings == nil {
		s.listings = map[string]map[uint64]string{}
	}
	if s.listings[dir] == nil {
		s.listings[dir] = fsys.FoldersByInode(dir)
	}
	return s.listings[dir]
}
