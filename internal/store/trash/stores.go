package trash

import (
	"context"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

// Stores returns the physical paths of the stores in reach, each under one name.
func (s *Search) Stores(ctx context.Context) []string {
	// Of two mounts of a share, the one that the person names, stands in or has used comes first.
	wanted, deep := s.Trees, s.Trees
	var ruled []string
	if len(s.Trees) == 0 {
		ruled, deep = policyPlaces(s.Policy)
		for _, dir := range []string{".", os.Getenv("HOME")} {
			if path, _, err := fsys.ResolveExisting(dir); err == nil {
				wanted = append(wanted, path)
			}
		}
	}
	var walked []string
	for _, root := range deep {
		if s.Deep {
			walked = append(walked, s.discover(ctx, root)...)
		}
	}
	candidates := storesAt(withAncestors(wanted))
	if len(s.Trees) > 0 {
		candidates, walked = append(candidates, walked...), nil
	}
	candidates = slices.Concat(candidates, fallbackStores(), slices.Sorted(maps.Values(readIndex())), storesAt(withAncestors(ruled)), storesAt(trashFolders(s.Policy)), walked)
	s.stores = s.oneNameEach(s.existing(candidates))
	return s.stores
}

func storesAt(dirs []string) (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, fsys.Join(dir, reserved.Store), fsys.Join(dir, reserved.PersonalStore(uint32(os.Geteuid()))))
	}
	return paths
}

// discover walks root for stores. A squashed root enters each closed folder as its owner.
func (s *Search) discover(ctx context.Context, root string) []string {
	found, closed := store.Explore(ctx, root, math.MaxInt)
	for i := 0; i < len(closed) && os.Geteuid() == 0; i++ {
		dir := closed[i]
		_ = insider(dir).run(func() error {
			more, deeper := store.Explore(ctx, dir, math.MaxInt)
			if slices.Contains(deeper, dir) && !isRootsAlone(dir) {
				s.ignoreFolder(dir, unix.EACCES)
			}
			found, closed = append(found, more...), append(closed, slices.DeleteFunc(deeper, func(path string) bool { return path == dir })...)
			return nil
		})
	}
	return found
}

// existing returns the physical paths of the candidates that are there, in order.
func (s *Search) existing(candidates []string) []string {
	const atOnce = 32
	found, failures := make([]string, len(candidates)), make([]error, len(candidates))
	look := func(i int) error {
		dir, name := fsys.Split(candidates[i])
		st, err := fsys.Lstat(candidates[i])
		if err == nil && st.IsDir() {
			if dir, err = fsys.Resolve(dir); err == nil && !reserved.InPath(dir) {
				found[i] = fsys.Join(dir, name)
			}
		}
		return err
	}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range candidates {
		group.Go(func() error {
			failures[i] = look(i)
			return nil
		})
	}
	_ = group.Wait()
	for i, err := range failures {
		if !isDenial(err) || os.Geteuid() != 0 {
			continue
		}
		dir, _ := fsys.Split(candidates[i])
		if err := insider(dir).run(func() error { return look(i) }); isDenial(err) && filepath.Base(dir) != "lost+found" {
			s.ignoreFolder(dir, err)
		}
	}
	return slices.DeleteFunc(found, func(path string) bool { return path == "" })
}

// ignoreFolder reports, once, a folder that root cannot search for stores.
func (s *Search) ignoreFolder(dir string, cause error) {
	if !slices.Contains(s.closed, dir) {
		s.closed = append(s.closed, dir)
		s.ignore(dir, cause)
	}
}

// isRootsAlone reports whether only root can enter dir. Inside a tree, that is no place for anyone's trash.
func isRootsAlone(dir string) bool {
	st, err := fsys.Lstat(dir)
	return err == nil && st.UID == 0 && st.Mode&0o011 == 0
}

// oneNameEach keeps the first name of each store, unless only a later one can be written.
func (s *Search) oneNameEach(stores []string) (kept []string) {
	readOnly := func(path string) bool { return errors.Is(fsys.Access(unix.AT_FDCWD, path, unix.W_OK), unix.EROFS) }
	position := map[string]int{}
	for _, path := range stores {
		key := s.mounts().Key(path)
		switch i, seen := position[key]; {
		case !seen:
			position[key], kept = len(kept), append(kept, path)
		case kept[i] != path && readOnly(kept[i]):
			kept[i] = path
		}
	}
	return kept
}

// physicalTrashFolders returns the folders that rules name as their trash.
func (s *Search) physicalTrashFolders() (folders []string) {
	for _, dir := range trashFolders(s.Policy) {
		if path, err := Physical(dir); err == nil {
			folders = append(folders, path)
		}
	}
	return folders
}

// withAncestors returns the given paths and all the folders above them, each after those above it.
func withAncestors(paths []string) []string {
	all := map[string]bool{}
	for _, path := range paths {
		for ; !all[path]; path, _ = fsys.Split(path) {
			all[path] = true
		}
	}
	return slices.Sorted(maps.Keys(all))
}
