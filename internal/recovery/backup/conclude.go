package backup

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// evidence is all that a drill gathered.
type evidence struct {
	snap       snapshot
	live, kept listing
	*matcher
	chosen  choice
	reading time.Duration
	pace    float64
}

// weigh is the cost of restoring a file, in bytes: opening one costs about as much as reading 64 kB.
func weigh(size int64) int64 { return size + 64<<10 }

// conclude answers the four questions.
func (r Result) conclude(b policy.Backup, e evidence) Result {
	var readWeight, allWeight, allBytes int64
	e.kept.root.eachFile(func(n *node) { allWeight, allBytes = allWeight+weigh(n.size), allBytes+n.size })
	wasDamaged := map[record.PathHash]bool{}
	for _, hash := range r.damaged {
		wasDamaged[hash] = true
	}
	r.damaged, r.waiting = nil, e.waiting
	for _, f := range e.files {
		r.Files++
		if f.standing == proven || f.read && f.standing == faulty && f.fault.Kind == Differs {
			r.Compared++
			r.ComparedBytes += f.live.size
			readWeight += weigh(f.live.size)
		}
		switch f.standing {
		case listed, proven:
			r.keys = append(r.keys, record.KeyOf(f.rel, f.live.ino, f.live.size, f.live.mtime, f.live.ctime))
		case doubtful:
			r.Doubtful = append(r.Doubtful, text.Name(f.rel))
			r.Pending++
		case pending, undecided:
			r.Pending++
		}
		unsettled := f.standing == faulty && f.read || !f.read && len(wasDamaged) > 0 && wasDamaged[record.HashPath(f.rel)]
		if unsettled && len(r.damaged) < record.MaxRemembered {
			r.damaged = append(r.damaged, record.HashPath(f.rel))
		}
	}
	if readWeight > 0 {
		fixed := min(e.snap.overhead, e.reading).Seconds()
		rate := max(e.pace, float64(readWeight)/max(e.reading.Seconds()-fixed, 1e-6))
		r.Restore = fixed + float64(allWeight)/rate
	}
	r.Faults = faultsOf(e)
	r.Checks = []Check{r.complete(allWeight == 0), r.intact(e.chosen), fresh(b, e.snap, e.now), r.fast(b, allBytes)}
	if r.Passed = len(r.Failed()) == 0; !r.Passed {
		r.keys = nil
	}
	r.Covered = int64(len(r.keys))
	return r
}

// faultsOf lists the faults by path, with all files of a missing or unreadable folder as one.
func faultsOf(e evidence) []Fault {
	faults := []Fault{}
	folders := map[string]*Fault{}
	for _, f := range e.files {
		if f.standing != faulty {
			continue
		}
		top := f.in
		for top.kept == nil && top.parent.kept == nil {
			top = top.parent
		}
		cause, closed := e.kept.unreadable[f.in.held.rel]
		if own, ok := e.kept.unreadable[cmp.Or(missingRel(top), f.rel)]; ok {
			f.blame(Unreadable, "cannot be read from the backup: "+text.Cause(own))
		}
		switch {
		case closed && f.kept == nil:
			top = f.in.held
			f.blame(Unreadable, "cannot be read from the backup: "+text.Cause(cause))
		case top.kept != nil:
			f.fault.Path = text.Name(f.rel)
			faults = append(faults, *f.fault)
			continue
		}
		if folders[top.rel] == nil {
			folders[top.rel] = &Fault{Kind: f.fault.Kind, Path: text.Name(top.rel + "/"), What: f.fault.What}
		}
		folders[top.rel].Files++
	}
	for fault := range maps.Values(folders) {
		fault.What += " (" + text.Plural(fault.Files, "file") + ")"
		faults = append(faults, *fault)
	}
	for rel, err := range e.live.unreadable {
		faults = append(faults, Fault{Unchecked, text.Name(rel), 1, "cannot be read in the live folder, so its backup is untested: " + text.Cause(err)})
	}
	slices.SortFunc(faults, func(a, b Fault) int { return cmp.Compare(a.Path, b.Path) })
	return faults
}

