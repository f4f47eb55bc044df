package trash

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// copyOut copies what is at source to a vacant name, which it gets only once it is on disk. It may lack what the caller
// cannot read, which is still an error. It is made in a private folder, where no colleague can leave a link for cp to write through.
func copyOut(c *account.Caller, source string, toFD int, to string) error {
	name := scratchFor(c.ActingUID(), to)
	removeOldStage(c, toFD, name)
	s, err := newStage(c, toFD, name)
	if errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("%s is in the way in that folder; move it aside", text.Quote(name))
	} else if err != nil {
		return err
	}
	defer s.remove()
	var partial error
	if err = cpInto(c, "/", []string{source}, s.dir, to); errors.Is(err, errUnreadable) && !isAbsentAt(s.dir, to) {
		partial, err = fmt.Errorf("%w; the rest has been copied", err), nil
	}
	if err == nil {
		err = syncAll(s.dir, to)
	}
	if err == nil {
		err = s.release(to, toFD, to)
	}
	return cmp.Or(err, partial)
}

// release moves a copy out of the stage. A folder can change its parent only while it is writable.
func (s *stage) release(name string, toFD int, to string) error {
	st, err := fsys.LstatAt(s.dir, name)
	if err != nil {
		return err
	}
	if st.IsDir() && st.Mode&0o200 == 0 {
		if fd, err := fsys.OpenDirAt(s.dir, name); err == nil {
			defer fsys.Close(fd)
			_ = unix.Fchmod(fd, st.Mode&0o7777|0o200) // the rename says if that was needed
			defer func() { _ = unix.Fchmod(fd, st.Mode&0o7777) }()
		}
	}
	return fsys.RenameNoReplace(s.dir, name, toFD, to)
}

// scratchFor returns the hidden name under which uid makes a copy that is to be called name.
// It is the same each time, so that a second try clears away what a killed one has left.
func scratchFor(uid uint32, name string) string {
	return fmt.Sprintf("%s%d-%x.copying", reserved.KeptPrefix, uid, crc32.ChecksumIEEE([]byte(name)))
}

// CopyIn copies what is at source, such as a snapshot's file, to the vacant physical path dest, with the
// caller's rights. With mirror, a missing folder above dest is made like its twin above source; otherwise private.
func CopyIn(c *account.Caller, source, dest string, mirror bool) error {
	if reserved.InPath(dest) {
		return errInsideTrash
	}
	uid, gid := c.Acting()
	dir, name := fsys.Split(dest)
	parent, err := openOrMake(uid, dir, func(missing string) folderAccess {
		twin := source
		for range strings.Count(dest[len(missing):], "/") {
			twin = parentOf(twin)
		}
		if st, err := fsys.Lstat(twin); err == nil && mirror {
			return folderAccess{Identity: identify(st), ACL: fsys.ACLOf(twin)}
		}
		return folderAccess{Identity: Identity{Mode: 0o700, UID: uid, GID: gid}}
	})
	if err != nil {
		return err
	}
	defer fsys.Close(parent)
	return copyOut(c, source, parent, name)
}

// ConflictAt describes why nothing could be put at path.
func ConflictAt(path string, err error) Conflict {
	var r restorer
	r.conflict(path, err)
	return r.Conflicts[0]
}
