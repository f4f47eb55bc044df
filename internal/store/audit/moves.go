package audit

import (
	"context"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	// maxFormerNames bounds how many other names of a path are followed.
	maxFormerNames = 256
	// maxHops bounds how many times a path is followed into yet another tree.
	maxHops = 4
)

// pathName is a name that the path in question had for a time. A zero time is no bound.
type pathName struct {
	path        string
	from, until time.Time
}

// pathHistory is the names of the paths in question, through the moves that were logged.
type pathHistory []pathName

// move is a logged rename.
type move struct {
	from, to string
	at       time.Time
}

// followMoves returns the trail of the paths, and the stores that may know of it.
func followMoves(ctx context.Context, c *account.Caller, paths, stores []string) (pathHistory, []string) {
	var start pathHistory
	for _, path := range allNames(c, paths) {
		start = append(start, pathName{path: path})
		stores = append(stores, storesAround(ctx, c, path)...)
	}
	t := start
	for range maxHops {
		stores = distinct(stores)
		known := len(stores)
		t = start.through(movesIn(stores))
		for _, a := range t[len(start):] {
			stores = append(stores, storesAround(ctx, c, a.path)...)
		}
		if len(distinct(stores)) == known {
			break
		}
	}
	return t, stores
}

// movesIn returns the moves that took place, oldest first.
func movesIn(stores []string) []move {
	var moves []move
	src := reader{needle: []byte(`"kind":"` + Move + `"`)}
	src.each(stores, func(s entry) {
		for _, t := range s.Targets {
			namesMove := t.Kind == Move && t.To != "" && !t.Inside
			if namesMove && s.Acted() {
				moves = append(moves, move{string(t.Path), string(t.To), s.Time})
				if from, to := s.localPath(t.Path), s.localPath(t.To); from != t.Path || to != t.To {
					moves = append(moves, move{string(from), string(to), s.Time})
				}
			}
		}
	})
	slices.SortStableFunc(moves, func(a, b move) int { return a.at.Compare(b.at) })
	return moves
}

// through adds where the paths went afterwards, and where they came from.
func (t pathHistory) through(moves []move) pathHistory {
	later, earlier := slices.Clone(t), slices.Clone(t)
	for _, m := range moves {
		later = later.renamed(m.from, m.to, pathName{from: m.at})
	}
	for _, m := range slices.Backward(moves) {
		earlier = earlier.renamed(m.to, m.from, pathName{until: m.at})
	}
	return append(later, earlier[len(t):]...)
}

// renamed adds the name beneath to of each name beneath from, for the time that when gives.
func (t pathHistory) renamed(from, to string, when pathName) pathHistory {
	for _, a := range t {
		if !fsys.Within(a.path, from) || len(t) >= maxFormerNames {
			continue
		}
		when.path = mounts.Rebase(a.path, from, to)
		if !slices.ContainsFunc(t, func(o pathName) bool { return o.path == when.path }) {
			t = append(t, when)
		}
	}
	return t
}

// concerns reports whether the event touched one of the names, something in it, or a folder above it.
func (t pathHistory) concerns(s entry) bool {
	for _, a := range t {
		if s.Time.Before(a.from) || (!a.until.IsZero() && s.Time.After(a.until)) {
			continue
		}
		for _, target := range s.Targets {
			if target.touches(a.path) || (Target{Kind: target.Kind, Path: s.localPath(target.Path), To: s.localPath(target.To)}).touches(a.path) {
				return true
			}
		}
	}
	return false
}

// localPath spells a path as the reader would. Since the event was logged its tree
// may have been renamed, and another host may mount it elsewhere.
func (s entry) localPath(path text.Name) text.Name {
	then, _ := fsys.Split(string(s.LoggedIn))
	now, _ := fsys.Split(s.store)
	if s.LoggedIn == "" || then == now || !fsys.Within(string(path), then) {
		return path
	}
	return text.Name(mounts.Rebase(string(path), then, now))
}

func (t Target) touches(path string) bool {
	nested := func(other text.Name) bool {
		holdsPath := t.Kind != Verify && fsys.Within(path, string(other))
		return other != "" && (holdsPath || fsys.Within(string(other), path))
	}
	return nested(t.Path) || nested(t.To)
}
