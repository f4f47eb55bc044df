// Package store finds and opens the folders in which rmguard keeps a tree's
// trash, log and other shared records.
//
// Everyone who can write a tree can write its store, so nothing in one is
// trusted: it is opened without following links, and a file speaks only for its owner.
package store

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

// In returns the shared store and the caller's personal one in dir, where they exist.
func In(dir string) []string {
	var found []string
	for _, name := range []string{reserved.Store, reserved.PersonalStore(uint32(os.Geteuid()))} {
		if st, err := fsys.Lstat(fsys.Join(dir, name)); err == nil && st.IsDir() {
			found = append(found, fsys.Join(dir, name))
		}
	}
	return found
}

// Discover returns every store beneath root, by walking it. It stays out of
// snapshot folders, whose stores are read-only copies.
func Discover(ctx context.Context, root string) []string { return DiscoverNear(ctx, root, math.MaxInt) }

// DiscoverNear is Discover for the stores of folders at most depth levels beneath root.
func DiscoverNear(ctx context.Context, root string, depth int) []string {
	found, _ := Explore(ctx, root, depth)
	return found
}

// Explore is DiscoverNear that also returns the folders that were closed to the caller.
func Explore(ctx context.Context, root string, depth int) (found, closed []string) {
	var mu sync.Mutex
	note := func(list *[]string, d *walk.Dir[struct{}]) {
		mu.Lock()
		defer mu.Unlock()
		*list = append(*list, d.Path())
	}
	// Even a stat of a dead mount's top would hang.
	dead := map[string]bool{}
	for _, m := range mounts.Load().Beneath(root) {
		if m.Remote && fsys.Reachable(m.Point) != nil {
			dead[m.Point] = true
		}
	}
	_ = walk.Walk(ctx, []string{root}, walk.Visitor[struct{}]{
		NamesOnly: true,
		Avoid:     func(d *walk.Dir[struct{}], name string) bool { return len(dead) > 0 && dead[fsys.Join(d.Path(), name)] },
		Enter: func(d *walk.Dir[struct{}]) bool {
			if reserved.IsStore(d.Name) || (d.Parent == nil && reserved.IsStore(filepath.Base(d.Name))) {
				note(&found, d)
				return false
			}
			return d.Depth <= depth && !reserved.IsName(d.Name) && !reserved.IsSnapshots(d.Name)
		},
		Error: func(d *walk.Dir[struct{}], _ string, err error) {
			if errors.Is(err, unix.EACCES) {
				note(&closed, d)
			}
		},
	})
	slices.Sort(found)
	slices.Sort(closed)
	return found, slices.Compact(closed)
}

// Open opens the store at path, which must not be a link. With create it makes
// a missing one, open to the same people as the folder that holds it.
func Open(path string, create bool) (int, error) {
	dir, name := fsys.Split(path)
	parent, err := fsys.OpenPath(dir)
	if err != nil {
		return -1, err
	}
	defer fsys.Close(parent)
	return openShared(parent, name, create)
}

// OpenFolder opens a folder of a store that its writers share, such as "log". With
// create it makes the folder, and the store too.
func OpenFolder(path, name string, create bool) (int, error) {
	store, err := Open(path, create)
	if err != nil {
		return -1, err
	}
	defer fsys.Close(store)
	return openShared(store, name, create)
}

func openShared(parent int, name string, create bool) (int, error) {
	fd, err := fsys.OpenDirAt(parent, name)
	if !create || !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	if err := makeShared(parent, name); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	} else if err != nil {
		fsys.RefreshAt(parent, ".") // another NFS client has just made it
	}
	return fsys.OpenDirAt(parent, name)
}
