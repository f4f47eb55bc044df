package fsys

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// ReadAll reads fd to its end, or until it has more than limit bytes. Unlike an os.File it
// does not start the runtime's poller, which would cost every rm several system calls.
func ReadAll(fd, limit int) ([]byte, error) {
	var data []byte
	var buf [4 << 10]byte
	for len(data) <= limit {
		n, err := retryInt(func() (int, error) { return unix.Read(fd, buf[:]) })
		if err != nil || n == 0 {
			return data, err
		}
		data = append(data, buf[:n]...)
	}
	return data, nil
}

// ReadSystemFile returns the text of a file such as /etc/passwd, or as much as could be read.
func ReadSystemFile(path string) string {
	fd, err := OpenAt(unix.AT_FDCWD, path, unix.O_RDONLY, 0)
	if err != nil {
		return ""
	}
	defer Close(fd)
	data, _ := ReadAll(fd, 64<<20)
	return string(data)
}

// OpenContent opens what the entry at path holds: the target of a link, or else
// the bytes of a regular file. It fails, without waiting, on any other type.
func OpenContent(path string, link bool) (content io.ReadCloser, err error) {
	err = At(path, func(dir int, name string) error {
		if link {
			target := make([]byte, 4*unix.PathMax)
			n, err := unix.Readlinkat(dir, name, target)
			content = io.NopCloser(bytes.NewReader(target[:max(n, 0)]))
			return err
		}
		f, _, err := OpenFileAt(dir, name, unix.O_RDONLY, 0)
		content = f
		return err
	})
	if err != nil {
		return nil, err
	}
	return content, nil
}

// Fill reads until buf is full or r ends, and returns what it got. Unlike
// io.ReadFull it keeps an ordinary end apart from a stream that was cut off.
func Fill(r io.Reader, buf []byte) ([]byte, error) {
	for n := 0; n < len(buf); {
		got, err := r.Read(buf[n:])
		n += got
		if errors.Is(err, io.EOF) {
			return buf[:n], nil
		} else if err != nil {
			return buf[:n], err
		}
	}
	return buf, nil
}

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

// ProcDir returns a process's folder in /proc. It says "self" where it can, since /proc may belong to another PID namespace.
func ProcDir(pid int) string {
	if pid == os.Getpid() {
		return "/proc/self"
	}
	return "/proc/" + strconv.Itoa(pid)
}

// TryLockByte locks one byte of an open file until that is closed, or fails with EWOULDBLOCK. An exclusive lock takes a file that is open for writing.
func TryLockByte(fd int, offset int64, exclusive bool) error {
	lock := unix.Flock_t{Type: unix.F_RDLCK, Start: offset, Len: 1}
	if exclusive {
		lock.Type = unix.F_WRLCK
	}
	return unix.FcntlFlock(uintptr(fd), setOpenFileLock, &lock)
}
