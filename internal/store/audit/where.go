package audit

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/policy"
)

// NamedStores returns the stores that rules name with "trash", which may lie outside their trees.
func NamedStores(c *account.Caller, pol *policy.Policy) []string {
	var stores []string
	for _, rule := range pol.Rules() {
		if dir, err := fsys.Resolve(rule.Trash); rule.Trash != "" && err == nil {
			stores = append(stores, storesIn(c, dir)...)
		}
	}
	return stores
}

// storesAround returns the stores above and beneath an absolute path, which need not exist.
func storesAround(ctx context.Context, c *account.Caller, path string) []string {
	stores, _ := store.Discover(ctx, path, math.MaxInt)
	for dir := path; dir != "/" && dir != "."; {
		dir, _ = fsys.Split(dir)
		stores = append(stores, storesIn(c, dir)...)
	}
	return append(stores, store.In(c, path)...)
}

// withNeighbours adds the personal stores that lie beside the given ones.
func withNeighbours(c *account.Caller, stores []string) []string {
	all := slices.Clone(stores)
	for _, path := range stores {
		if dir, name := fsys.Split(path); name == reserved.Store {
			all = append(all, storesIn(c, dir)...)
		}
	}
	return all
}

// storesIn is store.In with other people's personal stores, where dir can be listed.
func storesIn(c *account.Caller, dir string) []string {
	stores := store.In(c, dir)
	fd, err := fsys.OpenDir(dir)
	if err != nil {
		return stores
	}
	defer fsys.Close(fd)
	names, _ := fsys.Names(fd)
	for _, name := range names {
		if reserved.IsStore(name) {
			stores = append(stores, fsys.Join(dir, name))
		}
	}
	return stores
}

// allNames returns every absolute name of the typed paths, through links and bind mounts.
func allNames(c *account.Caller, typed []string) []string {
	table := mounts.Load()
	var names []string
	for _, path := range typed {
		for _, name := range spellings(c, path) {
			names = append(names, name)
			for _, alias := range table.Aliases(name) {
				if fsys.Within(name, alias.Here) {
					alias.There = mounts.Rebase(name, alias.Here, alias.There)
				}
				names = append(names, alias.There)
			}
		}
	}
	return distinct(names)
}

// spellings returns the absolute paths that a typed one may stand for: where it
// leads, and each way that it reads on the road there. Any part may be missing,
// and a link may lead to something that was removed.
func spellings(c *account.Caller, typed string) []string {
	at := "/"
	if !filepath.IsAbs(typed) {
		var err error
		if at, err = fsys.Resolve("."); err != nil {
			// The shell still knows the name of a working directory that is gone.
			return spellings(c, "/"+fsys.Join(c.Getenv("PWD"), typed))
		}
	}
	var found []string
	links := 0
	// Past the limit a link counts as a plain name, so this cannot fail.
	end, _ := fsys.FollowLinks(at, typed, func(path, rest string) (string, error) {
		target, err := os.Readlink(path)
		if err != nil || links == fsys.MaxLinks {
			return "", nil
		}
		links++
		if !slices.Contains(strings.Split(rest, "/"), "..") {
			found = append(found, filepath.Join(path, rest))
		}
		return target, nil
	})
	return distinct(append(found, end))
}
