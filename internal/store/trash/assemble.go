package trash

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// assemble reads parts that share an id, and the parts that they name. It returns the operation,
// if an original part is among them, and then each store's copy as an operation of its own.
// With thorough it asks the log about every part that is not where it was made.
func (s *Search) assemble(found []*part, thorough bool) (ops []*Operation, problems []error) {
	parts, problems := s.readAll(found)
	defer closeAll(parts)
	originals, copies := s.separateCopies(parts, thorough)
	if len(originals) > 0 {
		ops = append(ops, s.join(originals))
	}
	for len(copies) > 0 {
		var together []*part
		first := copies[0]
		copies = slices.DeleteFunc(copies, func(c copiedPart) bool {
			if c.store == first.store {
				together = append(together, c.part)
			}
			return c.store == first.store
		})
		op := s.join(together)
		op.Copy, op.Redundant = true, first.redundant
		ops = append(ops, op)
	}
	return slices.DeleteFunc(ops, func(op *Operation) bool {
		isClosed := op.IsColleagues() && op.leadsToClosedFolder()
		if isClosed {
			s.noteClosed(op.UID)
		}
		return isClosed
	}), problems
}

// readAll opens and reads the parts, and those in the stores that they name.
func (s *Search) readAll(found []*part) (parts []*part, problems []error) {
	seenPlaces, seenFolders, searched := map[string]bool{}, map[[2]uint64]bool{}, map[string]bool{}
	queue := slices.Clone(found)
	for i := 0; i < len(queue); i++ {
		p, key := queue[i].unopened(), s.Mounts().Key(queue[i].store)+"/"+queue[i].binName()
		p.isCopy = false
		if seenPlaces[key] {
			continue
		}
		seenPlaces[key] = true
		exists, err := p.read(false)
		st, _ := fsys.Fstat(p.dir)
		if !exists || seenFolders[[2]uint64{st.Dev, st.Ino}] {
			// A store that is only named counts as missing if it cannot be read.
			p.close()
			if err != nil && i < len(found) {
				problems = append(problems, fmt.Errorf("%s: %s", text.Quote(p.path()), text.Cause(err)))
			}
			continue
		}
		seenFolders[[2]uint64{st.Dev, st.Ino}], parts = true, append(parts, p)
		for _, path := range slices.Concat([]string{p.store}, p.namedStores(), p.renamedFreeStores()) {
			isAlone := path == p.store && p.content.ending != nil && p.content.ending.Parts == 0
			if _, name := fsys.Split(path); reserved.IsStore(name) && !isAlone && !searched[path] {
				searched[path], queue = true, append(queue, s.partsOf(path, p)...)
			}
		}
	}
	return parts, problems
}

// makerUID is whose command the part is from, by the name of its folder.
func (p *part) makerUID() uint32 {
	uid, _ := strconv.ParseUint(p.ownerName(), 10, 32)
	return uint32(uid)
}

// namedStores returns where the record says that this part and the others are.
func (p *part) namedStores() (stores []string) {
	names := slices.Clone(p.content.peers)
	if p.content.origin != nil {
		names = append(names, string(p.content.origin.Store))
	}
	if ending := p.content.ending; ending != nil {
		names = slices.Concat(names, text.Strings(ending.Others), text.Strings(ending.FreeOthers))
	}
	for _, name := range names {
		stores = append(stores, p.absolute(name))
	}
	return stores
}

// renamedFreeStores guesses where the stores of unprotected files are whose folders
// have been renamed. No rule leads to them, and no log tells of the move.
func (p *part) renamedFreeStores() (stores []string) {
	if p.content.ending == nil {
		return nil
	}
	const mostGuesses = 1000
	for _, path := range text.Strings(p.content.ending.FreeOthers) {
		base, name := fsys.Split(path)
		if !isAbsent(base) {
			continue
		}
		parent, _ := fsys.Split(base)
		siblings, _ := fsys.NamesAt(unix.AT_FDCWD, parent)
		for _, sibling := range siblings[:min(len(siblings), mostGuesses-len(stores))] {
			stores = append(stores, fsys.Join(fsys.Join(parent, sibling), name))
		}
	}
	return stores
}

// join makes one operation of parts that are open.
func (s *Search) join(parts []*part) *Operation {
	op := &Operation{search: s, parts: parts, replaced: map[text.Name][]Identity{}}
	id := parts[0].id
	for _, p := range parts {
		if op.Version == 0 {
			op.Header = p.content.Header
		}
		op.Purging, op.undoing = op.Purging || p.purging, op.undoing || p.content.undoing
		op.all = append(op.all, p.content.items...)
	}
	switch touched := parts[0].content.touched; {
	case op.Version != 0:
	case len(op.all)+op.lostSteps() == 0:
		// Left by a command that was killed before its first step, or one that is at it now.
		op.Time, op.Expires = touched, touched.Add(time.Hour)
	default:
		op.Header = Header{Version: headerVersion, Time: cmp.Or(idTime(id), touched), Argv: []text.Name{}}
	}
	op.ID, op.UID = id, parts[0].uid
	op.PutBack = parts[0].content.origin != nil && !parts[0].hasOriginalInodes()
	op.shareGroups()
	slices.SortStableFunc(op.all, byNumber)
	// With the owner's rights, a squashed root sees what they would.
	_ = parts[0].asOwnerIfSquashed(func() error {
		for _, p := range parts {
			s.relocate(p)
			op.followTrees(p)
		}
		for _, it := range op.all {
			if it.Kind == Overwritten {
				op.replaced[it.Path] = append(op.replaced[it.Path], it.Was)
			}
		}
		op.Items = slices.DeleteFunc(slices.Clone(op.all), func(it *Item) bool { return it.Settled || (!it.wasListed() && !op.isPending(it)) })
		op.findMissing()
		return nil
	})
	return op
}

