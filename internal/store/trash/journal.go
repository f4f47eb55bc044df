package trash

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// ErrUnreachable wraps a failure that is the trash's, where the real command would have succeeded.
var ErrUnreachable = errors.New("no trash can take it")

// A Journal writes one operation. Each step is declared with Declare before it is taken.
type Journal struct {
	header Header
	placer placer
	parts  []*part
	byDir  map[source]*part
	failed map[string]bool // stores that could not be written
	items  []*Item

	guarded func() []string // the stores for the plan's protected files
}

// A source is what decides an item's part.
type source struct {
	dir  string
	free bool
}

// Begin starts the operation for p. Nothing is written until Declare.
func Begin(h Header, p *plan.Plan) *Journal {
	h.Version = formatVersion
	j := &Journal{header: h, failed: map[string]bool{}}
	j.Replan(p)
	return j
}

// Replan makes p the plan of the steps that follow.
func (j *Journal) Replan(p *plan.Plan) {
	j.placer, j.byDir = newPlacer(p), map[source]*part{}
	j.guarded = sync.OnceValue(func() []string { return j.placer.stores(p) })
}

// NewItem describes a step on the file at the physical path.
func (j *Journal) NewItem(kind Kind, path string, st fsys.Stat) *Item {
	dir, _ := fsys.Split(path)
	it := NewItem(kind, path, st)
	it.Parent, it.Free = identify(j.placer.folders.stat(dir)), j.placer.isFree(path)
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
	indexMoves(items)
	for cause := error(unix.EACCES); len(items) > 0; {
		groups := map[*part][]*Item{}
		for _, it := range items {
			if it.part == nil {
				if it.part = j.partFor(it, &cause); it.part == nil {
					return fmt.Errorf("%w: %s", ErrUnreachable, text.Cause(cause))
				}
			}
			it.part.proveGroups(j.placer.folders, it)
			groups[it.part] = append(groups[it.part], it)
		}
		items = nil
		for p, group := range groups {
			lines := append(encode(p.folderNotes(j.placer.folders, group)...), p.encodeItems(j.placer.folders, group...)...)
			if err := p.writeDurably(lines); err != nil {
				cause, j.failed[p.store] = err, true
				for _, it := range group {
					it.part, items = nil, append(items, it)
				}
			}
		}
	}
	return nil
}

// partFor returns the open part that records it, or nil and a cause.
func (j *Journal) partFor(it *Item, cause *error) *part {
	dir, _ := fsys.Split(string(it.Path))
	if it.To != "" && len(j.placer.hitsFor(dir)) == 0 {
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
	for _, base := range j.placer.candidateFolders(dir) {
		if p := try(writableStoresIn(base)); p != nil {
			return p
		}
		if errors.Is(*cause, unix.ENOSPC) {
			break // the other folders of this file system are as full
		}
	}
	return try(fallbackStores())
}

// storesOnMount returns the stores on dir's mount that the operation uses anyway.
func (j *Journal) storesOnMount(dir string) []string {
	stores := slices.Clone(j.guarded())
	for _, p := range j.parts {
		stores = append(stores, p.store)
	}
	return slices.DeleteFunc(stores, func(path string) bool {
		base, _ := fsys.Split(path)
		return IsFallback(path) || !j.placer.folders.stat(base).SameMount(j.placer.folders.stat(dir))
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
	p := &part{store: path, uid: uint32(os.Geteuid()), name: j.header.ID}
	err := j.create(p)
	// Another command may remove the empty store between two of our steps.
	for tries := 0; errors.Is(err, unix.ENOENT) && tries < 5; tries++ {
		err = j.create(p)
	}
	if err != nil {
		j.failed[path] = true
		return nil, err
	}
	if len(j.parts) > 0 {
		j.link(j.parts[0], p)
	}
	j.parts = append(j.parts, p)
	addToIndex(path)
	return p, nil
}

// link makes two parts name each other. A part that is not named is still found by its id.
func (j *Journal) link(first, p *part) {
	_ = first.write(encode(note{Peer: first.relative(j.placer.folders, p.store)}))
	_ = p.write(encode(note{Peer: p.relative(j.placer.folders, first.store)}))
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
	if state, _ := account.Self().StatePath(); state == p.base() {
		_, err := account.Self().MakeStateDir()
		return err
	}
	return makeLikeParent(p.base())
}

// Close ends the operation, and returns the stores that hold some of it.
func (j *Journal) Close() (stores []string) {
	// Without these last lines undo looks at the disk, and restores the same files.
	changed, counts, protects := map[*part][]*Item{}, map[*part]int{}, map[*part]bool{}
	written := &Operation{Header: j.header}
	for _, it := range j.items {
		// An NFS server may have made a rename whose answer was an error.
		if it.Settled = !it.taken && (!it.Holds() || it.part == nil || !written.isHeld(it)); it.Settled || it.Kept || it.Kind == Copied {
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
				_ = p.writeItems(j.placer.folders, changed[p]...)
			}
			_ = p.write(encode(*endings[p]))
			stores = append(stores, p.store)
		}
		p.close()
	}
	return stores
}
