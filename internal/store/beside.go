package store

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/access"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// Beside returns the store beside a tree, which need not exist, or why there can be none.
func Beside(c *account.Caller, tree string, folders StatCache) (string, error) {
	dir, _ := fsys.Split(tree)
	switch {
	case dir == "/":
		return "", errors.New("no trash is made in /")
	case isTemporary(c, dir):
		return "", errors.New("no trash is made in a temporary folder, which the system may clear")
	case !folders.Stat(dir).SameMount(folders.Stat(tree)):
		return "", errors.New("it is the top of its mount, which no rename can leave")
	}
	return fsys.Join(dir, reserved.Store), nil
}

func isTemporary(c *account.Caller, dir string) bool {
	if slices.Contains([]string{"/tmp", "/var/tmp", "/dev/shm", "/private/tmp", "/private/var/tmp"}, dir) {
		return true
	}
	own := c.Getenv("TMPDIR")
	if !strings.HasPrefix(own, "/") {
		return false
	}
	physical, _ := fsys.Resolve(own)
	return physical == dir
}

// ServesWritersOf reports whether, by their modes, whoever can write a tree's top folder can also use or make the store at path.
func ServesWritersOf(path string, tree fsys.Stat) bool {
	folder, err := fsys.Lstat(path)
	if err != nil {
		folder, _ = fsys.Lstat(Base(path))
	}
	sharesGroup := folder.GID == tree.GID && folder.Mode&0o030 == 0o030
	switch {
	case folder.Mode&0o003 == 0o003:
		return true
	case tree.Mode&0o002 != 0:
		return false
	case tree.Mode&0o020 != 0:
		return sharesGroup
	}
	return sharesGroup || folder.UID == tree.UID
}

// SetUp makes the store at path, which is beside the tree, fit for all who work there. It reports whether that changed anything.
//
// Such a store is open to all who can reach it, as /tmp is, unless the folder that holds it is one person's or one
// group's and the tree is too. It stays private all the same: each person's trash is closed, and the log has a Gate.
func SetUp(c *account.Caller, path, tree string) (changed bool, err error) {
	top, err := fsys.Lstat(tree)
	if err != nil {
		return false, err
	}
	parent, err := fsys.Lstat(Base(path))
	if err != nil {
		return false, err
	}
	changed = !fsys.Exists(path)
	store, err := Make(c, path)
	if err != nil {
		return false, err
	}
	defer fsys.Close(store)
	openToAll := parent.UID == 0 || !ServesWritersOf(path, top)
	// The owner of one of these could delete anyone's records, so none is left for the first comer to make.
	for _, name := range []string{".", "log", "budget", "requests"} {
		fd, err := openOrMakeShared(c, store, name)
		if err != nil {
			return changed, err
		}
		widened, err := prepareShared(c, fd, parent, openToAll)
		fsys.Close(fd)
		if changed = changed || widened; err != nil {
			return changed, err
		}
	}
	return changed, nil
}

func prepareShared(c *account.Caller, fd int, parent fsys.Stat, openToAll bool) (widened bool, err error) {
	const likeTmp = unix.S_ISVTX | 0o777
	st, err := fsys.Fstat(fd)
	if err != nil {
		return false, err
	}
	if c.ActingUID() == 0 && st.UID != parent.UID {
		_ = unix.Fchown(fd, int(parent.UID), -1) // a squashed root cannot, and the folder serves as it is
	}
	if !openToAll || (st.Mode&0o7777 == likeTmp && !access.NamesAnyone(fsys.ACLOfOpen(fd))) {
		return false, nil
	}
	return true, cmp.Or(fsys.ACL{}.SetOn(fd), unix.Fchmod(fd, likeTmp))
}

// MoveInto moves a store out of its tree, into the store beside that, and returns its new path.
func MoveInto(beside, inside string) (moved string, err error) {
	top, err := Open(beside)
	if err != nil {
		return "", err
	}
	defer fsys.Close(top)
	folder := movedPrefix + strconv.FormatUint(uint64(rand.Uint32()), 10)
	if err := fsys.MkdirExact(top, folder, 0o755); err != nil {
		return "", err
	}
	dir, err := fsys.OpenDirAt(top, folder)
	if err != nil {
		return "", err
	}
	defer fsys.Close(dir)
	_ = fsys.ACL{}.SetOn(dir)
	way := strings.TrimPrefix(inside[len(Base(beside)):], "/")
	if err := moveBeneath(dir, Base(beside), way); err != nil {
		_ = fsys.Rmdir(top, folder)
		return "", err
	}
	return beside + "/" + folder + "/" + way, nil
}

// moveBeneath renames what lies at the relative path way in from, to that path in the open folder to.
func moveBeneath(to int, from, way string) error {
	source, err := fsys.OpenPhysical(from)
	if err != nil {
		return err
	}
	defer fsys.Close(source)
	name, rest, isFolder := strings.Cut(way, "/")
	if !isFolder {
		return fsys.Rename(source, name, to, name)
	}
	if err := fsys.MkdirExact(to, name, 0o700); err != nil {
		return err
	}
	twin, err := fsys.OpenDirAt(to, name)
	if err == nil {
		defer fsys.Close(twin)
		err = copyAccess(twin, fsys.Join(from, name))
	}
	if err == nil {
		err = moveBeneath(twin, fsys.Join(from, name), rest)
	}
	if err != nil {
		_ = fsys.Rmdir(to, name)
	}
	return err
}

// copyAccess opens the folder fd to just those who can enter the one at path.
func copyAccess(fd int, path string) error {
	like, err := fsys.Lstat(path)
	if err != nil {
		return err
	}
	if err := cmp.Or(unix.Fchown(fd, int(like.UID), int(like.GID)), unix.Fchmod(fd, like.Mode&0o7777), fsys.ACLOf(path).SetOn(fd)); err != nil {
		return fmt.Errorf("cannot make a folder as private as %s: %w", text.Quote(path), err)
	}
	return nil
}