// missingRel returns p's path if the backup lacks p.
func missingRel(p *pair) string {
	if p.kept == nil {
		return p.rel
	}
	return ""
}

// tally words the number of files with each of kinds of fault: "2 files missing, 1 file truncated".
func (r Result) tally(kinds ...FaultKind) string {
	var parts []string
	for _, kind := range kinds {
		var files int64
		for _, f := range r.Faults {
			if f.Kind == kind {
				files += f.Files
			}
		}
		switch {
		case files == 0:
		case kind == Differs:
			parts = append(parts, text.Plural(files, "file")+" with different content")
		case kind == Unchecked:
			parts = append(parts, text.Plural(files, "live path")+" unchecked")
		default:
			parts = append(parts, text.Plural(files, "file")+" "+string(kind))
		}
	}
	return strings.Join(parts, ", ")
}

func (r Result) complete(empty bool) Check {
	faults := r.tally(Missing, Outdated, Unchecked)
	c := Check{"complete", faults == "" && !empty, faults}
	switch {
	case empty:
		c.Detail = "the backup is empty"
	case c.Passed:
		c.Detail = "it lists all that was in place when it was made, " + text.Plural(r.Files-r.Pending, "file")
	}
	if r.Pending > 0 {
		c.Detail += "; " + text.Plural(r.Pending, "file") + " changed since, not yet backed up"
	}
	return c
}

func (r Result) intact(chosen choice) Check {
	read := text.Plural(r.Compared, "file") + " (" + text.Size(r.ComparedBytes) + ")"
	if faults := r.tally(Truncated, Differs, Unreadable); faults != "" {
		return Check{"intact", false, faults + "; compared " + read}
	}
	switch {
	case r.Compared == 0:
		return Check{"intact", false, "nothing was compared: no live file is both in the backup and unchanged since"}
	case chosen.sample == chosen.pool:
		return Check{"intact", true, "read back everything, " + read + ", and all is equal to the live files"}
	}
	// Files that changed while they were read prove nothing.
	bound := damageBound(min(chosen.sample, int(r.Compared)))
	return Check{"intact", true, fmt.Sprintf("read back a random sample of %s, and each is equal to the live one. "+
		"With 95%% confidence, under %s%% of the %s are damaged; a sample cannot rule out a few, and --all can",
		read, strconv.FormatFloat(math.Ceil(bound*1e4)/100, 'f', -1, 64), text.Count(int64(chosen.pool)))}
}

func fresh(b policy.Backup, snap snapshot, now time.Time) Check {
	age := now.Sub(snap.time)
	made := "made " + text.Ago(snap.time, now) + ", by " + snap.datedBy
	switch {
	case age < -clockSkew:
		return Check{"fresh", false, "dated " + text.Duration(-age) + " in the future, by " + snap.datedBy + "; check the clocks"}
	case b.MaxAge == 0:
		return Check{"fresh", true, made + "; no max_age is set"}
	case age <= b.MaxAge:
		return Check{"fresh", true, made + "; max_age is " + text.Duration(b.MaxAge)}
	}
	detail := "stale: " + text.Duration(age) + " old, by " + snap.datedBy + "; max_age is " + text.Duration(b.MaxAge)
	if snap.datedBy == byFolder {
		detail += ". If the job does run, have it touch that folder when it ends"
	}
	return Check{"fresh", false, detail}
}

func (r Result) fast(b policy.Backup, size int64) Check {
	if r.Compared == 0 {
		return Check{"fast", b.MaxRestore == 0, "not measured"}
	}
	about := "about " + text.Duration(time.Duration(min(math.Ceil(r.Restore), 1e9))*time.Second)
	detail := fmt.Sprintf("at the measured rate, a full restore of %s would take %s", text.Size(size), about)
	switch {
	case b.MaxRestore == 0:
		return Check{"fast", true, detail + "; no max_restore is set"}
	case r.Restore > b.MaxRestore.Seconds():
		return Check{"fast", false, "too slow: " + detail + "; max_restore is " + text.Duration(b.MaxRestore)}
	}
	return Check{"fast", true, detail + "; max_restore is " + text.Duration(b.MaxRestore)}
}
