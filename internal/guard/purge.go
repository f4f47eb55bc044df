package guard

import (
	"context"
	"os"
	"slices"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

// AllowPurge obtains what the rules ask for before files are purged ahead of
// their time. It is the same as for their removal, except that no budget covers it.
// It returns the approvers' names; a refusal has been logged.
func AllowPurge(ctx context.Context, purges []trash.Purge, pol *policy.Policy) ([]string, error) {
	p, unruled := purgePlan(purges, pol)
	if len(p.Effects) == 0 {
		return nil, nil // moves alone: nothing is lost but the record
	}
	s := newSession(ctx, p, pol, append([]string{"rmguard"}, os.Args[1:]...))
	s.view.Irreversible = "a purge deletes for good"
	s.view.Headline = "rmguard would purge " + text.Word(p.Effects[0].Name)
	if more := int64(len(p.Effects) - 1); more > 0 {
		s.view.Headline += " and " + text.Count(more) + " more"
	}
	s.view.Headline += " from the trash early"
	s.view.Word = "purge"
	if len(purges) == 1 {
		s.event.Operation = purges[0].Op.ID
	}
	due := slices.DeleteFunc(slices.Clone(s.hits), func(h policy.Hit) bool {
		d := h.Demand(s.who)
		return d.Waived && d.Budget == nil
	})
	if len(due) == 0 && !unruled {
		return nil, nil
	}
	if err := s.consent(due, func() error { return nil }); err != nil {
		return nil, s.logStopped(err)
	}
	return s.event.Approvers, nil
}

// purgePlan describes a purge as the rm of the files in the trash, under the rules for where they came from.
// unruled is set if no rule of this policy speaks for one of the operations.
func purgePlan(purges []trash.Purge, pol *policy.Policy) (_ *plan.Plan, unruled bool) {
	p, disk := &plan.Plan{}, pol.OnDisk()
	p.Cwd, _ = fsys.Resolve(".")
	args := []string{"-r", "--"}
	for _, purge := range purges {
		first, taken := len(p.Effects), map[string]int{}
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
			p.Effects = append(p.Effects, plan.Effect{Kind: plan.Remove, Path: path, Name: piece.Path, Stat: st, Hits: rulesOf(hits), Operand: len(args) - 2})
			args = append(args, path)
		}
		own := p.Effects[first:]
		ruled := slices.ContainsFunc(own, func(e plan.Effect) bool { return len(e.Hits) > 0 })
		if len(own) > 0 && !ruled && !purge.Op.IsIndependentCopy() {
			unruled = true
		}
	}
	p.Command = argv.Parse("rm", args, nil)
	return p, unruled
}
