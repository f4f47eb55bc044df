package backup

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

// devices returns a digest for what the live folder and the snapshot each depend on.
func devices(host, live string, snap snapshot) (liveDevice, device string, remote bool) {
	table := mounts.Load()
	of := func(path string) string {
		physical, err := fsys.Resolve(path)
		st, statErr := fsys.Follow(path)
		if err != nil || statErr != nil {
			return ""
		}
		// A file system's own snapshots may be mounts, but share the blocks of the folder that shows them.
		for reserved.InSnapshots(physical) {
			physical = filepath.Dir(physical)
			st, _ = fsys.Lstat(physical)
		}
		if name := deviceName(host, table.Of(physical), st.Dev, "/sys/class/block"); name != "" {
			return record.Digest(name)
		}
		return ""
	}
	if snap.remote != "" {
		return of(live), record.Digest("server " + snap.remote), true
	}
	return of(live), of(snap.path), false
}

// deviceName names what fails as one, or nothing if it cannot tell.
// Device numbers will not do: they differ
// between a server's exports, a pool's datasets and a disk's partitions.
func deviceName(host string, m mounts.Mount, dev uint64, sysBlock string) string {
	switch {
	case m.Remote:
		if _, server := location("share:" + m.Source); server != "" && server != m.Source {
			return "server " + server
		}
		return "" // a FUSE daemon may keep its data anywhere
	case m.Type == "zfs":
		pool, _, _ := strings.Cut(strings.ReplaceAll(m.Source, "@", "/"), "/")
		return host + " pool " + pool
	case strings.HasPrefix(m.Source, "/dev/"):
		return host + " disk " + diskOf(m.Source, sysBlock)
	}
	return host + " device " + strconv.FormatUint(dev, 10)
}

// diskOf follows a volume or partition down to its first whole disk, where Linux says which that is.
func diskOf(device, sysBlock string) string {
	if resolved, err := filepath.EvalSymlinks(device); err == nil {
		device = resolved
	}
	name := filepath.Base(device)
	for range 8 {
		beneath, _ := os.ReadDir(filepath.Join(sysBlock, name, "slaves"))
		if len(beneath) == 0 {
			break
		}
		name = beneath[0].Name()
	}
	if _, err := os.Stat(filepath.Join(sysBlock, name, "partition")); err == nil {
		if dir, err := filepath.EvalSymlinks(filepath.Join(sysBlock, name)); err == nil {
			return filepath.Base(filepath.Dir(dir))
		}
	}
	// macOS calls the volumes of disk3 disk3s1, disk3s2 and so on.
	if number, ok := strings.CutPrefix(name, "disk"); ok {
		number, _, _ = strings.Cut(number, "s")
		return "disk" + number
	}
	return name
}
