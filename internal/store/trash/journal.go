package trash

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/text"
)

// ErrUnreachable wraps a failure that is the trash's, where the real command would have succeeded.
var ErrUnreachable = errors.New("no trash can take it")

// A Journal writes one operation. It needs no plan of the whole: steps may come in batches or one
// at a time, for as long as it is open. Each is announced with Expect, written with Declare, and then taken.
type Journal struct {
	caller *account.Caller
	header Header
	placer store.Placer
	parts  []*part
	byDir  map[source]*part
	failed map[string]bool // stores that could not be written
	items  []*Item
	// walledOff holds the trees that no rename can leave, although they are no mounts.
	walledOff map[string]bool
	outOfRoom bool

	guarded func() []string // the stores for the expected protected files
}

// A source is what decides an item's part.
type source struct {
	dir  string
	free bool
}

// Begin starts an operation. Nothing is written until Declare.
func Begin(c *account.Caller, h Header) *Journal {
	h.Version = formatVersion
	return &Journal{caller: c, header: h, failed: map[string]bool{}, walledOff: map[string]bool{}}
}

// Expect says which effects the next steps carry out, and so under which rules they are kept.
func (j *Journal) Expect(p *effect.Plan) {
	j.placer, j.byDir = store.NewPlacer(j.caller, p), map[source]*part{}
	j.guarded = sync.OnceValue(j.placer.Stores)
}

// NewItem describes a step on the file at the physical path.
func (j *Journal) NewItem(kind Kind, path string, st fsys.Stat) *Item {
	dir, _ := fsys.Split(path)
	it := NewItem(kind, path, st)
	it.Parent, it.Free = identify(j.placer.Folders.Stat(dir)), j.placer.IsFree(path)
	return it
}

// Declare numbers items and writes them durably. Given an item again, it writes its new state.
func (j *Journal) Declare(items ...*Item) error {
	for _, it := range items {
		if it.N == 0 {
			j.items = append(j.items, it)
			it.N = len(j.items)
		}
	}
	j.indexMoves(items)
	for cause := error(unix.EACCES); len(items) > 0; {
		groups := map[*part][]*Item{}
		for _, it := range items {
			if it.part == nil {
				if it.part = j.partFor(it, &cause); it.part == nil {
					return fmt.Errorf("%w: %s", ErrUnreachable, text.Cause(cause))
				}
			}
			it.part.proveGroups(j.placer.Folders, it)
			groups[it.part] = append(groups[it.part], it)
		}
		items = nil
		for p, group := range groups {
			lines := append(encode(p.folderNotes(j.placer, group)...), p.encodeItems(j.placer.Folders, group...)...)
			if err := p.writeDurably(lines); err != nil {
				cause = err
				j.fail(p.store, err)
				for _, it := range group {
					it.part, items = nil, append(items, it)
				}
			}
		}
	}
	return nil
}

// fail notes that a store cannot be written.
func (j *Journal) fail(path string, err error) {
	j.failed[path] = true
	j.outOfRoom = j.outOfRoom || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT)
}

// RanOutOfRoom reports whether a store could not be written for lack of space or quota.
func (j *Journal) RanOutOfRoom() bool { return j.outOfRoom }

// HeldBytes returns how much the steps so far have put into the trash.
func (j *Journal) HeldBytes() (total int64) {
	for _, it := range j.items {
		if it.taken && it.Holds() {
			total += it.Bytes
		}
	}
	return total
}

// partFor returns the open part that records it, or nil and a cause.
func (j *Journal) partFor(it *Item, cause *error) *part {
	dir, _ := fsys.Split(string(it.Path))
	if it.To != "" && len(j.placer.HitsFor(dir)) == 0 {
		// A free file that moves leaves nothing behind, so its record goes with the others.
		if i := slices.IndexFunc(j.parts, func(p *part) bool { return !j.failed[p.store] }); i >= 0 {
			return j.parts[i]
		}
		dir, _ = fsys.Split(string(it.To))
	}
	from := source{dir, it.Free}
	if p := j.byDir[from]; p != nil && !j.failed[p.store] {
		return p
	}
	try := func(stores []string) *part {
		for _, path := range stores {
			if len(j.walledOff) > 0 && j.walledOff[j.placer.TreeBeside(path, dir)] {
				continue
			}
			p, err := j.open(path)
			if p != nil {
				j.byDir[from] = p
				return p
			} else if err != nil {
				*cause = err
			}
		}
		return nil
	}
	if it.Free || len(j.parts) >= mostParts() {
		if p := try(j.storesOnMount(dir)); p != nil {
			return p
		}
	}
	for _, base := range j.placer.CandidateFolders(dir) {
		if p := try(store.WritableIn(j.caller, base)); p != nil {
			return p
		}
		if errors.Is(*cause, unix.ENOSPC) {
			break // the other folders of this file system are as full
		}
	}
	return try(store.Fallbacks(j.caller))
}

