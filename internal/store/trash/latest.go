package trash

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// maxMovesSkipped is how many moves Latest looks past for an undo that they have made room for.
const maxMovesSkipped = 100

// Latest returns the caller's newest operation that has something to undo. Under sudo that is the newest
// by the same person. Moves that have only made room for an unfinished undo do not count.
func (s *Search) Latest(ctx context.Context) (*Operation, error) {
	var moves []*Operation
	for op, err := range s.ownNewestFirst(ctx) {
		switch {
		case err != nil && len(moves) == 0:
			return nil, err // an older operation would be the wrong one to undo
		case err != nil:
			return moves[0], nil
		case len(moves) == 0 && len(op.Missing) > 0:
			return s.ByID(ctx, op.ID)
		case len(moves) > 0 && op.undoing && !slices.ContainsFunc(moves, func(m *Operation) bool { return !m.makesRoomFor(op) }):
			return op, nil
		}
		moves = append(moves, op)
		if len(moves) > maxMovesSkipped || op.undoing || !op.hasOnlyMoves() {
			break
		}
	}
	switch {
	case len(moves) > 0:
		return moves[0], nil
	case !s.Deep && len(store.ReadIndex(s.Caller)) == 0:
		s.Deep = true
		return s.Latest(ctx)
	}
	return nil, ErrNotFound
}

// ownNewestFirst yields the operations that a bare undo could mean.
func (s *Search) ownNewestFirst(ctx context.Context) iter.Seq2[*Operation, error] {
	s.hasRecord = map[string]bool{}
	return func(yield func(*Operation, error) bool) {
		for parts := range s.groups(ctx, func(owner *part) bool { return owner.ownerName() == s.ownName() }) {
			ops, problems := s.assemble(parts, true)
			if len(ops) == 0 || ops[0].Copy {
				if len(problems) > 0 && !yield(nil, problems[0]) {
					return
				}
				continue
			}
			op := ops[0]
			s.hasRecord[op.ID] = op.Version != 0
			// Whoever does not know that a colleague has come first must not reverse an older command.
			isMeant := op.IsCallers() && (op.isUndoable() || op.isTakenBack())
			if isMeant && !yield(op, nil) {
				return
			}
		}
	}
}

// HasLostRecord reports whether Latest may have passed over the operation with this id because its record is damaged.
func (s *Search) HasLostRecord(id string) bool {
	readable, met := s.hasRecord[id]
	return !readable && (met || s.metDamagedBin)
}

// IsCallers reports whether the operation is the caller's own, and under sudo the same person's.
func (op *Operation) IsCallers() bool {
	s := op.search
	if s.invoker == nil {
		invoker, _ := s.Caller.InvokingUser()
		s.invoker = &invoker
	}
	return op.parts[0].ownerName() == s.ownName() && (op.Invoker == s.invoker.Name || op.Expires.IsZero())
}

func (op *Operation) isUndoable() bool {
	if op.Purging || op.Version == 0 {
		return false
	}
	return op.undoing || len(op.Items)+len(op.Missing)+op.lostSteps() > 0 || len(op.vanished()) > 0
}

func (op *Operation) hasOnlyMoves() bool {
	return len(op.Items) > 0 && !slices.ContainsFunc(op.Items, func(it *Item) bool { return it.To == "" })
}

// makesRoomFor reports whether each of op's steps has moved a file from a name that older is waiting for.
func (op *Operation) makesRoomFor(older *Operation) bool {
	waiting := map[string]*Item{}
	for _, it := range older.Items {
		waiting[string(it.Path)] = it
	}
	folders := store.WithAncestors(slices.Collect(maps.Keys(waiting)))
	return !slices.ContainsFunc(op.Items, func(move *Item) bool {
		path := string(move.Path)
		for dir := path; dir != "/"; dir, _ = fsys.Split(dir) {
			if it := waiting[dir]; it != nil {
				return !older.contains(it, path)
			}
		}
		_, needed := slices.BinarySearch(folders, path)
		return !needed || move.Was.IsDir() // a folder there was not in the way
	})
}
