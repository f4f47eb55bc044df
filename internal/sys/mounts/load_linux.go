package mounts

import "github.com/rmguard/rmguard/internal/sys/fsys"

// load returns this process's mounts. Without /proc the table is empty.
func load() Table { return Parse(fsys.ReadSystemFile("/proc/self/mountinfo")) }
