package fsys

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// OpenContent opens what the entry at path holds: the target of a link, or else
// the bytes of a regular file. It fails, without waiting, on any other type.
func OpenContent(path string, link bool) (content io.ReadCloser, err error) {
	err = At(path, func(dir int, name string) error {
		if link {
			target := make([]byte, 4*pathMax)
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
		if n += got; errors.Is(err, io.EOF) {
			return buf[:n], nil
		} else if err != nil {
			return buf[:n], err
		}
	}
	return buf, nil
}
