package trash

import (
	"context"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/text"
)

// A Rehearsal tells what a run of undos would do, and changes nothing. It foresees
// names that are taken, files that are gone and folders that the caller may not write.
type Rehearsal struct {
	// changes holds, by path, the renames that would have been made so far, in order.
	changes map[string][]change
	count   int
}

// A change says that from some step on a path would hold what was at source before it, or with "" nothing.
type change struct {
	step   int
	source string
}

// onDisk returns where the file is now that would be at path before a step, or "" if there would be none.
func (h *Rehearsal) onDisk(path string, before int) string {
	var last change
	var at string
	for dir := path; dir != "/"; dir = parentOf(dir) {
		changes := h.changes[dir]
		if i, _ := slices.BinarySearchFunc(changes, before, func(c change, step int) int { return c.step - step }); i > 0 && changes[i-1].step > last.step {
			last, at = changes[i-1], dir
		}
	}
	switch {
	case at == "":
		return path
	case last.source == "":
		return ""
	}
	return h.onDisk(mounts.Rebase(path, at, last.source), last.step)
}

// lstat describes what would be at path by now.
func (h *Rehearsal) lstat(path string) (st fsys.Stat, real string, found bool) {
	if real = h.onDisk(path, h.count+1); real == "" {
		return st, "", false
	}
	st, err := fsys.Lstat(real)
	return st, real, err == nil
}

// rename notes a rename, or with a source in back an exchange.
func (h *Rehearsal) rename(from, to, back string) {
	if h.count++; h.changes == nil {
		h.changes = map[string][]change{}
	}
	h.changes[to], h.changes[from] = append(h.changes[to], change{h.count, from}), append(h.changes[from], change{h.count, back})
}

// Undo returns what op.Undo would, after the undos that have been rehearsed before.
func (h *Rehearsal) Undo(ctx context.Context, op *Operation) (Result, error) {
	switch {
	case op.Purging:
		return Result{}, errPurging
	case op.ReadOnly():
		return Result{}, ErrReadOnly
	}
	r := newRestorer(op)
	pending := map[*Item]bool{}
	for _, it := range op.Items {
		pending[it] = true
	}
	err := op.parts[0].asOwner(func() error {
		for _, it := range slices.Backward(op.all) {
			// Whether a move is left to undo depends on the undos before.
			if isMove := it.To != "" && !it.Settled; isMove || pending[it] {
				h.step(ctx, r, it)
			}
		}
		return nil
	})
	slices.Reverse(r.Restored)
	slices.Reverse(r.Conflicts)
	r.reportGaps()
	return r.Result, err
}

func (h *Rehearsal) step(ctx context.Context, r *restorer, it *Item) {
	path, source := string(it.Path), r.op.Location(it)
	st, _, found := h.lstat(source)
	_, _, taken := h.lstat(path)
	if it.To != "" {
		found = found && it.isAtDestination(st)
		if isBack := taken || it.takenBack; isBack && !found {
			return
		}
	}
	before, left := len(r.Conflicts), effect.Amount{}
	switch err := h.checkWay(r, it); {
	case !found && it.Kind != Folder:
		r.conflict(path, r.lostError(it))
	case err != nil:
		r.conflict(path, err)
	case it.Kind == Exchanged:
		h.rename(source, path, path)
	case it.Holds():
		left = h.merge(ctx, r, source, path)
	case taken:
		r.conflict(path, errTaken)
	case it.Kind != Folder:
		h.rename(source, path, "")
	}
	if len(r.Conflicts) == before || (left.Files > 0 && left.Files < it.Files) {
		r.Restored, r.Files, r.Bytes = append(r.Restored, it.Path), r.Files+it.Files-left.Files, r.Bytes+it.Bytes-left.Bytes
	}
}

// checkWay judges the nearest folder above the item that there would be.
func (h *Rehearsal) checkWay(r *restorer, it *Item) error {
	if err := r.checkDestination(it); err != nil {
		return err
	}
	for dir := parentOf(string(it.Path)); ; dir = parentOf(dir) {
		st, real, found := h.lstat(dir)
		switch {
		case found && !st.IsDir():
			return nameConflict("a file or a link has taken the place of a folder in " + text.Quote(dir))
		case found && real == dir && r.op.IsColleagues():
			if err := r.checkAuthorCouldReach(dir); err != nil {
				return err
			}
			fallthrough
		case found:
			return fsys.At(real, func(fd int, rest string) error { return fsys.Access(fd, rest, unix.W_OK) })
		case dir == "/":
			return nil
		}
	}
}

// merge rehearses restorer.merge, and returns how much would stay in the trash.
func (h *Rehearsal) merge(ctx context.Context, r *restorer, source, path string) (left effect.Amount) {
	was, _ := fsys.Lstat(source)
	now, _, taken := h.lstat(path)
	if !taken || was.Same(now) {
		if err := inFolder(source, r.checkMayTake); err != nil {
			r.conflict(path, err)
			return effect.Count(ctx, source, was)
		}
		h.rename(source, path, "")
		return left
	}
	names, err := fsys.NamesAt(unix.AT_FDCWD, source)
	if err != nil || !now.IsDir() {
		r.conflict(path, errTaken)
		return effect.Count(ctx, source, was)
	}
	for _, name := range names {
		more := h.merge(ctx, r, fsys.Join(source, name), fsys.Join(path, name))
		left.Files, left.Bytes = left.Files+more.Files, left.Bytes+more.Bytes
	}
	return left
}
