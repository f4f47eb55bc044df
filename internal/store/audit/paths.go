package audit

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// NamedStores returns the stores that rules name with "trash", which may lie outside their trees.
func NamedStores(c *account.Caller, pol *policy.Policy) []string {
	var stores []string
	for _, trash := range store.RuleTrashes(pol) {
		if dir, err := fsys.Resolve(trash); err == nil {
			stores = append(stores, storesIn(c, dir)...)
		}
	}
	return stores
}

// storesAround returns the stores above and beneath an absolute path, which need not exist.
func storesAround(ctx context.Context, c *account.Caller, path string) []string {
	stores, _ := store.Discover(ctx, path, math.MaxInt)
	for dir := path; dir != "/" && dir != "."; {
		dir, _ = fsys.Split(dir)
		stores = append(stores, storesIn(c, dir)...)
	}
	return append(stores, store.In(c, path)...)
}

// withPersonalStores adds the personal stores that lie beside the given ones.
func withPersonalStores(c *account.Caller, stores []string) []string {
	all := slices.Clone(stores)
	for _, path := range stores {
		if dir, name := fsys.Split(path); name == reserved.Store {
			all = append(all, storesIn(c, dir)...)
		}
	}
	return all
}

// storesIn is store.In with other people's personal stores, where dir can be listed.
func storesIn(c *account.Caller, dir string) []string {
	stores := store.In(c, dir)
	fd, err := fsys.OpenDir(dir)
	if err != nil {
		return stores
	}
	defer fsys.Close(fd)
	names, _ := fsys.Names(fd)
	for _, name := range names {
		if reserved.IsStore(name) {
			stores = append(stores, fsys.Join(dir, name))
		}
	}
	return stores
}

// allNames returns every absolute name of the typed paths, through links and bind mounts.
func allNames(c *account.Caller, typed []string) []string {
	table := mounts.Load()
	var names []string
	for _, path := range typed {
		for _, name := range spellings(c, path) {
			names = append(names, name)
			for _, alias := range table.Aliases(name) {
				if fsys.Within(name, alias.Here) {
					alias.There = mounts.Rebase(name, alias.Here, alias.There)
				}
				names = append(names, alias.There)
			}
		}
	}
	return distinct(names)
}

// spellings returns the absolute paths that a typed one may stand for: where it
// leads, and each way that it reads on the road there. Any part may be missing,
// and a link may lead to something that was removed.
func spellings(c *account.Caller, typed string) []string {
	at := "/"
	if !filepath.IsAbs(typed) {
		var err error
		if at, err = fsys.Resolve("."); err != nil {
			// The shell still knows the name of a working directory that is gone.
			return spellings(c, "/"+fsys.Join(c.Getenv("PWD"), typed))
		}
	}
	var found []string
	links := 0
	// Past the limit a link counts as a plain name, so this cannot fail.
	end, _ := fsys.FollowLinks(at, typed, func(path, rest string) (string, error) {
		target, err := os.Readlink(path)
		if err != nil || links == fsys.MaxLinks {
			return "", nil
		}
		links++
		if !slices.Contains(strings.Split(rest, "/"), "..") {
			found = append(found, filepath.Join(path, rest))
		}
		return target, nil
	})
	return distinct(append(found, end))
}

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

// followMoves returns the history of the paths, and the stores that may know of it.
func followMoves(ctx context.Context, c *account.Caller, paths, stores []string) (pathHistory, []string) {
	var start pathHistory
	for _, path := range allNames(c, paths) {
		start = append(start, pathName{path: path})
		stores = append(stores, storesAround(ctx, c, path)...)
	}
	history := start
	for range maxHops {
		stores = distinct(stores)
		known := len(stores)
		history = start.throughMovesIn(stores)
		for _, a := range history[len(start):] {
			stores = append(stores, storesAround(ctx, c, a.path)...)
		}
		if len(distinct(stores)) == known {
			break
		}
	}
	return history, stores
}

