package reconcile

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// unfinishedMode is the mode of a folder while it is being filled. It keeps the
// files private until their folder's own mode applies, and tells a second run
// the folders that it must finish from those that were there before.
const unfinishedMode = unix.S_ISVTX | 0o700

// Built is what a run did in the new tree.
type Built struct {
	Into    text.Name `json:"into"`
	Written int64     `json:"written"`
	Bytes   int64     `json:"bytes"`
	// Present counts the files that were already there with the chosen content.
	Present int64 `json:"present"`
	// InTheWay lists what was already there and differs. It is left alone.
	InTheWay []Problem `json:"in_the_way"`
	Failed   []Problem `json:"failed"`
}

// errInTheWay says that a name in the new tree is taken by something else.
var errInTheWay = errors.New("something else is already there")

type builder struct {
	root string // physical
	fd   int    // holds the lock
	// sourceRoots are the trees. One may be mounted beneath root, and is then not entered.
	sourceRoots []fsys.Stat

	mu sync.Mutex
	Built
}

// newBuilder makes and locks the folder into, which must lie apart from all roots.
func newBuilder(into string, roots []string) (*builder, error) {
	b := &builder{Built: Built{Into: text.Name(into), InTheWay: []Problem{}, Failed: []Problem{}}}
	var missing []string
	existing, err := fsys.Resolve(into)
	for path := into; errors.Is(err, unix.ENOENT); existing, err = fsys.Resolve(path) {
		var name string
		path, name = fsys.Split(path)
		if name == ".." || name == "." || name == "" {
			return nil, err
		}
		missing = slices.Insert(missing, 0, name)
	}
	if err != nil {
		return nil, err
	}
	for _, root := range roots {
		if contains(root, existing) {
			return nil, fmt.Errorf("it lies in the source %s, which must stay as it is", text.Quote(root))
		}
		if len(missing) == 0 && contains(existing, root) {
			return nil, fmt.Errorf("it holds the source %s, which must stay as it is", text.Quote(root))
		}
		if st, err := fsys.Lstat(root); err == nil {
			b.sourceRoots = append(b.sourceRoots, st)
		}
	}
	b.root = existing
	for i, name := range missing {
		b.root = fsys.Join(b.root, name)
		mode := uint32(0o777)
		if i == len(missing)-1 {
			mode = unfinishedMode
		}
		if err := unix.Mkdir(b.root, mode); err != nil {
			return nil, err
		}
	}
	if b.fd, err = fsys.OpenDir(b.root); err != nil {
		return nil, err
	}
	// Where folders cannot be locked, two runs still cannot overwrite each other's files.
	if errors.Is(unix.Flock(b.fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		fsys.Close(b.fd)
		return nil, errors.New("another reconcile is at work there")
	}
	return b, nil
}

// contains reports whether the folder outer is inner or above it, also through a bind mount.
func contains(outer, inner string) bool {
	want, err := fsys.Lstat(outer)
	for ; err == nil; inner, _ = fsys.Split(inner) {
		if st, err := fsys.Lstat(inner); err == nil && st.Same(want) {
			return true
		}
		if inner == "/" {
			break
		}
	}
	return false
}

func (b *builder) build(ctx context.Context, r *Report, progress *Progress) *Built {
	ready := map[string]bool{"": true}
	for _, p := range r.folders {
		if rel := string(p.Path); rel != "" && ready[parentOf(rel)] {
			ready[rel] = b.inParent(rel, b.makeFolder)
		}
	}
	eachInParallel(ctx, r.Paths, func(p *Path, buf *buffers) {
		progress.built.Add(1)
		rel := string(p.Path)
		if c := p.chosen(); c != nil && c.Type != Folder && ready[parentOf(rel)] {
			b.inParent(rel, func(dir int, name string) error { return b.placeFile(copyReader{ctx, r.roots, rel, buf}, c, dir, name) })
		}
	})
	// Folders stay unfinished, and so writable, for a second run that has files to add.
	if ctx.Err() == nil && len(b.Failed) == 0 {
		for _, p := range slices.Backward(r.folders) {
			if rel, c := string(p.Path), p.chosen(); ready[rel] {
				b.inParent(rel, func(dir int, name string) error { return finishFolder(dir, name, c, fsys.Join(r.roots[c.Tree-1], rel)) })
			}
		}
		// One flush of the file system costs far less than one for each file.
		if err := fsys.SyncAll(b.fd); err != nil {
			b.Failed = append(b.Failed, Problem{".", text.Cause(err)})
		}
	}
	sortProblems(b.InTheWay)
	sortProblems(b.Failed)
	return &b.Built
}

// inParent calls do in the folder that holds rel, reached without following a link, and notes a failure.
func (b *builder) inParent(rel string, do func(dir int, name string) error) bool {
	parent, name := fsys.Split(fsys.Join(b.root, rel))
	dir, err := fsys.OpenPhysical(parent)
	if err == nil {
		err = do(dir, name)
		fsys.Close(dir)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if errors.Is(err, errInTheWay) {
		b.InTheWay = append(b.InTheWay, Problem{text.Name(rel), err.Error()})
	} else if err != nil {
		b.Failed = append(b.Failed, Problem{text.Name(rel), text.Cause(err)})
	}
	return err == nil
}

func (b *builder) makeFolder(dir int, name string) error {
	err := unix.Mkdirat(dir, name, unfinishedMode)
	if !errors.Is(err, unix.EEXIST) {
		return err
	}
	st, err := fsys.LstatAt(dir, name)
	if err == nil && (!st.IsDir() || slices.ContainsFunc(b.sourceRoots, st.Same)) {
		return errInTheWay
	}
	return err
}

func finishFolder(dir int, name string, original *Copy, source string) error {
	if st, err := fsys.LstatAt(dir, name); err != nil || st.Mode&(0o777|unix.S_ISVTX) != unfinishedMode {
		return err
	}
	fd, err := fsys.OpenDirAt(dir, name)
	if err != nil {
		return err
	}
	defer fsys.Close(fd)
	from, _ := fsys.OpenDir(source)
	defer fsys.Close(from)
	return errors.Join(setTime(dir, name, original), copyMetadata(fd, from, original))
}

// partPrefix starts the name of a file that is still being written.
const partPrefix = ".rmguard-part-"

var errChanged = errors.New("its source changed since it was compared")

// placeFile puts the copy c at name in dir. The name appears only once the file is
// whole and matches its hash, so a run may be stopped at any moment and repeated.
func (b *builder) placeFile(from copyReader, c *Copy, dir int, name string) error {
	sum := sha256.Sum256([]byte(name))
	part := partPrefix + hex.EncodeToString(sum[:12])
	_ = fsys.Unlink(dir, part) // left by a run that was killed
	if st, err := fsys.LstatAt(dir, name); err == nil {
		return b.acceptExisting(from, c, st)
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

// acceptExisting accepts what is already in the new tree if it has c's content.
func (b *builder) acceptExisting(from copyReader, c *Copy, st fsys.Stat) error {
	there := Copy{Tree: 1, Type: c.Type}
	from.roots = []string{b.root}
	if st.Type() == c.mode&unix.S_IFMT {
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

func write(from copyReader, c *Copy, dir int, name string) error {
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
		err = errors.Join(f.Truncate(c.Size), copyMetadata(int(f.Fd()), int(source.Fd()), c))
	}
	return errors.Join(err, f.Close())
}

// copyMetadata gives the open file fd the owner, extended attributes and mode of original,
// which is open as from, as far as the caller and the file system may.
func copyMetadata(fd, from int, original *Copy) error {
	mode := original.mode & 0o7777
	if unix.Fchown(fd, int(original.uid), int(original.gid)) != nil {
		_ = unix.Fchown(fd, -1, int(original.gid))
		if original.Type == File {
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

func setTime(dir int, name string, original *Copy) error {
	t, err := unix.TimeToTimespec(original.Mtime)
	if err != nil {
		return err
	}
	return unix.UtimesNanoAt(dir, name, []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW)
}
