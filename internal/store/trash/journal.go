package trash

import (
	"errors"
	"fmt"
	"maps"
	"slices"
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
	// storeLocks holds the stores that a step has locked, open.
	storeLocks map[string]*storeLock

	mounts func() mounts.Table
	// namedFolders returns those that the command line names.
	namedFolders func() []string
	plan         *effect.Plan
	folders      folderCache
	guarded      func() []string // the stores for the expected protected files
}

// A source is what decides an item's part.
type source struct {
	dir, to string
	free    bool
}

// Begin starts an operation. Nothing is written until Declare.
func Begin(c *account.Caller, h Header) *Journal {
	h.Version = headerVersion
	return &Journal{
		caller: c, header: h, failed: map[string]bool{}, walledOff: map[string]bool{},
		storeLocks: map[string]*storeLock{}, mounts: sync.OnceValue(mounts.Load),
		namedFolders: sync.OnceValue(func() []string {
			return store.FoldersNamedBy(string(h.Cwd), text.Strings(h.Argv[min(1, len(h.Argv)):]))
		}),
	}
}

// Expect says which effects the next steps carry out, and so under which rules they are kept.
func (j *Journal) Expect(p *effect.Plan) {
	j.placer, j.byDir = store.NewPlacer(j.caller, p), map[source]*part{}
	j.plan, j.folders = p, folderCache{j.placer.Folders, map[string]fsys.ACL{}, j.caller.ActingUID()}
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
			groups[it.part] = append(groups[it.part], it)
		}
		items = nil
		for p, group := range groups {
			if err := j.record(p, group); err != nil {
				cause = err
				j.giveUp(p, err)
				for _, it := range group {
					it.part, items = nil, append(items, it)
				}
			}
		}
	}
	return nil
}

// record writes items to their part, after the header if they are its first.
func (j *Journal) record(p *part, items []*Item) error {
	// A lone rename is either done or not, whenever an undo or a purge looks. On NFS a lock would double its cost.
	isLone := len(j.plan.Effects) == 1 && len(j.items) == 1 && slices.Contains([]Kind{Removed, Moved}, items[0].Kind)
	if !isLone && !p.isLocked {
		p.isLocked = p.lockOperation() == nil
	}
	var lines []byte
	isFirst, shown := !p.isStarted, j.header
	if isFirst {
		shown = j.headerFor(p)
		lines, p.isStarted = encode(shown), true
	}
	lines = slices.Concat(lines, encode(p.folderNotes(j.placer, j.folders, items)...), p.encodeItems(j.placer.Folders, items...))
	if err := p.write(lines, true); err != nil {
		return err
	}
	if shown.Cwd != j.header.Cwd || len(shown.Argv) != len(j.header.Argv) {
		p.writePrivately(note{Header: &j.header})
	}
	// The rename of a lone removal shows by itself whether the bin is still there.
	shownByStep := isLone && items[0].Holds()
	if isFirst && !shownByStep && p.hasLostBin() {
		return unix.ENOENT
	}
	return nil
}

// headerFor returns as much of the header as the part's audience may see.
func (j *Journal) headerFor(p *part) Header {
	seen := map[string]bool{}
	canList := func(dir string) bool {
		if _, known := seen[dir]; !known {
			seen[dir] = p.audience.includesOnly(j.folders.gatesTo(dir, p.store))
		}
		return seen[dir]
	}
	isVisible := func(path string) bool { return path == "" || fsys.Within(p.store, path) || canList(parentOf(path)) }
	h := j.header
	touchesHidden := slices.ContainsFunc(j.plan.Effects, func(e effect.Effect) bool { return !isVisible(e.Path) || !isVisible(e.To) })
	if touchesHidden || slices.ContainsFunc(j.namedFolders(), func(dir string) bool { return !canList(dir) }) {
		h.Argv = h.Argv[:min(len(h.Argv), 1)]
	}
	if !isVisible(string(h.Cwd)) {
		h.Cwd = ""
	}
	return h
}

// maxTries is how often a command starts again in a store when others remove its empty folders between two of its steps.
const maxTries = 6

