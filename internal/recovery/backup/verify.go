// Package backup proves that a backup restores, by reading files back from it,
// and reports what those drills showed.
//
// A backup is only ever read. No exit code or job log is trusted, and a drill
// that compared nothing fails. A difference is the backup's fault only if the
// live file was already in place, as it is now, when the backup was made.
package backup

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/timeout"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// Options says how thorough and how patient a drill is.
type Options struct {
	// Sample is how many files are drawn at random. Zero reads them all.
	Sample int
	// Timeout is how long the drill may go without any answer.
	Timeout  time.Duration
	Progress *Progress
}

// drill is one attempt to verify one backup.
type drill struct {
	policy.Backup
	Options
	caller   *account.Caller
	pol      *policy.Policy
	previous record.Record
	source   source
	live     string // physical
}

// Verify runs a drill on b and stores its record. A backup that cannot be
// reached is a failed Result; the only error is ctx's, and leaves no record.
func Verify(ctx context.Context, caller *account.Caller, pol *policy.Policy, b policy.Backup, o Options) (Result, error) {
	start := time.Now()
	o.Progress.begin("reading the last record", 0)
	previous, _ := runUnlessStalled(ctx, o, func(context.Context) record.Record {
		if found, err := record.Load(caller, b, nil, start); err == nil && found.Record != nil {
			return *found.Record
		}
		return record.Record{}
	})
	res, err := runUnlessStalled(ctx, o, func(ctx context.Context) Result {
		d := drill{Backup: b, Options: o, caller: caller, pol: pol, previous: previous}
		res := d.run(ctx)
		if !res.Passed && d.source != nil && d.source.replaced() {
			res = d.run(ctx)
		}
		return res
	})
	if ctx.Err() != nil {
		return Result{}, ctx.Err()
	}
	if err != nil {
		res = newResult(b, previous).stopped(err)
	}
	res.Time, res.Seconds = start, time.Since(start).Seconds()
	o.Progress.begin("writing the record", 0)
	saveErr, late := runUnlessStalled(ctx, o, func(context.Context) error { return record.Save(caller, b, res.record(), res.keys) })
	if err := errors.Join(saveErr, late); err != nil {
		res.RecordError = err.Error()
	}
	return res, nil
}

// runUnlessStalled runs job until it ends or its progress has stood still for the timeout.
func runUnlessStalled[T any](ctx context.Context, o Options, job func(context.Context) T) (result T, err error) {
	const polls = 10
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call := timeout.Start(func() T { return job(ctx) })
	for stalled, heartbeats := 0, int64(-1); stalled < polls && ctx.Err() == nil; stalled++ {
		if result, answered := call.Wait(ctx, time.Now().Add(max(o.Timeout/polls, time.Millisecond))); answered {
			return result, nil
		}
		if now := o.Progress.heartbeats.Load(); now != heartbeats {
			stalled, heartbeats = -1, now
		}
	}
	err = fmt.Errorf("no answer for %s while %s: a mount or server may be down", text.Duration(o.Timeout), o.Progress.currentStep())
	// A job that can still end gets the time to stop restic and remove what it restored.
	cancel()
	call.Wait(context.WithoutCancel(ctx), time.Now().Add(min(o.Timeout, 5*time.Second)))
	return result, err
}

func (d *drill) run(ctx context.Context) Result {
	res := newResult(d.Backup, d.previous)
	d.Progress.begin("looking for the newest snapshot", 0)
	var err error
	if d.live, err = fsys.Resolve(d.Of); err != nil {
		return res.stopped(fmt.Errorf("cannot open the live folder %s: %s", text.Quote(d.Of), text.Cause(err)))
	}
	disk := d.pol.OnDisk()
	d.source = d.newSource(disk)
	snap, err := d.source.open(ctx)
	if err != nil {
		return res.stopped(err)
	}
	res.Snapshot, res.BackupTime = text.Name(snap.name), snap.time
	res.liveDevice, res.device, res.remote = devices(d.caller.Host, d.live, snap)

	skip := d.skipFunc(disk)
	d.Progress.begin("listing the live files", 0)
	live, err := listFolder(ctx, d.live, skip, d.Progress)
	if err != nil {
		return res.stopped(fmt.Errorf("cannot read the live folder %s: %s", text.Quote(d.Of), text.Cause(err)))
	}
	d.Progress.begin("listing the backup", 0)
	saved, err := d.source.list(ctx, live.root, skip)
	if err != nil {
		return res.stopped(err)
	}
	m := match(live.root, saved.root, snap, d.previous.Waiting, time.Now())

	selected := selectFiles(m.files, d.Sample, d.previous.Damaged)
	d.Progress.begin("reading back", len(selected.files))
	start := time.Now()
	if len(selected.files) > 0 {
		err = d.source.read(ctx, selected.files, &comparer{live: d.live, progress: d.Progress})
	}
	if err != nil {
		return res.stopped(err)
	}
	reading := time.Since(start)
	d.Progress.begin("timing a restore", 0)
	restoreRate := d.source.restoreRate(ctx)
	d.confirmFaults(m.files)
	return res.conclude(d.Backup, observations{snap, live, saved, m, selected, reading, restoreRate})
}

