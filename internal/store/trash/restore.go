package trash

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// Restore brings back what the operation took from the given physical paths, or
// with none, all that it holds. With a folder in to, each path's last name appears
// there instead; on another file system that is a copy, and the trash keeps the original.
func (op *Operation) Restore(ctx context.Context, paths []string, to string) (Result, error) {
	r, err := lockedRestorer(op, to == "")
	if err != nil {
		return Result{}, err
	}
	defer r.op.close()
	all := func() error {
		defer r.stages.remove()
		if len(paths) == 0 {
			r.reportLosses()
			common := r.op.commonFolder()
			r.restore(common, cmp.Or(to, common), to != "")
		}
		for _, path := range paths {
			if _, name := fsys.Split(path); to == "" {
				r.restore(path, path, false)
			} else {
				r.restore(path, fsys.Join(to, name), true)
			}
		}
		return nil
	}
	if to == "" {
		err = r.op.parts[0].asOwner(all)
	} else {
		err = all() // the caller chose the place, so the caller's rights apply
	}
	if len(paths) == 0 {
		r.reportGaps()
	}
	return r.finish(ctx, err, false)
}

// commonFolder returns the deepest folder that held all the operation's items.
func (op *Operation) commonFolder() string {
	folders := make([]string, len(op.all))
	for i, it := range op.all {
		folders[i], _ = fsys.Split(string(it.Path))
	}
	return fsys.CommonFolder(folders)
}

// restore brings what was at path to place.
func (r *restorer) restore(path, place string, elsewhere bool) {
	found := false
	for _, it := range slices.Backward(r.op.all) {
		whole := fsys.Within(string(it.Path), path)
		wholeAndInPlace := whole && !elsewhere
		restorable := it.Holds() || wholeAndInPlace // a move can only be reversed
		if !overlap(string(it.Path), path) || !r.op.isPending(it) || !restorable {
			continue
		}
		if wholeAndInPlace {
			found = true
			r.undo(it)
			continue
		}
		source := path
		if whole {
			source = string(it.Path)
		}
		dest := filepath.Join(place, source[len(path):])
		before := len(r.Conflicts)
		switch err := r.extract(it, source, dest, path, elsewhere); {
		case errors.Is(err, errNotHeld):
			continue
		case err != nil:
			r.conflict(dest, err)
		case len(r.Conflicts) == before:
			r.Restored = append(r.Restored, text.Name(dest))
		}
		found = true
	}
	if !found {
		r.conflict(path, errNotHeld)
	}
}

var (
	errNotHeld     = errors.New("this operation holds nothing from there")
	errInsideTrash = errors.New("that is inside a trash")
)

// notHeld turns an error that shows a path to be missing into errNotHeld.
func notHeld(err error) error {
	if fsys.IsMissing(err) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EBADF) {
		return errNotHeld
	}
	return err
}

// extract moves what was at source, which is the item or lies in it, to dest. wanted is the path that was asked for.
func (r *restorer) extract(it *Item, source, dest, wanted string, elsewhere bool) error {
	if reserved.InPath(dest) {
		return errInsideTrash
	}
	if err := r.checkDestination(it); err != nil && !elsewhere {
		return err
	}
	if elsewhere {
		_ = r.op.followHidden(context.Background(), it) // a file that stays lost is reported below
	}
	held, err := r.op.openHeld(it, source)
	if err != nil {
		return notHeld(err)
	}
	defer held.close()
	destDir, destName := fsys.Split(dest)
	var parent int
	if elsewhere {
		parent, err = r.openElsewhere(it, source, destDir, held.passed)
	} else {
		parent, err = r.openParent(it, destDir, held.passed)
	}
	if err != nil {
		return err
	}
	defer fsys.Close(parent)
	size := held.count(context.Background())
	// A colleague's operation stays whole, so that they can still undo it.
	mustCopy := elsewhere && r.op.IsColleagues()
	if !mustCopy {
		err = r.merge(held.dir, held.name, parent, destName, dest)
	}
	if mustCopy || (errors.Is(err, unix.EXDEV) && elsewhere) {
		if _, taken := fsys.LstatAt(parent, destName); taken == nil {
			return errTaken
		}
		r.stageHeld(it.part, wanted, parent)
		err = r.copyAs(held.dir, held.name, parent, destName, scratchName(r.op.ID, it), true)
	} else if err == nil {
		if _, err := fsys.LstatAt(held.dir, held.name); err == nil {
			left := held.count(context.Background())
			size.Files, size.Bytes = size.Files-left.Files, size.Bytes-left.Bytes
		}
		held.deduct(it, size)
	}
	if err == nil {
		r.Files, r.Bytes = r.Files+size.Files, r.Bytes+size.Bytes
	}
	return err
}

