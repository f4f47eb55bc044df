// Package store says where records live. It chooses, finds and opens the folders in which
// rmguard keeps a tree's trash, log, budgets and other shared records.
//
// Everyone who can write a tree can write its store, so nothing in one is
// trusted: it is opened without following links, and a file speaks only for its owner.
package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/access"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

// Open opens the store at path, which must not be a link.
func Open(path string) (int, error) { return open(path, fsys.OpenDirAt) }

// OpenPath is Open, only to name things in the store. Unlike Open, it need not ask an NFS server.
func OpenPath(path string) (int, error) { return open(path, fsys.OpenPathAt) }

// Make is Open that makes a missing store, open to the same people as the folder that holds it.
func Make(c *account.Caller, path string) (int, error) {
	return open(path, func(parent int, name string) (int, error) {
		fd, err := openOrMakeShared(c, parent, name)
		if err == nil && reserved.IsStore(name) {
			addMarkers(fd)
		}
		return fd, err
	})
}

func open(path string, openAt func(parent int, name string) (int, error)) (int, error) {
	dir, name := fsys.Split(path)
	parent, err := fsys.OpenPath(dir)
	if err != nil {
		return -1, err
	}
	defer fsys.Close(parent)
	return openAt(parent, name)
}

// OpenFolder opens a folder of a store that its writers share, such as "log".
func OpenFolder(path, name string) (int, error) {
	store, err := Open(path)
	if err != nil {
		return -1, err
	}
	defer fsys.Close(store)
	return fsys.OpenDirAt(store, name)
}

// MakeFolder is OpenFolder that makes the folder, and the store too.
func MakeFolder(c *account.Caller, path, name string) (int, error) {
	store, err := Make(c, path)
	if err != nil {
		return -1, err
	}
	defer fsys.Close(store)
	return openOrMakeShared(c, store, name)
}

// InFolder calls do with what MakeFolder returns, to name files in it. It first tries without
// asking an NFS server, and calls do again if the client has remembered a folder that is gone.
func InFolder(c *account.Caller, path, name string, do func(dir int) error) error {
	if store, err := OpenPath(path); err == nil {
		dir, err := fsys.OpenPathAt(store, name)
		if err == nil && reserved.IsStore(filepath.Base(path)) {
			addMarkers(store)
		}
		if fsys.Close(store); err == nil {
			err = do(dir)
			if fsys.Close(dir); !fsys.IsGone(err) {
				return err
			}
		}
	}
	dir, err := MakeFolder(c, path, name)
	if err != nil {
		return err
	}
	defer fsys.Close(dir)
	return do(dir)
}

func openOrMakeShared(c *account.Caller, parent int, name string) (int, error) {
	fd, err := fsys.OpenDirAt(parent, name)
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	if err := makeShared(c.ActingUID(), parent, name); errors.Is(err, unix.EEXIST) {
		fsys.RefreshAt(parent, ".") // another NFS client has just made it
	} else if err != nil {
		return -1, err
	}
	return fsys.OpenDirAt(parent, name)
}

// makeShared makes a directory with its parent's access and the sticky bit, so
// that people can add to it but not remove each other's files.
func makeShared(uid uint32, parent int, name string) error {
	like, err := fsys.Fstat(parent)
	if err != nil {
		return err
	}
	mode := like.Mode&(0o777|unix.S_ISGID) | 0o700 | unix.S_ISVTX
	// The mode is right from the start, for a colleague who arrives in the same instant.
	if err := fsys.MkdirExact(parent, name, mode); err != nil {
		return err
	}
	fd, err := fsys.OpenDirAt(parent, name)
	if err != nil {
		return err
	}
	defer fsys.Close(fd)
	made, err := fsys.Fstat(fd)
	if err != nil || made.UID != uid || made.Nlink > 2 {
		return err
	}
	owner := -1
	if uid == 0 {
		owner = int(like.UID)
	}
	// Someone outside the group cannot hand the folder to it, and a file system
	// may have no owners. Either way the folder still serves its maker.
	_ = unix.Fchown(fd, owner, int(like.GID))
	_ = unix.Fchmod(fd, mode)
	if path, err := fsys.PathOf(parent); err == nil {
		if acl := fsys.ACLOf(path); len(acl.POSIX) > 0 && like.Mode&0o700 == 0o700 {
			_ = acl.SetOn(fd)
		}
	}
	return nil
}

