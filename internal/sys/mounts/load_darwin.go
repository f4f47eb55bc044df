package mounts

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// dataVolume holds the folders that firmlinks show at the top, such as /Users.
const dataVolume = "/System/Volumes/Data"

// load returns the machine's mounts. Each counts as caseless, as most are: asking would touch it.
func load() Table {
	n, _ := unix.Getfsstat(nil, unix.MNT_NOWAIT)
	stats := make([]unix.Statfs_t, max(n, 0)+8)
	n, _ = unix.Getfsstat(stats, unix.MNT_NOWAIT)
	var all []Mount
	for _, st := range stats[:max(n, 0)] {
		m := Mount{
			Point:  unix.ByteSliceToString(st.Mntonname[:]),
			Source: unix.ByteSliceToString(st.Mntfromname[:]),
			Type:   unix.ByteSliceToString(st.Fstypename[:]),
			Root:   "/", Caseless: true,
		}
		m.Volume, m.Automount = m.Point, m.Type == "autofs"
		m.Remote = !m.Automount && (st.Flags&unix.MNT_LOCAL == 0 || remoteType(m.Type))
		all = append(all, m)
		if m.Point != dataVolume {
			continue
		}
		// A firmlink acts as a bind mount that the mount table does not list.
		for line := range strings.Lines(fsys.ReadSystemFile("/usr/share/firmlinks")) {
			if point, root, ok := strings.Cut(strings.TrimSpace(line), "\t"); ok {
				m.Point, m.Root = point, "/"+root
				all = append(all, m)
			}
		}
	}
	return New(all)
}
