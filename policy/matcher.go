package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A rulePattern is one spelling of a rule's path: as written, or with links resolved.
type rulePattern struct {
	rule    *Rule
	pattern pattern
	// leadsTo is set when pattern is only a link on the way to the matches of another pattern.
	leadsTo *pattern
}

// A cursor is the progress of one pattern along a path. It either still seeks a match, with rest
// left to match, or has found one at depth root.
type cursor struct {
	*rulePattern
	rest                pattern
	root                int
	scratch, disposable bool
}

func (c cursor) found() bool { return len(c.rest) == 0 }

// A matcher takes all patterns down a path together. It keeps the steps of the last path, so a
// sibling costs one step, and nothing at all once no pattern is left.
type matcher struct {
	names   []name
	cursors [][]cursor // cursors[i] holds those alive after i names
}

func newMatcher(patterns []rulePattern) *matcher {
	start := make([]cursor, 0, len(patterns))
	for i := range patterns {
		start = addCursors(start, &patterns[i], patterns[i].pattern, 0)
	}
	return &matcher{cursors: [][]cursor{start}}
}

// addCursors adds the cursors that stand for r with rest left at the given depth.
func addCursors(to []cursor, r *rulePattern, rest pattern, depth int) []cursor {
	if len(rest) == 0 {
		return append(to, cursor{rulePattern: r, root: depth})
	}
	for i := len(to) - 1; i >= 0 && to[i].rulePattern == r; i-- {
		if len(to[i].rest) == len(rest) {
			return to
		}
	}
	to = append(to, cursor{rulePattern: r, rest: rest})
	if rest[0].deep {
		return addCursors(to, r, rest[1:], depth)
	}
	return to
}

// match returns the cursors alive at the end of names. They are valid until the next call.
func (m *matcher) match(names []name) []cursor {
	depth := 0
	for depth < min(len(names), len(m.names)) && names[depth] == m.names[depth] {
		depth++
	}
	m.names = m.names[:depth]
	for ; depth < len(names) && len(m.cursors[depth]) > 0; depth++ {
		if depth+1 == len(m.cursors) {
			m.cursors = append(m.cursors, nil)
		}
		m.names = append(m.names, names[depth])
		m.cursors[depth+1] = stepCursors(m.cursors[depth+1][:0], m.cursors[depth], m.names)
	}
	return m.cursors[depth]
}

// stepCursors moves each cursor over the last of names.
func stepCursors(to, from []cursor, names []name) []cursor {
	for _, c := range from {
		switch {
		case c.found():
			if c.rule.Scope == Tree && c.leadsTo == nil {
				c.scratch = c.scratch || c.rule.isScratch(names[c.root:])
				c.disposable = c.disposable || c.rule.isDisposable(names[c.root:])
				to = append(to, c)
			}
		case c.rest[0].deep:
			to = addCursors(to, c.rulePattern, c.rest, len(names))
		case c.rest[0].mayMatch(names[len(names)-1]):
			to = addCursors(to, c.rulePattern, c.rest[1:], len(names))
		}
	}
	return to
}

// isScratch reports whether a scratch pattern matches exactly these names beneath a match.
func (r *Rule) isScratch(names []name) bool {
	return slices.ContainsFunc(r.scratch, func(p pattern) bool { return p.covers(names) })
}

// isDisposable is isScratch for the disposable patterns.
func (r *Rule) isDisposable(names []name) bool {
	return slices.ContainsFunc(r.disposable, func(p pattern) bool { return p.covers(names) })
}

// hit returns the claim of a cursor that has found its match at or above names.
func (c cursor) hit(names []name) Hit {
	h := Hit{Rule: c.rule, Root: joinNames(names[:c.root]), Relation: Inside, Disposable: c.disposable}
	if c.root == len(names) {
		h.Relation = Itself
	}
	return h
}

func joinNames(names []name) string {
	if len(names) == 0 {
		return "/"
	}
	var b strings.Builder
	for _, n := range names {
		b.WriteByte('/')
		b.WriteString(n.text)
	}
	return b.String()
}

