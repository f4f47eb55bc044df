package store

import (
	"context"
	"math"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

// A store leaves its tree whole, in one rename, and no record in it changes. Its new path spells the old one:
// /show/ts2/.rmguard becomes /show/.rmguard/moved-NUMBER/ts2/.rmguard. The folders on the way
// are as closed as the ones that they stand for.
const movedPrefix = "moved-"

// OriginalPath returns where a store was before it was moved out of its tree, or else where it is.
func OriginalPath(store string) string {
	const marker = "/" + reserved.Store + "/" + movedPrefix
	i := strings.LastIndex(store, marker)
	if i < 0 {
		return store
	}
	_, rest, _ := strings.Cut(store[i+len(marker):], "/")
	return store[:i] + "/" + rest
}

// Base returns the folder from which the paths in a store's records start.
func Base(store string) string {
	dir, _ := fsys.Split(OriginalPath(store))
	return dir
}

// TwinsAbove returns the folders that stand for those which held a moved store, outermost first.
func TwinsAbove(store string) []string {
	dir, _ := fsys.Split(store)
	return slices.DeleteFunc(WithAncestors([]string{dir}), func(path string) bool {
		above, _ := fsys.Split(path)
		return OriginalPath(above) == above
	})
}

// movedFolders returns the folders of a store into which others have been moved.
func movedFolders(store string) (folders []string) {
	if _, name := fsys.Split(store); name != reserved.Store || fsys.Reachable(store) != nil {
		return nil
	}
	names, _ := fsys.NamesAt(unix.AT_FDCWD, store)
	for _, name := range names {
		if strings.HasPrefix(name, movedPrefix) {
			folders = append(folders, fsys.Join(store, name))
		}
	}
	return folders
}

// MovedInto returns the stores that have been moved into this one, as far as the caller can reach them.
func MovedInto(store string) (stores []string) {
	for _, folder := range movedFolders(store) {
		found, _ := Discover(context.Background(), folder, math.MaxInt)
		stores = append(stores, found...)
	}
	return stores
}

// MovedFrom returns where the stores are now that have been moved away from this path.
func MovedFrom(path string) (stores []string) {
	for _, dir := range WithAncestors([]string{Base(path)}) {
		for _, folder := range movedFolders(fsys.Join(dir, reserved.Store)) {
			if moved := fsys.Join(folder, strings.TrimPrefix(path[len(dir):], "/")); fsys.Exists(moved) {
				stores = append(stores, moved)
			}
		}
	}
	return stores
}
