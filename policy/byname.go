package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// Hits returns, one for each rule, what removing an absolute path would hit. It goes by name
// alone: ".." is taken literally, and a folder is an Ancestor if a match could lie beneath it.
func (p *Policy) Hits(path string) []Hit {
	return p.hitsByName(path, func(text string) name { return name{text: text} }, false)
}

// SweepHits is [Policy.Hits] for all the visible entries of dir at once.
func (p *Policy) SweepHits(dir string) []Hit {
	return p.hitsByName(dir, func(text string) name { return name{text: text} }, true)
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

// shellName reads one component of a shell glob. A shell takes a malformed one literally.
func shellName(text string) name {
	s, err := parseSegment(text)
	if err != nil {
		return name{text: text}
	}
	return name{text: s.text, wild: s.wild}
}

func (p *Policy) hitsByName(spelt string, read func(string) name, sweep bool) []Hit {
	if !path.IsAbs(spelt) {
		return nil
	}
	var names []name
	for _, s := range literalPattern(path.Clean(spelt)) {
		names = append(names, read(s.text))
	}
	t := &trail{cursors: [][]cursor{p.start()}}
	var hits []Hit
	if sweep {
		all := shellName("*")
		for _, c := range t.walk(names) {
			if c.found() && c.root == len(names) && !c.route.rule.frees([]name{all}) {
				hits = merge(hits, Hit{Rule: c.route.rule, Root: c.route.spell(names), Relation: Sweep})
			}
		}
		names = append(names, all)
	}
	cursors := t.walk(names)
	for _, c := range cursors {
		rule := c.route.rule
		inside := func(o cursor) bool { return o.found() && o.route == c.route }
		switch {
		case c.found() && !c.scratch:
			h := c.hit(names)
			h.Root = c.route.spell(names[:c.root])
			hits = merge(hits, h)
		case !c.found() && !slices.ContainsFunc(cursors, inside):
			// Inside a match, "**" could always match again; that alone makes no ancestor.
			hits = merge(hits, Hit{Rule: rule, Root: fsys.Join(c.route.spell(names), c.rest.String()), Relation: Ancestor})
		}
	}
	return hits
}

// spell writes names as a path, with the route's own name wherever that says more than a wildcard.
func (r *route) spell(names []name) string {
	names = slices.Clone(names)
	for i := 0; i < min(len(names), len(r.pattern)) && !r.pattern[i].deep; i++ {
		if r.pattern[i].literal() {
			names[i].text = r.pattern[i].text
		}
	}
	return spell(names)
}

// writtenRoutes returns the rules' paths as written.
func writtenRoutes(rules []*Rule) []route {
	routes := make([]route, 0, len(rules))
	for _, r := range rules {
		for _, p := range r.paths {
			routes = append(routes, route{rule: r, pattern: p})
		}
	}
	return routes
}
