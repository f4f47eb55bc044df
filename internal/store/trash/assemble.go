package trash

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// assemble reads parts that share an id, and the parts that they name. It returns the operation,
// if an original part is among them, and then each copy as an operation of its own.
// With thorough it asks the log about every part that is not where it was made.
func (s *Search) assemble(found []*part, thorough bool) (ops []*Operation, problems []error) {
	parts, problems := s.readAll(found)
	defer closeAll(parts)
	originals, copies := s.separateCopies(parts, thorough)
	if len(originals) > 0 {
		ops = append(ops, s.join(originals))
	}
	for _, c := range copies {
		op := s.join([]*part{c.part})
		op.Copy, op.Redundant = true, c.redundant
		ops = append(ops, op)
	}
	return ops, problems
}

// readAll opens and reads the parts, and those in the stores that they name.
func (s *Search) readAll(found []*part) (parts []*part, problems []error) {
	seenStores, seenFolders := map[string]bool{}, map[[2]uint64]bool{}
	queue := slices.Clone(found)
	for i := 0; i < len(queue); i++ {
		p, key := queue[i].unopened(), s.Mounts().Key(queue[i].store)
		p.isCopy = false
		if seenStores[key] {
			continue
		}
		seenStores[key] = true
		exists, err := p.readEitherName(false)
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
		for _, path := range append(p.namedStores(), p.renamedFreeStores()...) {
			if _, name := fsys.Split(path); reserved.IsStore(name) {
				queue = append(queue, &part{caller: s.Caller, store: path, uid: p.makerUID(), name: p.id()})
			}
		}
	}
	return parts, problems
}

// readEitherName is read for a part whose purge may have begun since it was listed.
func (p *part) readEitherName(lock bool) (bool, error) {
	found, err := p.read(lock)
	if found || err != nil || p.name != p.id() {
		return found, err
	}
	p.name += purgingSuffix
	return p.read(lock)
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
	id := parts[0].id()
	for _, p := range parts {
		if op.Version == 0 {
			op.Header = p.content.Header
		}
		op.Purging, op.undoing = op.Purging || p.name != id, op.undoing || p.content.undoing
		op.all = append(op.all, p.content.items...)
	}
	switch st, _ := fsys.Fstat(parts[0].dir); {
	case op.Version != 0:
	case len(op.all)+op.lostSteps() == 0:
		// Left by a command that was killed before its first step, or one that is at it now.
		op.Time, op.Expires = st.Mtime, st.Mtime.Add(time.Hour)
	default:
		made, err := time.Parse("060102-150405", idTime(id))
		if err != nil {
			made = st.Mtime
		}
		op.Header = Header{Version: formatVersion, Time: made, Argv: []text.Name{}}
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
		op.Items = slices.DeleteFunc(slices.Clone(op.all), func(it *Item) bool { return !op.isPending(it) })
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
				if named := []text.Name{text.Name(path)}; isAbsent(path + "/" + p.ownerName() + "/" + op.ID) {
					op.MissingFree = lacking(op.MissingFree, named)
				} else {
					op.Missing = lacking(op.Missing, named)
				}
			}
		} else if away := p.missingPeers(present); len(away) > op.unnamedParts(p) {
			op.Missing = lacking(op.Missing, away)
		}
	}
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
		found, err := p.readEitherName(true)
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

// idTime returns the part of an id that sorts by time.
func idTime(id string) string { return id[:max(0, strings.LastIndexByte(id, '-'))] }

var (
	errOriginLost = errors.New("its trash has been moved, and the folder that it came from cannot be found")
	errNotInACopy = errors.New("it was not copied with this trash")
)

// relocate corrects the paths that climb out of the store's folder. Such a path is right
// from where the store is if all has moved together, as on a host that mounts the share
// elsewhere. If only the store's tree has moved, it is right from where the store was.
func (s *Search) relocate(p *part) {
	if s.isAtOrigin(p) {
		return
	}
	found := map[string]string{}
	for _, it := range p.content.items {
		dir, name := fsys.Split(it.stored)
		switch {
		case it.pathError != nil:
		case p.isCopy && !fsys.Within(string(it.Path), p.base()):
			it.pathError = errNotInACopy
		case leavesBase(it.stored):
			if _, known := found[dir]; !known {
				found[dir] = p.findFolder(it)
			}
			if found[dir] == "" {
				it.pathError = errOriginLost
			} else {
				it.Path = text.Name(fsys.Join(found[dir], name))
			}
		}
		if p.isCopy && it.To != "" && !fsys.Within(string(it.To), p.base()) {
			it.pathError = errNotInACopy
		} else if leavesBase(it.storedTo) && !it.Was.isAt(string(it.To)) {
			former := p.formerPaths(it.storedTo)
			if i := slices.IndexFunc(former, it.Was.isAt); i >= 0 {
				it.To = text.Name(former[i])
			}
		}
	}
}

func leavesBase(stored string) bool { return stored == ".." || strings.HasPrefix(stored, "../") }

// findFolder returns where the folder that held the item is or belongs, or "" if that is unknown.
func (p *part) findFolder(it *Item) string {
	stored := filepath.Dir(it.stored)
	here, former := p.absolute(stored), p.formerPaths(stored)
	candidates := append([]string{here}, former...)
	if i := slices.IndexFunc(candidates, it.Parent.isAt); i >= 0 {
		return candidates[i]
	}
	// The folder is gone or has been made again, so the nearest one above it tells.
	for levels := "."; ; levels += "/.." {
		if was, known := p.content.folders[stored]; known {
			if i := slices.IndexFunc(candidates, func(path string) bool { return was.isAt(filepath.Join(path, levels)) }); i >= 0 {
				return candidates[i]
			}
		}
		if isTop(stored) {
			break
		}
		stored = filepath.Dir(stored)
	}
	if slices.Contains(former, here) || fsys.Exists(here) {
		return here
	}
	return ""
}

// formerPaths returns what a stored path may have meant when it was written. A record that does
// not say where its store was leaves a guess for each folder above the command's first operands.
func (p *part) formerPaths(stored string) (paths []string) {
	if p.content.origin != nil {
		base, _ := fsys.Split(string(p.content.origin.Store))
		return []string{filepath.Join("/", base, stored)}
	}
	const operands = 8
	cwd := filepath.Join("/", string(p.content.Cwd))
	starts := []string{cwd}
	for _, arg := range text.Strings(p.content.Argv[:min(len(p.content.Argv), operands)]) {
		if !filepath.IsAbs(arg) {
			arg = filepath.Join(cwd, arg)
		}
		starts = append(starts, filepath.Clean(arg))
	}
	for _, dir := range store.WithAncestors(starts) {
		paths = append(paths, filepath.Join(dir, filepath.Join("/", stored)))
	}
	return paths
}