// findMissing notes the parts that the records name and that are not among op's.
func (op *Operation) findMissing() {
	var present []string
	for _, p := range op.parts {
		if p.isCopy || p.content.closed || op.Purging {
			return
		}
		if p.content.origin != nil {
			present = append(present, string(p.content.origin.Store))
		}
		present = append(present, p.store)
	}
	lacking := func(list []string, named []text.Name) []string {
		for _, path := range text.Strings(named) {
			if !slices.Contains(present, path) && !slices.Contains(list, path) {
				list = append(list, path)
			}
		}
		return list
	}
	for _, p := range op.parts {
		if ending := p.content.ending; p.content.listsItems() {
			op.Missing = lacking(op.Missing, ending.Others)
			for _, path := range lacking(nil, ending.FreeOthers) {
				if named := []text.Name{text.Name(path)}; op.search.hasNoPartIn(path, p) {
					op.MissingFree = lacking(op.MissingFree, named)
				} else {
					op.Missing = lacking(op.Missing, named)
				}
			}
		} else if away := p.missingPeers(present); len(away) > op.unnamedParts(p) {
			op.Missing = lacking(op.Missing, away)
		}
	}
	op.findMissingBins()
}

// findMissingBins notes the parts that no record names: those in the same store, and for a colleague all.
func (op *Operation) findMissingBins() {
	for _, p := range op.parts {
		ending := p.content.ending
		switch {
		case ending == nil || ending.Parts <= len(op.parts):
		case op.IsColleagues():
			op.Withheld = true
		case len(op.Missing)+len(op.MissingFree) == 0:
			op.Missing = []string{p.store}
		}
	}
}

// hasNoPartIn reports whether another store, from which no part of p's operation has been read, has none.
func (s *Search) hasNoPartIn(path string, p *part) bool {
	if p.binName() == "" {
		return isAbsent(path + "/" + p.ownerName() + "/" + p.id)
	}
	return len(s.partsOf(path, p)) == 0 && !slices.Contains(s.unreadStores, path)
}

// missingPeers serves a record that does not list its other parts. A peer may have
// been removed because it stayed empty, so only one whose folder is gone counts.
func (p *part) missingPeers(present []string) (away []text.Name) {
	for _, peer := range p.content.peers {
		path := p.absolute(peer)
		if dir, _ := fsys.Split(path); !slices.Contains(present, path) && !fsys.Exists(dir) && !slices.Contains(away, text.Name(path)) {
			away = append(away, text.Name(path))
		}
	}
	return away
}

// unnamedParts counts the parts that were found elsewhere than where p says.
func (op *Operation) unnamedParts(p *part) (n int) {
	named := p.namedStores()
	for _, other := range op.parts {
		if other != p && !slices.Contains(named, other.store) {
			n++
		}
	}
	return n
}

// locked reads op again, and leaves its parts open and locked for the caller to close.
func (op *Operation) locked() (*Operation, error) {
	fresh, err := op.relock()
	running := slices.ContainsFunc(op.parts, func(p *part) bool { return p.content.ending == nil })
	if err != nil || !running || op.Copy {
		return fresh, err
	}
	// The command may have added parts while it was waited for.
	fresh.close()
	op.search.owners = nil
	if ops, _ := op.search.assemble(fresh.parts, false); len(ops) > 0 && !ops[0].Copy {
		return ops[0].relock()
	}
	return nil, ErrNotFound
}

func (op *Operation) relock() (*Operation, error) {
	var parts []*part
	// Every command takes the locks in the same order.
	for _, known := range slices.SortedFunc(slices.Values(op.parts), func(a, b *part) int { return cmp.Compare(a.identityKey(), b.identityKey()) }) {
		p := known.unopened()
		found, err := p.read(true)
		if found {
			parts = append(parts, p)
			continue
		}
		p.close()
		if err != nil {
			closeAll(parts)
			return nil, fmt.Errorf("%s: %s", text.Quote(p.path()), text.Cause(err))
		}
	}
	if len(parts) == 0 {
		return nil, ErrNotFound
	}
	fresh := op.search.join(parts)
	fresh.Copy, fresh.Redundant = op.Copy, op.Redundant
	return fresh, nil
}
