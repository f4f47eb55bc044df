package backup

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// Result is the outcome of a drill. Its messages are safe to print.
type Result struct {
	Name       string    `json:"name"`
	Of         text.Name `json:"of"`
	Passed     bool      `json:"passed"`
	Time       time.Time `json:"time"`
	Seconds    float64   `json:"seconds"`
	Snapshot   text.Name `json:"snapshot,omitempty"`
	BackupTime time.Time `json:"backup_time,omitzero"`
	Checks     []Check   `json:"checks"`

	// Files counts the live files, scratch aside, and Pending those that are newer than the backup.
	Files         int64 `json:"files"`
	Pending       int64 `json:"pending"`
	Covered       int64 `json:"covered"`
	Compared      int64 `json:"compared"`
	ComparedBytes int64 `json:"compared_bytes"`
	// Restore is the estimated time of a full restore, in seconds.
	Restore float64 `json:"restore_seconds"`

	Faults []Fault `json:"faults"`
	// Doubtful files differ under an unchanged modification time, and either side may be the cause.
	Doubtful []text.Name `json:"doubtful"`
	// RecordError says why other people's previews will not see this drill.
	RecordError string `json:"record_error,omitempty"`

	keys               []record.Key
	damaged            []record.PathHash
	waiting            map[record.PathHash]time.Time
	liveDevice, device string
	remote             bool
}

// Check is one question of a drill: reachable, complete, intact, fresh or fast.
type Check struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
}

// FaultKind sorts faults for scripts.
type FaultKind string

// The kinds of fault. Unchecked is the live side's: it could not be read.
const (
	Missing    FaultKind = "missing"
	Truncated  FaultKind = "truncated"
	Outdated   FaultKind = "outdated"
	Differs    FaultKind = "differs"
	Unreadable FaultKind = "unreadable"
	Unchecked  FaultKind = "unchecked"
)

// Fault is one file, or one folder of files, that the backup would not give back.
type Fault struct {
	Kind  FaultKind `json:"kind"`
	Path  text.Name `json:"path"` // from the live folder
	Files int64     `json:"files"`
	What  string    `json:"what"` // completes a sentence that starts with the path
}

// newResult starts with what the last drill knew, which a drill that stops early must hand on.
func newResult(b policy.Backup, previous record.Record) Result {
	return Result{Name: b.Name, Of: text.Name(b.Of), Faults: []Fault{}, Doubtful: []text.Name{}, damaged: previous.Damaged, waiting: previous.Waiting}
}

func (r Result) stopped(err error) Result {
	r.Checks = []Check{{"reachable", false, err.Error()}}
	return r
}

// Failed names the checks that did not pass.
func (r Result) Failed() []string {
	var names []string
	for _, c := range r.Checks {
		if !c.Passed {
			names = append(names, c.Name)
		}
	}
	return names
}

func (r Result) record() record.Record {
	return record.Record{
		Time: r.Time.UTC(), BackupTime: r.BackupTime.UTC(), Passed: r.Passed, Failed: r.Failed(), Compared: r.Compared, Restore: r.Restore,
		LiveDevice: r.liveDevice, Device: r.device, Remote: r.remote, Damaged: r.damaged, Waiting: r.waiting,
	}
}

// observations is all that a drill gathered.
type observations struct {
	snap        snapshot
	live, saved listing
	*matcher
	selected    selection
	reading     time.Duration
	restoreRate float64
}

// restoreCost is the cost of restoring a file, in bytes: opening one costs about as much as reading 64 kB.
func restoreCost(size int64) int64 { return size + 64<<10 }

// conclude sums up the files, and makes the four checks.
func (r Result) conclude(b policy.Backup, seen observations) Result {
	var readCost, totalCost, totalBytes int64
	seen.saved.root.eachFile(func(n *node) { totalCost, totalBytes = totalCost+restoreCost(n.size), totalBytes+n.size })
	r.damaged, r.waiting = nil, seen.waiting
	for _, f := range seen.files {
		r.Files++
		if f.state == equal || f.read && f.hasFault(Differs) {
			r.Compared++
			r.ComparedBytes += f.live.size
			readCost += restoreCost(f.live.size)
		}
		switch f.state {
		case listed, equal:
			r.keys = append(r.keys, record.KeyOf(f.rel, f.live.ino, f.live.size, f.live.mtime, f.live.ctime))
		case doubtful:
			r.Doubtful = append(r.Doubtful, text.Name(f.rel))
			r.Pending++
		case pending, undecided:
			r.Pending++
		}
		damaged := f.wasDamaged
		if f.read {
			damaged = f.state == faulty
		}
		if damaged && len(r.damaged) < record.MaxRemembered {
			r.damaged = append(r.damaged, record.HashPath(f.rel))
		}
	}
	if readCost > 0 {
		fixed := min(seen.snap.overhead, seen.reading).Seconds()
		rate := max(seen.restoreRate, float64(readCost)/max(seen.reading.Seconds()-fixed, 1e-6))
		r.Restore = fixed + float64(totalCost)/rate
	}
	r.Faults = collectFaults(seen)
	r.Checks = []Check{r.complete(totalCost == 0), r.intact(seen.selected), fresh(b, seen.snap, seen.now), r.fast(b, totalBytes)}
	r.Passed = len(r.Failed()) == 0
	if !r.Passed {
		r.keys = nil
	}
	r.Covered = int64(len(r.keys))
	return r
}

