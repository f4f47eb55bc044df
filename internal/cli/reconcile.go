package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/recovery/reconcile"
	"github.com/rmguard/rmguard/internal/text"
)

func newReconcileCommand() *cobra.Command {
	var asJSON bool
	o := reconcile.Options{Progress: new(reconcile.Progress)}
	cmd := &cobra.Command{
		Use:   "reconcile [--into DIR] TREE TREE...",
		Short: "Compare damaged and partial copies, and rebuild one tree from them",
		Long: `Compares the trees by content and sorts each path: all agree, only in some, a
majority agrees, one version is undamaged, or conflict. Name first the tree
whose owners, modes and times you trust most.

No source is changed and nothing is overwritten, so a run can be repeated.
Exits 0 if all is settled, and 1 if something is left for a person.`,
		RunE: func(cmd *cobra.Command, trees []string) error {
			if len(trees) < 2 {
				return errors.New("reconcile needs two or more trees to compare")
			}
			if cmd.Flags().Changed("into") && o.Into == "" {
				return errors.New("--into needs a folder")
			}
			return runReconcile(cmd, trees, o, asJSON)
		},
	}
	cmd.Flags().StringVar(&o.Into, "into", "", "build a tree in `DIR` from what is settled")
	cmd.Flags().BoolVar(&o.PreferNewer, "prefer-newer", false, "among undamaged versions take the one modified last, even against a majority")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print every path and its copies as a JSON object")
	return cmd
}

func runReconcile(cmd *cobra.Command, trees []string, o reconcile.Options, asJSON bool) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends a run that waits on a dead mount.
	context.AfterFunc(ctx, stop)
	done := showStatusLine(o.Progress.String)
	report, err := reconcile.Run(ctx, trees, o)
	done()
	if ctx.Err() != nil {
		return errors.New("interrupted; run the same command again to finish")
	} else if err != nil {
		return err
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	if asJSON {
		err = printJSON(out, report)
	} else {
		report.Print(out)
	}
	switch err = errors.Join(err, out.Flush()); {
	case err != nil:
		return err
	case report.Built != nil && len(report.Built.Failed) > 0:
		return fmt.Errorf("%s could not be written; remove the cause and run the same command again", text.Plural(int64(len(report.Built.Failed)), "path"))
	}
	return findingIf(!report.Settled())
}
