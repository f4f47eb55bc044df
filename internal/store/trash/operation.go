package trash

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// Operation is one command's part of the trash.
type Operation struct {
	Header
	// Items are the steps that have not been undone, in the order taken.
	Items []*Item
	// Purging is set when a purge has begun, after which nothing is restored.
	Purging bool
	// Copy is set for what came along when a store was copied or snapshotted.
	Copy bool
	// Redundant is set for a Copy whose original is in reach, or has been undone or purged.
	Redundant bool
	// PutBack is set if the operation's folders are not the ones that were made for it, as after a restore from a backup.
	PutBack bool
	// Missing lists the stores that hold more of the operation and are out of reach.
	// MissingFree lists instead those that held only unprotected files and are gone.
	Missing, MissingFree []string
	// Withheld is set if more of a colleague's operation is closed to the caller.
	Withheld bool
	// Trees lists where the trees are now that its stores lie beside.
	Trees []string

	search *Search
	parts  []*part
	all    []*Item
	// replaced holds, by path, the files that the operation overwrote.
	replaced map[text.Name][]Identity
	undoing  bool
}

// IsDamaged reports whether some of the operation's record cannot be read.
func (op *Operation) IsDamaged() bool {
	lostHeader := op.Version != 0 && op.Expires.IsZero()
	return op.lostSteps() > 0 || lostHeader ||
		slices.ContainsFunc(op.Items, func(it *Item) bool { return errors.Is(it.pathError, errDamagedItem) })
}

// lostSteps counts the steps of which nothing is known, not even from a file in the trash.
func (op *Operation) lostSteps() (n int) {
	for _, p := range op.parts {
		n += p.content.lost
	}
	return n
}

// IsIndependentCopy reports whether the operation is Redundant, and for certain no other view of the original.
func (op *Operation) IsIndependentCopy() bool { return op.Redundant && op.parts[0].hasNewInodes }

// ReadOnly reports whether some of the operation lies where it cannot be changed.
func (op *Operation) ReadOnly() bool {
	return slices.ContainsFunc(op.parts, func(p *part) bool { return p.readOnly })
}

// InSnapshot reports whether the operation is read-only, and not where it was made.
func (op *Operation) InSnapshot() bool {
	return !slices.ContainsFunc(op.parts, func(p *part) bool { return !p.readOnly || op.search.isAtOrigin(p) })
}

// Totals returns how much the remaining items hold.
func (op *Operation) Totals() (files, bytes int64) {
	for _, it := range op.Items {
		files, bytes = files+it.Files, bytes+it.Bytes
	}
	return files, bytes
}

// MovedTotals returns how much of that was only moved, and takes up no room in the trash.
func (op *Operation) MovedTotals() (files, bytes int64) {
	for _, it := range op.Items {
		if !it.Holds() {
			files, bytes = files+it.Files, bytes+it.Bytes
		}
	}
	return files, bytes
}

// IsDue reports whether a purge would drop the operation without asking. One whose date is lost never is.
func (op *Operation) IsDue(now time.Time) bool {
	return op.Purging || (!op.Expires.IsZero() && !now.Before(op.Expires))
}

// Stores returns the stores that hold the operation.
func (op *Operation) Stores() (stores []string) {
	for _, p := range op.parts {
		if !slices.Contains(stores, p.store) {
			stores = append(stores, p.store)
		}
	}
	return stores
}

// OnePathPerFolder returns a path from each folder that the operation took or moved something from.
func (op *Operation) OnePathPerFolder() (paths []string) {
	seen := map[string]bool{}
	for _, it := range op.all {
		if dir, _ := fsys.Split(string(it.Path)); !seen[dir] {
			seen[dir], paths = true, append(paths, string(it.Path))
		}
	}
	return paths
}

// Touches reports whether the operation concerns path, something in it, or a folder that held it, or is kept there.
func (op *Operation) Touches(path string) bool {
	keptThere := slices.ContainsFunc(op.parts, func(p *part) bool { return p.liesIn(path) })
	if op.Copy && !keptThere {
		// The paths in a copy of a rule's trash folder lead to the original tree.
		return fsys.Within(path, op.parts[0].base()) && op.concerns(path)
	}
	return keptThere || op.concerns(path)
}

func (op *Operation) concerns(path string) bool {
	return slices.ContainsFunc(op.all, func(it *Item) bool {
		return overlap(string(it.Path), path) || (it.To != "" && overlap(string(it.To), path))
	})
}

// tookFrom reports whether the operation took or moved something from path or beneath it, or holds a folder that has it.
func (op *Operation) tookFrom(path string) bool {
	return slices.ContainsFunc(op.Items, func(it *Item) bool {
		return fsys.Within(string(it.Path), path) || (it.Holds() && op.contains(it, path))
	})
}

// HoldsTrashAbove reports whether the operation holds a folder above path that has taken a store along.
func (op *Operation) HoldsTrashAbove(path string) bool {
	stores := store.PathsIn(op.search.Caller, store.WithAncestors([]string{path}))
	return slices.ContainsFunc(op.Items, func(it *Item) bool {
		return it.Holds() && slices.ContainsFunc(stores, func(path string) bool { return op.contains(it, path) })
	})
}