// mergeHit adds h to hits, keeping one hit a rule: the first of those that lose the most.
func mergeHit(hits []Hit, h Hit) []Hit {
	weight := [...]int{Inside: 0, Ancestor: 1, Sweep: 2, Itself: 3}
	i := indexOfRule(hits, h.Rule)
	if i < 0 {
		return append(hits, h)
	}
	if weight[h.Relation] > weight[hits[i].Relation] || hits[i].Disposable && !h.Disposable {
		hits[i] = h
	}
	return hits
}

func indexOfRule(hits []Hit, r *Rule) int {
	return slices.IndexFunc(hits, func(h Hit) bool { return h.Rule == r })
}

// Hits returns, one for each rule, what removing an absolute path would hit. It goes by name
// alone: ".." is taken literally, and a folder is an Ancestor if a match could lie beneath it.
func (p *Policy) Hits(path string) []Hit {
	return p.hitsByName(path, literalName, false)
}

// SweepHits is [Policy.Hits] for all the visible entries of dir at once.
func (p *Policy) SweepHits(dir string) []Hit {
	return p.hitsByName(dir, literalName, true)
}

// GlobHits is [Policy.Hits] for whatever an absolute shell glob could match. Braces must be
// expanded already, and a backslash escapes. Only what is scratch for certain is left out.
func (p *Policy) GlobHits(shellGlob string) []Hit {
	dir, last := fsys.Split(path.Clean(shellGlob))
	if last != "" && strings.Trim(last, "*") == "" {
		return p.hitsByName(dir, shellName, true)
	}
	return p.hitsByName(shellGlob, shellName, false)
}

func literalName(text string) name { return name{text: text} }

// shellName reads one component of a shell glob. A shell takes a malformed one literally.
func shellName(text string) name {
	s, err := parseSegment(text)
	if err != nil {
		return name{text: text}
	}
	return name{text: s.text, wild: s.wild}
}

func (p *Policy) hitsByName(written string, read func(string) name, sweep bool) []Hit {
	if !path.IsAbs(written) {
		return nil
	}
	var names []name
	for _, s := range literalPattern(path.Clean(written)) {
		names = append(names, read(s.text))
	}
	m := &matcher{cursors: [][]cursor{p.start()}}
	var hits []Hit
	if sweep {
		all := shellName("*")
		for _, c := range m.match(names) {
			if c.found() && c.root == len(names) && !c.rule.isScratch([]name{all}) {
				hits = mergeHit(hits, Hit{Rule: c.rule, Root: c.pathOf(names), Relation: Sweep})
			}
		}
		names = append(names, all)
	}
	cursors := m.match(names)
	for _, c := range cursors {
		inside := func(o cursor) bool { return o.found() && o.rulePattern == c.rulePattern }
		switch {
		case c.found() && !c.scratch:
			h := c.hit(names)
			h.Root = c.pathOf(names[:c.root])
			hits = mergeHit(hits, h)
		case !c.found() && !slices.ContainsFunc(cursors, inside):
			// Inside a match, "**" could always match again; that alone makes no ancestor.
			hits = mergeHit(hits, Hit{Rule: c.rule, Root: fsys.Join(c.pathOf(names), c.rest.String()), Relation: Ancestor})
		}
	}
	return hits
}

// pathOf writes names as a path, with the pattern's own name wherever that says more than a wildcard.
func (r *rulePattern) pathOf(names []name) string {
	names = slices.Clone(names)
	for i := 0; i < min(len(names), len(r.pattern)) && !r.pattern[i].deep; i++ {
		if r.pattern[i].literal() {
			names[i].text = r.pattern[i].text
		}
	}
	return joinNames(names)
}

// writtenPatterns returns the rules' paths as written.
func writtenPatterns(rules []*Rule) []rulePattern {
	patterns := make([]rulePattern, 0, len(rules))
	for _, r := range rules {
		for _, p := range r.paths {
			patterns = append(patterns, rulePattern{rule: r, pattern: p})
		}
	}
	return patterns
}
