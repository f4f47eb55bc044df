package trash

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

// A copiedPart came along when a store was copied or snapshotted.
type copiedPart struct {
	*part
	redundant bool
}

// separateCopies tells the original parts of one operation from their copies. The parts are open.
func (s *Search) separateCopies(parts []*part, thorough bool) (originals []*part, copies []copiedPart) {
	if len(parts) > 1 {
		parts = slices.Clone(parts)
		slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(s.originalityScore(b), s.originalityScore(a)) })
	}
	taken := map[string]bool{}
	for _, p := range parts {
		ended := !taken[p.identityKey()] && s.hasEnded(p, thorough)
		// One operation is done with one person's rights.
		stranger := len(originals) > 0 && p.uid != originals[0].uid
		if p.isCopy = taken[p.identityKey()] || ended || stranger || s.isCertainlyCopy(p); p.isCopy {
			p.hasNewInodes = !p.hasOriginalInodes()
			copies = append(copies, copiedPart{p, taken[p.identityKey()] || ended})
		} else {
			taken[p.identityKey()], originals = true, append(originals, p)
		}
	}
	return originals, copies
}

// identityKey is the same for a part and its copies, and differs between the parts of an operation.
func (p *part) identityKey() string {
	switch {
	case p.content.origin != nil:
		return string(p.content.origin.Store)
	case len(p.content.items) > 0:
		return strconv.Itoa(slices.MinFunc(p.content.items, byNumber).N)
	}
	return p.store
}

// originalityScore is highest for the part that is most likely the original. A copy has other
// inodes, and a snapshot has the same ones, but is elsewhere and mostly read-only.
func (s *Search) originalityScore(p *part) (score int) {
	same, atOrigin := p.hasOriginalInodes(), s.isAtOrigin(p)
	for _, sign := range []bool{same && atOrigin, same && !p.readOnly, atOrigin, same, p.leadsToOriginalFolders(), !p.readOnly} {
		if score *= 2; sign {
			score++
		}
	}
	return score
}

func (s *Search) isAtOrigin(p *part) bool {
	return p.content.origin != nil && s.mounts().Key(string(p.content.origin.Store)) == s.mounts().Key(p.store)
}

// hasOriginalInodes reports whether the part's folder is the one that was made for it.
// Of a record that does not say, its files tell.
func (p *part) hasOriginalInodes() bool {
	if p.content.origin != nil {
		st, err := fsys.Fstat(p.dir)
		return err == nil && p.content.origin.Folder.matches(st)
	}
	for _, it := range p.content.items {
		if st, err := fsys.LstatAt(p.files, strconv.Itoa(it.N)); err == nil {
			// A copy made of hard links shares its files with the original, but not its folders.
			return it.Was.matches(st) && (st.IsDir() || st.Nlink == 1 || p.leadsToOriginalFolders())
		}
	}
	return p.leadsToOriginalFolders()
}

// leadsToOriginalFolders reports whether some item's path leads to the very folder that it left.
func (p *part) leadsToOriginalFolders() bool {
	const sample = 8
	return slices.ContainsFunc(p.content.items[:min(len(p.content.items), sample)], func(it *Item) bool {
		dir, _ := fsys.Split(string(it.Path))
		return fsys.Within(dir, p.base()) && it.Parent.isAt(dir)
	})
}

// isCertainlyCopy reports whether the part is a copy even if no original can be found. A store
// that a backup has put back in its place is none, and nor is one that mv took to another disk.
func (s *Search) isCertainlyCopy(p *part) bool {
	switch {
	case s.isAtOrigin(p):
		return false
	case slices.ContainsFunc(strings.Split(p.store, "/"), reserved.IsSnapshots):
		return true
	case p.content.origin == nil || p.hasOriginalInodes():
		return false
	}
	return !slices.Contains(s.history().laterPaths(string(p.content.origin.Store), p.content.Time), p.store)
}

// hasEnded reports whether the log says that the operation is over, so that the part is left
// from a copy. Unless thorough, it spares the log where the part looks like a moved original.
func (s *Search) hasEnded(p *part, thorough bool) bool {
	if s.isAtOrigin(p) {
		return false
	}
	same := p.hasOriginalInodes()
	return (thorough || !same || p.readOnly) && s.history().hasEnded(p.id(), p.makerUID(), same)
}
