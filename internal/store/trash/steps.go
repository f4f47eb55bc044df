package trash

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/text"
)

// Put renames the entry name of dirFD, which it describes, into the trash, or failing that to a hidden name in its own folder.
func (j *Journal) Put(it *Item, dirFD int, name string) error {
	// Otherwise a third file could take the name while an mv is about to replace this one. On NFS the mv holds a turn for that.
	if it.Kind == Removed && !it.Was.IsDir() && !j.isOnNFS(it) {
		defer j.lockStore(it.part.store, unix.LOCK_SH)()
	}
	err := j.transfer(it, func() error { return fsys.Rename(dirFD, name, it.part.files, it.part.heldName(it.N)) })
	if err != nil {
		// A rename within one folder needs no room, no second mount and no right to the entry itself.
		err = fsys.Rename(dirFD, name, dirFD, keptName(j.header.ID, it))
		if it.KeptInPlace = err == nil; it.KeptInPlace {
			_ = fsys.Unlink(it.part.dir, j.header.ID+closedSuffix) // a purge may have just found the operation empty
		}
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

func (j *Journal) isOnNFS(it *Item) bool {
	if mounts.AllLocal() {
		return false
	}
	_, onNFS := j.mounts().NFS(string(it.Path))
	return onNFS
}

// transfer runs a rename or a link into the item's part, and moves the item to another part if that one cannot take it.
func (j *Journal) transfer(it *Item, do func() error) error {
	for {
		err, first := do(), it.part
		dir, _ := fsys.Split(string(it.Path))
		switch {
		case fsys.IsGone(err) && !j.failed[first.store] && first.hasLostBin():
			j.giveUp(first, err)
		case errors.Is(err, unix.EXDEV) && j.placer.TreeBeside(first.store, dir) != "":
			// A quota on a tree, such as an XFS project or a filer's qtree, fails what leaves it as another mount would.
			j.walledOff[j.placer.TreeBeside(first.store, dir)] = true
			clear(j.byDir)
		default:
			return err
		}
		if it.part = nil; j.Declare(it) != nil {
			it.part = first
			return err
		}
		abandoned := *it
		abandoned.Settled = true
		_ = first.write(first.encodeItems(j.placer.Folders, &abandoned), false) // the disk says the same
	}
}

// LockName keeps other commands that use the item's store from replacing or removing a file
// until done is called. What one of them put there after Preserve would be lost.
func (j *Journal) LockName(it *Item) (done func()) { return j.lockStore(it.part.store, unix.LOCK_EX) }

// A storeLock is a store that is open to be locked.
type storeLock struct {
	fd int
	// isStuck is set once someone has held it for too long. A colleague who does so for ever must not stop all work.
	isStuck bool
}

func (j *Journal) lockStore(path string, how int) (unlock func()) {
	lock := j.storeLocks[path]
	if lock == nil {
		fd, err := store.Open(path)
		if err != nil {
			return func() {}
		}
		lock = &storeLock{fd: fd}
		j.storeLocks[path] = lock
	}
	lock.isStuck = lock.isStuck || !awaitLock(func() error { return unix.Flock(lock.fd, how|unix.LOCK_NB) })
	return func() { _ = unix.Flock(lock.fd, unix.LOCK_UN) }
}

// Preserve makes sure that the file at path survives being replaced. If it can, it
// gives the file a second name in the trash, and the file stays. Otherwise it takes it away.
func (j *Journal) Preserve(it *Item, path string) (stays bool, err error) {
	err = inFolder(path, func(dirFD int, name string) error {
		link := func() error { return unix.Linkat(dirFD, name, it.part.files, it.part.heldName(it.N), 0) }
		if stays = j.transfer(it, link) == nil; !stays {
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
		it.KeptInPlace, it.taken = false, false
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
	if !fsys.IsMissing(err) {
		j.Done(it)
	}
	return it.taken
}
