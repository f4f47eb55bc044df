package mounts

import "github.com/rmguard/rmguard/internal/sys/fsys"

// Load returns this process's mounts. Without /proc the table is empty.
func Load() Table { return Parse(fsys.ReadSystemFile("/proc/self/mountinfo")) }
