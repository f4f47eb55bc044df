package fsys

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// WriteAtomic replaces the file at path, so that a reader sees the old content
// or the new and a crash leaves one of them. Its errors name the path.
func WriteAtomic(path string, data []byte, perm os.FileMode) error {
	dir, name := Split(path)
	f, err := os.CreateTemp(dir, "."+name[:min(len(name), 200)]+".*")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	err = errors.Join(err, f.Chmod(perm), f.Sync(), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
		return err
	}
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync() // some file systems cannot sync a directory
		_ = d.Close()
	}
	return nil
}

// MkdirExact is mkdirat that ignores the umask, and leaves that as it is for the rest of the process.
func MkdirExact(parent int, name string, mode uint32) error {
	if tried, err := mkdirWithoutUmask(parent, name, mode); tried {
		return err
	}
	if err := unix.Mkdirat(parent, name, mode); err != nil {
		return err
	}
	// A file system may have no modes, and then the folder serves as it is.
	if st, err := LstatAt(parent, name); err == nil && st.IsDir() && mode&0o777&^st.Mode != 0 {
		chmodDirAt(parent, name, st.Mode&0o7000|mode)
	}
	return nil
}

// chmodDirAt follows no link, unless the umask has closed the folder to its own maker.
func chmodDirAt(parent int, name string, mode uint32) {
	fd, err := OpenDirAt(parent, name)
	defer Close(fd)
	if err == nil {
		_ = unix.Fchmod(fd, mode)
	} else if errors.Is(err, unix.EACCES) {
		_ = unix.Fchmodat(parent, name, mode, 0)
	}
}
