// Package reserved recognises the file names that are not a user's work: those of rmguard's
// stores, of removed files that it keeps in place, and of a filer's snapshots.
package reserved

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

const (
	// Store is the name of a store that a folder's writers share.
	Store = ".rmguard"
	// KeptPrefix starts the name of a removed file that had to stay in its own folder.
	KeptPrefix = Store + "-kept-"
)

// PersonalStore is the name of the store that uid uses where the shared one is closed to them.
func PersonalStore(uid uint32) string { return Store + "-" + strconv.FormatUint(uint64(uid), 10) }

// IsName reports whether name is a store's, or that of a removed file kept in place.
func IsName(name string) bool { return IsStore(name) || strings.HasPrefix(name, KeptPrefix) }

// IsStore reports whether name is that of a shared or a personal store.
func IsStore(name string) bool {
	if uid, personal := strings.CutPrefix(name, Store+"-"); personal {
		return uid != "" && strings.Trim(uid, "0123456789") == ""
	}
	return name == Store
}

// InPath reports whether any part of path is a name for which IsName holds.
func InPath(path string) bool {
	return strings.Contains(path, Store) && slices.ContainsFunc(strings.Split(path, "/"), IsName)
}

// IsSnapshots reports whether name is one under which a filer, ZFS or snapper
// shows earlier states of the folder that holds it.
func IsSnapshots(name string) bool {
	return name == ".snapshot" || name == ".snapshots" || name == ".zfs"
}

// InSnapshots reports whether any part of path is a name for which IsSnapshots holds.
func InSnapshots(path string) bool { return slices.ContainsFunc(strings.Split(path, "/"), IsSnapshots) }

// IsEmptyAt is fsys.IsEmptyAt for a folder as it would be without rmguard.
func IsEmptyAt(fd int, name string) (bool, error) { return fsys.HoldsOnlyAt(fd, name, IsName) }

// InStore reports whether path is a store on the disk, lies in one, or is a file kept in place.
// Where no rule protects the path, only the sticky bit tells a store from an unrelated folder of the same name.
func InStore(path string, protected bool) bool {
	for ; InPath(path); path, _ = fsys.Split(path) {
		_, name := fsys.Split(path)
		if !IsName(name) {
			continue
		}
		st, err := fsys.Lstat(path)
		isStore := st.IsDir() && (protected || st.Mode&unix.S_ISVTX != 0)
		if err == nil && (isStore || strings.HasPrefix(name, KeptPrefix)) {
			return true
		}
	}
	return false
}
