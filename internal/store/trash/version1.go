package trash

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// ownFolder is the layout of version 1, which is read but no longer written. Each part has a private
// folder of its own, STORE/UID/ID, which a purge first renames to ID.purging.
type ownFolder struct{}

func (ownFolder) name(p *part) string {
	if p.purging {
		return p.id + purgingSuffix
	}
	return p.id
}

func (l ownFolder) folder(p *part) string { return p.ownerName() + "/" + l.name(p) }

func (ownFolder) prefix(*part) string { return "" }

func (ownFolder) openOwner(p *part) error {
	_, err := p.openOwner(p.ownerName(), 0o077)
	return err
}

// list returns a part for each operation in the owner's folder.
func (l ownFolder) list(owner *part) (parts []*part, err error) {
	defer owner.close()
	if err := l.openOwner(owner); err != nil {
		return nil, err
	}
	names, err := fsys.FreshNames(owner.owner)
	for _, name := range names {
		p := owner.unopened()
		p.layout = l
		if p.id, p.purging = strings.CutSuffix(name, purgingSuffix); validID(p.id) {
			parts = append(parts, p)
		}
	}
	return parts, err
}

// startTime returns the time in the part's header, as peekTime does.
func (l ownFolder) startTime(p *part) time.Time {
	start := make([]byte, 256)
	_ = p.retryAsOwner(func() error {
		defer p.close()
		err := l.open(p, false)
		if p.record != nil {
			_, _ = p.record.ReadAt(start, 0)
		}
		return err
	})
	return peekTime(start, p.id)
}

func (l ownFolder) open(p *part, change bool) (err error) {
	if err := l.openOwner(p); err != nil {
		return err
	}
	p.dir, err = fsys.OpenDirAt(p.owner, l.name(p))
	if errors.Is(err, unix.ENOENT) && !p.purging {
		p.purging = true // a purge may have begun since it was listed
		p.dir, err = fsys.OpenDirAt(p.owner, l.name(p))
	}
	if err != nil {
		return err
	}
	p.readOnly = fsys.Access(p.dir, ".", unix.W_OK) != nil
	return p.openContent(change)
}

func (l ownFolder) lock(p *part) error {
	lockable := p.record != nil && !p.readOnly
	if lockable && !awaitLock(func() error { return unix.Flock(int(p.record.Fd()), unix.LOCK_EX|unix.LOCK_NB) }) {
		return errBusy
	}
	fsys.RefreshAt(p.owner, ".")
	_, err := fsys.LstatAt(p.owner, l.name(p))
	if errors.Is(err, unix.ENOENT) && !p.purging {
		p.purging = true
		_, err = fsys.LstatAt(p.owner, l.name(p))
	}
	return err
}

func (ownFolder) load(p *part) (rec *record, held []string, err error) {
	// The files come first: whatever a running command has put there, it has recorded before.
	if p.files >= 0 {
		if held, err = fsys.NamesAt(p.files, "."); err != nil {
			return nil, nil, err
		}
	}
	var lines io.Reader = strings.NewReader("")
	if p.record != nil {
		lines = io.NewSectionReader(p.record, 0, maxRecordSize)
	}
	if rec, err = parseRecord(lines, ""); err != nil {
		return nil, nil, err
	}
	st, err := fsys.Fstat(p.dir)
	rec.touched = st.Mtime
	return rec, held, err
}

func (ownFolder) shownGroups(p *part) ([]int, error) { return p.readTokens() }

// amend starts on a new line after a failed write.
func (ownFolder) amend(p *part, lines []byte, durably bool) error {
	if p.record == nil {
		return errNoRecord
	}
	if st, err := p.record.Stat(); err == nil && st.Size() > 0 {
		last := []byte{'\n'}
		if _, _ = p.record.ReadAt(last, st.Size()-1); last[0] != '\n' {
			lines = append([]byte{'\n'}, lines...)
		}
	}
	return appendTo(p.record, lines, durably)
}

func (l ownFolder) markUndoing(p *part) error {
	return l.amend(p, encode(note{Event: eventUndoing}), false)
}

func (ownFolder) markPurging(p *part) error {
	if p.purging {
		return nil
	}
	err := fsys.Rename(p.owner, p.id, p.owner, p.id+purgingSuffix)
	p.purging = err == nil
	return err
}

func (ownFolder) removeFiles(ctx context.Context, p *part, progress *atomic.Int64) error {
	return p.remove(ctx, p.dir, []string{filesName}, progress)
}

func (l ownFolder) discard(p *part) error {
	// The lock ends before the folder is gone.
	_ = l.amend(p, encode(note{Event: eventClosed}), false)
	if err := fsys.Rmdir(p.dir, filesName); err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	for _, name := range p.tokens() {
		_ = fsys.Unlink(p.dir, name) // if it stays, so does the folder, which is reported
	}
	_ = p.record.Close() // NFS cannot remove an open file
	p.record = nil
	if err := fsys.Unlink(p.dir, recordName); err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	if err := fsys.Rmdir(p.owner, l.name(p)); err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	p.removeOwnerIfEmpty(p.ownerName())
	return nil
}
