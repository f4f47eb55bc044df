package trash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
	"github.com/rmguard/rmguard/internal/text"
)

// A heldFile is an item that is in the trash, or something inside one.
type heldFile struct {
	dir  int
	name string
	stat fsys.Stat
	// itemDir and itemName are the item's own place.
	itemDir  int
	itemName string
	// passed describes the folders from the item down to the file.
	passed []ancestor
	opened []int
}

// openHeld finds what was at path, which is the item or lies in it. It follows no link.
func (op *Operation) openHeld(it *Item, path string) (_ *heldFile, err error) {
	dir, _ := fsys.Split(op.keptPath(it))
	home := -1
	// The hidden file that a copy's record names outside the copy is the original's.
	if !it.part.isCopy || fsys.Within(dir, it.part.base()) {
		home, _ = fsys.OpenPhysical(dir)
	}
	h := &heldFile{opened: []int{home}}
	defer func() {
		if err != nil {
			h.close()
		}
	}()
	if h.itemDir, h.itemName, err = locate(op.ID, it, home); err != nil {
		return nil, err
	}
	h.dir, h.name = h.itemDir, h.itemName
	at := string(it.Path)
	for _, next := range strings.Split(path[len(at):], "/")[1:] {
		sub, err := fsys.OpenPathAt(h.dir, h.name)
		if err != nil {
			return nil, err
		}
		h.opened = append(h.opened, sub)
		st, err := fsys.Fstat(sub)
		if err != nil {
			return nil, err
		}
		access := folderAccess{Identity: identify(st)}
		if physical, err := fsys.PathOf(sub); err == nil {
			access.ACL = fsys.ACLOf(physical)
		}
		h.passed = append(h.passed, ancestor{at, access})
		h.dir, h.name, at = sub, next, fsys.Join(at, next)
	}
	if h.stat, err = fsys.LstatAt(h.dir, h.name); err != nil {
		return nil, err
	}
	return h, nil
}

func (h *heldFile) close() {
	for _, fd := range h.opened {
		fsys.Close(fd)
	}
}

func (h *heldFile) count(ctx context.Context) effect.Amount {
	dir, err := fsys.PathOf(h.dir)
	if err != nil {
		return effect.Amount{}
	}
	return effect.Count(ctx, fsys.Join(dir, h.name), h.stat)
}

// deduct notes that so much has left the item.
func (h *heldFile) deduct(it *Item, size effect.Amount) {
	it.Files, it.Bytes = max(0, it.Files-size.Files), max(0, it.Bytes-size.Bytes)
	_, err := fsys.LstatAt(h.itemDir, h.itemName)
	it.Settled = fsys.IsMissing(err)
	it.update()
}

// update records the item's new state.
func (it *Item) update() {
	// Absence alone does not show that a hidden file or a damaged item has been dealt with. Otherwise the line only informs.
	isNeeded := it.Settled && (it.KeptInPlace || it.pathError != nil)
	switch {
	case it.part.isColleagues():
		it.noteTaken()
	case isNeeded || it.stored != "":
		_ = it.part.amendItems(isNeeded, it)
	}
}

// File is one file in the trash, under the path that it had.
type File struct {
	Path  text.Name `json:"path"`
	Bytes int64     `json:"bytes"`
}

// Contents lists the files that op holds from path or beneath it, in order.
func (op *Operation) Contents(ctx context.Context, path string) []File {
	files := []File{}
	var mu sync.Mutex
	add := func(was string, st fsys.Stat) {
		if fsys.Within(was, path) {
			mu.Lock()
			defer mu.Unlock()
			files = append(files, File{text.Name(was), st.Size})
		}
	}
	for _, it := range op.Items {
		if !it.Holds() || !overlap(string(it.Path), path) {
			continue
		}
		top := op.Location(it)
		if st, err := fsys.Lstat(top); err == nil && !st.IsDir() {
			add(string(it.Path), st)
			continue
		}
		_ = walk.Walk(ctx, []string{top}, walk.Visitor[string]{
			Enter: func(d *walk.Dir[string]) bool {
				if d.Data = string(it.Path); d.Parent != nil {
					d.Data = fsys.Join(d.Parent.Data, d.Name)
				}
				return d.Parent == nil || (overlap(d.Data, path) && !reserved.IsName(d.Name))
			},
			Entries: func(d *walk.Dir[string], entries []walk.Entry) {
				for _, e := range entries {
					add(fsys.Join(d.Data, e.Name), e.Stat)
				}
			},
		})
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	return files
}

var errHiddenLost = errors.New("its space is not free")

// followHidden finds an item that stayed in its folder under a hidden name, after that folder has
// been moved. It fails with errHiddenLost if the file may still exist somewhere.
func (op *Operation) followHidden(ctx context.Context, it *Item) error {
	if !it.KeptInPlace || it.Settled || it.part.isCopy {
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
	_, trees := s.PolicyPlaces()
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
