package store

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// An NFS server that squashes root treats it as nobody, but believes every other id that a client
// sends. So root reaches a closed store by acting as someone who may.

// RunAs runs do under the ids, if the caller is root and does not yet act as anyone else.
func RunAs(c *account.Caller, ids credentials.Credentials, do func() error) error {
	if c.ActingUID() != 0 || (ids.UID == 0 && len(ids.Groups) == 0) {
		return do()
	}
	return ids.Run(do)
}

// IDsToReach returns the ids under which a squashed root can list the folder at path:
// those of the owners of the closed folders on the way.
func IDsToReach(c *account.Caller, path string) (ids credentials.Credentials) {
	if c.ActingUID() != 0 {
		return ids
	}
	for _, dir := range WithAncestors([]string{path}) {
		_ = RunAs(c, ids, func() error {
			st, err := fsys.Follow(dir)
			if err != nil || fsys.Access(unix.AT_FDCWD, dir, unix.R_OK|unix.X_OK) == nil {
				return nil
			}
			if st.UID != 0 {
				ids.UID = st.UID
			}
			ids.Groups = slices.Insert(ids.Groups, 0, int(st.GID))
			return nil
		})
	}
	return ids
}

// RetryIfSquashed runs do, and if that is denied to root, again as someone who can reach path.
func RetryIfSquashed(c *account.Caller, path string, do func() error) error {
	if err := do(); !errors.Is(err, fs.ErrPermission) || c.ActingUID() != 0 {
		return err
	}
	return RunAs(c, IDsToReach(c, path), do)
}

// WithGroupsFor runs do as the caller. A squashed root gets the groups that open the stores, and stays root.
func WithGroupsFor(c *account.Caller, stores []string, do func() error) error {
	if c.ActingUID() != 0 {
		return do()
	}
	var ids credentials.Credentials
	for _, path := range stores {
		ids.Groups = append(ids.Groups, IDsToReach(c, path).Groups...)
		_ = RunAs(c, ids, func() error {
			if st, err := fsys.Lstat(path); err == nil && fsys.Access(unix.AT_FDCWD, path, unix.W_OK) != nil {
				ids.Groups = append(ids.Groups, int(st.GID))
			}
			return nil
		})
	}
	return RunAs(c, ids, do)
}

// Physical returns the absolute path, free of links, of as much of path as exists, followed by the rest.
func Physical(c *account.Caller, path string) (physical string, err error) {
	absolute, _ := filepath.Abs(path)
	err = RetryIfSquashed(c, absolute, func() error {
		existing, missing, err := fsys.ResolveExisting(path)
		if err == nil {
			physical = filepath.Join(existing, missing)
		}
		return err
	})
	return physical, err
}
