package policy

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/timeout"
)

// How long one call on a share may take before the share counts as dead.
const (
	targetShareTimeout = 3 * time.Second
	otherShareTimeout  = 250 * time.Millisecond
)

// A mountAccess says which mounts a look at the disk may touch.
type mountAccess int

const (
	localOnly  mountAccess = iota
	withShares             // mounted shares too, with a bounded wait
	withAutomounts
)

// A fileState is what a look at one name showed.
type fileState int

const (
	absent fileState = iota
	present
	symlink
	unknown // on a mount that may not be touched, unreadable, or on a dead share
)

// A diskReader looks at the folders that rules name and remembers what it finds.
// It never waits on a mount for long.
type diskReader struct {
	table        mounts.Table
	access       mountAccess
	targetVolume string // the one that the command is about to touch anyway
	dead         deadShares
	lookups      map[string]lookupResult
	listings     map[string]listing
	refreshed    map[string]bool // NFS folders that the server has been asked about
	// distrustAbsence is set while a name's absence would make a command free, so that NFS's cache is not believed.
	distrustAbsence bool
	buf             []byte
}

type lookupResult struct {
	state  fileState
	target string // of a link
}

type listing struct {
	entries []fsys.Dirent
	partial bool // there may be more than was seen
}

func newDiskReader(table mounts.Table, dead deadShares) *diskReader {
	return &diskReader{
		table: table, dead: dead,
		lookups: map[string]lookupResult{}, listings: map[string]listing{}, refreshed: map[string]bool{},
	}
}

func (r *diskReader) cachedPaths() int { return len(r.lookups) + len(r.listings) + len(r.refreshed) }

// deadShares holds, by volume, the call that a share has failed to answer in time.
type deadShares map[string]lateCall

type lateCall interface{ Done() bool }

// dropAnswered keeps a share dead while its call hangs, because each further one would hold a thread too.
func (dead deadShares) dropAnswered() {
	maps.DeleteFunc(dead, func(_ string, call lateCall) bool { return call.Done() })
}

// tryCall runs a call that touches path, unless its mount may not be touched or does not answer in time.
// A call given up on goes on running, so it gets scratch space of its own.
func tryCall[T any](r *diskReader, path string, call func(buf []byte) T) (answer T, ok bool) {
	const bufSize = 8 << 10
	share, onShare := r.table.Share(path)
	if !onShare {
		if r.buf == nil {
			r.buf = make([]byte, bufSize)
		}
		return call(r.buf), true
	}
	needed := withShares
	if share.Automount {
		needed = withAutomounts
	}
	if r.access < needed || r.dead[share.Volume] != nil {
		return answer, false
	}
	limit := otherShareTimeout
	if share.Volume == r.targetVolume || r.access == withAutomounts {
		limit = targetShareTimeout
	}
	running := timeout.Start(func() T { return call(make([]byte, bufSize)) })
	answer, ok = running.Wait(context.Background(), time.Now().Add(limit))
	if !ok {
		r.dead[share.Volume] = running
	}
	return answer, ok
}

// lookUp tells whether path exists, and where it points if it is a link.
func (r *diskReader) lookUp(path string) lookupResult {
	seen := r.lookUpCached(path)
	mayBeStale := seen.state == symlink || (seen.state == absent && r.distrustAbsence)
	dir, _ := fsys.Split(path)
	if _, isNFS := r.table.NFS(dir); !mayBeStale || !isNFS {
		return seen
	}
	if !r.refreshed[dir] {
		_, r.refreshed[dir] = tryCall(r, dir, func([]byte) bool {
			fsys.Refresh(dir)
			return true
		})
	}
	delete(r.lookups, path)
	return r.lookUpCached(path)
}

// lookUpCached is lookUp in at most one system call.
func (r *diskReader) lookUpCached(path string) lookupResult {
	if seen, ok := r.lookups[path]; ok && r.mayUseCache(path) {
		return seen
	}
	if r.table.IsPoint(path) {
		return lookupResult{state: present}
	}
	seen, ok := tryCall(r, path, func(buf []byte) lookupResult {
		var n int
		err := fsys.At(path, func(fd int, rest string) (err error) {
			n, err = unix.Readlinkat(fd, rest, buf)
			return err
		})
		switch {
		case err == nil:
			return lookupResult{symlink, string(buf[:n])}
		case errors.Is(err, unix.EINVAL):
			return lookupResult{state: present}
		case fsys.IsMissing(err), errors.Is(err, unix.ENAMETOOLONG):
			return lookupResult{state: absent}
		}
		return lookupResult{state: unknown}
	})
	if !ok {
		return lookupResult{state: unknown}
	}
	r.lookups[path] = seen
	return seen
}

// mayUseCache keeps the verdict on a local path from depending on which paths were judged before it.
func (r *diskReader) mayUseCache(path string) bool {
	_, onShare := r.table.Share(path)
	return !onShare || r.access != localOnly
}

// list is read with a cache, for the few folders that rules name.
func (r *diskReader) list(dir string) listing {
	l, ok := r.listings[dir]
	if !ok || !r.mayUseCache(dir) {
		l = r.read(dir)
		if !l.partial {
			r.listings[dir] = l
		}
	}
	return l
}