// openElsewhere opens a folder that the caller has chosen for what was at source. New folders are no more open
// than any that the file was behind. The record may be someone else's, and must not hand out a folder here.
func (r *restorer) openElsewhere(it *Item, source, dir string, inner []ancestor) (int, error) {
	like := r.effectiveAccess(it.ancestors(parentOf(source), inner))
	like.UID, like.Mode = r.uid(), like.Mode&0o755
	return openOrMake(r.uid(), dir, allLike(like))
}

// locate finds a held item: in its part, or hidden in parent, the folder that it came from.
func locate(id string, it *Item, parent int) (fd int, name string, err error) {
	name = it.part.heldName(it.N)
	if st, err := fsys.LstatAt(it.part.files, name); it.part.files >= 0 && !fsys.IsMissing(err) {
		return it.part.files, name, cmp.Or(err, it.checkNotSwapped(st))
	}
	_, err = fsys.LstatAt(parent, keptName(id, it))
	return parent, keptName(id, it), err
}

// renameBack renames without replacing. If both names are already one file, as
// after an interrupted step, the first is dropped.
func renameBack(fromFD int, from string, toFD int, to string) error {
	err := fsys.RenameNoReplace(fromFD, from, toFD, to)
	if errors.Is(err, unix.EEXIST) {
		a, errA := fsys.LstatAt(fromFD, from)
		b, errB := fsys.LstatAt(toFD, to)
		oneFile := errA == nil && errB == nil && a.Same(b)
		hardLinked := oneFile && !a.IsDir() && a.Nlink > 1
		if hardLinked && !sameEntry(fromFD, from, toFD, to) {
			return fsys.Unlink(fromFD, from)
		}
	}
	return err
}

// sameEntry reports whether two names might be one entry, on a file system that ignores case.
func sameEntry(aFD int, a string, bFD int, b string) bool {
	dirA, errA := fsys.Fstat(aFD)
	dirB, errB := fsys.Fstat(bFD)
	return errors.Join(errA, errB) != nil || (dirA.Same(dirB) && strings.EqualFold(a, b))
}

// merge is renameBack that goes on into a folder which has been made again, and
// notes as conflicts the names that are taken there.
func (r *restorer) merge(fromFD int, from string, toFD int, to, path string) error {
	err := renameBack(fromFD, from, toFD, to)
	if !errors.Is(err, unix.EEXIST) {
		return err
	}
	was, err := fsys.LstatAt(fromFD, from)
	if err != nil {
		return err
	}
	if now, err := fsys.LstatAt(toFD, to); err != nil || now.Same(was) {
		return cmp.Or(err, errTaken)
	}
	if !was.IsDir() && r.isOwnRecord(path) {
		return fsys.RenameNoReplace(fromFD, from, toFD, to+"."+r.op.ID)
	}
	return r.mergeFolders(fromFD, from, toFD, to, path, was, r.merge)
}

// mergeFolders empties a folder, which was describes, into the one that has its name now.
func (r *restorer) mergeFolders(fromFD int, from string, toFD int, to, path string, was fsys.Stat, move mover) error {
	wasEmpty, _ := fsys.IsEmptyAt(toFD, to)
	err := r.eachEntry(fromFD, from, toFD, to, path, move, func(old, present int) error {
		access, err := accessOfOpen(old)
		if err != nil {
			return err
		}
		return r.restrictFolder(present, path, access, wasEmpty)
	})
	if err == nil && wasEmpty {
		setMtime(toFD, to, was.Mtime.UnixNano())
	}
	return err
}

// isOwnRecord reports whether path is one of rmguard's own files in a state folder. A command
// run after a home was removed makes them anew, and the old ones are read under any suffix.
func (r *restorer) isOwnRecord(path string) bool {
	state, err := r.op.search.Caller.StatePath()
	inCallersState := err == nil && fsys.Within(path, state)
	return !reserved.InPath(path) && (inCallersState || strings.Contains(path, "/.local/state/rmguard/"))
}

// A mover takes one entry to its place, which messages call path.
type mover func(fromFD int, from string, toFD int, to, path string) error

// eachEntry moves each entry of one directory to another, after prepare has seen
// both, and removes the first directory if that empties it.
func (r *restorer) eachEntry(fromFD int, from string, toFD int, to, path string, move mover, prepare func(old, present int) error) error {
	old, err := fsys.OpenDirAt(fromFD, from)
	if err != nil {
		return errTaken
	}
	defer fsys.Close(old)
	present, err := fsys.OpenDirAt(toFD, to)
	if err != nil {
		return errTaken
	}
	defer fsys.Close(present)
	if err := prepare(old, present); err != nil {
		return err
	}
	names, err := fsys.Names(old)
	if err != nil {
		return err
	}
	before := len(r.Conflicts)
	for _, name := range names {
		if err := move(old, name, present, name, fsys.Join(path, name)); err != nil {
			r.conflict(fsys.Join(path, name), err)
		}
	}
	if len(r.Conflicts) > before {
		return nil
	}
	return fsys.Rmdir(fromFD, from)
}
