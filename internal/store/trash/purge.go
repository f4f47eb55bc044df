package trash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// A Purge is what to delete for good of one operation, or what has been.
type Purge struct {
	Op *Operation
	// Whole takes all that the operation holds, and its record.
	Whole bool
	// Pieces are the files concerned.
	Pieces []Piece
	// Named is set if the person gave the operation's id. That gives up the hidden files which an earlier purge could not find.
	Named bool
}

// A Piece is an item, or a file or a folder inside one.
type Piece struct {
	Item *Item
	// Path is where it was.
	Path         string
	Files, Bytes int64
}

// RulePath returns the path whose rules speak for the piece. Where its own is lost, that is the whole tree.
func (p Piece) RulePath() string {
	if errors.Is(p.Item.pathError, errDamagedItem) {
		return p.Item.part.base()
	}
	return p.Path
}

// Location returns where a piece is now.
func (p Purge) Location(piece Piece) string {
	return p.Op.locationOf(piece.Item, piece.Path)
}

// Size sums up the pieces.
func (p Purge) Size() (files, bytes int64) {
	for _, piece := range p.Pieces {
		files, bytes = files+piece.Files, bytes+piece.Bytes
	}
	return files, bytes
}

// PurgeAll returns the purge of the whole operation.
func (op *Operation) PurgeAll() Purge {
	p := Purge{Op: op, Whole: true}
	for _, it := range op.Items {
		if it.Holds() {
			p.Pieces = append(p.Pieces, wholePiece(it))
		}
	}
	return p
}

func wholePiece(it *Item) Piece { return Piece{it, string(it.Path), it.Files, it.Bytes} }

// PurgeOnly returns the purge of what was at the physical paths or beneath them, and
// whether there is any. A path that is a store, or a rule's trash folder, means all that it keeps.
func (op *Operation) PurgeOnly(ctx context.Context, paths []string) (Purge, bool) {
	if len(op.Items) == 0 || op.Purging {
		return op.PurgeAll(), op.Version == 0 || slices.ContainsFunc(paths, op.Touches)
	}
	named := func(path text.Name) bool {
		return path != "" && slices.ContainsFunc(paths, func(dir string) bool { return fsys.Within(string(path), dir) })
	}
	wholeParts := map[*part]bool{}
	for _, p := range op.parts {
		wholeParts[p] = op.takesWhole(p, paths)
	}
	purge := Purge{Op: op, Whole: true}
	for _, it := range op.Items {
		// The paths in a copy may lead out of it, to the original's tree.
		own := !op.Copy || fsys.Within(string(it.Path), it.part.base())
		isNamed := own && (named(it.Path) || named(it.To))
		if wholeParts[it.part] || isNamed {
			if it.Holds() {
				purge.Pieces = append(purge.Pieces, wholePiece(it))
			}
			continue
		}
		purge.Whole = false
		if it.Holds() && own {
			purge.Pieces = append(purge.Pieces, op.piecesIn(ctx, it, paths)...)
		}
	}
	return purge, purge.Whole || len(purge.Pieces) > 0
}

// takesWhole reports whether one of the paths names the part itself. A path above the
// store does so only for what need not be kept any longer.
func (op *Operation) takesWhole(p *part, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		if path == p.base() && slices.Contains(op.search.PhysicalRuleTrashes(), path) {
			return true
		}
		expendable := op.Copy || op.IsDue(time.Now())
		_, name := fsys.Split(path)
		return (expendable || reserved.IsStore(name)) && p.liesIn(path)
	})
}

// piecesIn returns those of the paths that the item holds, leaving out any beneath another.
func (op *Operation) piecesIn(ctx context.Context, it *Item, paths []string) (pieces []Piece) {
	for i, path := range paths {
		covered := slices.Index(paths, path) < i || slices.ContainsFunc(paths, func(other string) bool { return other != path && fsys.Within(path, other) })
		if covered || !fsys.Within(path, string(it.Path)) {
			continue
		}
		_ = it.part.asOwnerIfSquashed(func() error {
			fresh := *it
			fresh.part = it.part.unopened()
			defer fresh.part.close()
			if err := fresh.part.layout.open(fresh.part, false); err != nil {
				return err
			}
			held, err := op.openHeld(&fresh, path)
			if err == nil {
				size := held.count(ctx)
				pieces = append(pieces, Piece{it, path, size.Files, size.Bytes})
				held.close()
			}
			return err
		})
	}
	return pieces
}

// HasLeftovers reports whether a purge of some of the operation's files is unfinished. Any Purge of it finishes that.
func (op *Operation) HasLeftovers() bool {
	return slices.ContainsFunc(op.parts, func(p *part) bool { return len(p.content.leftovers) > 0 }) ||
		slices.ContainsFunc(op.all, func(it *Item) bool { return it.KeptInPlace && fsys.Exists(op.keptPath(it)+purgingSuffix) })
}

