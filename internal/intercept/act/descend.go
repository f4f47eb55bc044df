package act

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect/survey"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/parse/argv"
)

// A folder is an open directory.
type folder struct {
	fd     int
	stat   fsys.Stat
	closed error // why the caller cannot remove its entries
}

func openFolder(fd int, err error) (*folder, error) {
	if err != nil {
		return nil, err
	}
	st, err := fsys.Fstat(fd)
	if err != nil {
		fsys.Close(fd)
		return nil, err
	}
	return &folder{fd, st, fsys.Access(fd, ".", unix.W_OK|unix.X_OK)}, nil
}

// An entry is a file on its way to the trash.
type entry struct {
	in          *folder
	name        string
	shown, path string // as messages spell it, and physical
	stat        fsys.Stat
	item        *trash.Item // if it is already declared
	through     string      // the link by which it was reached, if any; it is then emptied but not removed
}

// unlinkError returns the error with which the kernel would refuse to unlink e.
func (e *entry) unlinkError() error {
	switch {
	case e.through != "":
		return linkRmdirError(e.through)
	case e.in.closed != nil:
		return e.in.closed
	}
	return survey.Removable(&e.in.stat, &e.stat)
}

// linkRmdirError returns the error of an rmdir on a link to a directory.
func linkRmdirError(link string) error {
	link = strings.TrimRight(link, "/")
	st, err := fsys.Lstat(link)
	if err != nil {
		return err
	}
	dir, _ := fsys.Split(link)
	in, err := openFolder(fsys.OpenPath(dir))
	if err != nil {
		return err
	}
	defer fsys.Close(in.fd)
	return cmp.Or(in.closed, survey.Removable(&in.stat, &st), error(unix.ENOTDIR))
}

// remove takes e away, whole if it can and otherwise piece by piece. It reports
// whether rm would then leave the folders above e alone.
func (r *remover) remove(e entry) (blocks bool) {
	if !e.stat.IsDir() {
		return r.confirm(e, "remove") && r.trashEntry(e)
	}
	if tally, whole := r.canRenameWhole(e); whole && r.takeWhole(e, tally) {
		return false
	}
	e.item = nil
	if empty, _ := reserved.IsEmptyAt(e.in.fd, e.name); empty {
		return !r.confirm(e, "remove") || r.trashEntry(e)
	}
	if !r.confirm(e, "descend into") {
		return true
	}
	if r.cmd.OneFileSystem && e.stat.Dev != r.device {
		r.fail("skipping %s, since it's on a different device", r.quote(e.shown))
		return true
	}
	dir, err := openFolder(fsys.OpenDirAt(e.in.fd, e.name))
	if err != nil {
		return r.confirm(e, "remove") && r.removeUnreadable(e, err)
	}
	defer fsys.Close(dir.fd)
	if !dir.stat.Same(e.stat) {
		return r.failRemove(e.shown, errChanged)
	}
	return r.empty(e, dir) || (r.confirm(e, "remove") && r.trashEntry(e))
}

// canRenameWhole returns what the directory e holds, if one rename can stand for its removal.
func (r *remover) canRenameWhole(e entry) (survey.Tally, bool) {
	tally, whole := r.contents.Whole(e.stat)
	elsewhere := r.cmd.OneFileSystem && e.stat.Dev != r.device
	return tally, whole && r.cmd.Recursive && r.cmd.Prompt != argv.PromptAlways && !elsewhere && e.unlinkError() == nil
}

func (r *remover) takeWhole(e entry, tally survey.Tally) bool {
	listing := -1
	if r.cmd.Verbose {
		listing, _ = fsys.OpenDirAt(e.in.fd, e.name)
		defer fsys.Close(listing)
	}
	if r.take(e, tally) != nil {
		return false
	}
	if r.cmd.Verbose {
		r.list(listing, e.shown)
	}
	return true
}

// list says of a directory that has gone whole what rm -v would have said.
func (r *remover) list(fd int, shown string) {
	names, _ := fsys.Names(fd)
	for _, name := range slices.DeleteFunc(names, reserved.IsName) {
		sub, err := fsys.OpenDirAt(fd, name)
		if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
			r.verbose("removed %s", r.quote(fsys.Join(shown, name)))
			continue
		}
		r.list(sub, fsys.Join(shown, name))
		fsys.Close(sub)
	}
	r.verbose("removed directory %s", r.quote(shown))
}

// empty removes the entries of the directory e, which is open as dir.
func (r *remover) empty(e entry, dir *folder) (blocks bool) {
	names, err := fsys.Names(dir.fd)
	if err != nil {
		return r.failRemove(e.shown, err)
	}
	for batch := range slices.Chunk(slices.DeleteFunc(names, reserved.IsName), batchSize) {
		blocks = r.ctx.Err() != nil || r.removeBatch(e, dir, batch) || blocks
	}
	return blocks
}

