package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/text"
)

// A restoreReport is all that one restore has done. Its exported fields are the JSON.
type restoreReport struct {
	trash.Result
	DryRun     bool           `json:"dry_run"`
	Operations []sourceJSON   `json:"operations"`
	Snapshots  []snapshotJSON `json:"snapshots"`
	Beside     []text.Name    `json:"beside"`
	Renamed    []renameJSON   `json:"renamed"`
	LeftAlone  int64          `json:"left_alone"`
	NotFound   []text.Name    `json:"not_found"`
	Incomplete bool           `json:"incomplete"`

	options restoreOptions
	// damaged are the operations, of those that were used, whose records may lack something.
	damaged []*trash.Operation
}

// sourceJSON is an operation that files have come from.
type sourceJSON struct {
	ID     string      `json:"id"`
	Time   time.Time   `json:"time"`
	User   string      `json:"user"`
	Argv   []text.Name `json:"argv"`
	Files  int64       `json:"files"`
	Bytes  int64       `json:"bytes"`
	Copied bool        `json:"copied"`
}

type snapshotJSON struct {
	Path   text.Name `json:"path"`
	Source text.Name `json:"source"`
	Backup string    `json:"backup"`
	Time   time.Time `json:"time"`
	Copied bool      `json:"copied"`
}

type renameJSON struct {
	From text.Name `json:"from"`
	To   text.Name `json:"to"`
}

func newRestoreReport(o restoreOptions) *restoreReport {
	return &restoreReport{
		Result: trash.EmptyResult(), DryRun: o.dryRun, options: o,
		Operations: []sourceJSON{}, Snapshots: []snapshotJSON{}, Beside: []text.Name{}, Renamed: []renameJSON{}, NotFound: []text.Name{},
	}
}

func (r *restoreReport) add(more trash.Result) {
	r.Restored, r.Conflicts = append(r.Restored, more.Restored...), append(r.Conflicts, more.Conflicts...)
	r.Files, r.Bytes, r.Notes = r.Files+more.Files, r.Bytes+more.Bytes, append(r.Notes, more.Notes...)
}

func (r *restoreReport) addPlan(plan *trash.Plan, results []guard.Restored) {
	r.LeftAlone, r.Incomplete = plan.LeftAlone, plan.Incomplete
	if plan.Earlier {
		r.Notes = append(r.Notes, "a folder comes back as it was when it was removed. For what had been removed from it before, restore it once more")
	}
	for _, rename := range plan.Renames {
		r.Renamed = append(r.Renamed, renameJSON{text.Name(rename.From), text.Name(rename.To)})
	}
	owners := ownerNames{}
	for _, result := range results {
		r.add(result.Result)
		if result.Op.IsDamaged() {
			r.damaged = append(r.damaged, result.Op)
		}
		r.Beside, r.LeftAlone = append(r.Beside, text.Names(result.Beside)...), r.LeftAlone+result.LeftAlone
		if op := result.Op; len(result.Restored) > 0 {
			r.Operations = append(r.Operations, sourceJSON{op.ID, op.Time, owners.of(op), op.Argv, result.Files, result.Bytes, result.Copied})
		}
	}
}

func (r *restoreReport) addSnapshots(copies []guard.SnapshotCopy, result trash.Result) {
	r.add(result)
	arrived := map[text.Name]bool{}
	for _, path := range result.Restored {
		arrived[path] = true
	}
	for _, c := range copies {
		r.Snapshots = append(r.Snapshots, snapshotJSON{text.Name(c.Path), text.Name(c.Source), c.Backup, c.Time, arrived[text.Name(c.Dest)]})
	}
}

func (r *restoreReport) addNotFound(wanted []trash.Wanted) {
	for _, w := range wanted {
		r.NotFound = append(r.NotFound, text.Name(w.Typed))
	}
}

// print prints the report, and returns the command's error.
func (r *restoreReport) print(cmd *cobra.Command) error {
	slices.Sort(r.Restored)
	r.Restored = slices.Compact(r.Restored)
	if r.options.asJSON {
		if err := printJSON(cmd.OutOrStdout(), r); err != nil {
			return err
		}
	} else if len(r.Restored) > 0 {
		r.printRestored(cmd.OutOrStdout())
	}
	r.printNotes(cmd.ErrOrStderr())
	warnOfDamage(cmd, r.damaged)
	switch {
	case len(r.Conflicts) > 0:
		return r.conflictError()
	case len(r.NotFound) > 0, r.Incomplete:
		return errFinding
	case len(r.Restored) == 0:
		return refusal(errors.New("nothing was restored: nothing that the trash holds from there is missing"))
	}
	return nil
}

