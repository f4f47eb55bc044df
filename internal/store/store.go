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
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/fsys"
	"github.com/rmguard/rmguard/internal/mounts"
	"github.com/rmguard/rmguard/internal/walk"
)

const (
	// Name is the name of a store that a folder's writers share.
	Name = ".rmguard"
	// KeptPrefix starts the name of a removed file that had to stay in its own folder.
	KeptPrefix = Name + "-kept-"
)

// PersonalName is the name of the store that uid uses where the shared one is closed to them.
func PersonalName(uid int) string { return Name + "-" + strconv.Itoa(uid) }

// IsName reports whether name is a store's, or that of a removed file kept in place.
func IsName(name string) bool { return IsStore(name) || strings.HasPrefix(name, KeptPrefix) }

// IsStore reports whether name is that of a shared or a personal store.
func IsStore(name string) bool {
	uid, personal := strings.CutPrefix(name, Name+"-")
	return name == Name || (personal && uid != "" && strings.Trim(uid, "0123456789") == "")
}

// Contains reports whether any part of path is a name for which IsName holds.
func Contains(path string) bool {
	return strings.Contains(path, Name) && slices.ContainsFunc(strings.Split(path, "/"), IsName)
}

// IsEmptyAt is fsys.IsEmptyAt for a folder as it would be without rmguard.
func IsEmptyAt(fd int, name string) (bool, error) {
	dir, err := fsys.OpenDirAt(fd, name)
	if err != nil {
		return false, err
	}
	defer fsys.Close(dir)
	for buf := make([]byte, 2<<10); ; {
		batch, err := fsys.ReadBatch(dir, buf)
		if len(batch) == 0 || slices.ContainsFunc(batch, func(e fsys.Dirent) bool { return !IsName(e.Name) }) {
			return len(batch) == 0 && err == nil, err
		}
	}
}

// In returns the shared store and the caller's personal one in dir, where they exist.
func In(dir string) []string {
	var found []string
	for _, name := range []string{Name, PersonalName(os.Geteuid())} {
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
			if IsStore(d.Name) || (d.Parent == nil && IsStore(filepath.Base(d.Name))) {
				note(&found, d)
				return false
			}
			return d.Depth <= depth && !IsName(d.Name) && !IsSnapshots(d.Name)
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

// Sub opens a folder of a store that its writers share, such as "log". With
// create it makes the folder, and the store too.
func Sub(path, name string, create bool) (int, error) {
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
