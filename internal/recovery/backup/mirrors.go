package backup

import (
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/policy"
)

// A Mirror is one snapshot folder.
type Mirror struct {
	// Backup is the name of its entry in the policy.
	Backup string
	Time   time.Time
	// Root shows Of as it was. Both are physical.
	Root, Of string
}

// Mirrors returns the policy's snapshot folders, newest first.
func Mirrors(pol *policy.Policy) (mirrors []Mirror) {
	disk := pol.OnDisk()
	for _, b := range pol.Backups() {
		live, missing, err := fsys.ResolveExisting(b.Of)
		if err != nil {
			continue
		}
		if missing != "" {
			live = fsys.Join(live, missing)
		}
		for _, path := range disk.Snapshots(b) {
			root, err := fsys.Resolve(path)
			if err != nil || root == live {
				continue
			}
			if st, err := fsys.Lstat(root); err == nil {
				mirrors = append(mirrors, Mirror{b.Name, dateFolder(b.Snapshots, path, st, time.Local).time, root, live})
			}
		}
	}
	slices.Reverse(mirrors) // of two with one date, the later name comes first
	slices.SortStableFunc(mirrors, func(a, b Mirror) int { return b.Time.Compare(a.Time) })
	return mirrors
}

// Find returns where the mirror has its copy of a physical path. It follows no link, which might lead back to live files.
func (m Mirror) Find(path string) (copyPath string, st fsys.Stat, found bool) {
	if !fsys.Within(path, m.Of) {
		return "", st, false
	}
	copyPath = mounts.Rebase(path, m.Of, m.Root)
	dir, name := fsys.Split(copyPath)
	fd, err := fsys.OpenPhysical(dir)
	if err != nil {
		return "", st, false
	}
	defer fsys.Close(fd)
	st, err = fsys.LstatAt(fd, name)
	return copyPath, st, err == nil
}