// confirmFaults drops the faults of files that were changing when they were listed. The walk can
// see a file at a path that it is leaving, or with its new size and its old times.
func (d *drill) confirmFaults(files []*file) {
	pauseOnce := sync.OnceFunc(func() { time.Sleep(250 * time.Millisecond) })
	for _, f := range files {
		if f.state == faulty && f.fault.Kind != Unreadable {
			pauseOnce()
			if !unchanged(d.live, f) {
				f.state = pending
			}
			d.Progress.heartbeat()
		}
	}
}

func (d *drill) newSource(disk *policy.Disk) source {
	if d.Restic == nil {
		return &folders{glob: d.Snapshots, matches: disk.Snapshots(d.Backup), live: d.live, progress: d.Progress}
	}
	names := []string{d.Of, d.live}
	if d.Restic.Path != "" {
		names = []string{d.Restic.Path}
	}
	return &restic{Restic: *d.Restic, caller: d.caller, names: names, maxAge: d.MaxAge, progress: d.Progress}
}

// skipFunc returns the test for what no backup need hold: scratch, trash, and
// the backups and records that lie inside the live folder.
func (d *drill) skipFunc(disk *policy.Disk) func(rel string) bool {
	var places []string
	for _, b := range d.pol.Backups() {
		// Another tree's backup may be on a dead share, which must not fail this one.
		inLiveFolder := fsys.Within(b.Snapshots, d.Of) || b.Restic != nil && fsys.Within(b.Restic.Repository, d.Of)
		if b.Name != d.Name && !inLiveFolder {
			continue
		}
		places = append(places, b.Records)
		if b.Restic == nil {
			places = append(places, disk.Snapshots(b)...)
		} else {
			path, _ := location(b.Restic.Repository)
			places = append(places, path)
		}
	}
	for _, rule := range d.pol.Rules() {
		if fsys.Within(rule.Trash, d.Of) {
			places = append(places, rule.Trash)
		}
	}
	inside := map[string]bool{}
	for _, place := range slices.DeleteFunc(places, func(p string) bool { return !filepath.IsAbs(p) }) {
		if physical, err := fsys.Resolve(place); err == nil {
			inside[physical] = true
		}
	}
	return func(rel string) bool {
		path := fsys.Join(d.live, rel)
		return inside[path] || disk.Scratch(path)
	}
}

// A source is a kind of backup. Its errors are worded for people and hold no secret.
type source interface {
	// open chooses the newest snapshot.
	open(ctx context.Context) (snapshot, error)
	// list reads the snapshot's copy of the live folder. It may leave out what skip names.
	list(ctx context.Context, live *node, skip func(rel string) bool) (listing, error)
	// read restores files, and hands each one to c.
	read(ctx context.Context, files []*file, c *comparer) error
	// restoreRate measures, in restoreCost a second, how fast a whole restore goes where
	// read was slower than that would be. Otherwise it returns 0.
	restoreRate(ctx context.Context) float64
	// replaced reports whether the snapshot was rotated away or rewritten since open.
	replaced() bool
}

// snapshot is one state of a backup.
type snapshot struct {
	name string
	time time.Time
	// began is the earliest moment at which the copying may have started.
	began time.Time
	// datedBy says where time comes from.
	datedBy string
	// overhead is what a restore costs before its first byte.
	overhead time.Duration
	// path is where its data lies on this machine; remote is the server that holds it instead.
	path, remote string
}

// Progress says how far a drill is. It may be read while the drill runs.
type Progress struct {
	step                atomic.Pointer[string]
	files, bytes, total atomic.Int64
	heartbeats          atomic.Int64 // stands still only when nothing answers
}

func (p *Progress) begin(step string, total int) {
	p.files.Store(0)
	p.bytes.Store(0)
	p.total.Store(int64(total))
	p.step.Store(&step)
	p.heartbeat()
}

func (p *Progress) heartbeat() { p.heartbeats.Add(1) }

func (p *Progress) add(files, bytes int64) {
	p.files.Add(files)
	p.bytes.Add(bytes)
	p.heartbeat()
}

func (p *Progress) currentStep() string {
	if step := p.step.Load(); step != nil {
		return *step
	}
	return "starting"
}

func (p *Progress) String() string {
	switch files, total := p.files.Load(), p.total.Load(); {
	case total > 0:
		return p.currentStep() + ": " + text.Count(files) + " of " + text.Plural(total, "file") + ", " + text.Size(p.bytes.Load())
	case files > 0:
		return p.currentStep() + ": " + text.Plural(files, "file")
	}
	return p.currentStep()
}
