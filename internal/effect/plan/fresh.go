package plan

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

var (
	errMoved       = errors.New("another machine has moved the folder that you are in; cd to it again by its new name")
	errUnconfirmed = errors.New("a folder above it is closed to you, so another machine may have moved it into a protected tree")
)

// refresh makes sure that where operand leads is not the memory of an NFS client. With last, the
// same holds for its last name, which an unlink leaves to the server.
func (b *builder) refresh(operand string, last bool) {
	if b.disk == nil || operand == "" {
		return
	}
	dir, name := fsys.Split(operand)
	if name != "" && !isDot(name) {
		b.refreshIn(dir, name, last)
	}
	if isDot(name) || strings.HasSuffix(operand, "/") {
		b.refreshIn(operand, ".", false)
	}
}

func (b *builder) refreshIn(dir, name string, last bool) {
	if b.neverStale[dir] {
		return
	}
	if !b.walked[dir] {
		b.walked[dir] = true
		b.refreshLinks(dir)
	}
	// A folder that is refreshed may turn out to be a link, which leads through other folders.
	for range fsys.MaxLinks {
		path, ok := b.resolve(dir)
		if !ok {
			return
		}
		if !b.disk.NeedsRefresh(path) {
			b.neverStale[dir] = true
			return
		}
		if !b.disk.Refresh(fsys.Join(path, name), last) && b.confirmed[dir] {
			return
		}
		switch same, err := fsys.LeadsTo(b.fromCwd(dir), path); {
		case same:
			b.confirmed[dir] = true
			return
		case errors.Is(err, unix.EACCES):
			// What is guarded goes to the trash wherever it is now.
			if len(b.disk.Hits(fsys.Join(path, name))) == 0 {
				b.fail(dir, errUnconfirmed)
			}
			return
		}
		delete(b.folders, dir)
		if again, _ := b.resolve(dir); again == path {
			break
		}
	}
	b.fail(dir, errMoved)
}

// refreshLinks refreshes each link on the way to dir, and a name that seems to be missing. The
// real program would learn of a change to them as soon as it changed the folder that holds them.
func (b *builder) refreshLinks(dir string) {
	if !b.disk.MountsNFS() {
		return
	}
	start, path := "/", dir
	if !strings.HasPrefix(dir, "/") {
		var ok bool
		if start, ok = b.resolve("."); !ok {
			return
		}
	}
	if first, _, _ := strings.Cut(dir, "/"); isDot(first) {
		// The client's name for that folder may be stale too, so it is looked up like the others.
		start, path = fsys.Split(filepath.Join(start, first))
		path += dir[len(first):]
	}
	links := 0
	_, _ = fsys.FollowLinks(start, path, func(path, _ string) (string, error) {
		if links == fsys.MaxLinks {
			return "", unix.ELOOP
		}
		target, err := os.Readlink(path)
		if !errors.Is(err, unix.EINVAL) && b.disk.Refresh(path, true) {
			delete(b.folders, dir)
			target, err = os.Readlink(path)
		}
		if errors.Is(err, unix.EINVAL) { // not a link
			return "", nil
		}
		links++
		return target, err
	})
}

// lostFolder returns why a folder that exists has no path, or nil if that does not matter.
// A deleted folder has no entries, but one that another NFS client has moved has them all.
func (b *builder) lostFolder(st fsys.Stat, cause error) error {
	switch {
	case st.Nlink == 0:
		return nil
	case !errors.Is(cause, unix.ENOENT):
		return cause
	case b.disk != nil && b.disk.OnNFS():
		return errMoved
	}
	return nil
}
