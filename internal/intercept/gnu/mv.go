package gnu

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
)

type mover struct {
	*actor
	into string // the folder that the sources go into, if there is one

	planned   map[inode]effect.Amount
	replaced  map[string]bool // physical paths that the plan overwrites
	uncounted map[string]bool // physical paths of the sources that are not at stake
	declared  map[step]*trash.Item
	created   map[string]bool // physical paths of the destinations so far
	copies    []crossDeviceMove
	copying   map[string]bool   // physical paths of their destinations
	folders   map[string]string // physical paths of the folders as spelt, until a folder or a link moves
	// intoItself is the source that has been refused for holding its own destination.
	intoItself string
	// declined is set once a question has been answered no.
	declined bool
}

type inode struct{ dev, ino uint64 }

type step struct {
	path, to string
	inode
}

// A location is a name that mv works on.
type location struct {
	shown, path string // as given, and physical; path is empty if its folder is missing
	stat        fsys.Stat
	err         error // from lstat
}

func (m *mover) lookUp(shown string) location {
	p := location{shown: shown}
	p.stat, p.err = fsys.Lstat(shown)
	if dir, name := fsys.Split(shown); m.resolve(dir) != "" {
		p.path = fsys.Join(m.resolve(dir), name)
	}
	return p
}

// resolve returns the physical path of a folder, or "" if there is none.
func (m *mover) resolve(dir string) string {
	if m.folders[dir] == "" {
		m.folders[dir], _ = fsys.Resolve(dir)
	}
	return m.folders[dir]
}

func (m *mover) run() {
	replacesNothing := m.cmd.Exchange || m.cmd.Update == argv.UpdateNone || m.cmd.Update == argv.UpdateNoneFail
	if m.cmd.Backup != argv.BackupNone && replacesNothing {
		m.fail("cannot combine --backup with --exchange, -n, or --update=none-fail\nTry 'mv --help' for more information.")
		return
	}
	pairs, folder, err := plan.Pairs(m.cmd)
	m.into = folder
	if err != nil {
		m.fail("cannot move: %s", err.Error())
		return
	}
	if len(pairs) == 0 {
		m.failNoTargetDir()
		return
	}
	m.copying, m.folders = map[string]bool{}, map[string]string{}
	// The folder may be named through one of the sources, so its name is settled first.
	into, _ := fsys.Resolve(m.into)
	if !m.declarePlan(len(pairs)) {
		return
	}
	for i := 0; i < len(pairs) && m.ctx.Err() == nil; i++ {
		dest := pairs[i].Dest
		if _, name := fsys.Split(dest); m.into != "" && m.resolve(m.into) != into {
			dest = fsys.Join(into, name)
		}
		m.operand = i
		m.pair(pairs[i].Source, dest)
	}
	m.copyAcross()
	// A "no" fails the command in the releases of coreutils that have --no-copy.
	if m.declined && m.Program.Accepts([]string{"--no-copy"}) {
		m.Failed = true
	}
}

// failNoTargetDir says that there is no folder to move the sources into.
func (m *mover) failNoTargetDir() {
	label, target := "target directory", m.cmd.TargetDir
	if target == "" {
		label, target = "target", m.cmd.Operands[len(m.cmd.Operands)-1]
	}
	_, err := fsys.Follow(target)
	m.fail(label+" %s: %s", m.quote(target), text.Cause(cmp.Or(err, error(unix.ENOTDIR))))
}

// declarePlan writes all foreseen steps at once, which spares a sync for each.
func (m *mover) declarePlan(sources int) bool {
	m.planned, m.declared, m.created = map[inode]effect.Amount{}, map[step]*trash.Item{}, map[string]bool{}
	m.replaced, m.uncounted = map[string]bool{}, map[string]bool{}
	for _, e := range m.Effects {
		m.replaced[e.Path] = m.replaced[e.Path] || e.Kind == effect.Overwrite
		m.uncounted[e.Path] = m.uncounted[e.Path] || e.Replaces
	}
	var items []*trash.Item
	start := 0
	for i, e := range m.Effects {
		id := inode{e.Stat.Dev, e.Stat.Ino}
		if _, seen := m.planned[id]; !seen {
			m.planned[id] = m.counts[i].Amount
		}
		if i > 0 && e.Operand != m.Effects[i-1].Operand {
			start = len(items)
		}
		if key := (step{e.Path, e.To, id}); m.declared[key] == nil && !m.cmd.Exchange {
			// A plan lists a move and then what makes room for it, which happens first.
			m.declared[key] = m.item(e.Path, e.To, e.Stat)
			items = slices.Insert(items, start, m.declared[key])
		}
	}
	return m.declare(items, sources)
}