// giveUp stops using a part that could not be written. If only its bin is gone, the store can take another.
func (j *Journal) giveUp(p *part, err error) {
	p.isAbandoned = true
	abandoned := 0
	for _, other := range j.parts {
		if other.isAbandoned {
			abandoned++
		}
	}
	if !fsys.IsGone(err) || abandoned >= maxTries {
		j.fail(p.store, err)
	}
}

func (j *Journal) canUse(p *part) bool { return !p.isAbandoned && !j.failed[p.store] }

// fail notes that a store cannot be written.
func (j *Journal) fail(path string, err error) {
	j.failed[path] = true
	j.outOfRoom = j.outOfRoom || isOutOfRoom(err)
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
	from := source{free: it.Free}
	from.dir, _ = fsys.Split(string(it.Path))
	if it.To != "" {
		from.to, _ = fsys.Split(string(it.To))
	}
	if p := j.byDir[from]; p != nil && j.canUse(p) {
		return p
	}
	dir := from.dir
	try := func(stores []string) *part {
		for _, path := range stores {
			if len(j.walledOff) > 0 && j.walledOff[j.placer.TreeBeside(path, dir)] {
				continue
			}
			p, err := j.open(path, from)
			if p != nil {
				j.byDir[from] = p
				return p
			} else if err != nil {
				*cause = err
			}
		}
		return nil
	}
	if it.To != "" && len(j.placer.HitsFor(dir)) == 0 {
		// A free file that moves leaves nothing behind, so its record goes with the others.
		if i := slices.IndexFunc(j.parts, j.canUse); i >= 0 {
			if p := try([]string{j.parts[i].store}); p != nil {
				return p
			}
		}
		dir = from.to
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

// open returns the operation's part in a store for the entries of a folder, which it makes if
// need be. It returns neither a part nor an error for a store that has failed before.
func (j *Journal) open(path string, from source) (*part, error) {
	if j.failed[path] {
		return nil, nil
	}
	people := privateAudience()
	if !store.IsFallback(j.caller, path) {
		people = j.folders.audienceOf(from.dir, from.to, path)
	}
	find := func() int {
		return slices.IndexFunc(j.parts, func(p *part) bool { return p.store == path && j.canUse(p) && p.audience.key == people.key })
	}
	i := find()
	if i < 0 && len(j.parts) >= mostParts() {
		people = privateAudience()
		i = find()
	}
	if i >= 0 {
		return j.parts[i], nil
	}
	p, err := j.create(path, people, from)
	for tries := 1; fsys.IsGone(err) && tries < maxTries; tries++ {
		fsys.Refresh(path) // an NFS client remembers the folders that another has removed
		p, err = j.create(path, people, from)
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
	if first.store != p.store {
		first.writePrivately(note{Peer: first.relative(j.placer.Folders, p.store)})
		p.writePrivately(note{Peer: p.relative(j.placer.Folders, first.store)})
	}
}

func (j *Journal) create(path string, people audience, from source) (*part, error) {
	p := (&part{caller: j.caller, store: path, uid: j.caller.ActingUID(), id: j.header.ID}).unopened()
	p.draft = &draft{audience: people, noted: map[string]bool{}}
	if err := p.joinBin(j.header.Expires.Sub(j.header.Time), func() []uint32 { return j.groupsByNeed(from.dir) }); err != nil {
		p.withdraw()
		return nil, err
	}
	return p, nil
}

// groupsByNeed returns the caller's groups, first those of the folders on the way to dir.
func (j *Journal) groupsByNeed(dir string) []uint32 {
	var needed, others []uint32
	way := store.WithAncestors([]string{dir})
	for _, gid := range slices.Compact(slices.Sorted(slices.Values(append([]uint32{j.caller.EGID}, j.caller.Groups...)))) {
		if slices.ContainsFunc(way, func(path string) bool { return j.placer.Folders.Stat(path).GID == gid }) {
			needed = append(needed, gid)
		} else {
			others = append(others, gid)
		}
	}
	return append(needed, others...)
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
