package trash

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

// locate finds a held item: in its part, or hidden in parent, the folder that it came from.
func locate(id string, it *Item, parent int) (fd int, name string, err error) {
	if _, err := fsys.LstatAt(it.part.files, strconv.Itoa(it.N)); it.part.files >= 0 && !isAbsence(err) {
		return it.part.files, strconv.Itoa(it.N), err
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
		if errA == nil && errB == nil && a.Same(b) && !a.IsDir() && a.Nlink > 1 && !sameEntry(fromFD, from, toFD, to) {
			return fsys.Unlink(fromFD, from)
		}
	}
	return err
}

// sameEntry reports whether two names might be one entry, on a file system that ignores case.
func sameEntry(aFD int, a string, bFD int, b string) bool {
	dirA, errA := fsys.Fstat(aFD)
	dirB, errB := fsys.Fstat(bFD)
	return errA != nil || errB != nil || (dirA.Same(dirB) && strings.EqualFold(a, b))
}

// merge is putBack that goes on into a folder which has been made again, and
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
	if !was.IsDir() && isOwnRecord(path) {
		return fsys.RenameNoReplace(fromFD, from, toFD, to+"."+r.op.ID)
	}
	wasEmpty, _ := fsys.IsEmptyAt(toFD, to)
	err = r.eachEntry(fromFD, from, toFD, to, path, r.merge, func(old, present int) error {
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
func isOwnRecord(path string) bool {
	state, err := account.Self().StatePath()
	return !reserved.InPath(path) && (strings.Contains(path, "/.local/state/rmguard/") || (err == nil && fsys.Within(path, state)))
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