func (m *mover) item(path, to string, st fsys.Stat) *trash.Item {
	it := m.journal.NewItem(trash.Overwritten, path, st)
	if to != "" {
		it.Kind, it.To = trash.Moved, text.Name(to)
	}
	if t := m.planned[inode{st.Dev, st.Ino}]; st.IsDir() {
		it.Files, it.Bytes = t.Files, t.Bytes
	}
	switch {
	case m.cmd.Exchange:
		other, _ := fsys.Lstat(to)
		t := m.planned[inode{other.Dev, other.Ino}]
		it.Kind, it.Files, it.Bytes = trash.Exchanged, it.Files+t.Files, it.Bytes+t.Bytes
	case to != "" && m.uncounted[path]:
		it.Files, it.Bytes = 0, 0
	}
	return it
}

// declaredItem returns the declared item for moving from to the physical path to, or
// for overwriting from if to is empty.
func (m *mover) declaredItem(from location, to string) (*trash.Item, error) {
	id := inode{from.stat.Dev, from.stat.Ino}
	// Scripts publish by moving onto one name, and whichever file has it by now is kept.
	isSuccessor := to == "" && m.replaced[from.path] && !from.stat.IsDir()
	_, keeps := m.journal.(*trash.Journal)
	_, planned := m.planned[id]
	switch {
	case m.created[from.path], isSuccessor && keeps:
	case !planned:
		return nil, errChanged
	case to == "" && !keeps && !m.replaced[from.path]:
		// A file that the plan moves may since have been given a name that the plan leaves alone.
		return nil, errChanged
	}
	if it := m.declared[step{from.path, to, id}]; it != nil {
		delete(m.declared, step{from.path, to, id})
		return it, nil
	}
	// Undo goes by the order of declaration, so all later steps must now come after this one.
	clear(m.declared)
	it := m.item(from.path, to, from.stat)
	return it, m.journal.Declare(it)
}

func (m *mover) pair(source, dest string) {
	to := m.lookUp(dest)
	if m.copying[to.path] {
		m.copyAcross()
		to = m.lookUp(dest)
	}
	from := m.lookUp(source)
	exists := to.err == nil
	switch {
	case m.cmd.Update == argv.UpdateNone && isEntry(source) && isEntry(dest):
	case from.err != nil:
		m.fail("cannot stat %s: %s", m.quote(source), text.Cause(from.err))
	case !exists && !errors.Is(to.err, unix.ENOENT):
		m.fail("cannot stat %s: %s", m.quote(dest), text.Cause(to.err))
	case !exists || m.mayReplace(from, to):
		m.move(from, to)
	}
}

// isEntry reports whether a name is in use, whatever slashes follow it.
func isEntry(name string) bool { return fsys.Exists(cmp.Or(strings.TrimRight(name, "/"), name)) }