// collectFaults lists the faults by path, with all files of a missing or unreadable folder as one.
func collectFaults(seen observations) []Fault {
	faults := []Fault{}
	folders := map[string]*Fault{}
	for _, f := range seen.files {
		if f.state != faulty {
			continue
		}
		top := f.dir
		for top.saved == nil && top.parent.saved == nil {
			top = top.parent
		}
		cause, folderUnreadable := seen.saved.unreadable[f.dir.nearestSaved.rel]
		rel := f.rel
		if top.saved == nil {
			rel = top.rel
		}
		if own, ok := seen.saved.unreadable[rel]; ok {
			f.setFault(Unreadable, "cannot be read from the backup: "+text.Cause(own))
		}
		switch {
		case folderUnreadable && f.saved == nil:
			top = f.dir.nearestSaved
			f.setFault(Unreadable, "cannot be read from the backup: "+text.Cause(cause))
		case top.saved != nil:
			f.fault.Path = text.Name(f.rel)
			faults = append(faults, *f.fault)
			continue
		}
		if folders[top.rel] == nil {
			folders[top.rel] = &Fault{Kind: f.fault.Kind, Path: text.Name(top.rel + "/"), What: f.fault.What}
		}
		folders[top.rel].Files++
	}
	for _, fault := range folders {
		fault.What += " (" + text.Plural(fault.Files, "file") + ")"
		faults = append(faults, *fault)
	}
	for rel, err := range seen.live.unreadable {
		faults = append(faults, Fault{Unchecked, text.Name(rel), 1, "cannot be read in the live folder, so its backup is untested: " + text.Cause(err)})
	}
	slices.SortFunc(faults, func(a, b Fault) int { return cmp.Compare(a.Path, b.Path) })
	return faults
}

// tally describes the number of files with each of kinds of fault: "2 files missing, 1 file truncated".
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

func (r Result) intact(selected selection) Check {
	read := text.Plural(r.Compared, "file") + " (" + text.Size(r.ComparedBytes) + ")"
	if faults := r.tally(Truncated, Differs, Unreadable); faults != "" {
		return Check{"intact", false, faults + "; compared " + read}
	}
	switch {
	case r.Compared == 0:
		return Check{"intact", false, "nothing was compared: no live file is both in the backup and unchanged since"}
	case selected.sample == selected.pool:
		return Check{"intact", true, "read back everything, " + read + ", and all is equal to the live files"}
	}
	// Files that changed while they were read prove nothing.
	bound := damageBound(min(selected.sample, int(r.Compared)))
	return Check{"intact", true, fmt.Sprintf("read back a random sample of %s, and each is equal to the live one. "+
		"With 95%% confidence, under %s%% of the %s are damaged; a sample cannot rule out a few, and --all can",
		read, strconv.FormatFloat(math.Ceil(bound*1e4)/100, 'f', -1, 64), text.Count(int64(selected.pool)))}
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

// maxListed is how many faults the text lists. The JSON has them all.
const maxListed = 20

func mark(ok bool) string {
	if ok {
		return "ok  "
	}
	return "FAIL"
}

// Print writes the result for a person.
func (r Result) Print(w io.Writer) {
	outcome := "passed"
	if !r.Passed {
		outcome = "FAILED"
	}
	fmt.Fprintf(w, "%s: %s  (%s", text.Safe(r.Name), outcome, text.Word(string(r.Of)))
	if r.Snapshot != "" {
		fmt.Fprintf(w, " against %s", text.Safe(string(r.Snapshot)))
	}
	fmt.Fprintln(w, ")")
	for _, c := range r.Checks {
		detail := c.Detail
		if c.Name != "reachable" {
			detail = strings.ReplaceAll(detail, ". ", ".\n"+strings.Repeat(" ", 18))
		}
		fmt.Fprintf(w, "  %s %-10s %s\n", mark(c.Passed), c.Name, detail)
	}
	printList(w, r.Faults, func(f Fault) string { return text.Quote(string(f.Path)) + " " + f.What })
	if len(r.Doubtful) > 0 {
		fmt.Fprintln(w, "  These differ from their copies under the same modification time, but may have been")
		fmt.Fprintln(w, "  moved here since the backup. They count as not backed up until the next one shows which side changed:")
		printList(w, text.Strings(r.Doubtful), text.Quote)
	}
}

func printList[T any](w io.Writer, items []T, line func(T) string) {
	for _, item := range items[:min(len(items), maxListed)] {
		fmt.Fprintf(w, "    %s\n", line(item))
	}
	if rest := len(items) - maxListed; rest > 0 {
		fmt.Fprintf(w, "    and %s more; --json lists them all\n", text.Count(int64(rest)))
	}
}
