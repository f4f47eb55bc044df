package reconcile

import "golang.org/x/sys/unix"

// flush puts all that was written on the disk that holds fd. One call costs far less than one for each file.
func flush(fd int) error { return unix.Syncfs(fd) }
