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
