package gnu

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/parse/argv"
)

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
