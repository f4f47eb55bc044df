package fsys

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/credentials"
)

const searchOnly, setOpenFileLock = unix.O_PATH, unix.F_OFD_SETLK

// Fstat describes an open file.
func Fstat(fd int) (Stat, error) { return statAt(fd, "", unix.AT_EMPTY_PATH) }

func statAt(fd int, name string, flags int) (Stat, error) {
	var x unix.Statx_t
	if err := retry(func() error { return statx(fd, name, flags|unix.AT_NO_AUTOMOUNT, &x) }); err != nil {
		// Old kernels lack statx, and old container runtimes answer it with EPERM.
		if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
			return plainStatAt(fd, name, flags)
		}
		return Stat{}, err
	}
	st := Stat{
		Dev: unix.Mkdev(x.Dev_major, x.Dev_minor), Ino: x.Ino, Nlink: uint64(x.Nlink),
		Mode: uint32(x.Mode), UID: x.Uid, GID: x.Gid, Size: int64(x.Size), Blocks: int64(x.Blocks),
		Mtime: time.Unix(x.Mtime.Sec, int64(x.Mtime.Nsec)), Ctime: time.Unix(x.Ctime.Sec, int64(x.Ctime.Nsec)),
		Atime:  time.Unix(x.Atime.Sec, int64(x.Atime.Nsec)),
		Locked: x.Attributes&(unix.STATX_ATTR_IMMUTABLE|unix.STATX_ATTR_APPEND) != 0,
	}
	if x.Mask&unix.STATX_BTIME != 0 {
		st.Btime = time.Unix(x.Btime.Sec, int64(x.Btime.Nsec))
	}
	if x.Mask&unix.STATX_MNT_ID != 0 {
		st.Mount = x.Mnt_id
	}
	return st, nil
}

// statx spares a walk the library's allocation for each name.
func statx(fd int, name string, flags int, x *unix.Statx_t) error {
	const mask = unix.STATX_BASIC_STATS | unix.STATX_BTIME | unix.STATX_MNT_ID
	var terminated [64]byte
	if len(name) >= len(terminated) || strings.IndexByte(name, 0) >= 0 {
		return unix.Statx(fd, name, flags, mask, x)
	}
	copy(terminated[:], name)
	_, _, errno := unix.Syscall6(unix.SYS_STATX, uintptr(fd), uintptr(unsafe.Pointer(&terminated)), uintptr(flags), mask, uintptr(unsafe.Pointer(x)), 0)
	if errno != 0 {
		return errno
	}
	return nil
}

func plainStatAt(fd int, name string, flags int) (Stat, error) {
	var s unix.Stat_t
	if err := retry(func() error { return unix.Fstatat(fd, name, &s, flags) }); err != nil {
		return Stat{}, err
	}
	return Stat{
		Dev: s.Dev, Ino: s.Ino, Nlink: widen(s.Nlink), Mode: s.Mode, UID: s.Uid, GID: s.Gid,
		Size: s.Size, Blocks: s.Blocks, Atime: time.Unix(s.Atim.Unix()), Mtime: time.Unix(s.Mtim.Unix()), Ctime: time.Unix(s.Ctim.Unix()),
	}, nil
}

// widen converts a field whose width depends on the processor.
func widen[T uint32 | uint64](n T) uint64 { return uint64(n) }

func kernelPath(fd int) (string, bool) {
	path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	return path, err == nil && strings.HasPrefix(path, "/") && !strings.HasSuffix(path, " (deleted)")
}

func renameExclusive(fromFD int, from string, toFD int, to string) error {
	return unix.Renameat2(fromFD, from, toFD, to, unix.RENAME_NOREPLACE)
}

// Exchange swaps two names in one step.
func Exchange(aFD int, a string, bFD int, b string) error {
	return unix.Renameat2(aFD, a, bFD, b, unix.RENAME_EXCHANGE)
}

// Access checks mode (unix.W_OK and the like) for the effective user. The
// library's version falls back to mode bits on EPERM, which hides ACLs and the
// immutable flag, so the kernel is asked plainly when the ids allow it.
func Access(fd int, name string, mode uint32) error {
	flags := 0
	if os.Geteuid() != os.Getuid() {
		flags = unix.AT_EACCESS
	}
	return retry(func() error { return unix.Faccessat(fd, name, mode, flags) })
}

// RefreshAt is Refresh for the folder name of fd.
func RefreshAt(fd int, name string) {
	if _, err := statAt(fd, name, unix.AT_STATX_FORCE_SYNC); errors.Is(err, unix.EINVAL) {
		reopen(fd, name) // a kernel without statx
	}
}

// cachedStat is Fstat that never asks a server.
func cachedStat(fd int) (Stat, error) {
	st, err := statAt(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC)
	if errors.Is(err, unix.EINVAL) {
		return Fstat(fd)
	}
	return st, err
}

func statfsIsNFS(fd int) bool {
	var st unix.Statfs_t
	return unix.Fstatfs(fd, &st) == nil && st.Type == unix.NFS_SUPER_MAGIC
}

// SyncAll flushes the whole file system that holds the open file.
func SyncAll(fd int) error { return unix.Syncfs(fd) }

// bypassCache makes reads of an NFS file go to the server, until restore is called.
func bypassCache(fd int) (restore func()) {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil {
		return func() {}
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags|unix.O_DIRECT)
	return func() { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags) }
}

// mkdirWithoutUmask works on a thread that has a umask of its own, so that the mode is right
// from the first instant. A container may forbid such a thread, and then nothing is tried.
func mkdirWithoutUmask(parent int, name string, mode uint32) (tried bool, err error) {
	var thread sync.WaitGroup
	thread.Go(credentials.Inherit(func() {
		runtime.LockOSThread() // for good: the thread ends with the goroutine
		tried = unix.Unshare(unix.CLONE_FS) == nil
		if tried {
			unix.Umask(0)
			err = unix.Mkdirat(parent, name, mode)
		}
	}))
	thread.Wait()
	return tried, err
}