// storesOnMount returns the stores on dir's mount that the operation uses anyway.
func (j *Journal) storesOnMount(dir string) []string {
	stores := slices.Clone(j.guarded())
	for _, p := range j.parts {
		stores = append(stores, p.store)
	}
	return slices.DeleteFunc(stores, func(path string) bool {
		base, _ := fsys.Split(path)
		return store.IsFallback(j.caller, path) || !j.placer.Folders.Stat(base).SameMount(j.placer.Folders.Stat(dir))
	})
}

// mostParts is how many parts fit in half of the process's descriptors, at five each.
func mostParts() int {
	limit := unix.Rlimit{Cur: 256}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, 1<<20)) / 10
}

// open returns the operation's part in a store, which it makes if need be. It
// returns neither a part nor an error for a store that has failed before.
func (j *Journal) open(path string) (*part, error) {
	if j.failed[path] {
		return nil, nil
	}
	if i := slices.IndexFunc(j.parts, func(p *part) bool { return p.store == path }); i >= 0 {
		return j.parts[i], nil
	}
	p := &part{caller: j.caller, store: path, uid: j.caller.ActingUID(), name: j.header.ID}
	err := j.create(p)
	// Another command may remove the empty store between two of our steps.
	for tries := 0; errors.Is(err, unix.ENOENT) && tries < 5; tries++ {
		err = j.create(p)
	}
	if err != nil {
		j.fail(path, err)
		return nil, err
	}
	if len(j.parts) > 0 {
		j.link(j.parts[0], p)
	}
	j.parts = append(j.parts, p)
	store.AddToIndex(j.caller, path)
	return p, nil
}

// link makes two parts name each other. A part that is not named is still found by its id.
func (j *Journal) link(first, p *part) {
	_ = first.write(encode(note{Peer: first.relative(j.placer.Folders, p.store)}))
	_ = p.write(encode(note{Peer: p.relative(j.placer.Folders, first.store)}))
}

func (j *Journal) create(p *part) error {
	if err := makeBase(p); err != nil {
		return err
	}
	err := p.create()
	var st fsys.Stat
	if err == nil {
		st, err = fsys.Fstat(p.dir)
	}
	if err == nil {
		err = p.write(append(encode(j.header), encode(note{Origin: &origin{text.Name(p.store), identify(st).withoutAttributes()}})...))
	}
	if err != nil {
		_ = p.discard()
		p.close()
	}
	return err
}

// makeBase makes the state folder, or a rule's trash folder, if that is what holds the store.
func makeBase(p *part) error {
	if state, _ := p.caller.StatePath(); state == p.base() {
		_, err := p.caller.MakeStateDir()
		return err
	}
	return makeLikeParent(p.caller.ActingUID(), p.base())
}

// Close ends the operation, and returns the stores that hold some of it.
func (j *Journal) Close() (stores []string) {
	// Without these last lines undo looks at the disk, and restores the same files.
	changed, counts, protects := map[*part][]*Item{}, map[*part]int{}, map[*part]bool{}
	written := &Operation{Header: j.header}
	for _, it := range j.items {
		// An NFS server may have made a rename whose answer was an error.
		mayBeHeld := it.Holds() && it.part != nil
		tookEffect := it.taken || (mayBeHeld && written.isHeld(it))
		it.Settled = !tookEffect
		if it.Settled || it.KeptInPlace || it.Kind == Copied {
			changed[it.part] = append(changed[it.part], it)
		}
		counts[it.part]++
		protects[it.part] = protects[it.part] || !it.Free || it.To != ""
	}
	used := slices.DeleteFunc(slices.Clone(j.parts), func(p *part) bool { return p.steps == 0 })
	// One part names all the others, and they name it.
	var hub *part
	if len(used) > 0 {
		hub = used[max(0, slices.IndexFunc(used, func(p *part) bool { return protects[p] }))]
	}
	endings := map[*part]*note{}
	name := func(in, other *part) {
		if ending := endings[in]; protects[other] {
			ending.Others = append(ending.Others, text.Name(other.store))
		} else {
			ending.FreeOthers = append(ending.FreeOthers, text.Name(other.store))
		}
	}
	for _, p := range used {
		endings[p] = &note{Event: eventFinished, Items: counts[p]}
	}
	for _, p := range used {
		if p == hub {
			continue
		}
		name(hub, p)
		name(p, hub)
		if hub != j.parts[0] {
			j.link(hub, p)
		}
	}
	for _, p := range j.parts {
		if p.steps == 0 {
			_ = p.discard()
		} else {
			if len(changed[p]) > 0 {
				_ = p.writeItems(j.placer.Folders, changed[p]...)
			}
			_ = p.write(encode(*endings[p]))
			stores = append(stores, p.store)
		}
		p.close()
	}
	return stores
}

// indexMoves notes where the stores that items take along are going. No rule may point
// there, and a folder above them must still not be deleted for good. It comes before the
// rename, so that a kill cannot skip it; a link to a store that never arrives does no harm.
func (j *Journal) indexMoves(items []*Item) {
	known := sync.OnceValue(func() map[string]string { return store.ReadIndex(j.caller) })
	follow := func(from, to string) {
		for _, path := range slices.AppendSeq(store.In(j.caller, from), maps.Values(known())) {
			if fsys.Within(path, from) {
				store.AddToIndex(j.caller, mounts.Rebase(path, from, to))
			}
		}
	}
	for _, it := range items {
		if it.To != "" && it.Was.IsDir() {
			follow(string(it.Path), string(it.To))
		}
		if it.Kind == Exchanged {
			follow(string(it.To), string(it.Path))
		}
	}
}

