package trash

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

type ids credentials.Credentials

func (c ids) run(do func() error) error {
	if os.Geteuid() != 0 || (c.UID == 0 && len(c.Groups) == 0) {
		return do()
	}
	return credentials.Credentials(c).Run(do)
}

// asOwner runs do with the rights of the part's owner, if the caller is root and
// they are not. Whatever an edited record then says, root does nothing that its
// author could not. It also gets past NFS's root squash.
func (p *part) asOwner(do func() error) error {
	if os.Geteuid() != 0 || p.uid == 0 {
		return do()
	}
	return ids{p.uid, p.ownerGroups()}.run(do)
}

// retryAsOwner runs do, and again as the owner if the caller is a squashed root. It is for
// what root would do itself, so it also takes the groups that the way to the store needs.
func (p *part) retryAsOwner(do func() error) error {
	if !p.squashed {
		err := do()
		if !isDenial(err) || os.Geteuid() != 0 || p.uid == 0 {
			return err
		}
		p.squashed = true
	}
	return ids{p.uid, append(insider(p.store).Groups, p.groups...)}.run(do)
}

// asOwnerIfSquashed is orAsOwner for work that reports no denial.
func (p *part) asOwnerIfSquashed(do func() error) error {
	if p.squashed {
		return p.asOwner(do)
	}
	return do()
}

func isDenial(err error) bool { return errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) }

// insider returns an identity under which a squashed root can list the folder at path: that of the
// owners of the closed folders on the way. Squashing spares every id but root's own.
func insider(path string) (c ids) {
	if os.Geteuid() != 0 {
		return c
	}
	for _, dir := range withAncestors([]string{path}) {
		_ = c.run(func() error {
			st, err := fsys.Follow(dir)
			if err != nil || fsys.Access(unix.AT_FDCWD, dir, unix.R_OK|unix.X_OK) == nil {
				return nil
			}
			if st.UID != 0 {
				c.UID = st.UID
			}
			c.Groups = slices.Insert(c.Groups, 0, int(st.GID))
			return nil
		})
	}
	return c
}

// orAsInsider runs do, and if that is denied to a squashed root, again as someone who can reach path.
func orAsInsider(path string, do func() error) error {
	if err := do(); !isDenial(err) || os.Geteuid() != 0 {
		return err
	}
	return insider(path).run(do)
}

// WithGroupsFor runs do as the caller. A squashed root gets the groups that open the stores, and stays root.
func WithGroupsFor(stores []string, do func() error) error {
	var c ids
	for _, path := range stores {
		c.Groups = append(c.Groups, insider(path).Groups...)
		if os.Geteuid() != 0 {
			break
		}
		_ = c.run(func() error {
			if st, err := fsys.Lstat(path); err == nil && fsys.Access(unix.AT_FDCWD, path, unix.W_OK) != nil {
				c.Groups = append(c.Groups, int(st.GID))
			}
			return nil
		})
	}
	return c.run(do)
}

// Physical returns the absolute path, free of links, of as much of path as exists, followed by the rest.
func Physical(path string) (physical string, err error) {
	resolve := func() error {
		existing, missing, err := fsys.ResolveExisting(path)
		physical = filepath.Join(existing, missing)
		return err
	}
	absolute, _ := filepath.Abs(path)
	err = orAsInsider(absolute, resolve)
	return physical, err
}
