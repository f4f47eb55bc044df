package fsys

import (
	"strings"

	"golang.org/x/sys/unix"
)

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
