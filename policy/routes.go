package policy

import (
	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// maxLinkSearch is how many folders of one rule are searched for links on each command.
const maxLinkSearch = 2000

// A linkSearch finds the routes by which links in one rule's path lead elsewhere.
// It goes breadth first, so that the limit cuts off the deepest folders. It stops at "**".
type linkSearch struct {
	probe  *probe
	routes []route
	queue  []stop
}

// A stop is a physical folder and the part of a pattern still to be matched in it.
type stop struct {
	dir  string
	rest pattern
}

// search adds the rule's routes, and reports whether it looked everywhere.
func (s *linkSearch) search(r *Rule) (complete bool) {
	s.queue = s.queue[:0]
	for _, p := range r.paths {
		s.push("/", p)
	}
	for i, spare := 0, maxLinkSearch; i < len(s.queue); i++ {
		at := s.queue[i]
		if spare--; spare < 0 {
			return false
		}
		for _, e := range s.probe.candidates(at.dir, at.rest[0]).entries {
			s.visit(r, fsys.Join(at.dir, e.Name), e, at.rest[1:])
		}
	}
	return true
}

func (s *linkSearch) visit(r *Rule, path string, e fsys.Dirent, rest pattern) {
	switch s.probe.sightOf(path, e) {
	case absent:
	case symlink:
		physical, links, ok := s.probe.resolve(path)
		if !ok {
			return
		}
		resolved := append(literalPattern(physical), rest...)
		s.routes = append(s.routes, route{rule: r, pattern: resolved})
		for _, link := range links {
			s.routes = append(s.routes, route{rule: r, pattern: literalPattern(link), leadsTo: &resolved})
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
		s.queue = append(s.queue, stop{dir, rest})
	}
}

func mayBeFolder(e fsys.Dirent) bool { return e.Type == 0 || e.Type == unix.S_IFDIR }

// diskRoutes returns the rules' paths as written, and as their links resolve.
func diskRoutes(p *probe, rules []*Rule) []route {
	s := linkSearch{probe: p, routes: writtenRoutes(rules)}
	for _, r := range rules {
		s.search(r)
	}
	return s.routes
}
