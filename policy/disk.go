package policy

import (
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
)

// A Disk judges paths as they are on this machine. It follows the links in the rules' paths and
// bind mounts both ways, and counts a folder as an Ancestor only if a match exists beneath it.
//
// For a path on a local disk it touches no share and no automount outside that path. For a path
// on a share it also looks for links on the mounted shares, and gives up on one that does not answer.
//
// A Disk remembers what it has seen, so make a new one for each command, or use
// [Policy.OnDiskExpiring]. It is safe for concurrent use. Its methods take physical, absolute
// paths; the last name may be a link.
type Disk struct {
	policy     *Policy
	maxAge     time.Duration
	loadMounts func() mounts.Table

	mu sync.Mutex
	diskCache
	dead  deadShares
	names []name
	// plainFiles counts the paths for which one lstat showed the built-in rules to be unneeded.
	plainFiles int
	metScratch bool
}

// A diskCache is what a Disk has learnt of the machine. The zero value knows nothing.
type diskCache struct {
	loaded   time.Time
	reader   *diskReader
	matchers map[matcherKey]*matcher
	// shares holds, by volume, each NFS server that has been met; nil for one that holds no tree.
	shares map[string]*guardedShare
	// unaliased is a folder that, with all beneath it, has no second name.
	unaliased string
}

const (
	forever time.Duration = math.MaxInt64
	// maxCachedPaths is how many paths an expiring Disk remembers from one call to the next.
	maxCachedPaths = 100_000
)

type matcherKey struct {
	builtin bool
	access  mountAccess
}

// OnDisk returns a judge of real paths. It does not yet look at anything.
func (p *Policy) OnDisk() *Disk { return p.OnDiskExpiring(forever) }

// OnDiskExpiring is [Policy.OnDisk] for a program that runs for long. No call relies on what the
// Disk saw more than maxAge before it, so new trees, links and mounts come to count, and the
// memory that it keeps is bounded. A dead share is asked again only once it has answered.
func (p *Policy) OnDiskExpiring(maxAge time.Duration) *Disk {
	return &Disk{policy: p, maxAge: maxAge, loadMounts: mounts.Load, dead: deadShares{}}
}

// lock takes d.mu, and drops the cache if that has expired.
func (d *Disk) lock() {
	d.mu.Lock()
	if d.maxAge == forever || d.reader == nil {
		return
	}
	if time.Since(d.loaded) >= d.maxAge || d.reader.cachedPaths() > maxCachedPaths {
		d.diskCache = diskCache{}
		d.dead.dropAnswered()
	}
}

// Hits returns, one for each rule, what removing or moving path would hit. Root is spelt as
// path is; where a bind mount shows only part of a tree, it is the top of that part.
// The Root of an Ancestor that is or holds a link to the match may lie elsewhere.
func (d *Disk) Hits(path string) []Hit {
	d.lock()
	defer d.mu.Unlock()
	return d.judge(path).hits
}

// Scratch reports whether path lies in a tree and is scratch for every rule that covers it.
func (d *Disk) Scratch(path string) bool {
	d.lock()
	defer d.mu.Unlock()
	j := d.judge(path)
	return len(j.freedBy) > 0 && len(j.hits) == 0
}

// MetScratch reports whether some path that d has judged was scratch for a rule.
func (d *Disk) MetScratch() bool {
	d.lock()
	defer d.mu.Unlock()
	return d.metScratch
}

// FreedBy returns the rules that would hit path but for their scratch.
func (d *Disk) FreedBy(path string) []*Rule {
	var rules []*Rule
	for _, h := range d.ScratchHits(path) {
		rules = append(rules, h.Rule)
	}
	return rules
}

// ScratchHits returns the hits that the rules of [Disk.FreedBy] would have.
func (d *Disk) ScratchHits(path string) (hits []Hit) {
	d.lock()
	defer d.mu.Unlock()
	j := d.judge(path)
	for _, h := range j.freedBy {
		if indexOfRule(j.hits, h.Rule) < 0 && indexOfRule(hits, h.Rule) < 0 {
			hits = append(hits, h)
		}
	}
	return hits
}

// SweepHits returns what naming all of dir's visible entries hits, on top of each entry's own
// hits: Sweep where dir is a match, Inside where it lies in a tree. A folder that holds only
// scratch gives neither, and one in a tree that holds nothing but that and disposable files is disposable too.
func (d *Disk) SweepHits(dir string) []Hit {
	d.lock()
	defer d.mu.Unlock()
	var hits []Hit
	for _, h := range d.matchAllNames(dir, true, false).hits {
		if len(h.Rule.scratch) > 0 && d.holdsOnly(asScratch, dir, h.Rule) {
			continue
		}
		if h.Relation == Itself {
			h.Relation = Sweep
		} else if len(h.Rule.disposable) > 0 && !h.Disposable {
			h.Disposable = d.holdsOnly(asDisposable, dir, h.Rule)
		}
		hits = append(hits, h)
	}
	return hits
}

// holdsOnly reports whether the rule protects no visible entry of dir more than this.
func (d *Disk) holdsOnly(most protection, dir string, r *Rule) bool {
	l := d.reader.read(dir)
	return !l.partial && !slices.ContainsFunc(l.entries, func(e fsys.Dirent) bool {
		if e.Name[0] == '.' {
			return false
		}
		hits := d.matchAllNames(fsys.Join(dir, e.Name), r.Builtin(), true).hits
		i := indexOfRule(hits, r)
		return i >= 0 && (most == asScratch || !hits[i].Disposable)
	})
}

