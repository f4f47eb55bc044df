package trash

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

const lockPatience = 20 * time.Second

// A part is an operation's folder in one store: STORE/UID/NAME.
type part struct {
	caller *account.Caller
	store  string
	uid    uint32
	name   string // the id, perhaps with purgingSuffix
	// account names the owner's folder where that is not uid, as in a copy that another person made.
	account string

	// While open:
	owner, dir, files int
	record            *os.File
	// storeLock is open once a step has locked the store.
	storeLock   *os.File
	lockIsStuck bool

	// Once read:
	content      *record
	readOnly     bool
	isCopy       bool
	hasNewInodes bool
	// squashed is set once root has been denied the part.
	squashed bool

	recordStat     fsys.Stat
	steps          int             // taken by the command that is writing it
	unprovenGroups map[uint32]bool // the writer's groups for which the part has no token yet
	noted          map[string]bool // folders whose access the record has
	groups         []int           // for which some part of the operation has a token
}

func (p *part) base() string { return store.Base(p.store) }

// liesIn reports whether the part's store is or lies in path, or did before it was moved out of its tree.
func (p *part) liesIn(path string) bool {
	return fsys.Within(p.store, path) || fsys.Within(store.OriginalPath(p.store), path)
}

func (p *part) path() string { return p.store + "/" + p.ownerName() + "/" + p.name }

func (p *part) id() string { return strings.TrimSuffix(p.name, purgingSuffix) }

func (p *part) ownerName() string { return cmp.Or(p.account, strconv.FormatUint(uint64(p.uid), 10)) }

// unopened returns the part as it was before it was opened.
func (p *part) unopened() *part {
	return &part{
		caller: p.caller, store: p.store, uid: p.uid, name: p.name, account: p.account,
		isCopy: p.isCopy, squashed: p.squashed, owner: -1, dir: -1, files: -1,
	}
}

// openOwner opens the owner's folder in the store, provided that it is theirs and theirs alone.
func (p *part) openOwner(create bool) (int, error) {
	var top int
	var err error
	if create {
		top, err = store.Make(p.caller, p.store)
	} else {
		top, err = store.Open(p.store)
	}
	if err != nil {
		return -1, err
	}
	defer fsys.Close(top)
	name, uid := p.ownerName(), p.uid
	if create {
		if err := fsys.MkdirExact(top, name, 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
			return -1, err
		}
	}
	fd, err := fsys.OpenDirAt(top, name)
	if create && errors.Is(err, unix.ENOENT) {
		fsys.RefreshAt(top, ".") // another NFS client has just made it
		fd, err = fsys.OpenDirAt(top, name)
	}
	if err != nil {
		return -1, err
	}
	st, err := fsys.Fstat(fd)
	if err == nil && (st.UID != uid || st.Mode&0o077 != 0) {
		err = fmt.Errorf("it is not private to user %d", uid)
	}
	if err != nil {
		fsys.Close(fd)
		return -1, err
	}
	return fd, nil
}

// create makes the part, and leaves it open and locked.
func (p *part) create() (err error) {
	p.owner, p.dir, p.files = -1, -1, -1
	if p.owner, err = p.openOwner(true); err != nil {
		return err
	}
	if err = fsys.MkdirExact(p.owner, p.name, 0o700); err != nil {
		return err
	}
	if p.dir, err = fsys.OpenDirAt(p.owner, p.name); err != nil {
		return err
	}
	if p.record, p.recordStat, err = fsys.OpenFileAt(p.dir, recordName, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_APPEND, 0o600); err != nil {
		return err
	}
	_ = p.record.Chmod(0o600)
	if err = errors.Join(p.lock(), fsys.MkdirExact(p.dir, filesName, 0o700)); err != nil {
		return err
	}
	if p.files, err = fsys.OpenDirAt(p.dir, filesName); err != nil {
		return err
	}
	// Not every file system can sync a directory; the record's own sync is checked.
	_, _ = unix.Fsync(p.dir), unix.Fsync(p.owner)
	return nil
}

// open opens an existing part, for writing if that is wanted and possible. A missing
// record or files folder is left nil or -1.
func (p *part) open(write bool) (err error) {
	p.owner, p.dir, p.files, p.record = -1, -1, -1, nil
	if p.owner, err = p.openOwner(false); err != nil {
		return err
	}
	if p.dir, err = fsys.OpenDirAt(p.owner, p.name); err != nil {
		return err
	}
	if p.files, err = fsys.OpenDirAt(p.dir, filesName); err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	p.readOnly = fsys.Access(p.dir, ".", unix.W_OK) != nil
	if write && !p.readOnly {
		p.record, p.recordStat, err = fsys.OpenFileAt(p.dir, recordName, unix.O_RDWR|unix.O_APPEND, 0)
		p.readOnly = errors.Is(err, unix.EROFS) || errors.Is(err, unix.EACCES) // NFS remembers what it allowed a minute ago
	}
	if !write || p.readOnly {
		p.record, p.recordStat, err = fsys.OpenFileAt(p.dir, recordName, unix.O_RDONLY, 0)
	}
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil
	case err == nil && p.recordStat.UID != p.uid:
		return errors.New("its record belongs to someone else")
	}
	return err
}

