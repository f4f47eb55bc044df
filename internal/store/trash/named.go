package trash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// PathTest returns the test that a search pattern stands for. Plain text matches a part of the name, in any
// case, and a glob all of it. With a slash they match the path instead: a glob its end, or all of it if absolute.
func (s *Search) PathTest(pattern string) (func(path string) bool, error) {
	pattern = cmp.Or(strings.TrimRight(pattern, "/"), pattern)
	root, wild := "/", pattern
	if start, _, _ := strings.Cut(pattern, "/"); start != pattern && (start == "." || start == "..") {
		dir, err := s.Absolute(".")
		if err == nil {
			dir, err = store.Physical(s.Caller, dir)
		}
		if err != nil {
			return nil, err
		}
		// The folder's own name is no pattern.
		for pattern = filepath.Clean(pattern); pattern == ".." || strings.HasPrefix(pattern, "../"); {
			dir, pattern = parentOf(dir), filepath.Clean("."+pattern[len(".."):])
		}
		root, wild, pattern = dir, pattern, filepath.Join(dir, pattern)
	}
	fold := func(s string) string { return strings.ToLower(shellword.Runes(s, false)) }
	part, matches := fold(pattern), func(string) bool { return false }
	wholePath := strings.Contains(pattern, "/")
	switch {
	case !hasWildcards(wild):
	case !wholePath:
		matches = matcherOf(pattern)
	default:
		if !filepath.IsAbs(pattern) {
			wild = "**/" + wild
		}
		g := newGlob(root, wild)
		matches = func(path string) bool { return g.match(path).itself }
	}
	return func(path string) bool {
		if !wholePath {
			_, path = fsys.Split(path)
		}
		return matches(path) || strings.Contains(fold(path), part)
	}, nil
}

// sortedRun is how many matches Matching holds back to put them in order.
const sortedRun = 10_000

// Matching yields what is in the trash under a path that passes the test, inside removed folders too, with the
// folders counted. The newest operation comes first. Within one the order is by path, in runs that bound the memory.
func (s *Search) Matching(ctx context.Context, test func(path string) bool) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		// A walk calls from goroutines of its own, from which yield must not be.
		runs := make(chan []Entry)
		go func() {
			defer close(runs)
			for op := range s.NewestFirst(ctx) {
				if ctx.Err() != nil {
					return
				}
				if !op.Redundant {
					s.sendMatches(ctx, op, test, runs)
				}
			}
		}()
		for run := range runs {
			slices.SortStableFunc(run, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
			for _, e := range run {
				if ctx.Err() == nil && !yield(e.counted(ctx)) {
					stop()
				}
			}
		}
	}
}

func (s *Search) sendMatches(ctx context.Context, op *Operation, test func(path string) bool, runs chan<- []Entry) {
	var run []Entry
	visit := func(e Entry) bool {
		if test(e.Path) {
			run = append(run, e)
		}
		if len(run) == sortedRun {
			runs <- run
			run = nil
		}
		return true
	}
	for _, e := range slices.Backward(op.Entries()) {
		visit(e)
		if err := e.Walk(ctx, visit); err != nil && ctx.Err() == nil {
			s.noteUnread(e, err)
		}
	}
	runs <- run
}

var errUnsearched = errors.New("cannot search all")

// noteUnread adds to Problems that a removed folder could not be searched in full.
func (s *Search) noteUnread(e Entry, cause error) {
	s.Problems = append(s.Problems, fmt.Errorf("%w of %s in %s: %s", errUnsearched, text.Quote(e.Path), e.Op.ID, text.Cause(cause)))
}

// counted fills in the size of a folder that lies inside an item.
func (e Entry) counted(ctx context.Context) Entry {
	if !e.IsDir() || e.Path == string(e.Item.Path) {
		return e
	}
	if st, err := fsys.Lstat(e.Location()); err == nil {
		size := effect.Count(ctx, e.Location(), st)
		e.Files, e.Bytes = size.Files, size.Bytes
	}
	return e
}
