package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// A Scope says where to look for stores.
type Scope struct {
	Caller *account.Caller
	Policy *policy.Policy
	// Trees, if any, are the physical paths to look in and above. Otherwise the
	// scope is the policy's trees, the working directory and the caller's own stores.
	Trees []string
	// Deep also walks the trees, for stores made where a tree's top was closed to someone.
	Deep bool
	// Problems collects what could not be read.
	Problems []error

	table *mounts.Table
}

// Stores returns the physical paths of the stores in reach, each under one name.
func (s *Scope) Stores(ctx context.Context) []string {
	// Of two mounts of a share, the one that the person names, stands in or has used comes first.
	wanted, deep := s.Trees, s.Trees
	var policyDirs []string
	if len(s.Trees) == 0 {
		policyDirs, deep = s.PolicyPlaces()
		for _, dir := range []string{".", s.Caller.Getenv("HOME")} {
			if path, _, err := fsys.ResolveExisting(dir); err == nil {
				wanted = append(wanted, path)
			}
		}
	}
	var walked []string
	for _, root := range deep {
		if s.Deep {
			walked = append(walked, s.Beneath(ctx, root)...)
		}
	}
	candidates := PathsIn(s.Caller, WithAncestors(wanted))
	if len(s.Trees) > 0 {
		candidates, walked = append(candidates, walked...), nil
	}
	candidates = slices.Concat(candidates, Fallbacks(s.Caller), slices.Sorted(maps.Values(ReadIndex(s.Caller))), PathsIn(s.Caller, WithAncestors(policyDirs)), PathsIn(s.Caller, RuleTrashes(s.Policy)), walked)
	stores := s.oneNameEach(s.existing(candidates))
	for _, path := range stores {
		var folders []string
		_ = RunAs(s.Caller, IDsToReach(s.Caller, path), func() error {
			folders = movedFolders(path)
			return nil
		})
		for _, folder := range folders {
			stores = append(stores, s.Beneath(ctx, folder)...)
		}
	}
	return stores
}

// PathsIn returns the paths that the shared store and the caller's personal one would have in each folder.
func PathsIn(c *account.Caller, dirs []string) (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, fsys.Join(dir, reserved.Store), fsys.Join(dir, reserved.PersonalStore(c.ActingUID())))
	}
	return paths
}

// Beneath walks root for stores. A squashed root enters each closed folder as its owner.
func (s *Scope) Beneath(ctx context.Context, root string) []string {
	found, closed := Discover(ctx, root, math.MaxInt)
	for i := 0; i < len(closed) && s.Caller.ActingUID() == 0; i++ {
		dir := closed[i]
		_ = RunAs(s.Caller, IDsToReach(s.Caller, dir), func() error {
			more, deeper := Discover(ctx, dir, math.MaxInt)
			if slices.Contains(deeper, dir) && !isRootOnly(dir) {
				s.Ignore(dir, unix.EACCES)
			}
			found, closed = append(found, more...), append(closed, slices.DeleteFunc(deeper, func(path string) bool { return path == dir })...)
			return nil
		})
	}
	return found
}

// existing returns the physical paths of the candidates that are there, in order.
func (s *Scope) existing(candidates []string) []string {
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
		if !errors.Is(err, fs.ErrPermission) || s.Caller.ActingUID() != 0 {
			continue
		}
		dir, _ := fsys.Split(candidates[i])
		if err := RunAs(s.Caller, IDsToReach(s.Caller, dir), func() error { return look(i) }); errors.Is(err, fs.ErrPermission) && filepath.Base(dir) != "lost+found" {
			s.Ignore(dir, err)
		}
	}
	return slices.DeleteFunc(found, func(path string) bool { return path == "" })
}

// isRootOnly reports whether only root can enter dir. Inside a tree, that is no place for anyone's trash.
func isRootOnly(dir string) bool {
	st, err := fsys.Lstat(dir)
	return err == nil && st.UID == 0 && st.Mode&0o011 == 0
}

// oneNameEach keeps the first name of each store, unless only a later one can be written.
func (s *Scope) oneNameEach(stores []string) (kept []string) {
	readOnly := func(path string) bool { return errors.Is(fsys.Access(unix.AT_FDCWD, path, unix.W_OK), unix.EROFS) }
	position := map[string]int{}
	for _, path := range stores {
		key := s.Mounts().Key(path)
		switch i, seen := position[key]; {
		case !seen:
			position[key], kept = len(kept), append(kept, path)
		case kept[i] != path && readOnly(kept[i]):
			kept[i] = path
		}
	}
	return kept
}

