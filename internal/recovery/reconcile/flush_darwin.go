package reconcile

import "golang.org/x/sys/unix"

// flush puts all that was written on its disk. macOS cannot do that for one file system alone.
func flush(int) error { return unix.Sync() }
