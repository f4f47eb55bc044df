package cli

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	"github.com/rmguard/rmguard/internal/text"
)

// undoReport is what an undo of many operations has done. Its exported fields are the JSON.
type undoReport struct {
	trash.Result
	DryRun     bool         `json:"dry_run"`
	Operations []resultJSON `json:"operations"`

	undone []guard.Undone
}

func undoJob(cmd *cobra.Command, t guard.Trash, id string, o undoOptions) (err error) {
	var ops []*trash.Operation
	if id == "" {
		latest, err := findLatest(cmd, t, o)
		if err != nil {
			return err
		}
		id, ops = latest.ID, t.JobOf(cmd.Context(), latest)
	} else if ops, err = t.FindJob(cmd.Context(), id); errors.Is(err, guard.ErrUndone) {
		warn(cmd, err)
		return newUndoReport(o).printJSON(cmd, o)
	} else if err != nil {
		return explainUnknownID(id, err)
	}
	if ops[0].IsColleagues() && slices.Contains(t.ClosedOwners(), ops[0].UID) {
		defer warn(cmd, fmt.Errorf("the job may have more commands, which are closed to you; ask %s, or an admin", text.Safe(ownerOf(ops[0]))))
	} else if len(ops) == 1 {
		defer warn(cmd, errors.New("that job has one command. For those that ran apart from it: rmguard undo --since 10m"))
	}
	return undoAll(cmd, t, ops, "rmguard undo --job "+text.Word(id), o)
}

// undoSince reverses the caller's own operations, or at a path anyone's.
func undoSince(cmd *cobra.Command, t guard.Trash, paths []string, o undoOptions) error {
	s := selection{trees: paths, user: o.user, newerThan: o.since}
	ownOnly := len(paths) == 0 && o.user == ""
	t.OwnOnly = ownOnly
	ops, err := s.find(cmd, t)
	if err != nil {
		return err
	}
	ops = slices.DeleteFunc(ops, func(op *trash.Operation) bool { return op.Copy || op.Purging || (ownOnly && !op.IsCallers()) })
	defer noteClosed(cmd, t)
	return undoAll(cmd, t, ops, "this command again", o)
}

func newUndoReport(o undoOptions) *undoReport {
	return &undoReport{Result: trash.EmptyResult(), DryRun: o.dryRun, Operations: []resultJSON{}}
}

// undoAll reverses ops and prints the result. again is what to run after a conflict.
func undoAll(cmd *cobra.Command, t guard.Trash, ops []*trash.Operation, again string, o undoOptions) error {
	t.WarnOfProblems()
	ctx, stop := interrupt.Context("rmguard")
	defer stop()
	r := newUndoReport(o)
	if slices.ContainsFunc(ops, func(op *trash.Operation) bool { return op.Time.Before(t.LastUnreadable) }) {
		return refusal(errors.New("nothing was undone, since a command that cannot be read may have to come first. Undo the others by their IDs, which 'rmguard trash list --each' shows"))
	}
	ops, roomMakers := trash.WithoutRoomMakers(ops)
	for _, op := range roomMakers {
		r.Notes = append(r.Notes, op.ID+" stays as it is, since it made room for an older file: "+audit.ShortLine(op.Argv))
	}
	var done atomic.Int64
	endStatus := showStatusLine(func() string { return text.Count(done.Load()) + " of " + text.Plural(int64(len(ops)), "command") })
	t.UndoAll(ctx, ops, o.dryRun, func(u guard.Undone) {
		done.Add(1)
		r.undone, r.Operations = append(r.undone, u), append(r.Operations, resultJSON{u.Op.ID, u.Result, o.dryRun})
		r.Restored, r.Conflicts, r.Notes = append(r.Restored, u.Restored...), append(r.Conflicts, u.Conflicts...), append(r.Notes, u.Notes...)
		r.Files, r.Bytes = r.Files+u.Files, r.Bytes+u.Bytes
	})
	endStatus()
	sawAll := len(t.Problems) == 0 && !metDeadShare.Load()
	isWhole := sawAll && len(r.Conflicts) == 0 && ctx.Err() == nil
	if err := r.printJSON(cmd, o); err != nil {
		return err
	}
	if !o.asJSON && len(r.Restored) > 0 {
		r.printSummary(cmd, isWhole)
	}
	for _, note := range slices.Compact(slices.Sorted(slices.Values(r.Notes))) {
		warn(cmd, errors.New(note))
	}
	printConflicts(cmd, r.Conflicts)
	switch {
	case ctx.Err() != nil:
		return exitError{errors.New("interrupted; to finish, run " + again), interrupt.ExitCode}
	case len(r.Conflicts) > 0 && !slices.ContainsFunc(r.Conflicts, func(c trash.Conflict) bool { return c.Taken }):
		return refusal(fmt.Errorf("%s could not be restored. Copy out what the trash has with: rmguard restore --to DIR PATH", text.Plural(int64(len(r.Conflicts)), "path")))
	case len(r.Conflicts) > 0:
		return refusal(fmt.Errorf("%s; nothing was overwritten. Move aside what is in the way and run %s\nor have both with: rmguard restore --keep-both PATH",
			text.Plural(int64(len(r.Conflicts)), "conflict"), again))
	case len(r.undone) == 0:
		warn(cmd, errors.New("nothing that matches is left to undo; 'rmguard trash list' shows what is"))
	}
	return findingIf(!isWhole)
}

func (r *undoReport) printJSON(cmd *cobra.Command, o undoOptions) error {
	if !o.asJSON {
		return nil
	}
	return printJSON(cmd.OutOrStdout(), r)
}

func (r *undoReport) printSummary(cmd *cobra.Command, isWhole bool) {
	w := cmd.OutOrStdout()
	undone := slices.DeleteFunc(r.undone, func(u guard.Undone) bool { return len(u.Restored) == 0 })
	isWhole = isWhole && !slices.ContainsFunc(undone, func(u guard.Undone) bool { return len(u.Op.MissingFree) > 0 })
	fmt.Fprintf(w, "%s %s, from %s:\n", restoredVerb(isWhole, r.DryRun), text.Files(r.Files, r.Bytes), text.Plural(int64(len(undone)), "command"))
	owners := ownerNames{}
	line := func(u guard.Undone) string {
		return "  " + u.Op.ID + "  " + text.Safe(owners.of(u.Op)) + "  " + audit.ShortLine(u.Op.Argv)
	}
	if !r.DryRun {
		printSome(w, undone, line)
		return
	}
	for _, u := range undone {
		fmt.Fprintln(w, line(u))
		printPaths(w, "    ", u.Restored)
	}
}