// PhysicalRuleTrashes returns the folders that rules name as their trash.
func (s *Scope) PhysicalRuleTrashes() (folders []string) {
	for _, dir := range RuleTrashes(s.Policy) {
		if path, err := Physical(s.Caller, dir); err == nil {
			folders = append(folders, path)
		}
	}
	return folders
}

// WithAncestors returns the given paths and all the folders above them, each after those above it.
func WithAncestors(paths []string) []string {
	all := map[string]bool{}
	for _, path := range paths {
		for ; !all[path]; path, _ = fsys.Split(path) {
			all[path] = true
		}
	}
	return slices.Sorted(maps.Keys(all))
}

// Ignore adds to Problems, once, that a folder cannot be searched.
func (s *Scope) Ignore(path string, cause error) {
	problem := fmt.Sprintf("ignoring %s: %s", text.Quote(path), text.Cause(cause))
	if !slices.ContainsFunc(s.Problems, func(known error) bool { return known.Error() == problem }) {
		s.Problems = append(s.Problems, errors.New(problem))
	}
}

// Mounts returns the mount table as it was when first asked for.
func (s *Scope) Mounts() *mounts.Table {
	if s.table == nil {
		s.table = new(mounts.Load())
	}
	return s.table
}

// PolicyPlaces returns where the policy's stores are: in or above each of near,
// and sometimes beneath deep. A removed tree no longer matches its rule, so the
// fixed start of each rule's path counts too.
func (s *Scope) PolicyPlaces() (near, deep []string) {
	disk := s.Policy.OnDisk()
	for _, rule := range s.Policy.Rules() {
		if rule.Builtin() {
			continue
		}
		roots, start := s.rootsOf(disk, rule), rule.FixedPrefix()
		near = append(append(near, roots...), start)
		if rule.Scope != policy.Tree {
			continue
		}
		deep = append(deep, roots...)
		if start, err := Physical(s.Caller, start); err == nil && start != "/" {
			deep = append(deep, start)
		}
	}
	return near, fsys.Outermost(deep)
}

// rootsOf is disk.Roots, for which a squashed root lists a closed folder as its owner.
func (s *Scope) rootsOf(disk *policy.Disk, rule *policy.Rule) []string {
	roots := disk.Roots(rule)
	if len(roots) > 0 {
		return roots
	}
	if owner := IDsToReach(s.Caller, rule.FixedPrefix()); len(owner.Groups) > 0 {
		_ = RunAs(s.Caller, owner, func() error {
			roots = s.Policy.OnDisk().Roots(rule)
			return nil
		})
	}
	return roots
}

// RuleTrashes returns the folders that rules name as their trash.
func RuleTrashes(pol *policy.Policy) []string {
	var folders []string
	for _, rule := range pol.Rules() {
		if rule.Trash != "" && !slices.Contains(folders, rule.Trash) {
			folders = append(folders, rule.Trash)
		}
	}
	return folders
}

// Discover walks root for the stores of the folders at most depth levels beneath it, and also returns the
// folders that were closed to the caller. It stays out of snapshot folders, whose stores are read-only copies.
func Discover(ctx context.Context, root string, depth int) (found, closed []string) {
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
			if reserved.IsStore(filepath.Base(d.Name)) {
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

// indexName is a folder in the caller's state folder, with a link to each store
// that they have used. It only adds to what the policy tells, so its errors are ignored.
const indexName = "stores"

// AddToIndex notes that the caller has used a store.
func AddToIndex(c *account.Caller, store string) {
	state, err := c.StatePath()
	sum := sha256.Sum256([]byte(store))
	link := fsys.Join(state, indexName+"/"+hex.EncodeToString(sum[:10]))
	if err != nil || fsys.Exists(link) {
		return
	}
	if _, err := c.MakeStateDir(); err == nil {
		_ = os.Mkdir(fsys.Join(state, indexName), 0o700)
		_ = os.Symlink(store, link)
	}
}

// ReadIndex maps each link of the index to its store.
func ReadIndex(c *account.Caller) map[string]string {
	state, err := c.StatePath()
	if err != nil {
		return nil
	}
	links := map[string]string{}
	entries, _ := os.ReadDir(fsys.Join(state, indexName))
	for _, e := range entries {
		link := fsys.Join(state, indexName+"/"+e.Name())
		if store, err := os.Readlink(link); err == nil {
			links[link] = store
		}
	}
	return links
}

// DropFromIndex drops the link to a store that is gone.
func DropFromIndex(c *account.Caller, store string) {
	if _, err := fsys.Lstat(store); !errors.Is(err, unix.ENOENT) {
		return
	}
	for link, target := range ReadIndex(c) {
		if target == store {
			_ = os.Remove(link)
		}
	}
}
