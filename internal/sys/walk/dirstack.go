package walk

import "github.com/rmguard/rmguard/internal/sys/fsys"

// A dirStack is one worker's chain of directories, outermost first. The outermost
// and the innermost few are open; the others are reopened on the way back up.
type dirStack []level

type level struct {
	fd   int // -1 while closed
	name string
	stat fsys.Stat
}

func (s *dirStack) push(l level, openDirs int) {
	*s = append(*s, l)
	if i := len(*s) - 1 - openDirs; i > 0 {
		fsys.Close((*s)[i].fd)
		(*s)[i].fd = -1
	}
}

// pop closes the innermost directory and makes sure that its parent is open,
// unless that can no longer be found.
func (s *dirStack) pop() {
	last := len(*s) - 1
	child := (*s)[last].fd
	defer fsys.Close(child)
	*s = (*s)[:last]
	if last == 0 || s.top() >= 0 {
		return
	}
	parent := &(*s)[last-1]
	parent.fd = parent.reopen(child, "..")
	if parent.fd >= 0 {
		return
	}
	// The child was moved or cannot be searched, so come down by name.
	fd := (*s)[0].fd
	for i, l := range (*s)[1:] {
		next := l.reopen(fd, l.name)
		if i > 0 {
			fsys.Close(fd)
		}
		fd = next
	}
	parent.fd = fd
}

// reopen opens name in dir, provided that it is still the directory l.
func (l level) reopen(dir int, name string) int {
	fd, err := fsys.OpenDirAt(dir, name)
	if err != nil {
		return -1
	}
	if st, err := fsys.Fstat(fd); err != nil || !st.Same(l.stat) {
		fsys.Close(fd)
		return -1
	}
	return fd
}

func (s *dirStack) top() int {
	if len(*s) == 0 {
		return -1
	}
	return (*s)[len(*s)-1].fd
}