// batchSize is how many entries share one write of their intents.
const batchSize = 4096

func (r *remover) removeBatch(e entry, dir *folder, names []string) (blocks bool) {
	entries, failures := make([]entry, len(names)), make([]error, len(names))
	var items []*trash.Item
	for i, name := range names {
		sub := entry{in: dir, name: name, shown: fsys.Join(e.shown, name), path: fsys.Join(e.path, name)}
		sub.stat, failures[i] = fsys.LstatAt(dir.fd, name)
		if tally, whole := r.canRenameWhole(sub); failures[i] == nil && (whole || (!sub.stat.IsDir() && sub.unlinkError() == nil)) {
			sub.item = r.item(sub.path, sub.stat, tally)
			items = append(items, sub.item)
		}
		entries[i] = sub
	}
	if err := r.journal.Declare(items...); err != nil {
		return r.failRemove(e.shown, err)
	}
	for i, sub := range entries {
		switch {
		case r.ctx.Err() != nil:
			return true
		case failures[i] != nil:
			blocks = r.failRemove(sub.shown, failures[i]) || blocks
		default:
			blocks = r.remove(sub) || blocks
		}
	}
	return blocks
}

// take renames e into the trash.
func (r *remover) take(e entry, tally survey.Tally) error {
	if e.stat.IsDir() && r.journal.HasStoreIn(e.path) {
		return unix.ENOTEMPTY
	}
	if e.item == nil {
		e.item = r.item(e.path, e.stat, tally)
		if err := r.journal.Declare(e.item); err != nil {
			return err
		}
	}
	if err := r.journal.Put(e.item, e.in.fd, e.name); err != nil {
		return err
	}
	r.count(e.item)
	r.cwdGone = r.cwdGone || (r.plan.Cwd != "" && fsys.Within(r.plan.Cwd, e.path))
	return nil
}

// trashEntry stands for unlink, or for rmdir.
func (r *remover) trashEntry(e entry) (blocks bool) {
	err := e.unlinkError()
	if err == nil && e.stat.IsDir() {
		var empty bool
		if empty, err = reserved.IsEmptyAt(e.in.fd, e.name); err == nil && !empty {
			err = unix.ENOTEMPTY
		}
	}
	if err == nil {
		err = r.take(e, survey.Tally{})
	}
	if errors.Is(err, trash.ErrUnreachable) && e.stat.IsDir() && r.rmdir(e) == nil {
		err = nil // overlayfs renames no directory of a lower layer
	}
	return r.reportRemoval(e, err)
}

// removeUnreadable removes a directory that cannot be listed, if it is empty. Only rmdir can tell.
func (r *remover) removeUnreadable(e entry, unreadable error) (blocks bool) {
	err := e.unlinkError()
	if err == nil {
		err = r.rmdir(e)
	}
	if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EEXIST) {
		err = unreadable
	}
	return r.reportRemoval(e, err)
}

func (r *remover) rmdir(e entry) error {
	it := r.journal.NewItem(trash.Folder, e.path, e.stat)
	err := r.journal.Declare(it)
	if err == nil {
		err = fsys.Rmdir(e.in.fd, e.name)
	}
	if err == nil {
		r.journal.Done(it)
		r.count(it)
	}
	return err
}

// reportRemoval says how the removal of one entry went.
func (r *remover) reportRemoval(e entry, err error) (blocks bool) {
	switch {
	case err != nil:
		return r.failRemove(e.shown, err)
	case e.stat.IsDir():
		r.verbose("removed directory %s", r.quote(e.shown))
	default:
		r.verbose("removed %s", r.quote(e.shown))
	}
	return false
}

// confirm asks what rm would ask before it does verb to e.
func (r *remover) confirm(e entry, verb string) bool {
	protected := r.asksIfProtected && survey.WriteProtected(e.in.fd, e.name, &e.stat)
	switch {
	case protected:
		verb += " write-protected"
	case r.cmd.Prompt != argv.PromptAlways:
		return true
	}
	return r.ask("%s %s %s", verb, describe(e.stat), r.quote(e.shown))
}

func describe(st fsys.Stat) string {
	switch st.Type() {
	case unix.S_IFDIR:
		return "directory"
	case unix.S_IFLNK:
		return "symbolic link"
	case unix.S_IFIFO:
		return "fifo"
	case unix.S_IFSOCK:
		return "socket"
	case unix.S_IFBLK:
		return "block special file"
	case unix.S_IFCHR:
		return "character special file"
	}
	if st.Size == 0 {
		return "regular empty file"
	}
	return "regular file"
}
