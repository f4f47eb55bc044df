package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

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
	return printRestored(cmd, op, resultJSON{ID: op.ID, Result: result}, "run this again,", asJSON)
}
