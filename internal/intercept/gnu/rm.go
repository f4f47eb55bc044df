package gnu

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
)

type remover struct {
	*actor
	asksIfWriteProtected bool
	cwdGone              bool // the working directory has gone to the trash

	// Of the operand being worked on:
	contents *effect.Contents
	device   uint64
}

func (r *remover) run() {
	operands := r.cmd.Operands
	if !r.confirmOnce() {
		return
	}
	effects := map[int]int{}
	for i, e := range r.Effects {
		effects[e.Operand] = i
	}
	items := r.plannedItems()
	declared := slices.DeleteFunc(slices.Clone(items), func(it *trash.Item) bool { return it == nil })
	if !r.declare(declared, len(operands)) {
		return
	}
	for r.operand = 0; r.operand < len(operands) && r.ctx.Err() == nil; r.operand++ {
		var planned *effect.Effect
		var item *trash.Item
		r.contents = &effect.Contents{}
		if i, ok := effects[r.operand]; ok {
			planned, item, r.contents = &r.Effects[i], items[i], r.counts[i]
		}
		r.removeOperand(operands[r.operand], planned, item)
	}
}

// confirmOnce asks the question of rm -I, if it is due.
func (r *remover) confirmOnce() bool {
	n := len(r.cmd.Operands)
	if r.cmd.Prompt != argv.PromptOnce || (!r.cmd.Recursive && n <= 3) {
		return true
	}
	question := "remove " + strconv.Itoa(n) + " argument"
	if n != 1 {
		question += "s"
	}
	if r.cmd.Recursive {
		question += " recursively"
	}
	return r.ask(question)
}

// plannedItems returns an item for each effect that one rename should carry out, and nil for the others.
func (r *remover) plannedItems() []*trash.Item {
	items := make([]*trash.Item, len(r.Effects))
	writable := map[string]bool{}
	for i, e := range r.Effects {
		dir, _ := fsys.Split(e.Path)
		if _, known := writable[dir]; !known {
			writable[dir] = fsys.At(dir, func(fd int, rest string) error { return fsys.Access(fd, rest, unix.W_OK|unix.X_OK) }) == nil
		}
		_, whole := r.counts[i].Whole(e.Stat)
		oneRename := !e.Stat.IsDir() || (whole && r.recursesUnasked())
		if e.Kind == effect.Remove && writable[dir] && oneRename {
			items[i] = r.item(e.Path, e.Stat, r.counts[i].Amount)
		}
	}
	return items
}

func (r *remover) item(path string, st fsys.Stat, t effect.Amount) *trash.Item {
	it := r.journal.NewItem(trash.Removed, path, st)
	if st.IsDir() {
		it.Files, it.Bytes = t.Files, t.Bytes
	}
	return it
}

// removeOperand removes one operand. planned is nil if the plan foresaw that nothing would come of it.
func (r *remover) removeOperand(operand string, planned *effect.Effect, item *trash.Item) {
	shown := operand
	if bare := strings.TrimRight(operand, "/"); len(operand) > 2 && bare != operand {
		shown = bare + "/"
	}
	path := operand
	if r.cwdGone && operand != "" && operand[0] != '/' {
		// Relative names now lead into the trash, where the real rm's would lead nowhere or back out.
		if path = fsys.Join(r.Cwd, operand); planned != nil && planned.Kind == effect.Remove {
			path = planned.Path
		}
	}
	st, err := fsys.Lstat(path)
	if err != nil {
		r.failRemove(shown, err)
		return
	}
	if st.IsDir() && !r.mayEnter(path, shown, st) {
		return
	}
	if planned == nil || !planned.Stat.Same(st) {
		r.failRemove(shown, errChanged)
		return
	}
	through := ""
	if planned.Kind == effect.Empty {
		through, path = path, planned.Path
	}
	dir, name := fsys.Split(path)
	if name == "" {
		name = "."
	}
	parent, err := openFolder(fsys.OpenPath(dir))
	if err != nil {
		r.failRemove(shown, err)
		return
	}
	defer fsys.Close(parent.fd)
	if now, err := fsys.LstatAt(parent.fd, name); err != nil || !now.Same(st) {
		r.failRemove(shown, cmp.Or(err, errChanged))
		return
	}
	r.device = st.Dev
	r.remove(entry{in: parent, name: name, shown: shown, path: planned.Path, stat: st, item: item, through: through})
}

// mayEnter applies the checks that rm makes on a directory named as an operand.
func (r *remover) mayEnter(path, shown string, st fsys.Stat) bool {
	_, name := fsys.Split(path)
	switch {
	case !r.cmd.Recursive && !r.cmd.Dir:
		r.failRemove(shown, unix.EISDIR)
	case !r.cmd.Recursive && !isEmpty(path+"/."):
		r.failRemove(shown, unix.ENOTEMPTY)
	case name == "." || name == "..":
		r.fail("refusing to remove '.' or '..' directory: skipping %s", r.quote(shown))
	case !r.cmd.Recursive && isLink(strings.TrimRight(path, "/")):
		r.failRemove(shown, linkRmdirError(r.Caller.EUID, path))
	case r.cmd.PreserveAll && !onDevice(path+"/..", st.Dev):
		r.fail("skipping %s, since it's on a different device", r.quote(shown))
		r.fail("and --preserve-root=all is in effect")
	default:
		return true
	}
	return false
}