func (r *restoreReport) printRestored(w io.Writer) {
	verb := restoredVerb(len(r.Conflicts)+len(r.NotFound) == 0 && !r.Incomplete, r.DryRun)
	fmt.Fprintf(w, "%s %s:\n", verb, text.Files(r.Files, r.Bytes))
	line := func(path text.Name) string { return "  " + text.Word(string(path)) }
	if r.DryRun {
		for _, path := range r.Restored {
			fmt.Fprintln(w, line(path))
		}
	} else {
		printSome(w, r.Restored, line)
	}
	now := time.Now()
	const mostOperations = 3
	for _, op := range r.Operations[:min(len(r.Operations), mostOperations)] {
		fmt.Fprintf(w, "From %s, by %s, %s: %s\n", op.ID, text.Safe(op.User), text.Ago(op.Time, now), audit.ShortLine(op.Argv))
	}
	if more := len(r.Operations) - mostOperations; more > 0 {
		oldest := r.Operations[len(r.Operations)-1].Time
		fmt.Fprintf(w, "and from %s since %s\n", text.Plural(int64(more), "more operation"), oldest.Local().Format(timeLayout))
	}
	copied := slices.DeleteFunc(slices.Clone(r.Snapshots), func(s snapshotJSON) bool { return !s.Copied })
	printSome(w, copied, func(s snapshotJSON) string {
		return "From the snapshot of " + s.Time.Local().Format(timeLayout) + ": " + text.Word(string(s.Source))
	})
}

func (r *restoreReport) printNotes(w io.Writer) {
	var notes []string
	for _, rename := range r.Renamed {
		notes = append(notes, text.Quote(string(rename.From))+" has been renamed, so its files go to "+text.Quote(string(rename.To)))
	}
	for _, path := range r.Beside {
		notes = append(notes, "a name is taken, so the old version is called "+text.Quote(string(path)))
	}
	printSome(w, notes, func(note string) string { return "rmguard: " + note })
	for _, note := range slices.Compact(slices.Sorted(slices.Values(r.Notes))) {
		fmt.Fprintln(w, "rmguard:", text.SafeLines(note))
	}
	if slices.ContainsFunc(r.Operations, func(op sourceJSON) bool { return op.Copied }) {
		fmt.Fprintln(w, "rmguard: the trash keeps the originals of what is copied")
	}
	if r.LeftAlone > 0 {
		fmt.Fprintf(w, "rmguard: the trash keeps an overwritten version of %s there; --keep-both brings those back too\n", text.Plural(r.LeftAlone, "file"))
	}
	printSome(w, r.Conflicts, func(c trash.Conflict) string {
		return "rmguard: cannot restore " + text.Quote(string(c.Path)) + ": " + c.Reason
	})
}

func (r *restoreReport) conflictError() error {
	var advice []string
	nameTaken := slices.ContainsFunc(r.Conflicts, func(c trash.Conflict) bool { return c.Taken })
	if nameTaken && !r.options.keepBoth {
		advice = append(advice, "To have the old files beside the new, add --keep-both")
	}
	if r.options.to == "" {
		advice = append(advice, "To put the old files elsewhere, add --to DIR")
	} else if nameTaken {
		advice = append(advice, "Try another folder for --to")
	}
	return refusal(errors.New(strings.TrimSpace(text.Plural(int64(len(r.Conflicts)), "conflict") + "; nothing was overwritten\n" + strings.Join(advice, ". "))))
}

// printSome prints a line for each of the first few things, and counts the rest.
func printSome[T any](w io.Writer, things []T, line func(T) string) {
	const most = 10
	for _, thing := range things[:min(len(things), most)] {
		fmt.Fprintln(w, line(thing))
	}
	if more := len(things) - most; more > 0 {
		fmt.Fprintf(w, "  and %s more\n", text.Count(int64(more)))
	}
}
