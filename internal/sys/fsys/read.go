package fsys

import (
	"slices"

	"golang.org/x/sys/unix"
)

// ReadAll reads fd to its end, or until it has more than limit bytes. Unlike an os.File it
// does not start the runtime's poller, which would cost every rm several system calls.
func ReadAll(fd, limit int) ([]byte, error) {
	var data []byte
	for len(data) <= limit {
		if len(data) == cap(data) {
			data = slices.Grow(data, max(len(data), 4<<10))
		}
		var n int
		err := retry(func() (err error) {
			n, err = unix.Read(fd, data[len(data):cap(data)])
			return err
		})
		if err != nil || n == 0 {
			return data, err
		}
		data = data[:len(data)+n]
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