func overlap(a, b string) bool { return fsys.Within(a, b) || fsys.Within(b, a) }

// Holds reports whether the item's files are in the trash, rather than moved or only described.
func (it *Item) Holds() bool { return it.Kind == Removed || it.Kind == Overwritten }

// Location returns where an item's files are now.
func (op *Operation) Location(it *Item) string {
	if !it.Holds() {
		return string(it.To)
	}
	path := it.part.heldPath(it.N)
	if _, err := fsys.Lstat(path); errors.Is(err, unix.ENOENT) || (err != nil && it.KeptInPlace) {
		return op.keptPath(it)
	}
	return path
}

// locationOf returns where the file is now that was at path, which is the item's or lies in it.
func (op *Operation) locationOf(it *Item, path string) string {
	return op.Location(it) + path[len(it.Path):]
}

// contains reports whether the item is, or has in it, a file that was at path.
func (op *Operation) contains(it *Item, path string) bool {
	return fsys.Within(path, string(it.Path)) && fsys.Exists(op.locationOf(it, path))
}

// keptPath returns where an item is if it stayed in its own folder.
func (op *Operation) keptPath(it *Item) string {
	dir, _ := fsys.Split(string(it.Path))
	return fsys.Join(cmp.Or(it.hiddenIn, dir), keptName(op.ID, it))
}

// isPending reports whether an item may need undoing. What cannot be seen may.
func (op *Operation) isPending(it *Item) bool {
	switch {
	case it.Settled:
		return false
	case it.Holds():
		// A hidden file that is missing may have gone elsewhere with its folder.
		hiddenProtected := it.KeptInPlace && !it.Free && !it.takenBack
		return op.isHeld(it) || (hiddenProtected && !it.Was.isAt(string(it.Path)))
	case it.Kind == Folder:
		return isAbsent(string(it.Path)) && !it.takenBack
	case it.Kind == Copied:
		return (!isAbsent(string(it.To)) && !op.isReplaced(string(it.To))) || isAbsent(string(it.Path))
	}
	st, err := it.statDestination()
	if err != nil && !fsys.IsMissing(err) {
		return true
	}
	stillThere := err == nil && it.movedTo(st)
	lost := it.Kind == Moved && !it.takenBack && isAbsent(string(it.Path))
	return stillThere || lost
}

// isHeld reports whether the item's file is in the trash or hidden in its folder, or cannot be seen.
func (op *Operation) isHeld(it *Item) bool {
	_, err := fsys.LstatAt(it.part.files, it.part.heldName(it.N))
	return (it.part.files >= 0 && !errors.Is(err, unix.ENOENT)) || !isAbsent(op.keptPath(it))
}

// vanished returns the items that another program has taken out of the trash. That can be told only from
// a record that settles each item which is gone for a good reason, and only until an undo begins.
func (op *Operation) vanished() (items []*Item) {
	if op.undoing || op.Purging {
		return nil
	}
	for _, it := range op.all {
		shouldBeHeld := it.part.content.listsItems() && it.Holds() && !it.Settled
		mayBeGone := shouldBeHeld && !it.takenBack && !it.wasListed()
		if mayBeGone && !op.isPending(it) && !it.Was.isAt(string(it.Path)) {
			items = append(items, it)
		}
	}
	return items
}

// isReplaced reports whether path holds the file that the operation replaced there, rather than a copy.
func (op *Operation) isReplaced(path string) bool {
	return slices.ContainsFunc(op.replaced[text.Name(path)], func(was Identity) bool { return was.isAt(path) })
}

func isAbsent(path string) bool {
	_, err := fsys.Lstat(path)
	return fsys.IsMissing(err)
}

// movedTo reports whether st, which is at To, is the file that was moved there.
func (it *Item) movedTo(st fsys.Stat) bool {
	if it.Was.matches(st) {
		return true
	}
	// A twin of the file is not taken for it while its old name is in use.
	return it.Was.resembles(st) && isAbsent(string(it.Path))
}

func (op *Operation) close() { closeAll(op.parts) }

func closeAll(parts []*part) {
	for _, p := range parts {
		p.close()
	}
}

// IsClosed reports whether an undo, a purge or a colleague has ended the operation, so that only its record is left.
func (op *Operation) IsClosed() bool {
	ended := op.Version == 0 || slices.ContainsFunc(op.parts, func(p *part) bool { return p.content.closed })
	return len(op.Items) == 0 && (ended || op.isTakenBack())
}

// discard removes the operation's parts, which must hold no files. A colleague's stay until they are due.
func (op *Operation) discard() error {
	if op.IsColleagues() {
		return nil
	}
	failures := op.clearLeftovers(context.Background(), new(atomic.Int64))
	// The next loop may be cut short by a crash, and the parts that stay must not miss the others.
	_ = op.parts[0].asOwner(func() error {
		for _, p := range op.parts {
			if len(op.parts) > 1 {
				_ = p.layout.amend(p, encode(note{Event: eventClosed}), false)
			}
		}
		return nil
	})
	for _, p := range op.parts {
		if err := p.retryAsOwner(func() error { return p.layout.discard(p) }); err != nil {
			failures = errors.Join(failures, &removeError{p.path(), err})
		}
		store.DropFromIndex(p.caller, p.store)
	}
	return failures
}
