package browser

import "strings"

// A filter matches the names that hold what was typed. A star stands for anything, and a slash
// makes it match paths. It ignores case, and also spaces, since the space bar marks.
type filter struct {
	pieces []string
	onPath bool
}

func newFilter(typed string) filter {
	return filter{strings.Split(normalize(typed), "*"), strings.Contains(typed, "/")}
}

func normalize(s string) string { return strings.ReplaceAll(strings.ToLower(s), " ", "") }

func (f filter) matches(s string) bool {
	rest := normalize(s)
	for _, piece := range f.pieces {
		var found bool
		if _, rest, found = strings.Cut(rest, piece); !found {
			return false
		}
	}
	return true
}

// search appends to found the matches among nodes and inside them. Paths are matched from dir on.
func (f filter) search(found, nodes []*node, dir string) []*node {
	for _, n := range nodes {
		subject := n.name()
		if f.onPath {
			subject = relativeName(n, dir)
		}
		if f.matches(subject) {
			found = append(found, n)
			if f.onPath {
				continue // all that is in it would match too
			}
		}
		found = f.search(found, n.children, dir)
	}
	return found
}