func (d *Disk) loadReader() *diskReader {
	if d.reader == nil {
		d.loaded, d.reader = time.Now(), newDiskReader(d.loadMounts(), d.dead)
		d.matchers, d.shares = map[matcherKey]*matcher{}, map[string]*guardedShare{}
	}
	return d.reader
}

type judgement struct {
	hits    []Hit
	freedBy []Hit // of the rules whose scratch covers the path under one of its names
}

// judge leaves the built-in rules out for a plain file, which they never guard. For the first
// few paths an lstat is cheaper than resolving those rules; after that it is the other way round.
func (d *Disk) judge(path string) judgement {
	const fewPaths = 32
	plain := func() bool {
		st, err := fsys.Lstat(path)
		return err == nil && !st.IsDir() && !st.IsLink()
	}
	if d.plainFiles < fewPaths {
		if plain() {
			d.plainFiles++
			return d.matchAllNames(path, false, true)
		}
		d.plainFiles = fewPaths
	}
	j := d.matchAllNames(path, true, true)
	builtin := func(h Hit) bool { return h.Rule.Builtin() }
	if slices.ContainsFunc(j.hits, builtin) && plain() {
		j.hits = slices.DeleteFunc(j.hits, builtin)
	}
	return j
}

// matchAllNames judges path under each of its names. Without ancestors it looks for no Ancestor.
func (d *Disk) matchAllNames(path string, builtin, ancestors bool) (j judgement) {
	if !strings.HasPrefix(path, "/") || (!builtin && len(d.policy.rules) == 0) {
		return j
	}
	reader := d.loadReader()
	share, onShare := reader.table.Share(path)
	reader.targetVolume = share.Volume
	access := localOnly
	if onShare {
		access = withShares
	}
	matchers := append(make([]*matcher, 0, 2), d.matcherFor(matcherKey{false, access}))
	if builtin {
		matchers = append(matchers, d.matcherFor(matcherKey{true, access}))
	}
	// From here on only what lies in path, or behind a link in it, is looked at.
	reader.access = withShares
	j = d.matchOneName(matchers, path, ancestors)
	for _, a := range d.aliases(path) {
		there, aliasIsBeneath := a.There, !fsys.Within(path, a.Here)
		if aliasIsBeneath && !ancestors {
			continue
		}
		if !aliasIsBeneath {
			there = mounts.Rebase(path, a.Here, a.There)
		}
		if reader.table.Of(there).Point != reader.table.Of(a.There).Point {
			continue // another mount covers that name
		}
		other := d.matchOneName(matchers, there, ancestors)
		if !aliasIsBeneath {
			j.freedBy = append(j.freedBy, other.freedBy...)
		}
		for _, h := range other.hits {
			if fsys.Within(h.Root, a.There) {
				h.Root = mounts.Rebase(h.Root, a.There, a.Here)
			} else if h.Relation == Inside {
				h.Root = a.Here
			}
			if aliasIsBeneath {
				h.Relation, h.Disposable = Ancestor, false
			}
			j.hits = mergeHit(j.hits, h)
		}
	}
	return j
}

func (d *Disk) matcherFor(key matcherKey) *matcher {
	m := d.matchers[key]
	if m == nil {
		rules := d.policy.rules
		if key.builtin {
			rules = d.policy.builtin()
		}
		d.reader.access = key.access
		m = newMatcher(resolvedPatterns(d.reader, rules))
		d.matchers[key] = m
	}
	return m
}

func (d *Disk) aliases(path string) []mounts.Alias {
	if d.unaliased != "" && fsys.Within(path, d.unaliased) {
		return nil
	}
	found := d.reader.table.Aliases(path)
	if parent, _ := fsys.Split(path); len(found) == 0 && len(d.reader.table.Aliases(parent)) == 0 {
		d.unaliased = parent
	}
	return found
}

// matchOneName judges path under this one name.
func (d *Disk) matchOneName(matchers []*matcher, path string, ancestors bool) (j judgement) {
	names := d.split(path)
	for _, m := range matchers {
		for _, c := range m.match(names) {
			switch {
			case c.scratch:
				j.freedBy, d.metScratch = append(j.freedBy, c.hit(names)), true
			case c.found() && c.leadsTo == nil:
				j.hits = mergeHit(j.hits, c.hit(names))
			case ancestors:
				if match, ok := d.matchBeneath(path, c); ok {
					j.hits = mergeHit(j.hits, Hit{Rule: c.rule, Root: match, Relation: Ancestor})
				}
			}
		}
	}
	return j
}

// matchBeneath finds an existing match that would be lost with path.
func (d *Disk) matchBeneath(path string, c cursor) (string, bool) {
	if c.leadsTo != nil {
		return d.reader.firstMatch("/", *c.leadsTo, true)
	}
	passed := c.pattern[:len(c.pattern)-len(c.rest)]
	return d.reader.firstMatch(path, c.rest, !passed.hasDeep() && !c.rest[0].deep)
}

// split cuts path into names, which are valid until the next call.
func (d *Disk) split(path string) []name {
	d.names = d.names[:0]
	caseless := d.reader.table.Caseless(path)
	for text := range strings.SplitSeq(path, "/") {
		if text != "" {
			d.names = append(d.names, name{text: text, caseless: caseless})
		}
	}
	return d.names
}
