package trash

import (
	"github.com/rmguard/rmguard/internal/text"
)

// A Holdback keeps a run of undos from reversing a command while a later one on the same paths still stands.
// The earlier one would find the wrong files there, or make folders that are in the later one's way.
type Holdback struct {
	// blocked holds the paths that are not yet as they were, and above the folders above those.
	blocked, above map[string]bool
}

func (h *Holdback) block(path text.Name) {
	if h.blocked == nil {
		h.blocked, h.above = map[string]bool{}, map[string]bool{}
	}
	if path == "" {
		return
	}
	h.blocked[string(path)] = true
	for dir := string(path); dir != "/" && !h.above[dir]; dir = parentOf(dir) {
		h.above[dir] = true
	}
}

func (h *Holdback) isBlocked(path text.Name) bool {
	for dir := string(path); dir != "" && dir != "/"; dir = parentOf(dir) {
		if h.blocked[dir] {
			return true
		}
	}
	return h.above[string(path)]
}

// Note takes in the conflicts that an undo has met.
func (h *Holdback) Note(op *Operation, conflicts []Conflict) {
	failed := map[text.Name]bool{}
	for _, c := range conflicts {
		if failed[c.Path] = true; !c.isFinal {
			h.block(c.Path)
		}
	}
	for _, it := range op.all {
		if failed[it.Path] && h.blocked[string(it.Path)] {
			h.block(it.To)
		}
	}
}

// Conflicts returns one for each step of op, if any of them has to wait.
func (h *Holdback) Conflicts(op *Operation) (conflicts []Conflict) {
	waits := false
	for _, it := range op.all {
		isLeft := it.To != "" || it.wasListed() || it.KeptInPlace
		if isLeft && !it.Settled && len(h.blocked) > 0 {
			conflicts = append(conflicts, Conflict{Path: it.Path, Reason: "its command waits for the undo of a later one"})
			waits = waits || h.isBlocked(it.Path) || h.isBlocked(it.To)
		}
	}
	if !waits {
		return nil
	}
	return conflicts
}

// WithoutRoomMakers leaves out the moves that have only freed a name for an earlier operation's file. Undoing one
// would put a newer file back in that file's way. ops come oldest first, as do the results.
func WithoutRoomMakers(ops []*Operation) (rest, roomMakers []*Operation) {
	// Each holds, by path, the position of the last operation that took something from it or moved something to it.
	vacated, filled := map[string]int{}, map[string]int{}
	lastAbove := func(positions map[string]int, path text.Name) (last int) {
		for dir := string(path); dir != "/"; dir = parentOf(dir) {
			last = max(last, positions[dir])
		}
		return last
	}
	for i, op := range ops {
		if op.hasOnlyMoves() {
			path := op.Items[0].Path
			if older := lastAbove(vacated, path); older > lastAbove(filled, path) && op.makesRoomFor(ops[older-1]) {
				roomMakers = append(roomMakers, op)
				continue
			}
		}
		rest = append(rest, op)
		for _, it := range op.Items {
			vacated[string(it.Path)] = i + 1
		}
		for _, it := range op.all {
			filled[string(it.To)] = i + 1
		}
	}
	return rest, roomMakers
}
