package fsys

import (
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	searchOnly = unix.O_RDONLY
	// setOpenFileLock is F_OFD_SETLK, which the library does not name for this system.
	setOpenFileLock = 90
)

// Fstat describes an open file.
func Fstat(fd int) (Stat, error) {
	var s unix.Stat_t
	err := retry(func() error { return unix.Fstat(fd, &s) })
	return convert(&s), err
}

func statAt(fd int, name string, flags int) (Stat, error) {
	var s unix.Stat_t
	err := retry(func() error { return unix.Fstatat(fd, name, &s, flags) })
	return convert(&s), err
}

func convert(s *unix.Stat_t) Stat {
	return Stat{
		Dev: uint64(s.Dev), Ino: s.Ino, Nlink: uint64(s.Nlink), Mode: uint32(s.Mode), UID: s.Uid, GID: s.Gid,
		Size: s.Size, Blocks: s.Blocks, Atime: time.Unix(s.Atim.Unix()),
		Mtime: time.Unix(s.Mtim.Unix()), Ctime: time.Unix(s.Ctim.Unix()), Btime: time.Unix(s.Btim.Unix()),
		Locked: s.Flags&(unix.UF_IMMUTABLE|unix.UF_APPEND|unix.SF_IMMUTABLE|unix.SF_APPEND) != 0,
	}
}

func kernelPath(fd int) (string, bool) {
	buf := make([]byte, unix.PathMax)
	var pin runtime.Pinner
	pin.Pin(&buf[0])
	defer pin.Unpin()
	_, err := unix.FcntlInt(uintptr(fd), unix.F_GETPATH, int(uintptr(unsafe.Pointer(&buf[0]))))
	return unix.ByteSliceToString(buf), err == nil
}

func renameExclusive(fromFD int, from string, toFD int, to string) error {
	return unix.RenameatxNp(fromFD, from, toFD, to, unix.RENAME_EXCL)
}

// Exchange swaps two names in one step.
func Exchange(aFD int, a string, bFD int, b string) error {
	return unix.RenameatxNp(aFD, a, bFD, b, unix.RENAME_SWAP)
}

// Access checks mode (unix.W_OK and the like) for the effective user.
func Access(fd int, name string, mode uint32) error {
	return retry(func() error { return unix.Faccessat(fd, name, mode, unix.AT_EACCESS) })
}

// RefreshAt is Refresh for the folder name of fd.
func RefreshAt(fd int, name string) { reopen(fd, name) }

func cachedStat(fd int) (Stat, error) { return Fstat(fd) }

func statfsIsNFS(fd int) bool {
	var st unix.Statfs_t
	return unix.Fstatfs(fd, &st) == nil && unix.ByteSliceToString(st.Fstypename[:]) == "nfs"
}

// SyncAll flushes the whole file system that holds the open file, and here every other too.
func SyncAll(int) error { return unix.Sync() }

func bypassCache(fd int) (restore func()) {
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_NOCACHE, 1)
	return func() { _, _ = unix.FcntlInt(uintptr(fd), unix.F_NOCACHE, 0) }
}

// mkdirWithoutUmask tries nothing, since a thread has no umask of its own here.
func mkdirWithoutUmask(int, string, uint32) (tried bool, err error) { return false, nil }