// In returns the shared store and the caller's personal one in dir, where they exist.
func In(c *account.Caller, dir string) []string {
	return slices.DeleteFunc(PathsIn(c, []string{dir}), func(path string) bool {
		st, err := fsys.Lstat(path)
		return err != nil || !st.IsDir()
	})
}

// namesToTry is how many names OpenOwnFile tries.
const namesToTry = 8

// ErrTaken says that a name holds something other than the caller's record.
var ErrTaken = errors.New("its name is taken by someone else's file")

// OwnFile describes a file that one account keeps in a folder shared with others.
type OwnFile struct {
	UID uint32
	// Name is tried first, then Name.1, Name.2 and so on, past whatever others have put there.
	Name string
	Perm uint32
	// Gate, if set, takes the place of Perm's bits for group and others in a new file.
	Gate *Gate
	// Header starts the content. It tells the record from another file of the
	// same owner that a colleague has renamed into its place.
	Header string
}

// OpenOwnFile opens the caller's file in dir for reading and writing, and makes it
// if need be. It never opens a link, a FIFO or a file that others can write.
func OpenOwnFile(dir int, own OwnFile, flags int) (*os.File, error) {
	for i := range namesToTry {
		name := own.Name
		if i > 0 {
			name += "." + strconv.Itoa(i)
		}
		if f, err := own.open(dir, name, flags|unix.O_RDWR); !errors.Is(err, ErrTaken) {
			return f, err
		}
	}
	return nil, ErrTaken
}

func (o OwnFile) open(dir int, name string, flags int) (*os.File, error) {
	// It is mostly there, and an attempt to make it would cost a call to an NFS server.
	if st, err := fsys.LstatAt(dir, name); err == nil && o.fits(st) && !o.isBeingMade(st) {
		if f, err := o.openExisting(dir, name, flags); !fsys.IsGone(err) {
			return f, err
		}
	}
	f, _, createErr := fsys.OpenFileAt(dir, name, flags|unix.O_CREAT|unix.O_EXCL, o.Perm&0o700)
	switch {
	case createErr == nil && o.Gate != nil:
		o.Gate.LetRead(int(f.Fd()), access.Perm(o.Perm>>6), 0, false)
		return f, nil
	case createErr == nil:
		_ = f.Chmod(os.FileMode(o.Perm)) // whatever the umask, where the file system has modes
		return f, nil
	}
	st, err := fsys.LstatAt(dir, name)
	// Another NFS client may have just made it, and sets its mode in a second call.
	for tries := 0; errors.Is(createErr, unix.EEXIST) && tries < 20; tries++ {
		if err == nil && !o.isBeingMade(st) {
			break
		}
		time.Sleep(time.Duration(tries) * 5 * time.Millisecond)
		fsys.RefreshAt(dir, ".")
		fsys.RefreshAt(dir, name)
		st, err = fsys.LstatAt(dir, name)
	}
	if err != nil {
		return nil, createErr
	}
	if !o.fits(st) {
		return nil, ErrTaken
	}
	return o.openExisting(dir, name, flags)
}

func (o OwnFile) openExisting(dir int, name string, flags int) (*os.File, error) {
	f, st, err := fsys.OpenFileAt(dir, name, flags, 0)
	if err != nil {
		return nil, err
	}
	start := make([]byte, len(o.Header))
	n, _ := f.ReadAt(start, 0)
	if !o.fits(st) || string(start[:n]) != o.Header[:n] {
		f.Close()
		return nil, ErrTaken
	}
	return f, nil
}

func (o OwnFile) isBeingMade(st fsys.Stat) bool {
	return o.fits(st) && st.Size == 0 && st.Mode&0o600 != 0o600
}

func (o OwnFile) fits(st fsys.Stat) bool {
	tooOpen := st.Mode&0o066&^o.Perm != 0
	isPlainFile := st.IsRegular() && st.Nlink == 1
	return isPlainFile && !tooOpen && WrittenOnlyBy(st, o.UID)
}

// OwnedBy reports whether the file is uid's, counting a squashed root's files as root's.
func OwnedBy(st fsys.Stat, uid uint32) bool {
	return st.UID == uid || (uid == 0 && st.UID == credentials.Nobody)
}

// WrittenOnlyBy reports whether only uid can have written the file.
func WrittenOnlyBy(st fsys.Stat, uid uint32) bool { return st.Mode&0o022 == 0 && OwnedBy(st, uid) }
