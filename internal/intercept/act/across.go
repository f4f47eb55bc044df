package act

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
)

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
	if m.operand = c.operand; !m.deferOperand(err) {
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
