package fsys

import (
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
		var n int
		err := retry(func() (err error) {
			n, err = unix.ReadDirent(fd, buf)
			return err
		})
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

// Names returns the remaining names of the directory fd, in the disk's order.
func Names(fd int) ([]string, error) {
	var names []string
	buf := make([]byte, 32<<10)
	for {
		batch, err := ReadBatch(fd, buf)
		if len(batch) == 0 {
			return names, err
		}
		for _, e := range batch {
			names = append(names, e.Name)
		}
	}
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

// IsEmptyAt reports whether the subdirectory name of fd has no entries.
func IsEmptyAt(fd int, name string) (bool, error) {
	dir, err := OpenDirAt(fd, name)
	if err != nil {
		return false, err
	}
	defer Close(dir)
	batch, err := ReadBatch(dir, make([]byte, 2<<10))
	return len(batch) == 0 && err == nil, err
}
