package trash

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// The bits that let a folder's group, and everyone else, list and enter it.
const groupReads, othersRead = 0o050, 0o005

// newReaders returns the bits of now's mode that let someone in whom was kept out.
func newReaders(was, now Identity) uint32 {
	allowed := was.Mode
	if now.GID != was.GID {
		allowed = allowed&^0o070 | allowed&0o007<<3 // its members were among the others
	}
	return now.Mode &^ allowed & (groupReads | othersRead)
}

// restrictedBy returns inner as far as it could be reached through outer.
func restrictedBy(outer, inner Identity) Identity {
	inner.Mode &^= newReaders(outer, inner)
	return inner
}

// folderAccess is who could enter a folder.
type folderAccess struct {
	Identity
	ACL fsys.ACL `json:"acl,omitzero"`
	// guessed is set where the folder may have had an ACL of which nothing is known.
	guessed bool
}

func accessOfOpen(fd int) (folderAccess, error) {
	st, err := fsys.Fstat(fd)
	return folderAccess{Identity: identify(st), ACL: fsys.ACLOfOpen(fd)}, err
}

// applyAccess gives a folder that was made again the access of the one it stands for:
// all of it if it is empty, and otherwise enough that no new reader gets in.
func applyAccess(present int, was folderAccess, empty bool) error {
	if empty {
		_ = unix.Fchown(present, -1, int(was.GID))
		_ = unix.Fchown(present, int(was.UID), -1)
	}
	now, err := accessOfOpen(present)
	if err != nil {
		return err
	}
	// Under an ACL the group's bits are only a mask, and the others' may have exceptions.
	sameACL := was.guessed || bytes.Equal(was.ACL.POSIX, now.ACL.POSIX)
	if empty && !was.guessed && (now.GID == was.GID || was.ACL.IsZero()) {
		sameACL = was.ACL.SetOn(present) == nil || (sameACL && len(was.ACL.NFS4) == 0)
		if now, err = accessOfOpen(present); err != nil {
			return err
		}
	}
	if !sameACL && was.Mode&othersRead != othersRead {
		was.Mode &^= 0o070
	} else if !sameACL && len(was.ACL.POSIX) > 0 && empty {
		was.Mode &^= 0o077
	}
	knownOwner := now.UID == was.UID || now.UID == 0 || int(now.UID) == os.Geteuid()
	ownerCouldRead := was.Mode&othersRead == othersRead || (now.GID == was.GID && was.Mode&groupReads == groupReads)
	if !knownOwner && !ownerCouldRead {
		return errWider
	}
	wanted := now.Identity
	if empty {
		wanted.Mode = was.Mode | 0o700
	}
	if wanted = restrictedBy(was.Identity, wanted); wanted.Mode == now.Mode {
		return nil
	}
	if unix.Fchmod(present, wanted.Mode&0o7777) != nil && newReaders(was.Identity, now.Identity) != 0 {
		return errWider
	}
	return nil
}

// An nameConflict is a conflict that ends once something is moved aside.
type nameConflict string

func (o nameConflict) Error() string      { return string(o) }
func (nameConflict) Is(target error) bool { return target == errTaken }

const errWider nameConflict = "something else has this name now: a folder that more people can read"

// adopt is the function of that name, which tells the person when it closes a folder that is in use.
func (r *restorer) restrictFolder(present int, path string, was folderAccess, empty bool) error {
	before, _ := fsys.Fstat(present)
	err := applyAccess(present, was, empty)
	if after, _ := fsys.Fstat(present); !empty && after.Mode != before.Mode {
		r.Notes = append(r.Notes, fmt.Sprintf("changed the mode of %s from %o to %o, so that the old files in it stay as private as they were",
			text.Quote(path), before.Mode&0o7777, after.Mode&0o7777))
	}
	return err
}

// openOrMake opens a physical folder, and makes each missing folder on the way with the access that like gives it.
func openOrMake(dir string, like func(dir string) folderAccess) (int, error) {
	fd, err := fsys.OpenPhysical(dir)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return -1, nameConflict("a file or a link has taken the place of a folder in " + text.Quote(dir))
	}
	if !errors.Is(err, unix.ENOENT) || dir == "/" {
		return fd, err
	}
	above, name := fsys.Split(dir)
	parent, err := openOrMake(above, like)
	if err != nil {
		return -1, err
	}
	defer fsys.Close(parent)
	access := like(dir)
	mode := access.Mode&0o3777 | 0o700
	if !access.guessed {
		mode &^= 0o077 // until it has its group and its ACL
	}
	if err := fsys.MkdirExact(parent, name, mode); errors.Is(err, unix.EEXIST) {
		fsys.RefreshAt(parent, ".")
		return fsys.OpenPathAt(parent, name)
	} else if err != nil {
		return -1, err
	}
	if fd, err = fsys.OpenDirAt(parent, name); err != nil {
		return -1, err
	}
	if empty, _ := fsys.IsEmptyAt(fd, "."); empty {
		_ = applyAccess(fd, access, true) // a file system may have no owners or modes
	}
	return fd, nil
}

// allLike gives every folder the mode and the owners of one.
func allLike(id Identity) func(string) folderAccess {
	return func(string) folderAccess { return folderAccess{Identity: id, guessed: true} }
}

// makeLikeParent makes a missing folder with the access of the nearest one above it.
func makeLikeParent(dir string) error {
	for at := dir; ; at, _ = fsys.Split(at) {
		st, err := fsys.Follow(at)
		if err == nil && at != dir {
			fd, err := openOrMake(dir, allLike(identify(st)))
			fsys.Close(fd)
			return err
		}
		if !errors.Is(err, unix.ENOENT) || at == "/" {
			return err
		}
	}
}

// remake makes an empty directory as it was. Only root can give it another's name.
func remake(parent int, name string, was Identity) error {
	if err := fsys.MkdirExact(parent, name, was.Mode&0o7777); err != nil {
		return err
	}
	_ = unix.Fchownat(parent, name, -1, int(was.GID), unix.AT_SYMLINK_NOFOLLOW)
	setMtime(parent, name, was.Mtime)
	_ = unix.Fchownat(parent, name, int(was.UID), -1, unix.AT_SYMLINK_NOFOLLOW)
	return nil
}

// setMtime does what it can: only a file's owner may set its time.
func setMtime(fd int, name string, nanoseconds int64) {
	t := unix.NsecToTimespec(nanoseconds)
	_ = unix.UtimesNanoAt(fd, name, []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW)
}
