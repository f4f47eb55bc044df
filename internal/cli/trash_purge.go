package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	"github.com/rmguard/rmguard/internal/text"
)

type purgeOptions struct {
	selection
	all, job, dryRun, asJSON bool
}

func newTrashPurgeCommand() *cobra.Command {
	var o purgeOptions
	cmd := &cobra.Command{
		Use:   "purge [ID | PATH]...",
		Short: "Delete for good what has been kept long enough",
		Long: `Delete for good the operations whose time is up. Run it daily, as root for everyone's.

An ID, --older-than or --all also takes operations whose time is not up. That asks
for the same confirmations as the rule that protects their files.

A PATH limits the purge to what was there or beneath it. The rest can still be undone.`,
		RunE: func(cmd *cobra.Command, args []string) error { return purge(cmd, o, args) },
	}
	o.addFlags(cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "also what is still being kept")
	cmd.Flags().BoolVar(&o.job, "job", false, "with each ID, all that the same typed line or script removed")
	cmd.Flags().BoolVarP(&o.dryRun, "dry-run", "n", false, "list what would be purged, and delete nothing")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print the purged operations as a JSON array")
	return cmd
}

func purge(cmd *cobra.Command, o purgeOptions, args []string) error {
	t := openTrash(cmd)
	t.OwnOnly = true
	purges, spared, err := o.choose(cmd, t, args)
	if err != nil {
		return err
	}
	t.WarnOfProblems()
	damaged := false
	for _, p := range spared {
		damaged = warnOfDamage(cmd, []*trash.Operation{p.Op}) || damaged
	}
	if o.dryRun {
		return printOperations(cmd, describePurges(purges), o.asJSON)
	}
	ctx, stop := interrupt.Context("rmguard")
	defer stop()
	permit, err := t.AuthorizePurge(ctx, purges, loadPolicy)
	if err != nil {
		return err
	}
	var progress atomic.Int64
	total, _ := sizeOf(purges)
	endStatus := showStatusLine(func() string { return "purged " + text.Count(progress.Load()) + " of " + text.Plural(total, "file") })
	done, failures := permit.Commit(ctx, &progress)
	endStatus()
	warn(cmd, failures...)
	if err := printPurged(cmd, done, o.asJSON); err != nil {
		return err
	}
	if len(purges) == 0 {
		fmt.Fprint(cmd.ErrOrStderr(), describeWaiting(spared, t.NextDue, append(o.words(), args...)))
	}
	if ctx.Err() != nil {
		return exitError{errors.New("interrupted; the next purge finishes the job"), interrupt.ExitCode}
	}
	failed := len(failures)+len(t.Problems) > 0
	return findingIf(failed || damaged || metDeadShare.Load())
}

// choose returns what to purge, and what was selected but is still being kept.
func (o purgeOptions) choose(cmd *cobra.Command, t guard.Trash, args []string) (purges []trash.Purge, spared []trash.Purge, err error) {
	filtered := o.all || o.user+o.olderThan+o.newerThan != ""
	for _, arg := range args {
		if fsys.Exists(arg) || strings.Contains(arg, "/") {
			o.trees = append(o.trees, arg)
			continue
		}
		op, err := t.FindOriginal(cmd.Context(), arg)
		if _, explained := errors.AsType[guard.UnmetError](err); err != nil && filtered && !explained {
			o.trees = append(o.trees, arg) // the name of something that was removed from here
			continue
		} else if err != nil {
			return nil, nil, explainUnknownID(arg, err)
		}
		named := op.PurgeAll()
		named.Named = true
		purges = append(purges, named)
	}
	if len(purges) > 0 {
		if len(o.trees) > 0 || filtered {
			return nil, nil, errors.New("name operations by ID or choose them by tree, user and age, not both")
		}
		if o.job {
			purges = withTheirJobs(cmd.Context(), t, purges)
		}
		return purges, nil, nil
	}
	if o.job {
		return nil, nil, errors.New("--job needs the ID of one of the job's operations; 'rmguard trash list' shows them")
	}
	early, now, matched := o.all || o.olderThan != "", time.Now(), false
	if !early && len(o.trees) == 0 {
		t.DueBy = now
	}
	ops, err := o.find(cmd, t)
	if err != nil {
		return nil, nil, err
	}
	for _, op := range ops {
		p, concerned := op.PurgeAll(), true
		if len(t.Trees) > 0 {
			p, concerned = op.PurgeOnly(cmd.Context(), t.Trees)
		}
		// A snapshot goes when its filer drops it.
		askedForByName := len(t.Trees) > 0 && early && !op.Copy
		inSnapshot := op.InSnapshot() && !askedForByName
		matched = matched || concerned
		switch {
		case !concerned && op.IsDamaged():
			spared = append(spared, trash.Purge{Op: op}) // the path may be on the line that cannot be read
		case !concerned, inSnapshot:
		case op.IsDue(now), early && op.Version != 0: // one with no record yet may be starting this instant
			purges = append(purges, p)
		case op.HasLeftovers():
			purges = append(purges, trash.Purge{Op: op})
		default:
			spared = append(spared, p)
		}
	}
	if len(t.Trees) > 0 && !matched {
		warn(cmd, nothingFrom(t.Trees, ops, t.Caller.EUID))
	}
	return purges, spared, nil
}

