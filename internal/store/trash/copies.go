package trash

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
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
		redundant := taken[p.identityKey()] || ended
		p.isCopy = redundant || stranger || s.isCertainlyCopy(p)
		if p.isCopy {
			p.hasNewInodes = !p.hasOriginalInodes()
			copies = append(copies, copiedPart{p, redundant})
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
		return string(p.content.origin.Store) + "/" + p.binName()
	case len(p.content.items) > 0:
		return strconv.Itoa(slices.MinFunc(p.content.items, byNumber).N)
	}
	return p.store + "/" + p.binName()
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
	return p.content.origin != nil && s.Mounts().Key(string(p.content.origin.Store)) == s.Mounts().Key(store.OriginalPath(p.store))
}

// hasOriginalInodes reports whether the part's folder is the one that was made for it.
// Of a record that does not say, its files tell.
func (p *part) hasOriginalInodes() bool {
	if p.content.origin != nil {
		st, err := fsys.Fstat(p.dir)
		return err == nil && p.content.origin.Folder.matches(st)
	}
	for _, it := range p.content.items {
		if st, err := fsys.LstatAt(p.files, p.heldName(it.N)); err == nil {
			// A copy made of hard links shares its files with the original, but not its folders.
			unshared := st.IsDir() || st.Nlink == 1
			return it.Was.matches(st) && (unshared || p.leadsToOriginalFolders())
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
	case reserved.InSnapshots(p.store):
		return true
	case p.content.origin == nil || p.hasOriginalInodes():
		return false
	}
	return !slices.Contains(s.history().laterPaths(string(p.content.origin.Store), p.content.Time), store.OriginalPath(p.store))
}

// hasEnded reports whether the log says that the operation is over, so that the part is left
// from a copy. Unless thorough, it spares the log where the part looks like a moved original.
func (s *Search) hasEnded(p *part, thorough bool) bool {
	if s.isAtOrigin(p) {
		return false
	}
	same := p.hasOriginalInodes()
	looksMoved := same && !p.readOnly
	return (thorough || !looksMoved) && s.history().hasEnded(p.id, p.makerUID(), same)
}

// A history is what the log tells about operations and moves. It is read only when a store or
// a folder is not where its record says.
type history struct {
	search  *Search
	endings map[string][]audit.Event // by operation; nil until the log has been read
	moves   []audit.Event
	since   time.Time
}

func (s *Search) history() *history {
	if s.logHistory == nil {
		s.logHistory = &history{search: s}
	}
	return s.logHistory
}

// readBackTo makes the history reach back to since at least.
func (h *history) readBackTo(since time.Time) {
	if h.endings != nil {
		if !since.Before(h.since) {
			return
		}
		// Twice as far, so that a listing of ever older operations reads the log only a few times.
		since = since.Add(-max(time.Since(since), time.Minute))
	}
	h.endings, h.moves, h.since = map[string][]audit.Event{}, nil, since
	audit.Each(context.Background(), h.search.Caller, audit.Query{Stores: h.search.stores, Since: since}, func(e audit.Event) bool {
		if e.EndsOperation() {
			h.endings[e.Operation] = append(h.endings[e.Operation], e)
		} else if e.Acted() && slices.ContainsFunc(e.Targets, func(t audit.Target) bool { return t.Kind == audit.Move }) {
			h.moves = append(h.moves, e)
		}
		return true
	})
}

// hasEnded reports whether an operation's owner or root has ended it. Not every log says whether a
// restore left anything, so with surely a restore does not count, and nor does the end of a copy.
func (h *history) hasEnded(id string, owner uint32, surely bool) bool {
	h.readBackTo(audit.EarliestFor(id))
	return slices.ContainsFunc(h.endings[id], func(e audit.Event) bool {
		entitled := e.UID == owner || e.UID == 0 || e.UID == credentials.Nobody
		if surely && (e.Outcome == audit.Restored || e.Copy) {
			return false
		}
		return entitled && !e.Remains
	})
}

// laterPaths returns the paths that logged moves have given to path since a time.
func (h *history) laterPaths(path string, since time.Time) []string {
	const most = 64
	h.readBackTo(since)
	paths := []string{path}
	for _, e := range h.moves {
		for _, t := range e.Targets {
			for _, known := range paths {
				moved := t.Kind == audit.Move && !t.Inside && fsys.Within(known, string(t.Path))
				if moved && !e.Time.Before(since) && len(paths) < most {
					paths = append(paths, mounts.Rebase(known, string(t.Path), string(t.To)))
				}
			}
		}
	}
	return paths[1:]
}
