package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/ui"
	"github.com/rmguard/rmguard/prompt"
)

// restoreMissing deals with what the trash does not have: it offers the snapshots' copies, and says what the log knows of the rest.
func restoreMissing(cmd *cobra.Command, t guard.Trash, missing []trash.Wanted, report *restoreReport) error {
	o := report.options
	var copies []guard.SnapshotCopy
	var offered, lost []trash.Wanted
	found := make([][]guard.SnapshotCopy, len(missing))
	if o.operation == "" {
		found = t.FindInSnapshots(cmd.Context(), missing, o.forTrash())
	}
	for i, w := range missing {
		if copies = append(copies, found[i]...); len(found[i]) > 0 {
			offered = append(offered, w)
		} else {
			lost = append(lost, w)
		}
	}
	if len(lost) > 0 {
		report.addNotFound(lost)
		explainLost(cmd, t, lost, o)
	}
	if len(copies) == 0 {
		return nil
	}
	var err error
	if !o.fromSnapshot {
		err = offerCopies(cmd, offered, copies, o)
	}
	if err == nil {
		report.addSnapshots(copies, t.RestoreSnapshots(cmd.Context(), copies, o.forTrash()))
		return nil
	}
	report.addSnapshots(copies, trash.Result{})
	report.addNotFound(offered)
	if errors.Is(ui.ForGuard(err), guard.ErrInterrupted) {
		return exitError{errors.New("interrupted; nothing was copied"), interrupt.ExitCode}
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Copy it back with:", snapshotCommand(offered, o))
	return nil
}

// offerCopies shows the copies, and returns nil only if a person at a terminal wants them.
func offerCopies(cmd *cobra.Command, wanted []trash.Wanted, copies []guard.SnapshotCopy, o restoreOptions) error {
	describe := func(w io.Writer) {
		fmt.Fprintf(w, "rmguard: the trash has nothing from %s, but a snapshot has:\n", describeWanted(wanted))
		printSome(w, copies, func(c guard.SnapshotCopy) string {
			return "  " + c.Time.Local().Format(timeLayout) + "  " + text.Word(c.Source)
		})
	}
	if o.asJSON || o.dryRun {
		describe(cmd.ErrOrStderr())
		return prompt.ErrNoTerminal
	}
	terminal, err := prompt.Open()
	if err != nil {
		describe(cmd.ErrOrStderr())
		return err
	}
	defer func() { _ = terminal.Close() }()
	ctx, stop := interrupt.Context("rmguard")
	defer stop()
	describe(terminal)
	return terminal.Ask(ctx, "Copy it back?")
}

func describeWanted(wanted []trash.Wanted) string {
	first := text.Quote(wanted[0].Typed)
	if len(wanted) == 1 {
		return first
	}
	return first + " and " + text.Plural(int64(len(wanted)-1), "other path")
}

// snapshotCommand returns a line that takes the offered copies, from any folder.
func snapshotCommand(wanted []trash.Wanted, o restoreOptions) string {
	words := []string{"rmguard", "restore", "--from-snapshot"}
	if o.to != "" {
		words = append(words, "--to", o.to)
	}
	if !o.before.IsZero() {
		words = append(words, "--before", o.before.Format(time.RFC3339))
	}
	if o.keepBoth {
		words = append(words, "--keep-both")
	}
	for _, w := range wanted {
		words = append(words, w.Path)
	}
	return text.Line(words)
}

// explainLost says why nothing comes back for these paths, and what the log knows of them.
func explainLost(cmd *cobra.Command, t guard.Trash, lost []trash.Wanted, o restoreOptions) {
	const mostEvents = 4
	stderr := cmd.ErrOrStderr()
	printSome(stderr, lost, func(w trash.Wanted) string { return "rmguard: " + whyLost(w, o, len(t.ClosedOwners()) > 0) })
	if hidden := trash.HiddenAt(lost[0].Path); hidden != "" {
		fmt.Fprintf(stderr, "But it seems to have been removed on a full disk, and is kept as %s\nAsk whoever removed it to undo that, or copy it from there.\n", text.Word(hidden))
		return
	}
	var starts []string
	for _, w := range lost {
		starts = append(starts, w.Start())
	}
	events := t.EventsAbout(cmd.Context(), lost)
	switch shown := events[max(0, len(events)-mostEvents):]; {
	case len(events) == 0:
		fmt.Fprintln(stderr, "The log has nothing on it; what is removed without rmguard is neither kept nor logged.")
	case len(shown) < len(events):
		fmt.Fprintf(stderr, "The log ends with this; see all with: %s\n", text.Line(append([]string{"rmguard", "log"}, starts...)))
		audit.Print(stderr, t.Caller, shown, starts)
	default:
		fmt.Fprintln(stderr, "The log has this:")
		audit.Print(stderr, t.Caller, shown, starts)
	}
	if len(events) > 0 {
		fmt.Fprintln(stderr)
	}
	if _, name := fsys.Split(lost[0].Path); name != "" && !fsys.Exists(lost[0].Path) {
		fmt.Fprintln(stderr, "If it was in another folder, look for it with:", text.Line([]string{"rmguard", "trash", "find", "--", name}))
	}
	for _, b := range t.Policy.Backups() {
		holdsOne := slices.ContainsFunc(starts, func(path string) bool { return fsys.Within(path, b.Of) })
		if b.Restic != nil && holdsOne {
			fmt.Fprintf(stderr, "The restic backup %s was not searched; whoever holds its password can do that.\n", text.Quote(b.Name))
		}
	}
}

func whyLost(w trash.Wanted, o restoreOptions, someClosed bool) string {
	name := text.Quote(w.Typed)
	why := "neither the trash nor a snapshot has " + name
	switch exists := fsys.Exists(w.Path); {
	case o.operation != "":
		why = "no operation " + text.Quote(o.operation) + " in the trash has " + name
	case o.fromSnapshot && exists:
		why = name + " exists, and no snapshot has anything that it lacks; --keep-both takes an older copy, if there is one"
	case o.fromSnapshot:
		why = "no snapshot has " + name
	case exists:
		why = name + " exists, and the trash has nothing from there"
	case someClosed:
		why = "neither the trash that is open to you nor a snapshot has " + name
	}
	if !o.before.IsZero() {
		why += " (looking before " + o.before.Local().Format(time.DateTime) + ")"
	}
	return why
}
