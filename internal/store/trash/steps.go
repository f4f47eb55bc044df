package trash

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// Put takes the entry name of dirFD, which it describes, out of its place.
func (j *Journal) Put(it *Item, dirFD int, name string) error {
	if it.Kind == Removed && !it.Was.IsDir() {
		// Otherwise a third file could take the name while an mv is about to replace this one.
		defer it.part.lockStore(unix.LOCK_SH)()
	}
	err := fsys.Rename(dirFD, name, it.part.files, strconv.Itoa(it.N))
	if err != nil {
		// A rename within one folder needs no room, no second mount and no right to the entry itself.
		err = fsys.Rename(dirFD, name, dirFD, keptName(j.header.ID, it))
		it.Kept = err == nil
	}
	if err == nil {
		j.Done(it)
		return nil
	}
	switch errno, _ := errors.AsType[unix.Errno](err); errno {
	case unix.ENOENT, unix.EACCES, unix.EPERM, unix.EROFS, unix.EBUSY:
		return err // as unlink would have failed
	}
	return fmt.Errorf("%w: %s", ErrUnreachable, text.Cause(err))
}

// LockName keeps other commands that use the item's store from replacing or removing a file
// until done is called. What one of them put there after Preserve would be lost.
func (j *Journal) LockName(it *Item) (done func()) { return it.part.lockStore(unix.LOCK_EX) }

func (p *part) lockStore(how int) (unlock func()) {
	if p.storeLock == nil {
		fd, err := store.Open(p.store, false)
		if err != nil {
			return func() {}
		}
		p.storeLock = os.NewFile(uintptr(fd), p.store)
	}
	// A colleague who holds the lock for ever must not stop all work.
	if !p.lockIsStuck && !awaitLock(p.storeLock, how) {
		p.lockIsStuck = true
	}
	return func() { _ = unix.Flock(int(p.storeLock.Fd()), unix.LOCK_UN) }
}

// Preserve makes sure that the file at path survives being replaced. If it can, it
// gives the file a second name in the trash, and the file stays. Otherwise it takes it away.
func (j *Journal) Preserve(it *Item, path string) (stays bool, err error) {
	err = inFolder(path, func(dirFD int, name string) error {
		if stays = unix.Linkat(dirFD, name, it.part.files, strconv.Itoa(it.N), 0) == nil; !stays {
			return j.Put(it, dirFD, name)
		}
		j.Done(it)
		return nil
	})
	return stays, err
}

// Release reverses Preserve if the name is free or still the file's. Otherwise the file stays restorable.
func (j *Journal) Release(it *Item, path string) {
	err := inFolder(path, func(dirFD int, name string) error {
		fd, held, err := locate(j.header.ID, it, dirFD)
		if err != nil {
			return err
		}
		return renameBack(fd, held, dirFD, name)
	})
	if err == nil {
		it.Kept, it.taken = false, false
		it.part.steps--
	}
}

func inFolder(path string, do func(dirFD int, name string) error) error {
	dir, name := fsys.Split(path)
	fd, err := fsys.OpenPath(dir)
	if err != nil {
		return err
	}
	defer fsys.Close(fd)
	return do(fd, name)
}

// Done notes that a step has been taken. Put and Preserve do so themselves.
func (j *Journal) Done(it *Item) {
	it.taken = true
	it.part.steps++
}

// HasStoreIn reports whether one of the operation's stores lies beneath dir.
func (j *Journal) HasStoreIn(dir string) bool {
	return slices.ContainsFunc(j.parts, func(p *part) bool { return fsys.Within(p.store, dir) })
}

// NoteCopy notes the outcome of a move across file systems, and reports whether anything got there.
func (j *Journal) NoteCopy(it *Item) bool {
	st, err := fsys.Lstat(string(it.To))
	if err == nil && isAbsent(string(it.Path)) {
		it.Copy = identify(st)
	}
	if !isAbsence(err) {
		j.Done(it)
	}
	return it.taken
}