func (m *mover) move(from, to location) {
	suffix := ""
	_, name := fsys.Split(from.shown)
	isDot := name == "." || name == ".."
	if to.err == nil && m.cmd.Backup != argv.BackupNone && !isDot {
		backup, ok := m.backUp(from, to)
		if !ok {
			return
		}
		suffix, to.err = " (backup: "+m.quote(backup)+")", unix.ENOENT
	}
	err := m.rename(from, to, true)
	switch {
	case err == nil && m.cmd.Exchange:
		m.verbose("exchanged %s <-> %s", m.quote(from.shown), m.quote(to.shown))
	case err == nil:
		m.verbose("renamed %s -> %s%s", m.quote(from.shown), m.quote(to.shown), suffix)
	case errors.Is(err, errCrossDevice), m.deferOperand(err):
	case m.cmd.Exchange:
		m.fail("cannot exchange %s and %s: %s", m.quote(from.shown), m.quote(to.shown), text.Cause(err))
	case errors.Is(err, unix.EINVAL) && m.intoItself == from.path:
		m.fail("warning: source directory %s specified more than once", m.quote(from.shown))
	case errors.Is(err, unix.EINVAL):
		m.intoItself = from.path
		m.fail("cannot move %s to a subdirectory of itself, %s", m.quote(from.shown), m.quote(to.shown))
	default:
		m.fail("cannot move %s to %s: %s", m.quote(from.shown), m.quote(to.shown), text.Cause(err))
	}
}

func (m *mover) backUp(from, to location) (string, bool) {
	dir, name := fsys.Split(to.shown)
	backupName, _ := plan.BackupName(m.cmd, dir, name)
	bare := strings.TrimRight(to.shown, "/")
	backup := m.lookUp(bare[:len(bare)-len(name)] + backupName)
	if _, source := fsys.Split(from.shown); m.cmd.Backup != argv.BackupNumbered && source == name+m.cmd.Suffix {
		if st, err := fsys.Follow(bare + m.cmd.Suffix); err == nil && st.Same(from.stat) {
			m.fail("backing up %s might destroy source;  %s not moved", m.quote(to.shown), m.quote(from.shown))
			return "", false
		}
	}
	if err := m.rename(to, backup, false); err != nil {
		if !m.deferOperand(err) {
			m.fail("cannot backup %s: %s", m.quote(to.shown), text.Cause(err))
		}
		return "", false
	}
	return backup.shown, true
}

// rename stands for rename(2): it keeps in the trash what that would destroy.
func (m *mover) rename(from, to location, mayCross bool) error {
	if err := m.renameError(from, to); err != nil {
		return err
	}
	var replaced *trash.Item
	release, rename := func() {}, fsys.RenameNoReplace
	switch {
	case m.cmd.Exchange:
		rename = fsys.Exchange
	case to.err == nil && differsOnlyInCase(from, to):
		rename = fsys.Rename
	case to.err == nil:
		var err error
		if replaced, err = m.declaredItem(to, ""); err != nil {
			return err
		}
		defer m.lockName(replaced, to)()
		stays, err := m.journal.Preserve(replaced, to.shown)
		if err != nil {
			return changedIf(err, unix.ENOENT)
		}
		if release = func() { m.journal.Release(replaced, to.shown) }; stays {
			rename = fsys.Rename
		}
	}
	it, err := m.declaredItem(from, to.path)
	if err == nil {
		err = rename(unix.AT_FDCWD, from.shown, unix.AT_FDCWD, to.shown)
	}
	switch {
	case errors.Is(err, unix.EXDEV) && mayCross && m.mayCopy():
		m.copies, m.copying[to.path] = append(m.copies, crossDeviceMove{m.operand, from, to, it, replaced, release}), true
		return errCrossDevice
	case err != nil:
		release()
		return changedIf(err, unix.EEXIST)
	}
	m.journal.Done(it)
	m.moved(to, it, replaced)
	return nil
}

// mayCopy reports whether the command moves to another file system by copying.
func (m *mover) mayCopy() bool { return !m.cmd.NoCopy && !m.cmd.Exchange }

// lockName keeps other commands from giving the name of a replaced file to a file, which would then be replaced unseen.
func (m *mover) lockName(replaced *trash.Item, at location) (done func()) {
	unlock := m.journal.LockName(replaced)
	endTurn, _ := fsys.TakeTurn(unix.AT_FDCWD, at.shown)
	return func() {
		endTurn()
		unlock()
	}
}

// changedIf takes sign for the news that a name has come or gone since it was looked at.
func changedIf(err error, sign unix.Errno) error {
	if errors.Is(err, sign) {
		return errChanged
	}
	return err
}

func (m *mover) moved(to location, it, replaced *trash.Item) {
	m.created[to.path] = true
	if !it.Was.IsRegular() || replaced != nil || m.cmd.Exchange {
		clear(m.folders)
	}
	m.count(it)
	if replaced != nil {
		m.count(replaced)
	}
}

