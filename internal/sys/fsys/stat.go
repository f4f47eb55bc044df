// Package fsys is the thin layer over file-system calls.
//
// Paths may be of any length, and are never cleaned: the kernel resolves
// link/../x through the link, where filepath.Clean would name another file.
// Errors are bare errno values unless a function says otherwise.
package fsys

import (
	"time"

	"golang.org/x/sys/unix"
)

// Stat is what is known about one file.
type Stat struct {
	Dev, Ino uint64
	// Mount tells bind mounts of one device apart. It is 0 where the system does not say.
	Mount               uint64
	Nlink               uint64
	Mode                uint32
	UID, GID            uint32
	Locked              bool // immutable or append-only
	Size, Blocks        int64
	Atime, Mtime, Ctime time.Time
	// Btime is the creation time, or zero. It tells a reused inode number from its last holder.
	Btime time.Time
}

// Type returns the S_IFMT bits of the mode.
func (s Stat) Type() uint32 { return s.Mode & unix.S_IFMT }

// IsDir reports whether the file is a directory.
func (s Stat) IsDir() bool { return s.Type() == unix.S_IFDIR }

// IsLink reports whether the file is a symbolic link.
func (s Stat) IsLink() bool { return s.Type() == unix.S_IFLNK }

// IsRegular reports whether the file is a regular file.
func (s Stat) IsRegular() bool { return s.Type() == unix.S_IFREG }

// Same reports whether s and o describe one file.
func (s Stat) Same(o Stat) bool {
	sameInode := s.Dev == o.Dev && s.Ino == o.Ino
	return sameInode && s.Type() == o.Type() && s.Btime.Equal(o.Btime)
}

// SameMount reports whether no mount point lies between s and o. On overlayfs a
// file's device is that of its layer, so devices count only between directories.
func (s Stat) SameMount(o Stat) bool {
	if s.Mount != 0 && (!s.IsDir() || !o.IsDir()) {
		return s.Mount == o.Mount
	}
	return s.Mount == o.Mount && s.Dev == o.Dev
}

// Lstat describes path itself, also when it is a link.
func Lstat(path string) (Stat, error) { return statPath(path, unix.AT_SYMLINK_NOFOLLOW) }

// Exists reports whether Lstat finds path. False is no proof of absence: the look may have failed.
func Exists(path string) bool {
	_, err := Lstat(path)
	return err == nil
}

// Follow describes what path leads to.
func Follow(path string) (Stat, error) { return statPath(path, 0) }

// LstatAt describes the entry name of the directory fd.
func LstatAt(fd int, name string) (Stat, error) { return statAt(fd, name, unix.AT_SYMLINK_NOFOLLOW) }

func statPath(path string, flags int) (st Stat, err error) {
	err = at(path, flags&unix.AT_SYMLINK_NOFOLLOW == 0, func(fd int, rest string) error {
		st, err = statAt(fd, rest, flags)
		return err
	})
	return st, err
}
