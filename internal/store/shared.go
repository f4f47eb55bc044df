package store

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// makeShared makes a directory with its parent's access and the sticky bit, so
// that people can add to it but not remove each other's files.
func makeShared(parent int, name string) error {
	like, err := fsys.Fstat(parent)
	if err != nil {
		return err
	}
	mode := like.Mode&(0o777|unix.S_ISGID) | 0o700 | unix.S_ISVTX
	// The mode is right from the start, for a colleague who arrives in the same instant.
	if err := fsys.MkdirExact(parent, name, mode); err != nil {
		return err
	}
	fd, err := fsys.OpenDirAt(parent, name)
	if err != nil {
		return err
	}
	defer fsys.Close(fd)
	made, err := fsys.Fstat(fd)
	if err != nil || made.UID != uint32(os.Geteuid()) || made.Nlink > 2 {
		return err
	}
	owner := -1
	if os.Geteuid() == 0 {
		owner = int(like.UID)
	}
	// Someone outside the group cannot hand the folder to it, and a file system
	// may have no owners. Either way the folder still serves its maker.
	_ = unix.Fchown(fd, owner, int(like.GID))
	_ = unix.Fchmod(fd, mode)
	return nil
}
