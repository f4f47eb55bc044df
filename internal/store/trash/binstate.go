package trash

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// lockOperation locks a byte of the record that stands for the operation. Colleagues can take only a shared
// lock, which is enough to keep a purge away. One who holds it for too long is not waited for.
func (p *part) lockOperation() error {
	if p.record == nil || p.readOnly {
		return nil
	}
	fd, offset := int(p.record.Fd()), int64(crc32.ChecksumIEEE([]byte(p.id))>>1)
	if awaitLock(func() error { return fsys.TryLockByte(fd, offset, !p.isColleagues()) }) {
		return nil
	}
	if fsys.TryLockByte(fd, offset, false) != nil {
		return errBusy
	}
	return nil
}

func (b *bin) lock(p *part) error {
	if err := p.lockOperation(); err != nil {
		return err
	}
	return b.read(p)
}

// appendBeside appends to a file beside the record, which it makes if need be.
func (p *part) appendBeside(name string, perm os.FileMode, data []byte, durably bool) error {
	f, st, err := fsys.OpenFileAt(p.dir, name, unix.O_WRONLY|unix.O_APPEND|unix.O_CREAT, uint32(perm))
	if err != nil {
		return err
	}
	if st.Mode&0o777 != uint32(perm) {
		_ = f.Chmod(perm) // undoes the umask
	}
	return errors.Join(appendTo(f, data, durably), f.Close())
}

func (*bin) amend(p *part, lines []byte, durably bool) error {
	if p.isColleagues() {
		return nil
	}
	return p.asOwner(func() error { return p.appendBeside(p.id+notesSuffix, 0o644, append([]byte("\n"), lines...), durably) })
}

// makeEmpty makes an empty file, unless the name is in use.
func makeEmpty(dir int, name string) error {
	fd, err := fsys.OpenAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o644)
	fsys.Close(fd)
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

// mark notes a state of the operation. Only the name counts, so where no inode is free a second name for the record serves.
func (p *part) mark(suffix string) error {
	err := makeEmpty(p.dir, p.id+suffix)
	if isOutOfRoom(err) && unix.Linkat(p.dir, recordName, p.dir, p.id+suffix, 0) == nil {
		return nil
	}
	return err
}

func isOutOfRoom(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

func (*bin) markUndoing(p *part) error {
	if p.isColleagues() {
		return nil
	}
	return p.mark(undoingSuffix)
}

// flag has every later purge look into the bin, although nothing in it may be due.
func (b *bin) flag(p *part) {
	if !b.flagged {
		b.flagged = makeEmpty(p.owner, b.name+purgingSuffix) == nil
	}
}

// markPurging lets a purge go on unmarked where there is no room, since that is when one is needed.
func (b *bin) markPurging(p *part) error {
	b.flag(p)
	err := p.mark(purgingSuffix)
	if p.purging = err == nil; isOutOfRoom(err) {
		return nil
	}
	return err
}

// removeFiles deletes while it lists, because an NFS client then gets the files' handles with their names, and need not look each up.
func (b *bin) removeFiles(ctx context.Context, p *part, progress *atomic.Int64) (failure error) {
	left := map[string]bool{}
	for _, rest := range b.index.held[p.id] {
		name := b.prefix(p) + rest
		// Without the mark, its name has to show that a folder is no longer whole.
		if !p.purging && p.asOwner(func() error { return fsys.Rename(p.files, name, p.files, name+purgingSuffix) }) == nil {
			name += purgingSuffix
		}
		left[name] = true
	}
	dir, buf := -1, make([]byte, 4<<10)
	defer func() { fsys.Close(dir) }()
	for len(left) > manyFiles && ctx.Err() == nil {
		var batch []fsys.Dirent
		_ = p.retryAsOwner(func() (err error) { // what is not listed is deleted below
			if dir < 0 {
				dir, err = fsys.OpenDirAt(p.files, ".")
			}
			if err == nil {
				batch, err = fsys.ReadBatch(dir, buf)
			}
			return err
		})
		if len(batch) == 0 {
			break
		}
		var names []string
		for _, e := range batch {
			if left[e.Name] {
				names = append(names, e.Name)
				delete(left, e.Name)
			}
		}
		failure = cmp.Or(failure, p.remove(ctx, p.files, names, progress))
	}
	return cmp.Or(failure, p.remove(ctx, p.files, slices.Sorted(maps.Keys(left)), progress))
}

// manyFiles is how many make a second listing worth its calls.
const manyFiles = 16

func (b *bin) discard(p *part) error {
	for _, name := range b.index.held[p.id] {
		if strings.Contains(name, takenInfix) {
			_ = fsys.Unlink(p.files, b.prefix(p)+name) // if it stays, so does the bin
		}
	}
	// A rename ends one state and begins the next in a single step, and needs no room.
	state := undoingSuffix
	if p.purging {
		state = purgingSuffix
	}
	if unix.Renameat(p.dir, p.id+state, p.dir, p.id+closedSuffix) != nil {
		switch err := p.mark(closedSuffix); {
		case isOutOfRoom(err):
			b.unmarked = append(b.unmarked, p.id) // it can still go with the bin, or else a later purge closes it
		case err != nil && !fsys.IsGone(err):
			return err
		}
	}
	_ = fsys.Unlink(p.dir, p.id+notesSuffix) // it goes with the bin at the latest
	b.removeIfEmpty(p)
	return nil
}

// removeIfEmpty removes a bin whose operations are all closed. Whatever stays, a later purge removes.
//
// A command may be joining the bin meanwhile. It writes the record and then needs the files folder, while
// this removes the files folder and then looks at the record. So one of the two always notices the other.
func (b *bin) removeIfEmpty(p *part) {
	if b.read(p) != nil || slices.ContainsFunc(b.index.ids(), func(id string) bool { return !slices.Contains(b.unmarked, id) }) {
		return
	}
	if err := fsys.Rmdir(p.dir, filesName); err != nil && !errors.Is(err, unix.ENOENT) {
		return
	}
	if b.index.names[recordName] {
		fsys.RefreshAt(p.dir, recordName)
		if st, err := fsys.LstatAt(p.dir, recordName); err != nil || st.Size != b.index.size {
			return
		}
		_ = p.record.Close() // NFS cannot remove an open file
		p.record = nil
		// Without their marks, the operations in the record would count as open again.
		if fsys.Unlink(p.dir, recordName) != nil {
			return
		}
	}
	for name := range b.index.names {
		if name != recordName && name != filesName {
			_ = fsys.Unlink(p.dir, name)
		}
	}
	b.removeGates(p)
}

// removeGates removes the folders of a bin that has lost its content, or never had any.
func (b *bin) removeGates(p *part) {
	for depth := b.gates; depth >= 0; depth-- {
		if depth == 0 {
			_ = fsys.Unlink(p.owner, b.name+purgingSuffix)
		}
		if err := fsys.Rmdir(p.owner, b.way(depth)); err != nil && !errors.Is(err, unix.ENOENT) {
			return
		}
	}
	p.removeOwnerIfEmpty(ownerPrefix + p.ownerName())
}