// errCrossDevice says that a move has been put off until copyAcross.
var errCrossDevice = errors.New("left to the real mv")

// A crossDeviceMove is a move to another file system. What it replaces is already safe in the trash.
type crossDeviceMove struct {
	operand        int
	source, dest   location
	item, replaced *trash.Item
	release        func()
}

// copyAcross hands the crossings so far to the real mv, all in one call so that
// it keeps hard links between them.
func (m *mover) copyAcross() {
	defer func(current int) { m.operand = current }(m.operand)
	crossings := m.vacateDestinations()
	if len(crossings) == 0 {
		return
	}
	// The names are vacant, so -n spares only a file that has just arrived.
	args := []string{"-n", "--"}
	if m.cmd.Verbose {
		args[0] = "-nv"
	}
	items := make([]*trash.Item, len(crossings))
	for i, c := range crossings {
		c.item.Kind, items[i], args = trash.Copied, c.item, append(args, c.source.shown)
	}
	dest := crossings[0].dest.shown
	if m.into != "" {
		dest, _ = fsys.Split(dest)
	}
	err := m.journal.Declare(items...)
	succeeded := err == nil && m.delegate(argv.Command{Tool: "mv", Args: append(args, dest)})
	for _, c := range crossings {
		m.operand = c.operand
		switch skipped := succeeded && fsys.Exists(c.source.path); {
		case skipped:
			c.release()
			m.failCrossDevice(c, errChanged)
		case m.deferOperand(err), !m.journal.NoteCopy(c.item):
			c.release()
		default:
			m.moved(c.dest, c.item, c.replaced)
		}
	}
}

func (m *mover) failCrossDevice(c crossDeviceMove, err error) {
	m.operand = c.operand
	if !m.deferOperand(err) {
		m.fail("inter-device move failed: %s to %s; unable to remove target: %s", m.quote(c.source.shown), m.quote(c.dest.shown), text.Cause(err))
	}
}

// vacateDestinations frees each crossing's destination name, and returns those for which it could.
func (m *mover) vacateDestinations() (ready []crossDeviceMove) {
	for _, c := range m.copies {
		if err := m.vacate(c); err != nil {
			m.failCrossDevice(c, err)
			c.release()
		} else {
			ready = append(ready, c)
		}
	}
	m.copies, m.copying = nil, map[string]bool{}
	return ready
}

func (m *mover) vacate(c crossDeviceMove) error {
	if c.replaced == nil {
		return nil
	}
	defer m.lockName(c.replaced, c.dest)()
	now, err := fsys.Lstat(c.dest.shown)
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil
	case err != nil:
		return err
	case !now.Same(c.dest.stat):
		return errChanged
	case now.IsDir():
		return fsys.Rmdir(unix.AT_FDCWD, c.dest.shown)
	}
	return fsys.Unlink(unix.AT_FDCWD, c.dest.shown)
}

// mayReplace makes mv's checks and asks its questions, when the destination exists.
func (m *mover) mayReplace(from, to location) bool {
	source, dest := m.quote(from.shown), m.quote(to.shown)
	backup := m.cmd.Backup != argv.BackupNone || m.cmd.Exchange
	switch {
	case m.cmd.Update == argv.UpdateNoneFail:
		m.fail("not replacing %s", dest)
	case m.sameFile(from, to):
		m.fail("%s and %s are the same file", source, dest)
	case m.cmd.Update == argv.UpdateOlder && !from.stat.IsDir() && !from.stat.Mtime.After(to.stat.Mtime):
	case !m.confirm(to):
		m.declined = true
	case from.stat.IsDir() && !to.stat.IsDir() && !backup:
		m.fail("cannot overwrite non-directory %s with directory %s", dest, source)
	case !to.stat.IsDir() && m.cmd.Backup != argv.BackupNumbered && m.created[to.path]:
		m.fail("will not overwrite just-created %s with %s", dest, source)
	case !from.stat.IsDir() && to.stat.IsDir() && !backup:
		m.fail("cannot overwrite directory %s with non-directory", dest)
	default:
		return true
	}
	return false
}

