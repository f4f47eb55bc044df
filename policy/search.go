package policy

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

// Roots returns the rule's existing matches, physical and sorted. It does wake automounts, and
// leaves out a share that does not answer within seconds.
func (d *Disk) Roots(r *Rule) []string { return d.existing(r.paths, true) }

// Snapshots returns the existing folders that match b.Snapshots, sorted. It waits as
// [Disk.Roots] does. A match that is a link to a folder keeps its own name.
func (d *Disk) Snapshots(b Backup) []string {
	patterns, err := parseGlob(b.Snapshots)
	if err != nil || b.Snapshots == "" {
		return nil
	}
	return slices.DeleteFunc(d.existing(patterns, false), func(path string) bool {
		st, err := fsys.Follow(path)
		return err != nil || !st.IsDir()
	})
}

func (d *Disk) existing(patterns []pattern, resolve bool) []string {
	d.lock()
	defer d.mu.Unlock()
	var paths []string
	d.eachMatch(patterns, func(path, physical string, certain bool) bool {
		if resolve {
			path = physical
		}
		if certain {
			paths = append(paths, path)
		}
		return true
	})
	slices.Sort(paths)
	return slices.Compact(paths)
}

// eachMatch calls yield with each match and what it leads to, until yield returns false.
// A dangling link is no match.
func (d *Disk) eachMatch(patterns []pattern, yield func(path, physical string, certain bool) bool) {
	reader := d.loadReader()
	reader.access = withAutomounts
	x := matchFinder{reader, func(path string, certain bool) bool {
		if !certain || reader.lookUp(path).state != symlink {
			return yield(path, path, certain)
		}
		physical, _, ok := reader.resolve(path)
		if !ok {
			return true
		}
		seen := reader.lookUp(physical).state
		return seen == absent || yield(path, physical, seen == present)
	}}
	for _, pattern := range patterns {
		if !x.from("/", present, pattern, true) {
			return
		}
	}
}

// A matchFinder lists the matches of a pattern that exist.
type matchFinder struct {
	reader *diskReader
	// yield gets each match, or with certain unset a place where one may be hidden. False stops.
	yield func(path string, certain bool) bool
}

// from goes on at path, which is physical up to its last name, and reports whether to go on.
// As in a shell, no link is followed from "**" on.
func (x matchFinder) from(path string, seen fileState, rest pattern, follow bool) bool {
	switch {
	case seen == absent:
		return true
	case len(rest) == 0:
		return x.yield(path, seen != unknown)
	case seen == symlink:
		if !follow {
			return true
		}
		physical, _, ok := x.reader.resolve(path)
		return !ok || x.from(physical, x.reader.lookUp(physical).state, rest, true)
	case rest[0].deep:
		return x.descend(path, rest)
	}
	l := x.reader.candidates(path, rest[0])
	for _, e := range l.entries {
		child := fsys.Join(path, e.Name)
		if !reserved.IsName(e.Name) && !x.from(child, x.reader.stateOf(child, e), rest[1:], follow) {
			return false
		}
	}
	return !l.partial || x.yield(path, false)
}

// descend matches what follows "**" in dir and in every folder beneath it.
func (x matchFinder) descend(dir string, rest pattern) bool {
	l, caseless := x.reader.read(dir), x.reader.table.Caseless(dir)
	for _, e := range l.entries {
		matches := rest[1].mayMatch(name{text: e.Name, caseless: caseless})
		if reserved.IsName(e.Name) || (!matches && !mayBeFolder(e)) {
			continue
		}
		path := fsys.Join(dir, e.Name)
		seen := x.reader.stateOf(path, e)
		if matches && !x.from(path, seen, rest[2:], false) {
			return false
		}
		if mayBeFolder(e) && !x.from(path, seen, rest, false) {
			return false
		}
	}
	return !l.partial || x.yield(dir, false)
}

// firstMatch returns a match of rest at or beneath path. In doubt there is one.
func (r *diskReader) firstMatch(path string, rest pattern, follow bool) (match string, found bool) {
	x := matchFinder{r, func(path string, _ bool) bool {
		match, found = path, true
		return false
	}}
	r.distrustAbsence = true
	x.from(path, r.lookUp(path).state, rest, follow)
	r.distrustAbsence = false
	return match, found
}

// maxLinkSearch is how many folders of one rule are searched for links on each command.
const maxLinkSearch = 2000

// A linkSearch finds the other patterns that links make of one rule's path.
// It goes breadth first, so that the limit cuts off the deepest folders. It stops at "**".
type linkSearch struct {
	reader   *diskReader
	patterns []rulePattern
	queue    []pendingDir
}

// A pendingDir is a physical folder and the part of a pattern still to be matched in it.
type pendingDir struct {
	dir  string
	rest pattern
}

// search adds the patterns that the rule's links lead to, and reports whether it looked everywhere.
func (s *linkSearch) search(r *Rule) (complete bool) {
	s.queue = s.queue[:0]
	for _, p := range r.paths {
		s.push("/", p)
	}
	for i := 0; i < len(s.queue); i++ {
		if i == maxLinkSearch {
			return false
		}
		at := s.queue[i]
		for _, e := range s.reader.candidates(at.dir, at.rest[0]).entries {
			s.visit(r, fsys.Join(at.dir, e.Name), e, at.rest[1:])
		}
	}
	return true
}

func (s *linkSearch) visit(r *Rule, path string, e fsys.Dirent, rest pattern) {
	switch s.reader.stateOf(path, e) {
	case absent:
	case symlink:
		physical, links, ok := s.reader.resolve(path)
		if !ok {
			return
		}
		resolved := append(literalPattern(physical), rest...)
		s.patterns = append(s.patterns, rulePattern{rule: r, pattern: resolved})
		for _, link := range links {
			s.patterns = append(s.patterns, rulePattern{rule: r, pattern: literalPattern(link), leadsTo: &resolved})
		}
		s.push(physical, rest)
	default:
		if mayBeFolder(e) {
			s.push(path, rest)
		}
	}
}

func (s *linkSearch) push(dir string, rest pattern) {
	if len(rest) > 0 && !rest[0].deep {
		s.queue = append(s.queue, pendingDir{dir, rest})
	}
}

func mayBeFolder(e fsys.Dirent) bool { return e.Type == 0 || e.Type == unix.S_IFDIR }

// resolvedPatterns returns the rules' paths as written, and as their links resolve.
func resolvedPatterns(reader *diskReader, rules []*Rule) []rulePattern {
	s := linkSearch{reader: reader, patterns: writtenPatterns(rules)}
	for _, r := range rules {
		s.search(r)
	}
	return s.patterns
}
