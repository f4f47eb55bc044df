package trash

import (
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// Close ends the operation, and returns the stores that hold some of it.
func (j *Journal) Close() (stores []string) {
	// Without these last lines undo looks at the disk, and restores the same files.
	changed, counts, protects := map[*part][]*Item{}, map[*part]int{}, map[string]bool{}
	written := &Operation{Header: j.header}
	for _, it := range j.items {
		if it.part == nil {
			continue
		}
		// An NFS server may have made a rename whose answer was an error.
		tookEffect := it.taken || (it.Holds() && written.isHeld(it))
		if tookEffect && !it.taken {
			j.Done(it)
		}
		it.Settled = !tookEffect
		if it.Settled || it.KeptInPlace || it.Kind == Copied {
			changed[it.part] = append(changed[it.part], it)
		}
		counts[it.part]++
		protects[it.part.store] = protects[it.part.store] || !it.Free || it.To != ""
	}
	var used []*part
	for _, p := range j.parts {
		if p.steps == 0 {
			p.withdraw()
			continue
		}
		if used = append(used, p); !slices.Contains(stores, p.store) {
			stores = append(stores, p.store)
		}
	}
	for _, p := range used {
		ending := note{Event: eventFinished, Items: counts[p], Ended: time.Now().UnixMicro()}
		if len(used) > 1 {
			ending.Parts = len(used)
		}
		_ = p.write(append(p.encodeItems(j.placer.Folders, changed[p]...), encode(ending)...), len(changed[p]) > 0)
		if len(stores) > 1 {
			j.nameOtherStores(p, ending, stores, protects)
		}
		p.close()
	}
	for _, lock := range j.storeLocks {
		fsys.Close(lock.fd)
	}
	return stores
}

// nameOtherStores completes a part's last note. One store names all the others, and they name it.
func (j *Journal) nameOtherStores(p *part, ending note, stores []string, protects map[string]bool) {
	hub := stores[max(0, slices.IndexFunc(stores, func(path string) bool { return protects[path] }))]
	others := []string{hub}
	if p.store == hub {
		others = slices.DeleteFunc(slices.Clone(stores), func(path string) bool { return path == hub })
	}
	var peers []note
	for _, path := range others {
		if protects[path] {
			ending.Others = append(ending.Others, text.Name(path))
		} else {
			ending.FreeOthers = append(ending.FreeOthers, text.Name(path))
		}
		if hub != j.parts[0].store {
			peers = append(peers, note{Peer: p.relative(j.placer.Folders, path)})
		}
	}
	p.writePrivately(append(peers, ending)...)
}
