// Package trashsetup gets the trash out of the policy's trees: it makes the store beside each, and moves
// the stores inside it there. A move is one rename, so it can be stopped at any point and run again.
package trashsetup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// A Result says what was done for one tree, in lines that are safe to print, and what could not be.
type Result struct {
	Done     []string
	Problems []error
}

// Run sets up each outermost tree, or with paths, each that lies in or around one of them.
func Run(ctx context.Context, c *account.Caller, pol *policy.Policy, paths []string) (results []Result) {
	s := setup{caller: c, disk: pol.OnDisk(), ruleTrashes: (&store.Scope{Caller: c, Policy: pol}).PhysicalRuleTrashes()}
	var seen []string
	for _, rule := range pol.Rules() {
		if rule.Builtin() {
			continue
		}
		for _, root := range s.disk.Roots(rule) {
			named := func(path string) bool { return fsys.Within(root, path) || fsys.Within(path, root) }
			if len(paths) > 0 && !slices.ContainsFunc(paths, named) {
				continue
			}
			tree, isTree := s.outermost(root)
			if isTree && !slices.Contains(seen, tree.Root) {
				seen, results = append(seen, tree.Root), append(results, s.tree(ctx, tree))
			}
		}
	}
	return results
}

type setup struct {
	caller      *account.Caller
	disk        *policy.Disk
	ruleTrashes []string
}

// outermost returns the hit that decides where the files of the folder dir are kept.
func (s setup) outermost(dir string) (policy.Hit, bool) {
	hits := store.HitsAround(s.disk, dir)
	if st, err := fsys.Lstat(dir); err != nil || !st.IsDir() || len(hits) == 0 {
		return policy.Hit{}, false
	}
	return policy.Outermost(hits), true
}

func (s setup) tree(ctx context.Context, tree policy.Hit) (r Result) {
	name := text.Word(tree.Root)
	if tree.Rule.NamesTrash() {
		return Result{Done: []string{name + ": left alone, since " + text.Safe(tree.Rule.Source.String()) + " says where its trash goes"}}
	}
	beside, err := store.Beside(s.caller, tree.Root, store.StatCache{})
	if err != nil {
		return Result{Problems: []error{fmt.Errorf("%s keeps its trash inside: %w\nGive its rule a trash folder on the same mount, or accept that with: trash: .", name, err)}} //nolint:staticcheck // the dot is the key's value
	}
	var changed bool
	err = s.asOwnerIfDenied(store.Base(beside), func() (err error) {
		changed, err = store.SetUp(s.caller, beside, tree.Root)
		return err
	})
	if err != nil {
		return Result{Problems: []error{s.explain("cannot set up "+text.Word(beside), err)}}
	}
	if changed {
		r.Done = append(r.Done, "set up "+text.Word(beside))
	}
	scope := store.Scope{Caller: s.caller}
	for _, inside := range scope.Beneath(ctx, tree.Root) {
		if keeper, _ := s.outermost(store.Base(inside)); keeper.Rule == nil || keeper.Rule.NamesTrash() || slices.Contains(s.ruleTrashes, store.Base(inside)) {
			continue // a rule wants it there
		}
		var moved string
		err := s.asOwnerIfDenied(store.Base(inside), func() (err error) {
			moved, err = store.MoveInto(beside, inside)
			return err
		})
		if err != nil {
			r.Problems = append(r.Problems, s.explain(text.Word(inside)+" goes on working where it is, since it cannot be moved", err))
		} else {
			r.Done = append(r.Done, "moved "+text.Word(inside)+" to "+text.Word(moved))
		}
	}
	r.Problems = append(r.Problems, scope.Problems...)
	if len(r.Problems) == 0 {
		r.Done = append(r.Done, name+": its trash is beside it, in "+text.Word(beside))
	}
	return r
}

// asOwnerIfDenied runs do, and again as the owner of dir if a server denies it to root.
func (s setup) asOwnerIfDenied(dir string, do func() error) error {
	err := do()
	if !errors.Is(err, fs.ErrPermission) || s.caller.EUID != 0 {
		return err
	}
	ids := store.IDsToReach(s.caller, dir)
	_ = store.RunAs(s.caller, ids, func() error {
		st, err := fsys.Lstat(dir)
		ids.UID, ids.Groups = st.UID, slices.Insert(ids.Groups, 0, int(st.GID))
		return err
	})
	return store.RunAs(s.caller, ids, do)
}

func (s setup) explain(what string, err error) error {
	switch {
	case !errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s: %s", what, text.Cause(err))
	case s.caller.EUID == 0:
		return fmt.Errorf("%s: %s\nIf this is a share that squashes root, run it on the file server", what, text.Cause(err))
	}
	return fmt.Errorf("%s: %s\nAsk an admin to run: sudo rmguard trash setup", what, text.Cause(err))
}
