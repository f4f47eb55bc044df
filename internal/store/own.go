package store

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// namesToTry is how many names OpenOwn tries.
const namesToTry = 8

// ErrTaken says that a name holds something other than the caller's record.
var ErrTaken = errors.New("its name is taken by someone else's file")

// OwnFile describes a file that one account keeps in a folder shared with others.
type OwnFile struct {
	UID uint32
	// Name is tried first, then Name.1, Name.2 and so on, past whatever others have put there.
	Name string
	Perm uint32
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
	f, _, createErr := fsys.OpenFileAt(dir, name, flags|unix.O_CREAT|unix.O_EXCL, o.Perm)
	if createErr == nil {
		_ = f.Chmod(os.FileMode(o.Perm)) // undoes the umask, where the file system has modes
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
	if f, st, err = fsys.OpenFileAt(dir, name, flags, 0); err != nil {
		return nil, err
	}
	start := make([]byte, len(o.Header))
	n, _ := f.ReadAt(start, 0)
	if !o.fits(st) || !bytes.HasPrefix([]byte(o.Header), start[:n]) {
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
	if !st.IsRegular() || st.Nlink != 1 || tooOpen {
		return false
	}
	return WrittenOnlyBy(st, o.UID)
}

// OwnedBy reports whether the file is uid's, counting a squashed root's files as root's.
func OwnedBy(st fsys.Stat, uid uint32) bool {
	return st.UID == uid || (uid == 0 && st.UID == credentials.Nobody)
}

// WrittenOnlyBy reports whether only uid can have written the file.
func WrittenOnlyBy(st fsys.Stat, uid uint32) bool { return st.Mode&0o022 == 0 && OwnedBy(st, uid) }
