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
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/ui"
	"github.com/rmguard/rmguard/prompt"
)

type undoOptions struct {
	job, since, user string
	dryRun, asJSON   bool
}

// latestJob is the value of a --job that is given none.
const latestJob = "latest"

func newUndoCommand() *cobra.Command {
	var o undoOptions
	cmd := &cobra.Command{
		Use:   "undo [ID]",
		Short: "Reverse one whole rm or mv, or many",
		Long: `Reverse one whole rm or mv: the one with this ID, or else your latest.

--job reverses all that the same typed line or script did, newest first. --since
reverses all your commands since then or, with a PATH, anyone's that touched it.

Nothing is overwritten. If a name has been taken since, the rest comes back, the
conflicts are listed, and the exit code is 1. Move them aside and undo again.
On a terminal, it asks before it takes your latest to be one over ten minutes old.
You can undo a colleague's operation wherever you may write, from any machine.`,
		Example: `  rmguard undo
  rmguard undo --job
  rmguard undo --dry-run --since 10m shots/010`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.job != "" && o.job != latestJob {
				args = append(args, o.job)
			}
			if err := o.check(cmd, args); err != nil {
				return err
			}
			switch t := openTrash(cmd); {
			case o.since != "":
				return undoSince(cmd, t, args, o)
			case o.job != "":
				return undoJob(cmd, t, append(args, "")[0], o)
			default:
				return undo(cmd, t, args, o)
			}
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.job, "job", "", "the whole job of the operation with this `ID`")
	flags.Lookup("job").NoOptDefVal = latestJob
	flags.StringVar(&o.since, "since", "", "all commands since `WHEN`: an age such as 2h, or a date")
	flags.StringVar(&o.user, "user", "", "with --since, only those of this `NAME` or uid")
	flags.BoolVarP(&o.dryRun, "dry-run", "n", false, "say what would come back, and change nothing")
	flags.BoolVar(&o.asJSON, "json", false, "print the result as JSON")
	return cmd
}

func (o undoOptions) check(cmd *cobra.Command, args []string) error {
	if err := refuseEmptyFlags(cmd, "job", "since", "user"); err != nil {
		return err
	}
	switch {
	case o.job != "" && o.since != "":
		return errors.New("--job and --since choose commands in different ways; give one of them")
	case o.user != "" && o.since == "":
		return errors.New("--user goes with --since")
	case o.since != "":
		return nil
	case o.job != "" && slices.Contains(args, ""):
		return errors.New("the ID is empty; give one or leave it out")
	}
	return cobra.MaximumNArgs(1)(cmd, args)
}

func undo(cmd *cobra.Command, t guard.Trash, args []string, o undoOptions) error {
	var op *trash.Operation
	var err error
	if len(args) == 0 {
		op, err = findLatest(cmd, t, o)
	} else {
		op, err = t.FindOriginal(cmd.Context(), args[0])
		err = explainUnknownID(args[0], err)
	}
	if errors.Is(err, guard.ErrUndone) {
		fmt.Fprintln(cmd.ErrOrStderr(), "rmguard:", err)
		if o.asJSON {
			return printJSON(cmd.OutOrStdout(), resultJSON{args[0], trash.EmptyResult(), o.dryRun})
		}
		return nil
	} else if err != nil {
		return err
	}
	result, err := t.Undo(cmd.Context(), op, o.dryRun)
	if err != nil {
		return err
	}
	return printRestored(cmd, op, resultJSON{op.ID, result, o.dryRun}, "run: rmguard undo "+op.ID, o.asJSON)
}

func findLatest(cmd *cobra.Command, t guard.Trash, o undoOptions) (*trash.Operation, error) {
	op, err := t.FindLatest(cmd.Context())
	if err == nil && !o.dryRun {
		err = confirmIfOld(op)
	}
	return op, err
}

// confirmIfOld asks a person at a terminal whether they mean an operation from a while ago.
// Their last rm may have been one that rmguard does not keep.
func confirmIfOld(op *trash.Operation) error {
	const old = 10 * time.Minute
	if time.Since(op.Time) <= old {
		return nil
	}
	terminal, err := prompt.Open()
	if err != nil {
		return nil
	}
	defer func() { _ = terminal.Close() }()
	ctx, stop := interrupt.Context("rmguard")
	defer stop()
	fmt.Fprintf(terminal, "Your latest command that can be undone ran %s:\n  %s\n", text.Ago(op.Time, time.Now()), audit.CommandLine(op.Argv, op.Cwd))
	if err := terminal.Ask(ctx, "Undo it?"); err != nil {
		return exitError{fmt.Errorf("%w; nothing was undone", err), stopCode(ui.ForGuard(err))}
	}
	return nil
}

// resultJSON is what has come of one operation.
type resultJSON struct {
	ID string `json:"id"`
	trash.Result
	DryRun bool `json:"dry_run,omitempty"`
}

func restoredVerb(isWhole, dryRun bool) string {
	verb := "Restored"
	if dryRun {
		verb = "Would restore"
	}
	if !isWhole {
		verb += " only"
	}
	return verb
}

func printPaths(w io.Writer, indent string, paths []text.Name) {
	for _, path := range paths {
		fmt.Fprintln(w, indent+text.Word(string(path)))
	}
}

func printConflicts(cmd *cobra.Command, conflicts []trash.Conflict) {
	for _, c := range conflicts {
		fmt.Fprintf(cmd.ErrOrStderr(), "rmguard: cannot restore %s: %s\n", text.Quote(string(c.Path)), c.Reason)
	}
}

// printRestored prints the result of an undo or a restore. again is how to finish it after a conflict.
func printRestored(cmd *cobra.Command, op *trash.Operation, r resultJSON, again string, asJSON bool) error {
	if asJSON {
		if err := printJSON(cmd.OutOrStdout(), r); err != nil {
			return err
		}
	} else if len(r.Conflicts)+len(r.Notes) == 0 || len(r.Restored) > 0 {
		verb := restoredVerb(len(r.Conflicts)+len(op.MissingFree) == 0, r.DryRun)
		fmt.Fprintf(cmd.OutOrStdout(), "%s %s, from %s: %s\n", verb, text.Files(r.Files, r.Bytes), op.ID, audit.ShortLine(op.Argv))
		if r.DryRun {
			printPaths(cmd.OutOrStdout(), "  ", r.Restored)
		}
	}
	for _, note := range r.Notes {
		warn(cmd, errors.New(note))
	}
	if len(r.Conflicts) == 0 {
		return nil
	}
	printConflicts(cmd, r.Conflicts)
	next := "See what the operation still holds with: rmguard trash show " + op.ID
	if slices.ContainsFunc(r.Conflicts, func(c trash.Conflict) bool { return c.Taken }) {
		next = "Move aside what is in the way and " + again + "\nor fetch the old files with: rmguard trash restore --to DIR " + op.ID + " PATH"
	}
	return refusal(fmt.Errorf("%s; nothing was overwritten. %s", text.Plural(int64(len(r.Conflicts)), "conflict"), next))
}