// withTheirJobs adds the other operations of each purge's job.
func withTheirJobs(ctx context.Context, t guard.Trash, named []trash.Purge) []trash.Purge {
	purges, seen := slices.Clone(named), map[string]bool{}
	for _, p := range named {
		seen[p.Op.ID] = true
	}
	for _, p := range named {
		for _, op := range t.JobOf(ctx, p.Op) {
			if !seen[op.ID] {
				seen[op.ID], purges = true, append(purges, op.PurgeAll())
			}
		}
	}
	return purges
}

// describeWaiting says how much is still being kept, and how to free it now. It returns "" if that is nothing.
// unread is when the first operation is due that was too far from due to be counted, if there is one.
func describeWaiting(spared []trash.Purge, unread time.Time, args []string) string {
	var waiting []trash.Purge
	next := unread
	for _, p := range spared {
		if op := p.Op; len(p.Pieces) > 0 && !op.Expires.IsZero() {
			waiting = append(waiting, p)
			if next.IsZero() || op.Expires.Before(next) {
				next = op.Expires
			}
		}
	}
	if next.IsZero() {
		return ""
	}
	amount := "Waiting in " + text.Plural(int64(len(waiting)), "operation") + ": " + text.Files(sizeOf(waiting))
	if !unread.IsZero() {
		amount = "'rmguard trash list' shows what is waiting"
	}
	return fmt.Sprintf("Nothing is due yet. %s, the first until %s\nTo free that space now, for good: %s\n",
		amount, next.Local().Format(timeLayout), text.Line(append([]string{"rmguard", "trash", "purge", "--all"}, args...)))
}

func nothingFrom(paths []string, ops []*trash.Operation, uid uint32) error {
	for _, op := range ops {
		if slices.ContainsFunc(paths, op.HoldsTrashAbove) {
			return fmt.Errorf("nothing from %s is in reach; what was removed there earlier went to the trash with its tree, so first run: rmguard undo %s", text.Line(paths), op.ID)
		}
	}
	if uid != 0 {
		return errors.New("the trash holds nothing from " + text.Line(paths) + " that you removed; what others removed is for them or root to purge")
	}
	return errors.New("the trash holds nothing from " + text.Line(paths))
}

func sizeOf(purges []trash.Purge) (files, bytes int64) {
	for _, p := range purges {
		f, b := p.Size()
		files, bytes = files+f, bytes+b
	}
	return files, bytes
}

// describePurges counts, of an operation that is not purged whole, only the pieces that are.
func describePurges(purges []trash.Purge) []operationJSON {
	list := make([]operationJSON, len(purges))
	for i, p := range purges {
		list[i] = describeOperations(p.Op)[0]
		list[i].Files, list[i].Bytes = p.Size()
		if list[i].Remains = !p.Whole; p.Whole {
			files, bytes := p.Op.MovedTotals()
			list[i].Files, list[i].Bytes = list[i].Files+files, list[i].Bytes+bytes
		}
	}
	return list
}

func printPurged(cmd *cobra.Command, purged []trash.Purge, asJSON bool) error {
	if asJSON {
		return printJSON(cmd.OutOrStdout(), describePurges(purged))
	}
	var partial int64
	for _, p := range purged {
		if !p.Whole {
			partial++
		}
	}
	what := text.Plural(int64(len(purged))-partial, "operation")
	if partial == int64(len(purged)) && partial > 0 {
		what = "part of " + text.Plural(partial, "operation")
	} else if partial > 0 {
		what += ", and part of " + text.Count(partial) + " more"
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "Purged %s: %s\n", what, text.Files(sizeOf(purged)))
	return err
}
