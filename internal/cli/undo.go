package cli

import (
	"errors"
	"fmt"
	"path/filepath"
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
	t := openTrash(cmd)
	var op *trash.Operation
	var err error
	if len(args) == 0 {
		if op, err = t.FindLatest(cmd.Context()); err == nil {
			err = confirmIfOld(op)
		}
	} else {
		op, err = t.FindOriginal(cmd.Context(), args[0])
		err = explainUnknownID(args[0], err)
	}
	if errors.Is(err, guard.ErrUndone) {
		fmt.Fprintln(cmd.ErrOrStderr(), "rmguard:", err)
		if asJSON {
			return printResult(cmd, args[0], trash.Result{Restored: []text.Name{}, Conflicts: []trash.Conflict{}})
		}
		return nil
	} else if err != nil {
		return err
	}
	result, err := t.Undo(cmd.Context(), op)
	if err != nil {
		return err
	}
	return printRestored(cmd, op, result, "run: rmguard undo "+op.ID, asJSON)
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

func printResult(cmd *cobra.Command, id string, r trash.Result) error {
	return printJSON(cmd.OutOrStdout(), struct {
		ID string `json:"id"`
		trash.Result
	}{id, r})
}

// printRestored prints the result of an undo or a restore. again is how to finish it after a conflict.
func printRestored(cmd *cobra.Command, op *trash.Operation, r trash.Result, again string, asJSON bool) error {
	if asJSON {
		if err := printResult(cmd, op.ID, r); err != nil {
			return err
		}
	} else if len(r.Conflicts) == 0 || len(r.Restored) > 0 {
		verb := "Restored"
		if len(r.Conflicts)+len(op.MissingFree) > 0 {
			verb = "Restored only"
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s %s, from %s: %s\n", verb, text.Files(r.Files, r.Bytes), op.ID, audit.ShortLine(op.Argv))
	}
	for _, note := range r.Notes {
		warn(cmd, errors.New(note))
	}
	if len(r.Conflicts) == 0 {
		return nil
	}
	for _, c := range r.Conflicts {
		fmt.Fprintf(cmd.ErrOrStderr(), "rmguard: cannot restore %s: %s\n", text.Quote(string(c.Path)), c.Reason)
	}
	next := "See what the operation still holds with: rmguard trash show " + op.ID
	if slices.ContainsFunc(r.Conflicts, func(c trash.Conflict) bool { return c.Taken }) {
		next = "Move aside what is in the way and " + again + "\nor fetch the old files with: rmguard trash restore --to DIR " + op.ID + " PATH"
	}
	return refusal(fmt.Errorf("%s; nothing was overwritten. %s", text.Plural(int64(len(r.Conflicts)), "conflict"), next))
}

func newTrashRestoreCommand() *cobra.Command {
	var to string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "restore ID [PATH...]",
		Short: "Bring back part of an operation, or put it elsewhere",
		Long: `Bring back the files and folders that were at each PATH, however deep in what was
removed; with no PATH, all of them. Nothing is overwritten.

With --to they appear in that folder, which is made if need be. On another file
system they are copies, and the trash keeps the originals.`,
		Example: "  rmguard trash restore 261224-093012-k7m2xq chars/hero/rig.ma --to ~/recovered",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("to") && to == "" {
				return errors.New("--to needs the name of a folder")
			}
			return restore(cmd, args[0], args[1:], to, asJSON)
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "restore into `DIR` instead of the old place")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func restore(cmd *cobra.Command, id string, typed []string, to string, asJSON bool) error {
	t := openTrash(cmd)
	op, err := t.Find(cmd.Context(), id)
	if err == nil && op.Redundant && to == "" {
		op, err = t.FindOriginal(cmd.Context(), id)
	}
	if err != nil {
		return explainUnknownID(id, err)
	}
	paths := make([]string, len(typed))
	for i := range typed {
		if paths[i], err = originalPath(op, typed[i]); err != nil {
			return err
		}
	}
	if to != "" {
		existing, missing, err := fsys.ResolveExisting(to)
		if err != nil {
			return fmt.Errorf("cannot restore into %s: %s", text.Quote(to), text.Cause(err))
		}
		to = filepath.Join(existing, missing)
	}
	result, err := t.Restore(cmd.Context(), op, paths, to)
	if err != nil {
		return err
	}
	return printRestored(cmd, op, result, "run this again,", asJSON)
}
