package trash

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
)

// RestoreOptions say how files come back.
type RestoreOptions struct {
	// To is the physical folder to restore into, or "" for where the files belong.
	To string
	// Before, unless zero, leaves out what was removed then or later.
	Before time.Time
	// Operation, if set, is the id of the only operation to restore from.
	Operation string
	// KeepBoth gives another name to what would be a conflict.
	KeepBoth bool
	DryRun   bool
}

// admits reports whether files may come from op.
func (o RestoreOptions) admits(op *Operation) bool {
	inTime := o.Before.IsZero() || op.Time.Before(o.Before)
	isChosen := o.Operation == "" || MatchesID(o.Operation, op.ID)
	return inTime && isChosen && !op.Redundant
}

// A Plan says which entries come back, and where. Making one changes nothing.
type Plan struct {
	RestoreOptions
	// Batches are in the order in which to restore them, the newest operation first.
	Batches []*Batch
	// NotFound is what the trash does not have.
	NotFound []Wanted
	// LeftAlone counts the overwritten versions of files that are in a wanted folder now.
	LeftAlone int64
	// Earlier is set if a folder comes back without something that another job had removed from it before.
	Earlier bool
	// Incomplete is set if a glob may have more matches in a folder that could not be read.
	Incomplete bool
	// Renames are those that the plan follows.
	Renames []Rename

	// chosen holds the steps by where their entries belong, and byDest by where they go.
	chosen, byDest map[string]*step
	// names holds the paths, as they were asked for, of the files that have been chosen.
	names map[string]bool
	// needed holds the folders above the steps' destinations.
	needed map[string]bool
	// promised holds the paths that a dry run would have filled by now.
	promised map[string]bool
	steps    int
}

// A Batch is one operation's share of a plan.
type Batch struct {
	Op    *Operation
	plan  *Plan
	steps []*step
}

// A step brings back one entry.
type step struct {
	Entry
	order   int
	renames renames
	// home is where the entry belongs now. It goes to dest.
	home, dest string
	// beside, if set, takes it along with a folder above it that gets another name.
	beside renames
	// optional is set if the entry only fills the gaps in a folder.
	optional bool
	// whole is set for a file, and for a folder that was removed with files in it.
	whole bool
}

func newPlan(o RestoreOptions) *Plan {
	return &Plan{
		RestoreOptions: o, chosen: map[string]*step{}, byDest: map[string]*step{},
		names: map[string]bool{}, needed: map[string]bool{}, promised: map[string]bool{},
	}
}

// PlanPaths plans to bring back the newest version of each wanted path, and of all that is missing beneath it.
// A folder that was removed whole comes back as it was then, without what had been removed from it before.
func (s *Search) PlanPaths(ctx context.Context, wanted []Wanted, o RestoreOptions) *Plan {
	p, folders := newPlan(o), newFolderFinder(s)
	var versions []version
	for i, found := range s.findVersions(ctx, folders, wanted, o) {
		if versions = append(versions, found...); len(found) == 0 {
			p.NotFound = append(p.NotFound, wanted[i])
		}
	}
	p.Incomplete = slices.ContainsFunc(s.Problems, func(err error) bool { return errors.Is(err, errUnsearched) })
	slices.SortStableFunc(versions, byAge)
	for _, v := range versions {
		if p.names[v.name] {
			continue
		}
		st := p.newStep(ctx, folders, v)
		switch p.standingOf(ctx, st, v.named) {
		case superseded:
			continue
		case removedEarlier:
			p.Earlier = true
			continue
		}
		st.optional = !v.named || p.needed[st.dest]
		p.names[v.name] = !v.IsDir()
		p.add(st)
	}
	return p.withRenames()
}

// PlanEntries plans to bring back exactly these entries.
func (s *Search) PlanEntries(ctx context.Context, entries []Entry, o RestoreOptions) *Plan {
	p, folders := newPlan(o), newFolderFinder(s)
	var dirs []string
	for _, e := range entries {
		dirs = append(dirs, parentOf(e.Path))
	}
	base := fsys.CommonFolder(dirs)
	var versions []version
	for _, e := range entries {
		versions = append(versions, version{Entry: e, name: e.Path, base: base, named: true})
	}
	slices.SortStableFunc(versions, byAge)
	for _, v := range versions {
		st := p.newStep(ctx, folders, v)
		if !slices.ContainsFunc(p.chosenAround(st.home), st.sharesItem) {
			p.add(st)
		}
	}
	return p.withRenames()
}

// byAge puts the newest first, and a folder before what is in it.
func byAge(a, b version) int {
	return cmp.Or(b.Op.Time.Compare(a.Op.Time), cmp.Compare(b.Op.ID, a.Op.ID), cmp.Compare(b.Item.N, a.Item.N), cmp.Compare(a.Path, b.Path))
}

