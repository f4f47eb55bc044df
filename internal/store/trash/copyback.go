package trash

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

// copyBack reverses a move across file systems, finished or not. A file leaves
// the far side only once the near side is seen to hold the same bytes.
func (r *restorer) copyBack(it *Item, fromFD int, from string, toFD int, to string) error {
	near, err := fsys.LstatAt(toFD, to)
	c := copier{restorer: r, scratch: scratchName(r.op.ID, it), unfinished: it.Copy == Identity{} && err == nil && it.Was.matches(near)}
	if err != nil {
		r.stageMoved(it, toFD)
	}
	before := len(r.Conflicts)
	if err := c.moveBack(fromFD, from, toFD, to, string(it.Path)); err != nil || len(r.Conflicts) > before {
		return err
	}
	// What comes to To next, such as the file that this move replaced, is not the copy.
	it.Settled = true
	return it.part.amendItems(len(r.op.replaced[it.To]) > 0, it)
}

func scratchName(id string, it *Item) string {
	return reserved.KeptPrefix + id + "-" + strconv.Itoa(it.N) + ".copying"
}

type copier struct {
	*restorer
	scratch string
	// unfinished is set when mv never removed the original, so the far side may hold cut-off copies.
	unfinished bool
}

func (c copier) moveBack(fromFD int, from string, toFD int, to, path string) error {
	far, err := fsys.LstatAt(fromFD, from)
	if err != nil {
		return err
	}
	near, err := fsys.LstatAt(toFD, to)
	if errors.Is(err, unix.ENOENT) {
		if err = c.copyAs(fromFD, from, toFD, to, c.scratch, false); err == nil {
			near, err = fsys.LstatAt(toFD, to)
		}
	}
	switch {
	case err != nil:
		return err
	case far.Type() != near.Type() || (far.Dev == near.Dev && far.Ino == near.Ino):
		return errTaken
	case far.IsDir():
		// The near folder keeps its own mode: mv makes each new one private until it is full.
		return c.eachEntry(fromFD, from, toFD, to, path, c.moveBack, func(_, _ int) error { return nil })
	case far.Size > near.Size, far.Size < near.Size && !c.unfinished, !startsAlike(fromFD, from, toFD, to, far):
		return errTaken
	}
	return fsys.Unlink(fromFD, from)
}

// startsAlike reports whether all of the first file is at the start of the second.
func startsAlike(aFD int, a string, bFD int, b string, st fsys.Stat) bool {
	size := min(max(st.Size, 0)+512, 1<<16)
	bufA, bufB := make([]byte, size), make([]byte, size)
	if st.IsLink() {
		n, errA := unix.Readlinkat(aFD, a, bufA)
		m, errB := unix.Readlinkat(bFD, b, bufB)
		return errA == nil && errB == nil && bytes.Equal(bufA[:n], bufB[:m])
	}
	if !st.IsRegular() {
		return true
	}
	fileA, _, err := fsys.OpenFileAt(aFD, a, unix.O_RDONLY, 0)
	if err != nil {
		return false
	}
	defer fileA.Close()
	fileB, _, err := fsys.OpenFileAt(bFD, b, unix.O_RDONLY, 0)
	if err != nil {
		return false
	}
	defer fileB.Close()
	for {
		n, err := fileA.Read(bufA)
		if _, errB := io.ReadFull(fileB, bufB[:n]); errB != nil || !bytes.Equal(bufA[:n], bufB[:n]) {
			return false
		}
		if err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// updateOlderMoves tells the older operations about the files that op has brought back from another
// file system. Those are new inodes, which an older move would not know for its own.
func (op *Operation) updateOlderMoves(ctx context.Context) {
	// now maps a path, as it was at the time of the step being looked at, to the path of the new file.
	now := map[string]string{}
	for _, it := range op.all {
		copiedBack := it.Kind == Copied && it.Settled
		if copiedBack && !isAbsent(string(it.Path)) && !it.Was.isAt(string(it.Path)) {
			now[string(it.Path)] = string(it.Path)
		}
	}
	if len(now) == 0 {
		return
	}
	everything := Search{Scope: op.search.Scope, OwnOnly: true}
	for older := range everything.NewestFirst(context.WithoutCancel(ctx)) {
		isOlder := older.ID != op.ID && !older.Time.After(op.Time)
		if older.Copy || !isOlder {
			continue
		}
		renewed := map[int]Identity{}
		for _, it := range slices.Backward(older.all) {
			if it.To == "" || it.Settled || it.Kind == Exchanged {
				continue
			}
			if st, err := fsys.Lstat(stepBack(now, it)); err == nil && st.Type() == it.Was.Mode&unix.S_IFMT {
				renewed[it.N] = identify(st)
			}
		}
		older.updateIdentities(renewed)
	}
}

// stepBack takes now to the time before a move. It returns the present path of what was moved, if that is a new file.
func stepBack(now map[string]string, move *Item) (present string) {
	from, to := string(move.Path), string(move.To)
	for dir := to; dir != "/" && present == ""; dir, _ = fsys.Split(dir) {
		if path, renewed := now[dir]; renewed {
			present = mounts.Rebase(to, dir, path)
		}
	}
	if present != "" {
		delete(now, to)
		now[from] = present
	} else if move.Was.IsDir() {
		for then, path := range maps.Clone(now) {
			if fsys.Within(then, to) {
				delete(now, then)
				now[mounts.Rebase(then, to, from)] = path
			}
		}
	}
	return present
}

// updateIdentities records, by item, the files that now stand for those that op moved. Where
// it cannot, an unchanged file is still known by its size and time.
func (op *Operation) updateIdentities(files map[int]Identity) {
	if len(files) == 0 {
		return
	}
	op, err := op.locked()
	if err != nil {
		return
	}
	defer op.close()
	changed := map[*part][]*Item{}
	for _, it := range op.all {
		switch file, renewed := files[it.N]; {
		case !renewed:
			continue
		case it.Kind == Copied:
			it.Copy = file
		default:
			it.Was = file
		}
		changed[it.part] = append(changed[it.part], it)
	}
	for p, items := range changed {
		_ = p.retryAsOwner(func() error { return p.amendItems(true, items...) })
	}
}
