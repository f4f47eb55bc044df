package policy

import (
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

// An expansion lists the matches of a pattern that exist.
type expansion struct {
	probe *probe
	// yield gets each match, or with sure unset a place where one may be hidden. False stops.
	yield func(path string, sure bool) bool
}

// from goes on at path, which is physical up to its last name, and reports whether to go on.
// As in a shell, no link is followed from "**" on.
func (x expansion) from(path string, seen sight, rest pattern, follow bool) bool {
	switch {
	case seen == absent:
		return true
	case len(rest) == 0:
		return x.yield(path, seen != unseen)
	case seen == symlink:
		if !follow {
			return true
		}
		physical, _, ok := x.probe.resolve(path)
		return !ok || x.from(physical, x.probe.peek(physical).sight, rest, true)
	case rest[0].deep:
		return x.descend(path, rest)
	}
	l := x.probe.candidates(path, rest[0])
	for _, e := range l.entries {
		child := fsys.Join(path, e.Name)
		if !reserved.IsName(e.Name) && !x.from(child, x.probe.sightOf(child, e), rest[1:], follow) {
			return false
		}
	}
	return !l.partial || x.yield(path, false)
}

// descend matches what follows "**" in dir and in every folder beneath it.
func (x expansion) descend(dir string, rest pattern) bool {
	l, caseless := x.probe.read(dir), x.probe.table.Caseless(dir)
	for _, e := range l.entries {
		matches := rest[1].admits(name{text: e.Name, caseless: caseless})
		if reserved.IsName(e.Name) || !matches && !mayBeFolder(e) {
			continue
		}
		path := fsys.Join(dir, e.Name)
		seen := x.probe.sightOf(path, e)
		if matches && !x.from(path, seen, rest[2:], false) || mayBeFolder(e) && !x.from(path, seen, rest, false) {
			return false
		}
	}
	return !l.partial || x.yield(dir, false)
}

// firstMatch returns a match of rest at or beneath path. In doubt there is one.
func (p *probe) firstMatch(path string, rest pattern, follow bool) (match string, found bool) {
	x := expansion{p, func(path string, _ bool) bool {
		match, found = path, true
		return false
	}}
	p.needsProof = true
	x.from(path, p.peek(path).sight, rest, follow)
	p.needsProof = false
	return match, found
}
