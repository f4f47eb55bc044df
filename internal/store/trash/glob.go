package trash

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

// A Glob matches paths by their spelling, so also those that no longer exist. A wildcard
// matches a leading dot, and "**" stands for any number of folders.
type Glob struct {
	// Root is the physical folder in which the pattern starts.
	Root string
	// names has a test for each name of the pattern, and nil for "**".
	names []shellword.Pattern
}

func hasWildcards(s string) bool {
	for range shellword.Wildcards(s) {
		return true
	}
	return false
}

func newGlob(root, pattern string) *Glob {
	g := &Glob{Root: root}
	for name := range strings.SplitSeq(pattern, "/") {
		switch name {
		case "", ".":
		case "**":
			g.names = append(g.names, nil)
		default:
			g.names = append(g.names, matcherOf(name))
		}
	}
	return g
}

// matcherOf also accepts the pattern's own text, since a name may hold brackets.
func matcherOf(pattern string) shellword.Pattern {
	matches := shellword.CompilePattern(pattern, 0, false)
	return func(name string) bool { return name == pattern || (matches != nil && matches(name)) }
}

// A match says how a path stands to a glob.
type match struct {
	itself bool // the path matches
	above  bool // a folder above it does
	inside bool // something in it might
}

func (g *Glob) match(path string) (m match) {
	if !fsys.Within(path, g.Root) {
		return match{inside: fsys.Within(g.Root, path)}
	}
	end := len(g.names)
	reached := g.reach(nil, 0)
	for name := range strings.FieldsFuncSeq(path[len(g.Root):], func(r rune) bool { return r == '/' }) {
		m.above = m.above || slices.Contains(reached, end)
		var next []int
		for _, i := range reached {
			switch {
			case i == end:
			case g.names[i] == nil:
				next = g.reach(next, i)
			case g.names[i](name):
				next = g.reach(next, i+1)
			}
		}
		reached = next
	}
	m.itself = slices.Contains(reached, end)
	m.inside = slices.ContainsFunc(reached, func(i int) bool { return i < end })
	return m
}

// reach adds a position in the pattern, and those that "**" lets one skip to.
func (g *Glob) reach(positions []int, i int) []int {
	if slices.Contains(positions, i) {
		return positions
	}
	if i < len(g.names) && g.names[i] == nil {
		positions = g.reach(positions, i+1)
	}
	return append(positions, i)
}

// Concerns reports whether path matches, lies in a folder that does, or may hold a match.
func (g *Glob) Concerns(path string) bool { return g.match(path) != match{} }

// Expand returns the outermost matches, in order, that a copy of dir has. They are spelt as in dir itself.
func (g *Glob) Expand(ctx context.Context, dir, copyOfDir string) (paths []string) {
	var mu sync.Mutex
	visit := func(pathInCopy string) (enter bool) {
		path := mounts.Rebase(pathInCopy, copyOfDir, dir)
		m := g.match(path)
		if m.itself {
			mu.Lock()
			defer mu.Unlock()
			paths = append(paths, path)
		}
		return m.inside && !m.itself
	}
	_ = walk.Walk(ctx, []string{copyOfDir}, walk.Visitor[struct{}]{
		NamesOnly: true,
		Avoid: func(_ *walk.Dir[struct{}], name string) bool {
			return reserved.IsName(name) || reserved.IsSnapshots(name)
		},
		Enter: func(d *walk.Dir[struct{}]) bool { return visit(d.Path()) },
		Entries: func(d *walk.Dir[struct{}], files []walk.Entry) {
			for _, f := range files {
				if !reserved.IsName(f.Name) {
					visit(fsys.Join(d.Path(), f.Name))
				}
			}
		},
	})
	slices.Sort(paths)
	return paths
}