func isEmpty(dir string) (empty bool) {
	_ = fsys.At(dir, func(fd int, rest string) (err error) {
		empty, err = reserved.IsEmptyAt(fd, rest)
		return err
	})
	return empty
}

func isLink(path string) bool {
	st, err := fsys.Lstat(path)
	return err == nil && st.IsLink()
}

func onDevice(path string, device uint64) bool {
	st, err := fsys.Lstat(path)
	return err == nil && st.Dev == device
}

// failRemove reports a failure to remove, and whether the entry is still in the way of its folder.
func (r *remover) failRemove(shown string, err error) bool {
	if r.ignores(err) {
		return false
	}
	if !r.deferOperand(err) {
		r.fail("cannot remove %s: %s", r.quote(shown), text.Cause(err))
	}
	return true
}

// ignores reports whether err says that a file is missing, and -f has been given.
func (r *remover) ignores(err error) bool {
	return r.cmd.Force && fsys.IsMissing(err)
}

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
func (e *entry) unlinkError(uid uint32) error {
	switch {
	case e.through != "":
		return linkRmdirError(uid, e.through)
	case e.in.closed != nil:
		return e.in.closed
	}
	return effect.UnlinkError(uid, &e.in.stat, &e.stat)
}

// linkRmdirError returns the error of an rmdir on a link to a directory.
func linkRmdirError(uid uint32, link string) error {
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
	return cmp.Or(in.closed, effect.UnlinkError(uid, &in.stat, &st), error(unix.ENOTDIR))
}

// remove takes e away, whole if it can and otherwise piece by piece. It reports
// whether rm would then leave the folders above e alone.
func (r *remover) remove(e entry) (blocks bool) {
	if !e.stat.IsDir() {
		return r.confirm(e, "remove") && r.trashEntry(e)
	}
	if amount, whole := r.canRenameWhole(e); whole && r.takeWhole(e, amount) {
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
func (r *remover) canRenameWhole(e entry) (effect.Amount, bool) {
	amount, whole := r.contents.Whole(e.stat)
	elsewhere := r.cmd.OneFileSystem && e.stat.Dev != r.device
	if !whole || elsewhere {
		return amount, false
	}
	return amount, r.recursesUnasked() && e.unlinkError(r.Caller.EUID) == nil
}

// recursesUnasked reports whether rm would go through a folder without a question about each entry.
func (r *remover) recursesUnasked() bool { return r.cmd.Recursive && r.cmd.Prompt != argv.PromptAlways }

func (r *remover) takeWhole(e entry, amount effect.Amount) (taken bool) {
	listing := -1
	if r.cmd.Verbose {
		listing, _ = fsys.OpenDirAt(e.in.fd, e.name)
		defer fsys.Close(listing)
	}
	if r.take(e, amount) != nil {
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
		amount, whole := r.canRenameWhole(sub)
		removableFile := !sub.stat.IsDir() && sub.unlinkError(r.Caller.EUID) == nil
		if failures[i] == nil && (whole || removableFile) {
			sub.item = r.item(sub.path, sub.stat, amount)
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
func (r *remover) take(e entry, amount effect.Amount) error {
	if e.stat.IsDir() && r.journal.HasStoreIn(e.path) {
		return unix.ENOTEMPTY
	}
	if e.item == nil {
		e.item = r.item(e.path, e.stat, amount)
		if err := r.journal.Declare(e.item); err != nil {
			return err
		}
	}
	if err := r.journal.Put(e.item, e.in.fd, e.name); err != nil {
		return err
	}
	r.count(e.item)
	r.cwdGone = r.cwdGone || (r.Cwd != "" && fsys.Within(r.Cwd, e.path))
	return nil
}

// trashEntry stands for unlink, or for rmdir.
func (r *remover) trashEntry(e entry) (blocks bool) {
	err := e.unlinkError(r.Caller.EUID)
	if err == nil && e.stat.IsDir() {
		var empty bool
		if empty, err = reserved.IsEmptyAt(e.in.fd, e.name); err == nil && !empty {
			err = unix.ENOTEMPTY
		}
	}
	if err == nil {
		err = r.take(e, effect.Amount{})
	}
	if errors.Is(err, trash.ErrUnreachable) && e.stat.IsDir() && r.rmdir(e) == nil {
		err = nil // overlayfs renames no directory of a lower layer
	}
	return r.reportRemoval(e, err)
}

// removeUnreadable removes a directory that cannot be listed, if it is empty. Only rmdir can tell.
func (r *remover) removeUnreadable(e entry, unreadable error) (blocks bool) {
	err := e.unlinkError(r.Caller.EUID)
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
	protected := r.asksIfWriteProtected && effect.WriteProtected(r.Caller.EUID, e.in.fd, e.name, &e.stat)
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
