package trash

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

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
	common := ""
	for _, it := range op.all {
		dir, _ := fsys.Split(string(it.Path))
		for common = cmp.Or(common, dir); !fsys.Within(dir, common); {
			common, _ = fsys.Split(common)
		}
	}
	return cmp.Or(common, "/")
}

// restore brings what was at path to place.
func (r *restorer) restore(path, place string, elsewhere bool) {
	found := false
	for _, it := range slices.Backward(r.op.all) {
		whole := fsys.Within(string(it.Path), path)
		if !overlap(string(it.Path), path) || !r.op.isPending(it) || (!it.Holds() && (!whole || elsewhere)) {
			continue
		}
		if whole && !elsewhere {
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

var errNotHeld = errors.New("this operation holds nothing from there")

// notHeld turns an error that shows a path to be missing into errNotHeld.
func notHeld(err error) error {
	if isAbsence(err) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EBADF) {
		return errNotHeld
	}
	return err
}

// extract moves what was at source, which is the item or lies in it, to dest. wanted is the path that was asked for.
func (r *restorer) extract(it *Item, source, dest, wanted string, elsewhere bool) error {
	if reserved.InPath(dest) {
		return errors.New("that is inside a trash")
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
		// New folders are no more open than any that the file was behind. The record
		// may be someone else's, and must not hand out a folder here.
		sourceDir, _ := fsys.Split(source)
		like := effectiveAccess(it.ancestors(sourceDir, held.passed))
		like.UID, like.Mode = uint32(os.Geteuid()), like.Mode&0o755
		parent, err = openOrMake(destDir, allLike(like))
	} else {
		parent, err = r.openParent(it, destDir, held.passed)
	}
	if err != nil {
		return err
	}
	defer fsys.Close(parent)
	size := held.count(context.Background())
	err = r.merge(held.dir, held.name, parent, destName, dest)
	if errors.Is(err, unix.EXDEV) && elsewhere {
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