// lock keeps other commands off the operation. Where there are no locks, renames still keep them safe.
func (p *part) lock() error {
	if p.record != nil && !p.readOnly && !awaitLock(p.record, unix.LOCK_EX) {
		return errors.New("another command is still working on it")
	}
	return nil
}

// awaitLock locks f where that is possible, and reports false if someone else holds it for too long.
func awaitLock(f *os.File, how int) bool {
	for deadline := time.Now().Add(lockPatience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return true
		}
	}
	return false
}

func (p *part) close() {
	_, _ = p.record.Close(), p.storeLock.Close() // either may be nil
	for _, fd := range []int{p.files, p.dir, p.owner} {
		fsys.Close(fd)
	}
	p.owner, p.dir, p.files, p.record, p.storeLock = -1, -1, -1, nil, nil
}

// discard removes the part, and then its store, as far as they are empty. It can be tried again.
func (p *part) discard() error {
	if p.dir >= 0 {
		if err := fsys.Rmdir(p.dir, filesName); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
		for _, name := range p.tokens() {
			_ = fsys.Unlink(p.dir, name) // if it stays, so does the folder, which is reported
		}
		if p.record != nil {
			_ = p.record.Close() // NFS cannot remove an open file
			p.record = nil
		}
		if err := fsys.Unlink(p.dir, recordName); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
		if err := fsys.Rmdir(p.owner, p.name); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	if top, err := store.Open(p.store); err == nil {
		_ = fsys.Rmdir(top, p.ownerName())
		fsys.Close(top)
		store.RemoveIfEmpty(p.store)
	}
	return nil
}

// encode returns lines of a record.
func encode[T Header | Item | note](lines ...T) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	for _, line := range lines {
		_ = enc.Encode(line) // plain values into memory
	}
	return buf.Bytes()
}

// write adds to the record. After a failed write it starts on a new line.
func (p *part) write(lines []byte) error {
	if p.record == nil {
		return errNoRecord
	}
	if st, err := p.record.Stat(); err == nil && st.Size() > 0 {
		last := []byte{'\n'}
		if _, _ = p.record.ReadAt(last, st.Size()-1); last[0] != '\n' {
			lines = append([]byte{'\n'}, lines...)
		}
	}
	_, err := p.record.Write(lines)
	return err
}

// writeDurably is write that waits for the disk.
func (p *part) writeDurably(lines []byte) error {
	if err := p.write(lines); err != nil {
		return err
	}
	if err := p.record.Sync(); !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOTSUP) {
		return err
	}
	return nil
}

// encodeItems returns items in their stored form.
func (p *part) encodeItems(folders store.StatCache, items ...*Item) []byte {
	stored := make([]Item, len(items))
	for i, it := range items {
		stored[i] = *it
		stored[i].Path, stored[i].To = p.relative(folders, string(it.Path)), p.relative(folders, string(it.To))
		if it.treeMoved {
			stored[i].Path, stored[i].To = text.Name(it.stored), text.Name(it.storedTo)
		}
		if it.pathError != nil {
			stored[i].Path = text.Name(cmp.Or(it.stored, string(stored[i].Path)))
		}
		// A damaged item stays so for as long as it holds anything.
		if it.Settled || !errors.Is(it.pathError, errDamagedItem) {
			stored[i].Sum = stored[i].checksum()
		}
	}
	return encode(stored...)
}

// writeItems durably appends items.
func (p *part) writeItems(folders store.StatCache, items ...*Item) error {
	return p.writeDurably(p.encodeItems(folders, items...))
}

func (p *part) relative(folders store.StatCache, path string) text.Name {
	if path == "" {
		return ""
	}
	dir, _ := fsys.Split(path)
	if fsys.Within(dir, p.base()) || (!store.IsFallback(p.caller, p.store) && folders.Stat(dir).SameMount(folders.Stat(p.base()))) {
		if rel, err := filepath.Rel(p.base(), path); err == nil {
			return text.Name(rel)
		}
	}
	return text.Name(path)
}

func (p *part) absolute(stored string) string {
	if filepath.IsAbs(stored) {
		return filepath.Clean(stored)
	}
	return filepath.Join(p.base(), stored)
}
