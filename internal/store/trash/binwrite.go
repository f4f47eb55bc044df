package trash

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/access"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/job"
	"github.com/rmguard/rmguard/internal/text"
)

// A draft is the state of a part whose command is running.
type draft struct {
	bin      *bin
	audience audience
	// steps counts those that have been taken.
	steps int
	// noted holds the folders whose access the record has.
	noted map[string]bool
	// isStarted is set once the record has the operation's header.
	isStarted, isLocked bool
	// isAbandoned is set if the record cannot be written, or another command has removed the bin.
	isAbandoned bool
}

// joinBin opens the bin to which an operation adds, or makes one. The groups are the caller's, most needed first.
func (p *part) joinBin(keep time.Duration, groups func() []uint32) error {
	owner, err := p.openBinOwner()
	if fsys.IsMissing(err) {
		owner, err = p.makeBinOwner()
	}
	if err != nil {
		return err
	}
	// A copy of the store has other inodes, and so its bins are never added to.
	c := p.caller
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %v %v %v %v %v %v",
		c.Host, job.BootID(), p.store, owner.Dev, identify(owner).withoutAttributes(), c.EGID, c.Groups, keep/time.Second, p.audience.key))
	key := hex.EncodeToString(sum[:10])
	// Only this host makes bins with that key, so what an NFS client remembers will do.
	names, err := fsys.NamesAt(p.owner, ".")
	if err != nil {
		return err
	}
	now := time.Now().UTC().Format(binTimeLayout) // a later bin is from before the clock was set back
	if names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, key) || name > now }); len(names) > 0 {
		if b, ok := parseBinName(slices.Max(names)); ok && p.reopen(b) {
			return nil
		}
	}
	return p.makeBin(newBin(time.Now(), keep, len(p.audience.gates), key), groups())
}

func (p *part) makeBinOwner() (fsys.Stat, error) {
	p.close()
	if err := makeBase(p); err != nil {
		return fsys.Stat{}, err
	}
	top, err := store.Make(p.caller, p.store)
	if err != nil {
		return fsys.Stat{}, err
	}
	defer fsys.Close(top)
	name := ownerPrefix + p.ownerName()
	fd, err := makeFolder(top, name, access.List{Others: access.Read | access.Search})
	fsys.Close(fd)
	if errors.Is(err, unix.EEXIST) {
		fsys.RefreshAt(top, ".") // another NFS client has just made it
	} else if err != nil {
		return fsys.Stat{}, err
	}
	st, err := p.openBinOwner()
	if err != nil && fd >= 0 {
		p.removeOwnerIfEmpty(name) // the file system has no owners, or squashes root
	}
	return st, err
}

// makeFolder makes and opens a folder. Until it has the access that is wanted, it has only what that gives to all,
// and no writers. So a command that is killed leaves no folder too open, and no account's folder closed.
func makeFolder(parent int, name string, people access.List) (int, error) {
	least := uint32(people.Least() &^ access.Write)
	mode := 0o700 | least<<3 | least
	if err := fsys.MkdirExact(parent, name, mode); err != nil {
		return -1, err
	}
	// Not every file system can sync a folder; the record's own sync is checked.
	if dir, err := fsys.OpenDirAt(parent, "."); err == nil {
		_ = unix.Fsync(dir)
		fsys.Close(dir)
	}
	fd, err := fsys.OpenDirAt(parent, name)
	if err != nil {
		return -1, err
	}
	if err := people.ApplyTo(fd, access.All); err != nil && !isNoWiderThan(mode, fd) {
		fsys.Close(fd)
		return -1, err
	}
	return fd, nil
}

func isNoWiderThan(mode uint32, fd int) bool {
	st, err := fsys.Fstat(fd)
	return err == nil && st.Mode&0o777&^mode == 0 && len(fsys.ACLOfOpen(fd).NFS4) == 0
}

// reopen opens a bin to add to it, and reports whether it takes another operation.
func (p *part) reopen(b *bin) bool {
	fits := time.Since(b.start) < maxBinAge && b.gates == len(p.audience.gates) && p.gatesAreShut(b)
	if fits && b.openFolder(p) == nil && p.openContent(true) == nil {
		// An empty record is still being made, and a bin without its files folder is being removed.
		isWhole := p.recordStat.Size > 0 && p.files >= 0
		if isWhole && p.recordStat.Size < fullBinSize && !p.readOnly {
			p.bin, p.layout = b, b
			return true
		}
	}
	owner := p.owner
	p.owner = -1
	p.close()
	p.owner, p.readOnly = owner, false
	return false
}

// gatesAreShut reports whether no chmod -R has opened the bin to more people.
func (p *part) gatesAreShut(b *bin) bool {
	for depth, gate := range p.audience.gates {
		st, err := fsys.LstatAt(p.owner, b.way(depth))
		if allowed := uint32(gate.Most()<<3 | gate.Others); err != nil || !st.IsDir() || st.Mode&0o077&^allowed != 0 {
			return false
		}
	}
	return true
}

func (p *part) makeBin(b *bin, groups []uint32) (err error) {
	p.bin, p.layout = b, b
	// The gates can be passed but not listed, so that nobody's rm -r or find reaches a colleague's trash.
	for depth, people := range append(slices.Clone(p.audience.gates), access.List{Others: access.Read | access.Search}) {
		parent, name := p.dir, innerName
		if depth == 0 {
			parent, name = p.owner, b.name
		}
		next, err := makeFolder(parent, name, people)
		if fsys.Close(p.dir); err != nil {
			p.dir = -1
			return err
		}
		p.dir = next
	}
	if p.files, err = makeFolder(p.dir, filesName, p.audience.files); err != nil {
		return err
	}
	if p.record, p.recordStat, err = fsys.OpenFileAt(p.dir, recordName, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_APPEND, 0o644); err != nil {
		return err
	}
	_ = p.record.Chmod(0o644) // undoes the umask
	p.leaveTokens(groups)
	_ = unix.Fsync(p.dir)
	st, err := fsys.Fstat(p.dir)
	if err != nil {
		return err
	}
	return appendTo(p.record, encode(binHeader{binVersion, &origin{text.Name(p.store), identify(st).withoutAttributes()}}), false)
}

// write adds lines to the record, in one call, so that the host's other commands do not come between them.
func (p *part) write(lines []byte, durably bool) error {
	return appendTo(p.record, chunk(p.id, lines), durably)
}

// writePrivately adds lines that name what some of the bin's audience may not see.
func (p *part) writePrivately(notes ...note) {
	_ = p.appendBeside(privateName, 0o600, chunk(p.id, encode(notes...)), false) // no undo depends on them
}

// hasLostBin reports whether another command has begun to remove the bin, having found it empty.
func (p *part) hasLostBin() bool {
	fsys.RefreshAt(p.dir, ".")
	_, err := fsys.LstatAt(p.dir, filesName)
	return fsys.IsGone(err)
}

// withdraw takes back a part in which no step was taken, and closes it.
func (p *part) withdraw() {
	defer p.close()
	switch {
	case p.bin == nil:
	case p.dir < 0:
		p.bin.removeGates(p)
	case p.bin.read(p) != nil:
	case p.isStarted:
		_ = p.bin.discard(p)
	default:
		p.bin.removeIfEmpty(p)
	}
}

// makeBase makes the state folder, or a rule's trash folder, if that is what holds the store.
func makeBase(p *part) error {
	if state, _ := p.caller.StatePath(); state == p.base() {
		_, err := p.caller.MakeStateDir()
		return err
	}
	return makeLikeParent(p.caller.ActingUID(), p.base())
}
