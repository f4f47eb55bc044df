package act

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/effect/survey"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
)

type mover struct {
	*actor
	into string // the folder that the sources go into, if there is one

	planned   map[inode]survey.Tally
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
	if m.cmd.Backup != argv.BackupNone && (m.cmd.Exchange || m.cmd.Update == argv.UpdateNone || m.cmd.Update == argv.UpdateNoneFail) {
		m.fail("cannot combine --backup with --exchange, -n, or --update=none-fail\nTry 'mv --help' for more information.")
		return
	}
	pairs, folder, err := plan.Pairs(m.cmd)
	if m.into = folder; err != nil {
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
	m.planned, m.declared, m.created = map[inode]survey.Tally{}, map[step]*trash.Item{}, map[string]bool{}
	m.replaced, m.uncounted = map[string]bool{}, map[string]bool{}
	for _, e := range m.plan.Effects {
		m.replaced[e.Path] = m.replaced[e.Path] || e.Kind == plan.Overwrite
		m.uncounted[e.Path] = m.uncounted[e.Path] || e.Replaces
	}
	var items []*trash.Item
	start := 0
	for i, e := range m.plan.Effects {
		id := inode{e.Stat.Dev, e.Stat.Ino}
		if _, seen := m.planned[id]; !seen {
			m.planned[id] = m.reports[i].Tally
		}
		if i > 0 && e.Operand != m.plan.Effects[i-1].Operand {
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
	successor := to == "" && m.replaced[from.path] && !from.stat.IsDir()
	_, keeps := m.journal.(*trash.Journal)
	if _, ok := m.planned[id]; !ok && !m.created[from.path] && (!successor || !keeps) {
		return nil, errChanged
	}
	// A file that the plan moves may since have been given a name that the plan leaves alone.
	if to == "" && !keeps && !m.replaced[from.path] && !m.created[from.path] {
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
	if _, name := fsys.Split(from.shown); to.err == nil && m.cmd.Backup != argv.BackupNone && name != "." && name != ".." {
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
	case errors.Is(err, unix.EXDEV) && mayCross && !m.cmd.NoCopy && !m.cmd.Exchange:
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

// lockName keeps other commands from giving the victim's name to a file, which would then be replaced unseen.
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