// read returns a folder's entries in order of name. Of a folder that may not be touched it
// returns what the mount table shows.
func (r *diskReader) read(dir string) listing {
	mount, isNFS := r.table.NFS(dir)
	l, ok := tryCall(r, dir, func(buf []byte) (l listing) {
		if mount.NoCloseToOpen {
			fsys.Refresh(dir)
		}
		fd, err := fsys.OpenDir(dir)
		if err != nil {
			return listing{partial: !fsys.IsMissing(err)}
		}
		defer fsys.Close(fd)
		err = fsys.EachEntry(fd, buf, func(e fsys.Dirent) bool {
			l.entries = append(l.entries, e)
			return true
		})
		l.partial = err != nil
		return l
	})
	if isNFS && !l.partial && ok {
		r.refreshed[dir] = true
	}
	if !ok {
		l.partial = true
		for _, m := range r.table.Beneath(dir) {
			first, _, _ := strings.Cut(strings.TrimPrefix(m.Point[len(dir):], "/"), "/")
			l.entries = append(l.entries, fsys.Dirent{Name: first, Type: unix.S_IFDIR})
		}
	}
	slices.SortFunc(l.entries, func(a, b fsys.Dirent) int { return strings.Compare(a.Name, b.Name) })
	l.entries = slices.Compact(l.entries)
	return l
}

// stateOf tells what an entry of a folder is, looking only if the listing did not say.
func (r *diskReader) stateOf(path string, e fsys.Dirent) fileState {
	switch e.Type {
	case 0:
		return r.lookUp(path).state
	case unix.S_IFLNK:
		return symlink
	}
	return present
}

// candidates returns the entries of dir that a segment other than "**" matches.
// A literal name is returned unchecked.
func (r *diskReader) candidates(dir string, s segment) listing {
	if s.literal() {
		return listing{entries: []fsys.Dirent{{Name: s.text}}}
	}
	all, caseless := r.list(dir), r.table.Caseless(dir)
	matching := listing{partial: all.partial}
	for _, e := range all.entries {
		if s.mayMatch(name{text: e.Name, caseless: caseless}) {
			matching.entries = append(matching.entries, e)
		}
	}
	return matching
}

// resolve follows the link at path to a physical path, and lists the links that it passed.
// What cannot be seen is taken to be a folder. It fails on a loop.
func (r *diskReader) resolve(path string) (physical string, links []string, ok bool) {
	dir, name := fsys.Split(path)
	physical, err := fsys.FollowLinks(dir, name, func(path, _ string) (string, error) {
		seen := r.lookUp(path)
		if seen.state == symlink {
			links = append(links, path)
		}
		return seen.target, nil
	})
	return physical, links, err == nil
}

// refresh asks the server about an NFS folder, unless that is remembered, and reports whether it did.
// It waits as long as the command itself would.
func (r *diskReader) refresh(dir string) bool {
	if _, isNFS := r.table.NFS(dir); !isNFS || r.refreshed[dir] {
		return false
	}
	fsys.Refresh(dir)
	r.refreshed[dir] = true
	return true
}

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
	f := matchFinder{reader, func(path string, certain bool) bool {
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
		if !f.from("/", present, pattern, true) {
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
func (f matchFinder) from(path string, seen fileState, rest pattern, follow bool) bool {
	switch {
	case seen == absent:
		return true
	case len(rest) == 0:
		return f.yield(path, seen != unknown)
	case seen == symlink:
		if !follow {
			return true
		}
		physical, _, ok := f.reader.resolve(path)
		return !ok || f.from(physical, f.reader.lookUp(physical).state, rest, true)
	case rest[0].deep:
		return f.descend(path, rest)
	}
	l := f.reader.candidates(path, rest[0])
	for _, e := range l.entries {
		child := fsys.Join(path, e.Name)
		if !reserved.IsName(e.Name) && !f.from(child, f.reader.stateOf(child, e), rest[1:], follow) {
			return false
		}
	}
	return !l.partial || f.yield(path, false)
}

// descend matches what follows "**" in dir and in every folder beneath it.
func (f matchFinder) descend(dir string, rest pattern) bool {
	l, caseless := f.reader.read(dir), f.reader.table.Caseless(dir)
	for _, e := range l.entries {
		matches := rest[1].mayMatch(name{text: e.Name, caseless: caseless})
		if reserved.IsName(e.Name) || (!matches && !mayBeFolder(e)) {
			continue
		}
		path := fsys.Join(dir, e.Name)
		seen := f.reader.stateOf(path, e)
		if matches && !f.from(path, seen, rest[2:], false) {
			return false
		}
		if mayBeFolder(e) && !f.from(path, seen, rest, false) {
			return false
		}
	}
	return !l.partial || f.yield(dir, false)
}

// firstMatch returns a match of rest at or beneath path. In doubt there is one.
func (r *diskReader) firstMatch(path string, rest pattern, follow bool) (match string, found bool) {
	f := matchFinder{r, func(path string, _ bool) bool {
		match, found = path, true
		return false
	}}
	r.distrustAbsence = true
	f.from(path, r.lookUp(path).state, rest, follow)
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
