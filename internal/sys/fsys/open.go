package fsys

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// retry repeats a call that a signal interrupted. FUSE and NFS report EINTR
// even for calls that are meant to restart.
func retry(call func() error) error {
	for {
		if err := call(); err == nil || !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// retryInt is retry for a call that returns a descriptor or a length.
func retryInt(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); err == nil || !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

// At calls do with a directory and a short enough rest that together mean path.
func At(path string, do func(fd int, rest string) error) error { return at(path, false, do) }

// at is At for a call that does or does not follow a link at the end of path.
func at(path string, follow bool, do func(fd int, rest string) error) error {
	if err := askGate(path, follow); err != nil {
		return err
	}
	fd := unix.AT_FDCWD
	defer func() { Close(fd) }()
	for len(path) >= unix.PathMax {
		cut := strings.LastIndexByte(path[:unix.PathMax-1], '/')
		if cut <= 0 {
			return unix.ENAMETOOLONG
		}
		next, err := OpenAt(fd, path[:cut], searchOnly|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		Close(fd)
		fd, path = next, cmp.Or(strings.TrimLeft(path[cut:], "/"), ".")
	}
	return do(fd, path)
}

// OpenAt is openat, closed on exec.
func OpenAt(dir int, name string, flags int, perm uint32) (int, error) {
	return retryInt(func() (int, error) { return unix.Openat(dir, name, flags|unix.O_CLOEXEC, perm) })
}

func open(path string, flags int) (fd int, err error) {
	fd = -1
	err = at(path, true, func(dir int, rest string) error {
		fd, err = OpenAt(dir, rest, flags, 0)
		return err
	})
	return fd, err
}

// OpenDir opens the directory that path leads to, for reading.
func OpenDir(path string) (int, error) { return open(path, unix.O_RDONLY|unix.O_DIRECTORY) }

// OpenPath opens the directory that path leads to, only to name things in it.
// On Linux that takes no right to read it.
func OpenPath(path string) (int, error) { return open(path, searchOnly|unix.O_DIRECTORY) }

// OpenDirAt opens a subdirectory for reading, and fails if it is a link.
func OpenDirAt(fd int, name string) (int, error) {
	return OpenAt(fd, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
}

// OpenPathAt is OpenPath for a subdirectory, and fails if it is a link.
func OpenPathAt(fd int, name string) (int, error) {
	return OpenAt(fd, name, searchOnly|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
}

// OpenPhysical is OpenPath for an absolute path, and fails if any part of it is a link.
func OpenPhysical(path string) (int, error) {
	if err := askGate(path, false); err != nil {
		return -1, err
	}
	fd, err := OpenPath("/")
	for name := range strings.SplitSeq(path, "/") {
		if err == nil && name != "" {
			parent := fd
			fd, err = OpenPathAt(parent, name)
			Close(parent)
		}
	}
	return fd, err
}

// OpenFileAt opens a regular file in a folder that others can write. It fails,
// without waiting, on a link, a FIFO or a device.
func OpenFileAt(dir int, name string, flags int, perm uint32) (*os.File, Stat, error) {
	fd, err := OpenAt(dir, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY, perm)
	if err != nil {
		return nil, Stat{}, err
	}
	st, err := Fstat(fd)
	if err == nil && !st.IsRegular() {
		err = errors.New("not a regular file")
	}
	if err == nil {
		// Otherwise package os would start the runtime's poller for it.
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags&^unix.O_NONBLOCK)
	}
	if err != nil {
		Close(fd)
		return nil, Stat{}, err
	}
	return os.NewFile(uintptr(fd), name), st, nil
}

// Dup returns a second descriptor for fd, closed on exec.
func Dup(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3) }

// Close closes a descriptor that was not written to. It ignores negative ones.
func Close(fd int) {
	if fd >= 0 {
		_ = unix.Close(fd)
	}
}

// A Gate returns an error for a path whose look-up would hang. With follow, a link at its end counts too.
type Gate func(path string, follow bool) error

var gate atomic.Pointer[Gate]

// SetGate makes every later call that takes a whole path ask g first. A call on a
// dead share cannot be cancelled, so the only way not to wait is not to make it.
func SetGate(g Gate) { gate.Store(&g) }

// Reachable returns the gate's error for path, if there is one.
func Reachable(path string) error { return askGate(path, true) }

func askGate(path string, follow bool) error {
	if g := gate.Load(); g != nil {
		return (*g)(path, follow)
	}
	return nil
}
