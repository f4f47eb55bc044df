package trash

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// A part is what one place holds of an operation: a record of some of its steps, and their files.
type part struct {
	caller *account.Caller
	store  string
	uid    uint32
	// account is the number in the name of the owner's folder where that is not uid, as in a copy that another person made.
	account string
	id      string
	layout  layout
	// purging is set once a purge has begun, after which the files are no longer whole.
	purging bool

	// While open: the owner's folder in the store, and the folders that hold the record and the files.
	owner, dir, files int
	record            *os.File
	recordStat        fsys.Stat

	// Once read:
	content      *record
	readOnly     bool
	isCopy       bool
	hasNewInodes bool
	// squashed is set once root has been denied the part.
	squashed bool
	// isNamed is set for a purge that was given the operation's id.
	isNamed bool
	// groups are those for which some part of the operation has a token.
	groups []int

	// While its command is writing it:
	*draft
}

// A layout is how one version of the format keeps a part on disk.
type layout interface {
	// folder returns the way from the store to the folder that holds the record.
	folder(p *part) string
	// prefix starts the names of the part's files, and is part of its items' checksums.
	prefix(p *part) string
	// open opens the part, for changing it if that is wanted and possible. A missing record or files folder is left nil or -1.
	open(p *part, change bool) error
	// lock keeps other commands off the part, and fails with ENOENT if one has finished it off meanwhile.
	lock(p *part) error
	// load returns the record, and the names of the files without their prefix.
	load(p *part) (rec *record, held []string, err error)
	// shownGroups returns the groups of which the owner has proved to be a member.
	shownGroups(p *part) ([]int, error)
	// amend adds lines to the record of a command that has ended.
	amend(p *part, lines []byte, durably bool) error
	markUndoing(p *part) error
	markPurging(p *part) error
	// removeFiles deletes all that the part holds.
	removeFiles(ctx context.Context, p *part, progress *atomic.Int64) error
	// discard removes the part, which holds no files, and whatever that leaves empty. It can be tried again.
	discard(p *part) error
}

func (p *part) base() string { return store.Base(p.store) }

// liesIn reports whether the part's store is or lies in path, or did before it was moved out of its tree.
func (p *part) liesIn(path string) bool {
	return fsys.Within(p.store, path) || fsys.Within(store.OriginalPath(p.store), path)
}

// path returns the folder that holds the record.
func (p *part) path() string { return p.store + "/" + p.layout.folder(p) }

// heldName is the name of item n among the files.
func (p *part) heldName(n int) string { return p.layout.prefix(p) + strconv.Itoa(n) }

func (p *part) heldPath(n int) string { return p.path() + "/" + filesName + "/" + p.heldName(n) }

func (p *part) ownerName() string { return cmp.Or(p.account, strconv.FormatUint(uint64(p.uid), 10)) }

// binName returns the name of the bin that holds the part, or "" in version 1.
func (p *part) binName() string {
	if b, ok := p.layout.(*bin); ok {
		return b.name
	}
	return ""
}

// unopened returns the part as it was before it was opened.
func (p *part) unopened() *part {
	return &part{
		caller: p.caller, store: p.store, uid: p.uid, account: p.account, id: p.id, layout: p.layout, purging: p.purging,
		isCopy: p.isCopy, squashed: p.squashed, owner: -1, dir: -1, files: -1,
	}
}

// openOwner opens the owner's folder, which has this name in the store, provided that
// it is theirs and that its mode has none of the forbidden bits.
func (p *part) openOwner(name string, forbidden uint32) (st fsys.Stat, err error) {
	top, err := store.OpenPath(p.store)
	if err != nil {
		return st, err
	}
	defer fsys.Close(top)
	if p.owner, err = fsys.OpenPathAt(top, name); err != nil {
		return st, err
	}
	if st, err = fsys.Fstat(p.owner); err == nil && (st.UID != p.uid || st.Mode&forbidden != 0) {
		err = errors.New("it is not private to user " + strconv.FormatUint(uint64(p.uid), 10))
	}
	return st, err
}

// openContent opens the files folder and the record, as far as they exist.
func (p *part) openContent(write bool) (err error) {
	if p.files, err = fsys.OpenPathAt(p.dir, filesName); err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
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

const lockPatience = 20 * time.Second

var errBusy = errors.New("another command is still working on it")

// awaitLock tries for a lock where there are locks, and reports false if someone else holds it for too long.
func awaitLock(try func() error) bool {
	for deadline := time.Now().Add(lockPatience); errors.Is(try(), unix.EWOULDBLOCK); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (p *part) close() {
	_ = p.record.Close() // it may be nil
	for _, fd := range []int{p.files, p.dir, p.owner} {
		fsys.Close(fd)
	}
	p.owner, p.dir, p.files, p.record = -1, -1, -1, nil
}

// removeOwnerIfEmpty removes the owner's folder of this name, and then the store, as far as they are empty.
func (p *part) removeOwnerIfEmpty(name string) {
	if top, err := store.OpenPath(p.store); err == nil {
		_ = fsys.Rmdir(top, name)
		fsys.Close(top)
		store.RemoveIfEmpty(p.store)
	}
}

// encode returns lines of a record.
func encode[T Header | Item | note | binHeader](lines ...T) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	for _, line := range lines {
		_ = enc.Encode(line) // plain values into memory
	}
	return buf.Bytes()
}

// appendTo writes to a file that is open for appending.
func appendTo(f *os.File, data []byte, durably bool) error {
	if _, err := f.Write(data); err != nil || !durably {
		return err
	}
	if err := f.Sync(); !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOTSUP) {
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
			stored[i].Sum = stored[i].checksum(p.layout.prefix(p))
		}
	}
	return encode(stored...)
}

// amendItems records the new state of items whose command has ended.
func (p *part) amendItems(durably bool, items ...*Item) error {
	return p.layout.amend(p, p.encodeItems(store.StatCache{}, items...), durably)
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