// sameFile reports whether the move would lose the one file that both names lead to.
func (m *mover) sameFile(from, to location) bool {
	oneInode := from.stat.Same(to.stat)
	oneName := oneInode && (from.path == to.path || from.stat.IsDir())
	switch {
	case differsOnlyInCase(from, to):
		return false
	case m.cmd.Backup != argv.BackupNone:
		return oneName
	case oneInode:
		return true
	case !from.stat.IsLink() || to.stat.IsLink():
		return false
	case to.stat.Nlink > 1:
		if target, err := fsys.Resolve(from.shown); err == nil {
			return target == to.path
		}
	}
	target, err := fsys.Follow(from.shown)
	return err == nil && target.Same(to.stat)
}

// differsOnlyInCase reports a change of letter case, on a file system to which both are one name.
func differsOnlyInCase(from, to location) bool {
	oneFile := from.stat.Same(to.stat) && (from.stat.IsDir() || from.stat.Nlink == 1)
	return oneFile && from.path != to.path && strings.EqualFold(from.path, to.path)
}

func (m *mover) confirm(to location) bool {
	if m.cmd.Prompt == argv.PromptNever {
		return true
	}
	protected := effect.WriteProtected(m.Caller.EUID, unix.AT_FDCWD, to.shown, &to.stat)
	switch {
	case protected && (m.cmd.Prompt == argv.PromptAlways || isTerminal(m.Streams.In)):
		mode := fmt.Sprintf("%04o (%s)", to.stat.Mode&0o7777, fs.FileMode(to.stat.Mode & 0o777).String()[1:])
		return m.ask("replace %s, overriding mode %s", m.quote(to.shown), mode)
	case m.cmd.Prompt == argv.PromptAlways:
		return m.ask("overwrite %s", m.quote(to.shown))
	}
	return true
}

// renameError returns the error with which rename(2) would refuse, in the cases where
// that matters before the destination is touched or the move is left to the real mv.
func (m *mover) renameError(from, to location) error {
	_, fromName := fsys.Split(from.shown)
	_, toName := fsys.Split(to.shown)
	for _, name := range []string{fromName, toName} {
		isRoot := name == "" && to.shown != ""
		if name == "." || name == ".." || isRoot {
			return unix.EBUSY
		}
	}
	slashedLink := func(p location) bool {
		return strings.HasSuffix(p.shown, "/") && isLink(strings.TrimRight(p.shown, "/"))
	}
	switch {
	case from.path == "" || to.path == "" || to.shown == "":
		return unix.ENOENT
	case slashedLink(from) || slashedLink(to), strings.HasSuffix(to.shown, "/") && !from.stat.IsDir():
		return unix.ENOTDIR
	case to.path != from.path && fsys.Within(to.path, from.path):
		return unix.EINVAL
	case to.err != nil && !errors.Is(to.err, unix.ENOENT):
		return to.err
	case to.err != nil || m.cmd.Exchange || differsOnlyInCase(from, to):
		return nil
	case from.stat.IsDir() && !to.stat.IsDir():
		return unix.ENOTDIR
	case !from.stat.IsDir() && to.stat.IsDir():
		return unix.EISDIR
	case fsys.Within(from.path, to.path):
		return unix.ENOTEMPTY
	case to.stat.IsDir() && !isEmpty(to.shown):
		return cmp.Or(folderAccessError(from, to), error(unix.ENOTEMPTY))
	}
	return nil
}

// folderAccessError returns the denial that rename(2) would give for a folder before it looks into the destination.
func folderAccessError(from, to location) error {
	fromDir, _ := fsys.Split(from.path)
	toDir, _ := fsys.Split(to.path)
	needed := []string{fromDir, toDir}
	if fromDir != toDir {
		needed = append(needed, from.path) // its ".." changes
	}
	for _, dir := range needed {
		if err := fsys.At(dir, func(fd int, rest string) error { return fsys.Access(fd, rest, unix.W_OK) }); err != nil {
			return err
		}
	}
	return nil
}
