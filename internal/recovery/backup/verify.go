package backup

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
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
	previous, _ := patiently(ctx, o, func(context.Context) record.Record {
		if found, err := record.Load(caller, b, nil, start); err == nil && found.Record != nil {
			return *found.Record
		}
		return record.Record{}
	})
	res, err := patiently(ctx, o, func(ctx context.Context) Result {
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
		res = newResult(b, previous).stop(err)
	}
	res.Time, res.Seconds = start, time.Since(start).Seconds()
	o.Progress.begin("writing the record", 0)
	saveErr, err := patiently(ctx, o, func(context.Context) error { return record.Save(caller, b, res.record(), res.keys) })
	if err = errors.Join(saveErr, err); err != nil {
		res.RecordError = err.Error()
	}
	return res, nil
}

// patiently runs job until it ends or its progress has stood still for the
// timeout.
func patiently[T any](ctx context.Context, o Options, job func(context.Context) T) (result T, err error) {
	const looks = 10
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call := timeout.Start(func() T { return job(ctx) })
	for still, beats := 0, int64(-1); still < looks && ctx.Err() == nil; still++ {
		if result, answered := call.Wait(ctx, time.Now().Add(max(o.Timeout/looks, time.Millisecond))); answered {
			return result, nil
		}
		if now := o.Progress.beats.Load(); now != beats {
			still, beats = -1, now
		}
	}
	err = fmt.Errorf("no answer for %s while %s: a mount or server may be down", text.Duration(o.Timeout), o.Progress.doing())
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
		return res.stop(fmt.Errorf("cannot open the live folder %s: %s", text.Quote(d.Of), text.Cause(err)))
	}
	disk := d.pol.OnDisk()
	d.source = d.newSource(disk)
	snap, err := d.source.open(ctx)
	if err != nil {
		return res.stop(err)
	}
	res.Snapshot, res.BackupTime = text.Name(snap.name), snap.time
	res.liveDevice, res.device, res.remote = devices(d.caller.Host, d.live, snap)

	skip := d.skipped(disk)
	d.Progress.begin("listing the live files", 0)
	live, err := listFolder(ctx, d.live, skip, d.Progress)
	if err != nil {
		return res.stop(fmt.Errorf("cannot read the live folder %s: %s", text.Quote(d.Of), text.Cause(err)))
	}
	d.Progress.begin("listing the backup", 0)
	kept, err := d.source.list(ctx, live.root, skip)
	if err != nil {
		return res.stop(err)
	}
	m := match(live.root, kept.root, snap, d.previous.Waiting, time.Now())

	chosen := choose(m.files, d.Sample, d.previous.Damaged)
	d.Progress.begin("reading back", len(chosen.files))
	start := time.Now()
	if len(chosen.files) > 0 {
		err = d.source.read(ctx, chosen.files, &comparer{live: d.live, progress: d.Progress})
	}
	if err != nil {
		return res.stop(err)
	}
	reading := time.Since(start)
	d.Progress.begin("timing a restore", 0)
	pace := d.source.pace(ctx)
	d.confirmFaults(m.files)
	return res.conclude(d.Backup, evidence{snap, live, kept, m, chosen, reading, pace})
}

// confirmFaults drops the faults of files that were caught in the act. The walk can
// see a file at a path that it is leaving, or with its new size and its old times.
func (d *drill) confirmFaults(files []*file) {
	settle := sync.OnceFunc(func() { time.Sleep(250 * time.Millisecond) })
	for _, f := range files {
		if f.standing == faulty && f.fault.Kind != Unreadable {
			if settle(); !unchanged(d.live, f) {
				f.standing = pending
			}
			d.Progress.beat()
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

// skipped returns the test for what no backup need hold: scratch, trash, and
// the backups and records that lie inside the live folder.
func (d *drill) skipped(disk *policy.Disk) func(rel string) bool {
	var places []string
	for _, b := range d.pol.Backups() {
		// Another tree's backup may be on a dead share, which must not fail this one.
		if b.Name != d.Name && !fsys.Within(b.Snapshots, d.Of) && (b.Restic == nil || !fsys.Within(b.Restic.Repository, d.Of)) {
			continue
		}
		if places = append(places, b.Records); b.Restic == nil {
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
