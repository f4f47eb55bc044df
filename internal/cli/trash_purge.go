package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	"github.com/rmguard/rmguard/internal/text"
)

type purgeOptions struct {
	selection
	all, dryRun, asJSON bool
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
	cmd.Flags().BoolVarP(&o.dryRun, "dry-run", "n", false, "list what would be purged, and delete nothing")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print the purged operations as a JSON array")
	return cmd
}

func purge(cmd *cobra.Command, o purgeOptions, args []string) error {
	search := newSearch(cmd)
	purges, spared, err := o.choose(cmd, search, args)
	if err != nil {
		return err
	}
	warnAll(cmd, search.Problems)
	damaged := warnOfDamage(cmd, spared)
	if o.dryRun {
		return printOperations(cmd, describePurges(purges), o.asJSON)
	}
	ctx, stop := interrupt.Context("rmguard")
	defer stop()
	approvers, err := allowEarly(ctx, purges)
	if err != nil {
		return err
	}
	done, failures := purgeEach(ctx, cmd, purges, approvers)
	warnAll(cmd, failures)
	if err := printPurged(cmd, done, o.asJSON); err != nil {
		return err
	}
	switch {
	case ctx.Err() != nil:
		return exitError{errors.New("interrupted; the next purge finishes the job"), interrupt.ExitCode}
	case len(failures)+len(search.Problems) > 0, damaged, metDeadShare.Load():
		return errFinding
	}
	return nil
}

// choose returns what to purge, and the operations that were selected but are still being kept.
func (o purgeOptions) choose(cmd *cobra.Command, search *trash.Search, args []string) (purges []trash.Purge, spared []*trash.Operation, err error) {
	filtered := o.all || o.user+o.olderThan+o.newerThan != ""
	for _, arg := range args {
		if fsys.Exists(arg) || strings.Contains(arg, "/") {
			o.trees = append(o.trees, arg)
			continue
		}
		op, err := findOriginal(cmd, search, arg)
		if _, explained := errors.AsType[exitError](err); err != nil && filtered && !explained {
			o.trees = append(o.trees, arg) // the name of something that was removed from here
			continue
		} else if err != nil {
			return nil, nil, err
		}
		named := op.PurgeAll()
		named.Named = true
		purges = append(purges, named)
	}
	if len(purges) > 0 {
		if len(o.trees) > 0 || filtered {
			return nil, nil, errors.New("name operations by ID or choose them by tree, user and age, not both")
		}
		return purges, nil, nil
	}
	ops, err := o.find(cmd, search)
	if err != nil {
		return nil, nil, err
	}
	early, now, matched := o.all || o.olderThan != "", time.Now(), false
	for _, op := range ops {
		p, concerned := op.PurgeAll(), true
		if len(search.Trees) > 0 {
			p, concerned = op.PurgeOnly(cmd.Context(), search.Trees)
		}
		// A snapshot goes when its filer drops it.
		inSnapshot := op.InSnapshot() && (len(search.Trees) == 0 || !early || op.Copy)
		switch matched = matched || concerned; {
		case !concerned && op.IsDamaged():
			spared = append(spared, op) // the path may be on the line that cannot be read
		case !concerned, inSnapshot:
		case op.IsDue(now), early && op.Version != 0: // one with no record yet may be starting this instant
			purges = append(purges, p)
		case op.HasLeftovers():
			purges = append(purges, trash.Purge{Op: op})
		default:
			spared = append(spared, op)
		}
	}
	if len(search.Trees) > 0 && !matched {
		warnAll(cmd, []error{nothingFrom(search.Trees, ops)})
	}
	return purges, spared, nil
}

func nothingFrom(paths []string, ops []*trash.Operation) error {
	for _, op := range ops {
		if slices.ContainsFunc(paths, op.HoldsTrashAbove) {
			return fmt.Errorf("nothing from %s is in reach; what was removed there earlier went to the trash with its tree, so first run: rmguard undo %s", text.Line(paths), op.ID)
		}
	}
	return errors.New("the trash holds nothing from " + text.Line(paths))
}

// allowEarly obtains consent for the purges of operations whose time is not up.
func allowEarly(ctx context.Context, purges []trash.Purge) (approvers []string, err error) {
	early := slices.DeleteFunc(slices.Clone(purges), func(p trash.Purge) bool { return p.Op.IsDue(time.Now()) || len(p.Pieces) == 0 })
	if len(early) == 0 {
		return nil, nil
	}
	pol, err := loadPolicy()
	if err != nil {
		return nil, err
	}
	if approvers, err = guard.AllowPurge(ctx, early, pol); err != nil {
		return nil, exitError{err, guard.ExitCode(err)}
	}
	return approvers, nil
}

// purgeEach returns what it has deleted, which may be less than it was given: another command can come first.
func purgeEach(ctx context.Context, cmd *cobra.Command, purges []trash.Purge, approvers []string) (purged []trash.Purge, failures []error) {
	var progress atomic.Int64
	total, _ := sizeOf(purges)
	defer showStatusLine(func() string { return "purged " + text.Count(progress.Load()) + " of " + text.Plural(total, "file") })()
	for _, p := range purges {
		if ctx.Err() != nil {
			break
		}
		before := progress.Load()
		done, err := p.Run(ctx, &progress)
		if errors.Is(err, trash.ErrNotFound) {
			if !p.Op.IsClosed() {
				warnAll(cmd, []error{fmt.Errorf("%s was left alone: another command has just undone or purged it", p.Op.ID)})
			}
			continue
		}
		if err == nil && len(p.Op.Missing) > 0 && p.Named {
			err = fmt.Errorf("the rest of it went to %s, which has been moved or is out of reach", text.Line(p.Op.Missing))
		}
		if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
			err = fmt.Errorf("%w\nWhat is left belongs to others; root's purge will finish it", err)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", p.Op.ID, err))
		}
		done.Whole = done.Whole && err == nil && len(p.Op.Missing) == 0
		counts := len(done.Pieces) > 0 || done.Whole
		if counts {
			purged = append(purged, done)
		}
		if done.Whole && p.Op.IsDamaged() && !p.Named {
			warnAll(cmd, []error{fmt.Errorf("purged %s, whose record was damaged", p.Op.ID)})
		}
		if p.Op.Version != 0 && (counts || err != nil) {
			logPurge(cmd, done, approvers, progress.Load()-before, err)
		}
	}
	return purged, failures
}

// logPurge logs what a purge has deleted. If it failed, that is only known to be so many files.
func logPurge(cmd *cobra.Command, done trash.Purge, approvers []string, deleted int64, failure error) {
	e := trashEvent(done.Op, audit.Purged)
	e.Approvers, e.Remains = approvers, !done.Whole || done.Op.Copy
	e.Files, e.Bytes = done.Size()
	for _, piece := range done.Pieces {
		e.Targets = append(e.Targets, audit.Target{Kind: "purge", Path: text.Name(piece.Path)})
	}
	if failure != nil {
		e.Outcome, e.Reason, e.Files, e.Partial = audit.Failed, text.Cause(failure), deleted, true
	}
	logTrashEvent(cmd, done.Op, e)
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
