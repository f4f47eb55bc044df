package fsys

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Within reports whether path is dir or lies beneath it. Both are clean and absolute.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	atBoundary := rest == "" || rest[0] == '/' || dir == "/"
	return ok && atBoundary
}

// CommonFolder returns the deepest folder that is or holds each of the clean, absolute folders. For none it is "/".
func CommonFolder(folders []string) string {
	if len(folders) == 0 {
		return "/"
	}
	common := folders[0]
	for _, dir := range folders[1:] {
		for len(common) > 1 && !Within(dir, common) {
			common, _ = Split(common)
		}
	}
	return common
}

// Outermost returns, sorted, each of the clean, absolute folders that lies in none of the others.
func Outermost(folders []string) (outermost []string) {
	for _, dir := range slices.Sorted(slices.Values(folders)) {
		if !slices.ContainsFunc(outermost, func(top string) bool { return Within(dir, top) }) {
			outermost = append(outermost, dir)
		}
	}
	return outermost
}

// Join puts one slash between dir and name, and cleans nothing.
func Join(dir, name string) string {
	if dir == "" || strings.HasSuffix(dir, "/") {
		return dir + name
	}
	return dir + "/" + name
}

// JoinIfRelative puts dir before a path that is not absolute.
func JoinIfRelative(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return Join(dir, path)
}

// Split returns the folder and the last name of path, ignoring trailing
// slashes and cleaning nothing. The name of "/" is empty.
func Split(path string) (dir, name string) {
	trimmed := strings.TrimRight(path, "/")
	i := strings.LastIndexByte(trimmed, '/')
	switch {
	case trimmed == "" && path != "":
		return "/", ""
	case i < 0:
		return ".", trimmed
	case i == 0:
		return "/", trimmed[1:]
	}
	return trimmed[:i], trimmed[i+1:]
}

// Absolute puts the working directory before a relative path, and cleans nothing.
// If that folder has no path, it returns path as it is, with the error.
func Absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	cwd, err := unix.Getwd()
	return Join(cwd, path), err
}

// Resolve returns the absolute path, free of links, of what path leads to.
func Resolve(path string) (string, error) {
	if path == "." {
		if cwd, err := unix.Getwd(); err == nil {
			return cwd, nil
		}
	}
	fd, err := OpenPath(path)
	if err == nil {
		defer Close(fd)
		return PathOf(fd)
	}
	if !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.EACCES) {
		return "", err
	}
	if path, err = Absolute(path); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// IsMissing reports whether err says that a path names nothing.
func IsMissing(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

// ResolveExisting resolves as much of path as exists, and returns the rest apart.
func ResolveExisting(path string) (existing, missing string, err error) {
	for {
		existing, err = Resolve(path)
		if !IsMissing(err) || path == "." || path == "/" {
			return existing, missing, err
		}
		var name string
		path, name = Split(path)
		missing = filepath.Join(name, missing)
	}
}

// PathOf returns the absolute path of an open directory. Where the kernel will
// not say (no /proc, or deeper than PATH_MAX) it climbs to the root.
func PathOf(fd int) (string, error) {
	if path, ok := kernelPath(fd); ok {
		return path, nil
	}
	below := ""
	current, err := Dup(fd)
	if err != nil {
		return "", err
	}
	for {
		parent, name, err := openParent(current)
		Close(current)
		if err != nil {
			return "", err
		}
		top, ok := "/", name == ""
		if !ok {
			below = strings.TrimSuffix(name+"/"+below, "/")
			top, ok = kernelPath(parent)
		}
		if ok {
			Close(parent)
			return Join(top, below), nil
		}
		current = parent
	}
}

// openParent opens the parent of fd and finds fd's name in it, which is empty at the root.
func openParent(fd int) (parent int, name string, err error) {
	self, err := Fstat(fd)
	if err != nil {
		return -1, "", err
	}
	if parent, err = OpenDirAt(fd, ".."); err != nil {
		return -1, "", err
	}
	if st, err := Fstat(parent); err == nil && st.Same(self) && st.SameMount(self) {
		return parent, "", nil
	}
	names, err := Names(parent)
	for _, name := range names {
		if st, err := LstatAt(parent, name); err == nil && st.Same(self) && st.SameMount(self) {
			return parent, name, nil
		}
	}
	Close(parent)
	return -1, "", cmp.Or[error](err, unix.ENOENT)
}

// MaxLinks is how many links one path may lead through, as in Linux.
const MaxLinks = 40

// A LinkReader returns the target of the link at path, or "" to go on as if path were a folder.
// The folders of path are physical. rest is what follows it: "" after the last name, and
// otherwise text that starts with a slash.
type LinkReader func(path, rest string) (target string, err error)

// FollowLinks returns where path leads from the physical folder dir, going a name at a time as
// the kernel does. It makes no system call: readLink is asked about each name other than "." and
// "..". It fails with the first error of readLink, or with ELOOP.
func FollowLinks(dir, path string, readLink LinkReader) (physical string, err error) {
	if strings.HasPrefix(path, "/") {
		dir = "/"
	}
	for links := 0; path != ""; {
		path = strings.TrimLeft(path, "/")
		name, _, _ := strings.Cut(path, "/")
		path = path[len(name):]
		switch name {
		case "", ".":
			continue
		case "..":
			dir, _ = Split(dir)
			continue
		}
		next := Join(dir, name)
		target, err := readLink(next, path)
		switch {
		case err != nil:
			return "", err
		case target == "":
			dir = next
			continue
		case links == MaxLinks:
			return "", unix.ELOOP
		case target[0] == '/':
			dir = "/"
		}
		links++
		path = target + path
	}
	return dir, nil
}