// Put renames the entry name of dirFD, which it describes, into the trash, or failing that to a hidden name in its own folder.
func (j *Journal) Put(it *Item, dirFD int, name string) error {
	if it.Kind == Removed && !it.Was.IsDir() {
		// Otherwise a third file could take the name while an mv is about to replace this one.
		defer it.part.lockStore(unix.LOCK_SH)()
	}
	err := j.transfer(it, func() error { return fsys.Rename(dirFD, name, it.part.files, strconv.Itoa(it.N)) })
	if err != nil {
		// A rename within one folder needs no room, no second mount and no right to the entry itself.
		err = fsys.Rename(dirFD, name, dirFD, keptName(j.header.ID, it))
		it.KeptInPlace = err == nil
	}
	if err == nil {
		j.Done(it)
		return nil
	}
	switch errno, _ := errors.AsType[unix.Errno](err); errno {
	case unix.ENOENT, unix.EACCES, unix.EPERM, unix.EROFS, unix.EBUSY:
		return err // as unlink would have failed
	}
	return fmt.Errorf("%w: %s", ErrUnreachable, text.Cause(err))
}

// transfer runs a rename or a link into the item's part. A quota on a tree, such as an XFS project or a
// filer's qtree, fails those that leave it as another mount would. The item then goes to a store inside.
func (j *Journal) transfer(it *Item, do func() error) error {
	err := do()
	if !errors.Is(err, unix.EXDEV) {
		return err
	}
	dir, _ := fsys.Split(string(it.Path))
	beside := it.part
	tree := j.placer.TreeBeside(beside.store, dir)
	if tree == "" {
		return err
	}
	j.walledOff[tree], it.part = true, nil
	clear(j.byDir)
	if j.Declare(it) != nil {
		it.part = beside
		return err
	}
	abandoned := *it
	abandoned.Settled = true
	_ = beside.write(beside.encodeItems(j.placer.Folders, &abandoned)) // the disk says the same
	return do()
}

// LockName keeps other commands that use the item's store from replacing or removing a file
// until done is called. What one of them put there after Preserve would be lost.
func (j *Journal) LockName(it *Item) (done func()) { return it.part.lockStore(unix.LOCK_EX) }

func (p *part) lockStore(how int) (unlock func()) {
	if p.storeLock == nil {
		fd, err := store.Open(p.store)
		if err != nil {
			return func() {}
		}
		p.storeLock = os.NewFile(uintptr(fd), p.store)
	}
	// A colleague who holds the lock for ever must not stop all work.
	if !p.lockIsStuck && !awaitLock(p.storeLock, how) {
		p.lockIsStuck = true
	}
	return func() { _ = unix.Flock(int(p.storeLock.Fd()), unix.LOCK_UN) }
}

// Preserve makes sure that the file at path survives being replaced. If it can, it
// gives the file a second name in the trash, and the file stays. Otherwise it takes it away.
func (j *Journal) Preserve(it *Item, path string) (stays bool, err error) {
	err = inFolder(path, func(dirFD int, name string) error {
		link := func() error { return unix.Linkat(dirFD, name, it.part.files, strconv.Itoa(it.N), 0) }
		if stays = j.transfer(it, link) == nil; !stays {
			return j.Put(it, dirFD, name)
		}
		j.Done(it)
		return nil
	})
	return stays, err
}

// Release reverses Preserve if the name is free or still the file's. Otherwise the file stays restorable.
func (j *Journal) Release(it *Item, path string) {
	err := inFolder(path, func(dirFD int, name string) error {
		fd, held, err := locate(j.header.ID, it, dirFD)
		if err != nil {
			return err
		}
		return renameBack(fd, held, dirFD, name)
	})
	if err == nil {
		it.KeptInPlace, it.taken = false, false
		it.part.steps--
	}
}

func inFolder(path string, do func(dirFD int, name string) error) error {
	dir, name := fsys.Split(path)
	fd, err := fsys.OpenPath(dir)
	if err != nil {
		return err
	}
	defer fsys.Close(fd)
	return do(fd, name)
}

// Done notes that a step has been taken. Put and Preserve do so themselves.
func (j *Journal) Done(it *Item) {
	it.taken = true
	it.part.steps++
}

// HasStoreIn reports whether one of the operation's stores lies beneath dir.
func (j *Journal) HasStoreIn(dir string) bool {
	return slices.ContainsFunc(j.parts, func(p *part) bool { return fsys.Within(p.store, dir) })
}

// NoteCopy notes the outcome of a move across file systems, and reports whether anything got there.
func (j *Journal) NoteCopy(it *Item) bool {
	st, err := fsys.Lstat(string(it.To))
	if err == nil && isAbsent(string(it.Path)) {
		it.Copy = identify(st)
	}
	if !fsys.IsMissing(err) {
		j.Done(it)
	}
	return it.taken
}