// moves returns the moves that the event carried out, as logged and as the reader would spell them.
func (s *entry) moves() (moves []move) {
	for _, t := range s.Targets {
		namesMove := t.Kind == Move && t.To != "" && !t.Inside
		if namesMove && s.Acted() {
			moves = append(moves, move{string(t.Path), string(t.To), s.Time})
			if from, to := s.localPath(t.Path), s.localPath(t.To); from != t.Path || to != t.To {
				moves = append(moves, move{string(from), string(to), s.Time})
			}
		}
	}
	return moves
}

// throughMovesIn adds where the paths went afterwards, and where they came from.
func (h pathHistory) throughMovesIn(stores []string) pathHistory {
	r := newReader(false)
	defer r.close()
	// The needle is short, which makes it quicker to look for.
	mayMove := containing(`"` + Move + `"`)
	var spans spanIndex
	left, arrived := never, never
	r.scanAll(r.list(stores, time.Time{}), mayMove, func(f *source, s *entry) {
		for _, m := range s.moves() {
			spans.add(f, s)
			if h.hasNameWithin(m.from) {
				left = left.with(instant(m.at))
			}
			if h.hasNameWithin(m.to) {
				arrived = arrived.with(instant(m.at))
			}
		}
	})
	each := func(o order, during period, visit func(move)) {
		needed := slices.DeleteFunc(slices.Clone(spans), func(s span) bool { return !s.overlaps(during) })
		for group := range r.merge(needed, o, mayMove) {
			var moves []move
			for _, s := range group {
				moves = append(moves, s.moves()...)
			}
			if o == newestFirst {
				slices.Reverse(moves)
			}
			for _, m := range moves {
				visit(m)
			}
		}
	}
	later, earlier := slices.Clone(h), slices.Clone(h)
	each(oldestFirst, period{left.first, math.MaxInt64}, func(m move) { later = later.renamed(m.from, m.to, pathName{from: m.at}) })
	each(newestFirst, period{math.MinInt64, arrived.last}, func(m move) { earlier = earlier.renamed(m.to, m.from, pathName{until: m.at}) })
	return append(later, earlier[len(h):]...)
}

func (h pathHistory) hasNameWithin(dir string) bool {
	return slices.ContainsFunc(h, func(a pathName) bool { return fsys.Within(a.path, dir) })
}

// renamed adds the name beneath to of each name beneath from, for the time that when gives.
func (h pathHistory) renamed(from, to string, when pathName) pathHistory {
	for _, a := range h {
		if !fsys.Within(a.path, from) || len(h) >= maxFormerNames {
			continue
		}
		when.path = mounts.Rebase(a.path, from, to)
		if !slices.ContainsFunc(h, func(o pathName) bool { return o.path == when.path }) {
			h = append(h, when)
		}
	}
	return h
}

// concerns reports whether the event touched one of the names, something in it, or a folder above it.
func (h pathHistory) concerns(s *entry) bool {
	return h.concernsIf(s, func(a pathName) bool { return a.heldAt(s.Time) })
}

// concernsIf is concerns for the names that count.
func (h pathHistory) concernsIf(s *entry, counts func(pathName) bool) bool {
	for _, target := range s.Targets {
		local := target
		local.Path, local.To = s.localPath(target.Path), s.localPath(target.To)
		for _, a := range h {
			touched := target.touches(a.path) || (local != target && local.touches(a.path))
			if touched && counts(a) {
				return true
			}
		}
	}
	return false
}

func (a pathName) heldAt(t time.Time) bool {
	return !t.Before(a.from) && (a.until.IsZero() || !t.After(a.until))
}

func (t Target) touches(path string) bool {
	nested := func(other text.Name) bool {
		holdsPath := t.Kind != Verify && fsys.Within(path, string(other))
		return other != "" && (holdsPath || fsys.Within(string(other), path))
	}
	return nested(t.Path) || nested(t.To)
}