// Run deletes, adds each file to progress, and returns what it has deleted. It returns ErrNotFound if another
// command has ended the operation first. What it has begun on cannot be restored, and the next purge finishes it.
func (p Purge) Run(ctx context.Context, progress *atomic.Int64) (done Purge, err error) {
	op, err := p.Op.locked()
	if err != nil {
		return Purge{Op: p.Op}, err
	}
	defer op.close()
	for _, part := range op.parts {
		part.isNamed = p.Named
	}
	switch {
	case op.IsColleagues():
		return Purge{Op: op}, errNotYours
	case op.ReadOnly():
		return Purge{Op: op}, ErrReadOnly
	case op.IsClosed():
		_, err := op.purgeWhole(ctx, true, progress)
		return Purge{Op: op}, cmp.Or(err, ErrNotFound)
	case p.Whole || op.Purging:
		return op.purgeWhole(ctx, p.Named && op.Purging, progress)
	}
	done, items := Purge{Op: op}, map[int]*Item{}
	for _, it := range op.Items {
		items[it.N] = it
	}
	if err := op.clearLeftovers(ctx, progress); err != nil {
		return done, err
	}
	for _, piece := range p.Pieces {
		if piece.Item = items[piece.Item.N]; piece.Item == nil {
			continue // it has been restored meanwhile
		}
		switch found, err := op.purgePiece(ctx, piece, progress); {
		case err != nil:
			return done, err
		case found:
			done.Pieces = append(done.Pieces, piece)
		}
	}
	return done, nil
}

func (op *Operation) purgeWhole(ctx context.Context, forget bool, progress *atomic.Int64) (Purge, error) {
	done := Purge{Op: op}
	var hidden []*Item
	var stored []Piece
	_ = op.parts[0].asOwnerIfSquashed(func() error {
		for _, it := range op.all {
			if !it.Holds() {
				continue
			}
			if it.wasListed() {
				stored = append(stored, wholePiece(it))
			} else if !it.Settled && (it.KeptInPlace || op.isPending(it)) {
				hidden = append(hidden, it)
			}
		}
		return nil
	})
	for _, p := range op.parts {
		if err := p.retryAsOwner(func() error { return p.layout.markPurging(p) }); errors.Is(err, unix.ENOENT) {
			return done, ErrNotFound // on a file system without locks
		} else if err != nil {
			return done, &removeError{p.path(), err}
		}
	}
	var lost error
	for _, it := range hidden {
		piece := wholePiece(it)
		switch found, err := op.purgePiece(ctx, piece, progress); {
		case errors.Is(err, errHiddenLost):
			lost = cmp.Or(lost, err)
		case err != nil:
			return done, err
		case found:
			done.Pieces = append(done.Pieces, piece)
		}
	}
	for _, p := range op.parts {
		if err := p.layout.removeFiles(ctx, p, progress); err != nil {
			return done, err
		}
	}
	done.Pieces = append(done.Pieces, stored...)
	if lost != nil && !forget {
		return done, fmt.Errorf("%w\nMove its folder back and purge again, or give it up with: rmguard trash purge %s", lost, op.ID)
	}
	err := op.discard()
	done.Whole = err == nil
	return done, errors.Join(lost, err)
}

// purgePiece deletes one piece, and reports whether it was there.
func (op *Operation) purgePiece(ctx context.Context, piece Piece, progress *atomic.Int64) (found bool, err error) {
	it := piece.Item
	if err := op.followHidden(ctx, it); err != nil {
		return false, err
	}
	// The record says where a hidden file is, so that is deleted with its author's rights.
	err = it.part.asOwner(func() error {
		held, err := op.openHeld(it, piece.Path)
		goesWithPart := !it.KeptInPlace && piece.Path == string(it.Path)
		if errors.Is(notHeld(err), errNotHeld) || (err != nil && goesWithPart) {
			return nil
		} else if err != nil {
			return &removeError{piece.Path, err}
		}
		defer held.close()
		found = true
		if b, ok := it.part.layout.(*bin); ok && held.stat.IsDir() {
			b.flag(it.part)
		}
		// Under another name, a folder that is half deleted cannot pass for a whole one.
		dir, name := held.itemDir, held.itemName+purgingSuffix
		if !held.stat.IsDir() || fsys.Rename(held.dir, held.name, dir, name) != nil {
			dir, name = held.dir, held.name
			if err := removeAll(ctx, it.part.caller, dir, name, progress); err != nil {
				return err
			}
		} else if dir == it.part.files {
			it.part.content.leftovers = append(it.part.content.leftovers, name)
		}
		held.deduct(it, effect.Amount{Files: piece.Files, Bytes: piece.Bytes})
		return nil
	})
	if err == nil && found {
		err = op.clearLeftoversOf(ctx, it, progress)
	}
	return found, err
}

// clearLeftovers finishes the purges of pieces that were interrupted.
func (op *Operation) clearLeftovers(ctx context.Context, progress *atomic.Int64) error {
	for _, it := range op.all {
		if err := op.clearLeftoversOf(ctx, it, progress); err != nil {
			return err
		}
	}
	return nil
}

// clearLeftoversOf deletes the debris of the item, and all that lies among its part's files.
func (op *Operation) clearLeftoversOf(ctx context.Context, it *Item, progress *atomic.Int64) error {
	p := it.part
	for ; len(p.content.leftovers) > 0 && !p.purging; p.content.leftovers = p.content.leftovers[1:] {
		if err := p.remove(ctx, p.files, p.content.leftovers[:1], progress); err != nil {
			return err
		}
	}
	dir, name := fsys.Split(op.keptPath(it))
	if !it.KeptInPlace || (p.isCopy && !fsys.Within(dir, p.base())) {
		return nil
	}
	return p.asOwner(func() error {
		fd, err := fsys.OpenPhysical(dir)
		if err != nil {
			return nil // gone, or behind a link now, which a purge does not follow
		}
		defer fsys.Close(fd)
		return removeAll(ctx, p.caller, fd, name+purgingSuffix, progress)
	})
}