func (st *step) sharesItem(other *step) bool {
	return st.Op.ID == other.Op.ID && st.Item.N == other.Item.N
}

// mayStay reports whether a taken name is no conflict: a folder lacks nothing for a file in it having been overwritten.
func (st *step) mayStay() bool { return st.optional && st.Item.Kind == Overwritten }

func (p *Plan) newStep(ctx context.Context, folders *folderFinder, v version) *step {
	st := &step{Entry: v.Entry, whole: !v.IsDir() || v.holdsFiles(ctx)}
	st.renames = folders.follow(ctx, v.Entry, p.To == "")
	if slices.ContainsFunc(st.renames, func(r Rename) bool { return v.meansSuccessor(folders, r) }) {
		st.renames = nil
	}
	st.home = st.renames.apply(v.Path)
	st.dest = st.home
	if p.To != "" {
		st.dest = mounts.Rebase(v.name, v.base, p.To)
	}
	return st
}

// meansSuccessor reports whether the request spells out a renamed folder's old name, which another folder has now.
func (v version) meansSuccessor(folders *folderFinder, r Rename) bool {
	return v.asked != "" && fsys.Within(v.asked, r.From) && folders.stat(r.From).err == nil
}

// chosenAround returns the steps whose entries belong at path or above it, innermost first.
func (p *Plan) chosenAround(path string) (steps []*step) {
	for dir := path; dir != "/"; dir = parentOf(dir) {
		if st := p.chosen[dir]; st != nil {
			steps = append(steps, st)
		}
	}
	return steps
}

// A standing says whether the newer steps leave room for an older one.
type standing int

const (
	fits           standing = iota
	superseded              // a newer version has its place
	removedEarlier          // its folder comes back as it was after this had gone
)

func (p *Plan) standingOf(ctx context.Context, st *step, named bool) (result standing) {
	if !st.IsDir() && p.needed[st.dest] {
		return superseded
	}
	for _, newer := range p.chosenAround(st.home) {
		if !newer.IsDir() || newer.sharesItem(st) {
			return superseded
		}
		twin, err := newer.Lookup(mounts.Rebase(st.home, newer.home, newer.Path))
		hasTwin, bothFolders := err == nil, twin.IsDir() && st.IsDir()
		// A script or a loop may empty a folder in part before it removes the rest.
		belongs := named || st.sharesJob(newer)
		switch {
		case hasTwin && !bothFolders, hasTwin && twin.holdsFiles(ctx):
			return superseded
		case hasTwin, belongs:
		case newer.whole:
			result = removedEarlier
		}
	}
	return result
}

func (st *step) sharesJob(other *step) bool {
	sameJob := st.Op.Job != "" && st.Op.Job == other.Op.Job
	return sameJob || st.Op.ID == other.Op.ID
}

// add settles where a step goes, and puts it in its batch.
func (p *Plan) add(st *step) {
	if around := p.chosenAround(st.home); len(around) > 0 && around[0].IsDir() && around[0].dest != around[0].home {
		st.beside = renames{{around[0].home, around[0].dest}}
		st.dest = st.beside.apply(st.home)
	}
	p.chosen[st.home] = st
	now, err := fsys.Lstat(st.dest)
	taken := err == nil || p.byDest[st.dest] != nil
	roomForFolder := err != nil || now.IsDir()
	fillsFolder := st.optional && st.IsDir() && roomForFolder
	switch {
	case !taken, fillsFolder:
	case p.KeepBoth:
		st.dest = NameBeside(st.dest, st.IsDir(), func(path string) bool { return p.byDest[path] != nil || p.needed[path] })
	case st.mayStay():
		p.LeftAlone++
		return
	}
	st.order, p.byDest[st.dest] = p.steps, st
	p.steps++
	for dir := parentOf(st.dest); !p.needed[dir]; dir = parentOf(dir) {
		p.needed[dir] = true
	}
	if len(p.Batches) == 0 || p.Batches[len(p.Batches)-1].Op != st.Op {
		p.Batches = append(p.Batches, &Batch{Op: st.Op, plan: p})
	}
	last := p.Batches[len(p.Batches)-1]
	last.steps = append(last.steps, st)
}

func (p *Plan) withRenames() *Plan {
	seen := map[Rename]bool{}
	for _, b := range p.Batches {
		for _, st := range b.steps {
			for _, r := range st.renames {
				if p.To == "" && !seen[r] {
					seen[r], p.Renames = true, append(p.Renames, r)
				}
			}
		}
	}
	return p
}
