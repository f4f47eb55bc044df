package trash

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
	"github.com/rmguard/rmguard/internal/text"
)

var errHiddenLost = errors.New("its space is not free")

// followHidden finds an item that stayed in its folder under a hidden name, after that folder has
// been moved. It fails with errHiddenLost if the file may still exist somewhere.
func (op *Operation) followHidden(ctx context.Context, it *Item) error {
	if !it.Kept || it.Settled || it.part.isCopy {
		return nil
	}
	s := op.search
	dir, name := fsys.Split(op.keptPath(it))
	inPlace := false
	_ = it.part.asOwner(func() error {
		inPlace = !isAbsent(op.keptPath(it)) || it.Parent.isAt(dir) || it.Was.isAt(string(it.Path))
		return nil
	})
	if inPlace {
		return nil
	}
	// Where a sibling turned up and where the log says come first, then ever more of the tree.
	guesses := append([]string{s.movedFolders[dir]}, s.history().laterPaths(dir, op.Time)...)
	_, trees := policyPlaces(s.Policy)
	_ = it.part.asOwner(func() error {
		if i := slices.IndexFunc(guesses, func(guess string) bool { return guess != "" && !isAbsent(fsys.Join(guess, name)) }); i >= 0 {
			it.hiddenIn = guesses[i]
		} else {
			it.hiddenIn = searchOutward(ctx, dir, name, it.Was, trees)
		}
		return nil
	})
	switch {
	case it.hiddenIn != "":
		if s.movedFolders == nil {
			s.movedFolders = map[string]string{}
		}
		s.movedFolders[dir] = it.hiddenIn
		return nil
	case ctx.Err() != nil || it.Free:
		return ctx.Err()
	}
	return fmt.Errorf("%s was hidden in its folder as %s, and that folder has been moved or deleted; unless it was deleted, %w",
		text.Quote(string(it.Path)), text.Quote(name), errHiddenLost)
}

// searchOutward returns the folder that holds the file with this name. It searches ever further
// above start, as far as one of the trees reaches, and stays on one mount.
func searchOutward(ctx context.Context, start, name string, was Identity, trees []string) string {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var found atomic.Pointer[string]
	check := func(d *walk.Dir[struct{}]) {
		if path := d.Path(); was.isAt(fsys.Join(path, name)) {
			found.Store(&path)
			stop()
		}
	}
	searched := ""
	for dir := start; ctx.Err() == nil && slices.ContainsFunc(trees, func(top string) bool { return fsys.Within(dir, top) }); dir, _ = fsys.Split(dir) {
		_ = walk.Walk(ctx, []string{dir}, walk.Visitor[struct{}]{
			NamesOnly: true,
			Enter: func(d *walk.Dir[struct{}]) bool {
				if d.Parent == nil {
					return d.Stat.IsDir()
				}
				if d.Name == name {
					check(d.Parent)
				}
				done := d.Depth == 1 && d.Name == searched
				return !done && d.Stat.SameMount(d.Parent.Stat) && !reserved.IsSnapshots(d.Name)
			},
			Entries: func(d *walk.Dir[struct{}], entries []walk.Entry) {
				if slices.ContainsFunc(entries, func(e walk.Entry) bool { return e.Name == name }) {
					check(d)
				}
			},
		})
		if _, searched = fsys.Split(dir); dir == "/" {
			break
		}
	}
	if path := found.Load(); path != nil {
		return *path
	}
	return ""
}
