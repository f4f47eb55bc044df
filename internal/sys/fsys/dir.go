package fsys

import (
	"errors"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Dirent is one name in a directory.
type Dirent struct {
	Name string
	// Type holds S_IFMT bits, or 0 when the file system does not say.
	Type uint32
}

// ReadBatch returns the next entries of the directory fd, without "." and "..",
// using buf as scratch space. It returns none at the end.
func ReadBatch(fd int, buf []byte) ([]Dirent, error) {
	const (
		reclenAt = unsafe.Offsetof(unix.Dirent{}.Reclen)
		typeAt   = unsafe.Offsetof(unix.Dirent{}.Type)
		nameAt   = unsafe.Offsetof(unix.Dirent{}.Name)
	)
	for {
		n, err := retryInt(func() (int, error) { return unix.ReadDirent(fd, buf) })
		if err != nil || n <= 0 {
			return nil, err
		}
		// One allocation holds all the names.
		entries := make([]Dirent, 0, n/32)
		for rest := string(buf[:n]); len(rest) > 0; {
			size := int(rest[reclenAt]) | int(rest[reclenAt+1])<<8 // every supported processor is little-endian
			if name, _, _ := strings.Cut(rest[nameAt:size], "\x00"); name != "." && name != ".." {
				entries = append(entries, Dirent{name, uint32(rest[typeAt]) << 12})
			}
			rest = rest[size:]
		}
		if len(entries) > 0 {
			return entries, nil
		}
	}
}

// EachEntry calls visit with the remaining entries of the directory fd, until it returns false.
func EachEntry(fd int, buf []byte, visit func(Dirent) bool) error {
	for {
		batch, err := ReadBatch(fd, buf)
		if len(batch) == 0 {
			return err
		}
		for _, e := range batch {
			if !visit(e) {
				return nil
			}
		}
	}
}

// Names returns the remaining names of the directory fd, in the disk's order.
func Names(fd int) (names []string, err error) {
	err = EachEntry(fd, make([]byte, 4<<10), func(e Dirent) bool {
		names = append(names, e.Name)
		return true
	})
	return names, err
}

// NamesAt lists the subdirectory name of fd, which must not be a link.
func NamesAt(fd int, name string) ([]string, error) {
	dir, err := OpenDirAt(fd, name)
	if err != nil {
		return nil, err
	}
	defer Close(dir)
	return Names(dir)
}

// FoldersByInode returns the paths of the folders in dir by their inode numbers. It leaves out what cannot be read.
func FoldersByInode(dir string) map[uint64]string {
	folders := map[uint64]string{}
	names, _ := NamesAt(unix.AT_FDCWD, dir)
	for _, name := range names {
		if st, err := Lstat(Join(dir, name)); err == nil && st.IsDir() {
			folders[st.Ino] = Join(dir, name)
		}
	}
	return folders
}

// IsEmptyAt reports whether the subdirectory name of fd has no entries.
func IsEmptyAt(fd int, name string) (bool, error) {
	return HoldsOnlyAt(fd, name, func(string) bool { return false })
}

// HoldsOnlyAt reports whether allowed holds for each name in the subdirectory name of fd.
func HoldsOnlyAt(fd int, name string, allowed func(name string) bool) (bool, error) {
	dir, err := OpenDirAt(fd, name)
	if err != nil {
		return false, err
	}
	defer Close(dir)
	only := true
	err = EachEntry(dir, make([]byte, 2<<10), func(e Dirent) bool {
		only = allowed(e.Name)
		return only
	})
	return only && err == nil, err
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
