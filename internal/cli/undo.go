package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/prompt"
)

func init() { register(newUndoCommand) }

func newUndoCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "undo [ID]",
		Short: "Reverse one whole rm or mv",
		Long: `Reverse one whole rm or mv: the one with this ID, or else your latest.

Nothing is overwritten. If a name has been taken since, the rest comes back, the
conflicts are listed, and the exit code is 1. Move them aside and undo that ID.
On a terminal, it asks before it takes your latest to be one over ten minutes old.
Root can undo anyone's operation, from any machine that mounts the tree.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return undo(cmd, args, asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func undo(cmd *cobra.Command, args []string, asJSON bool) error {
	search := newSearch(cmd)
	var op *trash.Operation
	var err error
	if len(args) == 0 {
		if op, err = latestOperation(cmd, search); err == nil {
			err = confirmIfOld(op)
		}
	} else {
		op, err = findOriginal(cmd, search, args[0])
	}
	if errors.Is(err, errUndone) {
		fmt.Fprintln(cmd.ErrOrStderr(), "rmguard:", err)
		if asJSON {
			return printResult(cmd, args[0], trash.Result{Restored: []text.Name{}, Conflicts: []trash.Conflict{}})
		}
		return nil
	} else if err != nil {
		return err
	}
	result, err := op.Undo(cmd.Context())
	if err != nil && len(result.Restored) == 0 {
		return cannotRestore("cannot undo", op, err)
	}
	warnAll(cmd, []error{err})
	guard.ForgetScratch()
	return reportRestored(cmd, op, result, audit.Undone, asJSON)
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
		return exitError{fmt.Errorf("%w; nothing was undone", err), guard.ExitCode(err)}
	}
	return nil
}

func cannotRestore(what string, op *trash.Operation, err error) error {
	if errors.Is(err, trash.ErrNotFound) {
		return refusal(fmt.Errorf("%s %s: another command has just undone or purged it", what, op.ID))
	}
	if errors.Is(err, trash.ErrReadOnly) {
		err = fmt.Errorf("%w\nCopy its files out with: rmguard trash restore --to DIR %s", err, op.ID)
	}
	return fmt.Errorf("%s %s: %w", what, op.ID, err)
}

func printResult(cmd *cobra.Command, id string, r trash.Result) error {
	return printJSON(cmd.OutOrStdout(), struct {
		ID string `json:"id"`
		trash.Result
	}{id, r})
}

// reportRestored logs and prints the result of an undo or a restore.
func reportRestored(cmd *cobra.Command, op *trash.Operation, r trash.Result, outcome audit.Outcome, asJSON bool) error {
	e := trashEvent(op, outcome)
	e.Files, e.Bytes, e.Remains = r.Files, r.Bytes, r.Remains
	for _, path := range r.Restored {
		e.Targets = append(e.Targets, audit.Target{Kind: "restore", Path: path})
	}
	if len(r.Conflicts) > 0 {
		e.Outcome, e.Reason = audit.Failed, text.Plural(int64(len(r.Conflicts)), "conflict")
	}
	logTrashEvent(cmd, op, e)

	if asJSON {
		if err := printResult(cmd, op.ID, r); err != nil {
			return err
		}
	} else if len(r.Conflicts) == 0 || len(r.Restored) > 0 {
		verb := "Restored"
		if len(r.Conflicts)+len(op.MissingFree) > 0 {
			verb = "Restored only"
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s %s, from %s: %s\n", verb, text.Files(r.Files, r.Bytes), op.ID, shortLine(op.Argv))
	}
	for _, note := range r.Notes {
		warnAll(cmd, []error{errors.New(note)})
	}
	if len(r.Conflicts) == 0 {
		return nil
	}
	for _, c := range r.Conflicts {
		fmt.Fprintf(cmd.ErrOrStderr(), "rmguard: cannot restore %s: %s\n", text.Quote(string(c.Path)), c.Reason)
	}
	next := "See what the operation still holds with: rmguard trash show " + op.ID
	if slices.ContainsFunc(r.Conflicts, func(c trash.Conflict) bool { return c.Taken }) {
		again := "run this again,"
		if outcome == audit.Undone {
			again = "run: rmguard undo " + op.ID
		}
		next = "Move aside what is in the way and " + again + "\nor fetch the old files with: rmguard trash restore --to DIR " + op.ID + " PATH"
	}
	return refusal(fmt.Errorf("%s; nothing was overwritten. %s", e.Reason, next))
}
