package audit

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/text"
)

// A log beside a tree stays as it is when another program renames or closes the tree.
// So each event notes its trees, and a reader looks at what has become of them.

// A LoggedTree is a tree in the same folder as the store.
type LoggedTree struct {
	Name  text.Name `json:"name"`
	Inode uint64    `json:"inode"`
}

// treesBeside describes those of the trees that lie beside the store, and whose names the audience can see.
func treesBeside(trees []string, storePath string, audience *store.Audience) (logged []LoggedTree) {
	for _, tree := range fsys.Outermost(trees) {
		dir, name := fsys.Split(tree)
		if dir != store.Base(storePath) || audience.Visible(tree) != tree {
			continue
		}
		if st, err := fsys.Lstat(tree); err == nil && st.IsDir() {
			logged = append(logged, LoggedTree{text.Name(name), st.Ino})
		}
	}
	return logged
}

// A presentTree is a LoggedTree as it is now. A tree that cannot be found has its old path.
type presentTree struct {
	oldPath, path string
	closed        bool // to the reader
}

// treeFinder finds the trees beside one store, each once.
type treeFinder struct {
	base    string
	found   map[LoggedTree]presentTree
	folders map[uint64]string
	// Most events are about the same trees as the one before.
	lastLogged []LoggedTree
	lastFound  []presentTree
}

func newTreeFinder(storePath string) *treeFinder {
	return &treeFinder{base: store.Base(storePath), found: map[LoggedTree]presentTree{}}
}

func (f *treeFinder) findAll(logged []LoggedTree) (trees []presentTree) {
	if slices.Equal(logged, f.lastLogged) {
		return f.lastFound
	}
	for _, tree := range logged {
		if _, known := f.found[tree]; !known {
			f.found[tree] = f.find(tree)
		}
		trees = append(trees, f.found[tree])
	}
	f.lastLogged, f.lastFound = slices.Clone(logged), trees
	return trees
}

func (f *treeFinder) find(tree LoggedTree) presentTree {
	oldPath := fsys.Join(f.base, string(tree.Name))
	path := oldPath
	if st, err := fsys.Lstat(path); err != nil || st.Ino != tree.Inode {
		if f.folders == nil {
			f.folders = fsys.FoldersByInode(f.base)
		}
		if path = f.folders[tree.Inode]; path == "" {
			return presentTree{oldPath: oldPath, path: oldPath}
		}
	}
	return presentTree{oldPath, path, errors.Is(fsys.Access(unix.AT_FDCWD, path, unix.X_OK), unix.EACCES)}
}

// isClosedOff reports whether the reader can enter none of the event's trees.
func (s *entry) isClosedOff() bool {
	return len(s.trees) > 0 && !slices.ContainsFunc(s.trees, func(t presentTree) bool { return !t.closed })
}

// localPath spells a path as the reader would. Since the event was logged its tree
// may have been renamed, and another host may mount it elsewhere.
func (s *entry) localPath(logged text.Name) text.Name {
	unmoved := string(s.LoggedIn) == s.store && !slices.ContainsFunc(s.trees, func(t presentTree) bool { return t.path != t.oldPath })
	if unmoved || s.LoggedIn == "" {
		return logged
	}
	path, then := string(logged), store.Base(string(s.LoggedIn))
	if !fsys.Within(path, then) {
		return logged
	}
	path = mounts.Rebase(path, then, store.Base(s.store))
	for _, tree := range s.trees {
		if fsys.Within(path, tree.oldPath) {
			return text.Name(mounts.Rebase(path, tree.oldPath, tree.path))
		}
	}
	return text.Name(path)
}
