package reconcile

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// partPrefix starts the name of a file that is still being written.
const partPrefix = ".rmguard-part-"

var errChanged = errors.New("its source changed since it was compared")

// place puts the copy c at name in dir. The name appears only once the file is
// whole and matches its hash, so a run may be stopped at any moment and repeated.
func (b *builder) place(from sources, c *Copy, dir int, name string) error {
	sum := sha256.Sum256([]byte(name))
	part := partPrefix + hex.EncodeToString(sum[:12])
	_ = fsys.Unlink(dir, part) // left by a run that was killed
	if st, err := fsys.LstatAt(dir, name); err == nil {
		return b.recognise(from, c, st)
	}
	err := write(from, c, dir, part)
	if err == nil {
		err = setTime(dir, part, c)
	}
	if err == nil {
		err = fsys.RenameNoReplace(dir, part, dir, name)
	}
	if err != nil {
		_ = fsys.Unlink(dir, part)
		if errors.Is(err, unix.EEXIST) {
			return errInTheWay
		}
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Written++
	b.Bytes += c.Size
	return nil
}

// recognise accepts what is already in the new tree if it has c's content.
func (b *builder) recognise(from sources, c *Copy, st fsys.Stat) error {
	there := Copy{Tree: 1, Type: c.Type}
	if from.roots = []string{b.root}; st.Type() == c.mode&unix.S_IFMT {
		from.examine(&there)
	}
	if there.SHA256 != c.SHA256 {
		return errInTheWay
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Present++
	return nil
}

func write(from sources, c *Copy, dir int, name string) error {
	content, err := from.open(c)
	if err != nil {
		return err
	}
	defer content.Close()
	copyTo := func(use func([]byte) error) error {
		sum, err := from.digest(content, use)
		if err == nil && sum != c.SHA256 {
			return errChanged
		}
		return err
	}
	source, isFile := content.(*os.File)
	if !isFile {
		var target []byte
		if err := copyTo(func(piece []byte) error { target = append(target, piece...); return nil }); err != nil {
			return err
		}
		if err = unix.Symlinkat(string(target), dir, name); err == nil {
			_ = unix.Fchownat(dir, name, int(c.uid), int(c.gid), unix.AT_SYMLINK_NOFOLLOW) // only root may
		}
		return err
	}
	f, _, err := fsys.OpenFileAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = copyTo(func(piece []byte) (err error) {
		// A sparse file stays one.
		if len(piece) == chunk && isZero(piece) {
			_, err = f.Seek(chunk, io.SeekCurrent)
		} else {
			_, err = f.Write(piece)
		}
		return err
	})
	if err == nil {
		err = errors.Join(f.Truncate(c.Size), dress(int(f.Fd()), int(source.Fd()), c))
	}
	return errors.Join(err, f.Close())
}

// dress gives the open file fd the owner, extended attributes and mode of like,
// which is open as from, as far as the caller and the file system may.
func dress(fd, from int, like *Copy) error {
	mode := like.mode & 0o7777
	if unix.Fchown(fd, int(like.uid), int(like.gid)) != nil {
		_ = unix.Fchown(fd, -1, int(like.gid))
		if like.Type == File {
			mode &^= unix.S_ISUID | unix.S_ISGID // they would lend the caller's rights
		}
	}
	if size, err := unix.Flistxattr(from, nil); err == nil && size > 0 {
		names, value := make([]byte, size), make([]byte, 64<<10)
		size, _ = unix.Flistxattr(from, names)
		for name := range strings.SplitSeq(string(names[:max(size, 0)]), "\x00") {
			if n, err := unix.Fgetxattr(from, name, value); err == nil {
				_ = unix.Fsetxattr(fd, name, value[:n], 0)
			}
		}
	}
	// FAT and some shares have no modes.
	if err := unix.Fchmod(fd, mode); !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.ENOTSUP) {
		return err
	}
	return nil
}

func setTime(dir int, name string, like *Copy) error {
	t, err := unix.TimeToTimespec(like.Mtime)
	if err != nil {
		return err
	}
	return unix.UtimesNanoAt(dir, name, []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW)
}
