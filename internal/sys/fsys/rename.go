package fsys

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Rename is renameat. NFS can report a failure for a rename that it carried
// out, when a reply is lost, so a failure is checked against the disk.
func Rename(fromFD int, from string, toFD int, to string) error {
	return renameAndVerify(fromFD, from, toFD, to, unix.Renameat)
}

// RenameNoReplace renames, and fails with EEXIST if the new name is taken.
// FUSE and NFS lack the flag for that; there a new directory or a hard link claims the
// name first. NFS would keep an open file's old link as .nfsXXXX, so there callers take turns.
func RenameNoReplace(fromFD int, from string, toFD int, to string) error {
	err := renameAndVerify(fromFD, from, toFD, to, renameExclusive)
	if errors.Is(err, unix.EEXIST) {
		// The kernel answers from its cache, which may hold a name that another NFS client has freed.
		dir, _ := Split(to)
		RefreshAt(toFD, dir)
		err = renameAndVerify(fromFD, from, toFD, to, renameExclusive)
	}
	if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOSYS) && !errors.Is(err, unix.ENOTSUP) {
		return err
	}
	st, err := LstatAt(fromFD, from)
	if err != nil {
		return err
	}
	if st.IsDir() {
		if err := unix.Mkdirat(toFD, to, 0o700); err != nil {
			// The server may know of a file that this client has yet to see.
			dir, _ := Split(to)
			RefreshAt(toFD, dir)
			return err
		}
		err = Rename(fromFD, from, toFD, to)
		if err != nil {
			_ = unix.Unlinkat(toFD, to, unix.AT_REMOVEDIR)
		}
		return err
	}
	done, nfs := TakeTurn(toFD, to)
	defer done()
	if nfs {
		return renameIfAbsent(fromFD, from, toFD, to)
	}
	switch err := unix.Linkat(fromFD, from, toFD, to, 0); {
	case err == nil:
		if err = Unlink(fromFD, from); err != nil && !errors.Is(err, unix.ENOENT) {
			if _, still := LstatAt(fromFD, from); still == nil {
				_ = Unlink(toFD, to)
			}
			return err
		}
		return nil
	case errors.Is(err, unix.EEXIST), errors.Is(err, unix.EXDEV):
		return err
	}
	// No hard links here, or none to another person's file.
	return renameIfAbsent(fromFD, from, toFD, to)
}

func renameIfAbsent(fromFD int, from string, toFD int, to string) error {
	if _, err := LstatAt(toFD, to); err == nil {
		return unix.EEXIST
	} else if !errors.Is(err, unix.ENOENT) {
		return err
	}
	return Rename(fromFD, from, toFD, to)
}

func renameAndVerify(fromFD int, from string, toFD int, to string, rename func(int, string, int, string) error) error {
	before, statErr := LstatAt(fromFD, from)
	err := retry(func() error { return rename(fromFD, from, toFD, to) })
	if err == nil || statErr != nil {
		return err
	}
	if _, gone := LstatAt(fromFD, from); errors.Is(gone, unix.ENOENT) {
		if after, statErr := LstatAt(toFD, to); statErr == nil && after.Same(before) {
			return nil
		}
	}
	return err
}

// Unlink removes a name that is not a directory.
func Unlink(fd int, name string) error {
	return retry(func() error { return unix.Unlinkat(fd, name, 0) })
}

// Rmdir removes an empty directory.
func Rmdir(fd int, name string) error {
	return retry(func() error { return unix.Unlinkat(fd, name, unix.AT_REMOVEDIR) })
}
