package guard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// A PurgePermit is a list of purges that may go ahead.
type PurgePermit struct {
	trash     Trash
	purges    []trash.Purge
	approvers []string
}

// AuthorizePurge obtains what the rules ask for before files are purged ahead of their time. That is the same as
// for their removal, except that no budget covers it. It takes the whole policy, which is loaded only then.
func (t Trash) AuthorizePurge(ctx context.Context, purges []trash.Purge, loadPolicy func() (*policy.Policy, error)) (PurgePermit, error) {
	early := slices.DeleteFunc(slices.Clone(purges), func(p trash.Purge) bool { return p.Op.IsDue(time.Now()) || len(p.Pieces) == 0 })
	if len(early) == 0 {
		return PurgePermit{t, purges, nil}, nil
	}
	pol, err := loadPolicy()
	if err != nil {
		return PurgePermit{}, err
	}
	plan, lacksRule := planPurge(early, pol)
	plan.Cwd = t.Job.Cwd
	p := Engine{pol, t.UI}.newPermit(Request{Caller: t.Caller, Job: t.Job, Plan: plan}, Decision{Hits: plan.Hits(), Disposal: DeleteFromTrash})
	if len(early) == 1 {
		p.event.Operation = early[0].Op.ID
	}
	if required := slices.Concat(sortByDemand(p.Hits, p.who)); len(required) > 0 || lacksRule {
		if err := p.getConsent(ctx, required); err != nil {
			return PurgePermit{}, UnmetError{p.stop(err)}
		}
	}
	return PurgePermit{t, purges, p.event.Approvers}, nil
}

// planPurge describes a purge as the removal of the files in the trash, under the rules for where they came from.
// lacksRule is set if no rule of this policy speaks for one of the operations.
func planPurge(purges []trash.Purge, pol *policy.Policy) (p *effect.Plan, lacksRule bool) {
	p, disk := &effect.Plan{Program: "rmguard"}, pol.OnDisk()
	for _, purge := range purges {
		hasRule, taken := false, map[string]int{}
		for _, piece := range purge.Pieces {
			path, origin := purge.Location(piece), piece.RulePath()
			st, _ := fsys.Lstat(path) // a squashed root cannot look, and is asked all the same
			// By name as well: a tree that is in the trash no longer matches on the disk.
			hits := slices.Concat(disk.Hits(origin), pol.Hits(origin))
			// Two entries of one folder may have been all of them.
			dir, _ := fsys.Split(piece.Path)
			if taken[dir]++; taken[dir] == 2 {
				hits = slices.Concat(hits, disk.SweepHits(dir), pol.SweepHits(dir))
			}
			hasRule = hasRule || len(hits) > 0
			p.Effects = append(p.Effects, effect.Effect{Kind: effect.Remove, Path: path, Name: piece.Path, Stat: st, Hits: onePerRule(hits), Operand: len(p.Effects)})
		}
		if !hasRule && !purge.Op.IsIndependentCopy() {
			lacksRule = true
		}
	}
	return p, lacksRule
}

// Commit deletes for good, logs, and adds each file to progress. It returns what it
// has deleted, which may be less than was permitted: another command can come first.
func (pp PurgePermit) Commit(ctx context.Context, progress *atomic.Int64) (purged []trash.Purge, failures []error) {
	t := pp.trash
	for _, p := range pp.purges {
		if ctx.Err() != nil {
			break
		}
		before := progress.Load()
		done, err := p.Run(ctx, progress)
		if errors.Is(err, trash.ErrNotFound) {
			if !p.Op.IsClosed() {
				t.UI.Warn(fmt.Errorf("%s was left alone: another command has just undone or purged it", p.Op.ID))
			}
			continue
		}
		if err == nil && len(p.Op.Missing) > 0 && p.Named {
			err = fmt.Errorf("the rest of it went to %s, which has been moved or is out of reach", text.Line(p.Op.Missing))
		}
		if errors.Is(err, fs.ErrPermission) && t.Caller.EUID != 0 {
			err = fmt.Errorf("%w\nWhat is left belongs to others; root's purge will finish it", err)
		} else if errors.Is(err, fs.ErrPermission) && !p.Named {
			err = fmt.Errorf("%w\nThe operation's owner could not delete that. See what it is, and then finish with: rmguard trash purge %s", err, p.Op.ID)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", p.Op.ID, err))
		}
		done.Whole = done.Whole && err == nil && len(p.Op.Missing) == 0
		didSomething := len(done.Pieces) > 0 || done.Whole
		if didSomething {
			purged = append(purged, done)
		}
		if done.Whole && p.Op.IsDamaged() && !p.Named {
			t.UI.Warn(fmt.Errorf("purged %s, whose record was damaged", p.Op.ID))
		}
		if p.Op.Version != 0 && (didSomething || err != nil) {
			pp.log(done, progress.Load()-before, err)
		}
	}
	t.RemoveEmptyBins()
	return purged, failures
}

// log logs what a purge has deleted. If it failed, that is only known to be so many files.
func (pp PurgePermit) log(done trash.Purge, deleted int64, failure error) {
	e := pp.trash.newEvent(done.Op, audit.Purged)
	e.Approvers, e.Remains = pp.approvers, !done.Whole || done.Op.Copy
	e.Files, e.Bytes = done.Size()
	for _, piece := range done.Pieces {
		e.Targets = append(e.Targets, audit.Target{Kind: "purge", Path: text.Name(piece.Path)})
	}
	if failure != nil {
		e.Outcome, e.Reason, e.Files, e.Partial = audit.Failed, text.Cause(failure), deleted, true
	}
	pp.trash.log(done.Op, e)
}
