package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/admin/trashsetup"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
)

func newTrashSetupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "setup [PATH...]",
		Short: "Make the trash beside each tree, and move an inside one there",
		Long: `Make .rmguard beside each of the policy's trees, or each that is at, in or around a PATH,
and open it to everyone who works there. A trash that lies inside the tree is moved there
whole, with its log. All of it can still be undone, and stays as private as it was.
What came from a folder that has been closed since is closed to the same people.

Run it as root, on the file server if that squashes root. It can be run again.`,
		Example: "  sudo rmguard trash setup",
		RunE:    setUpTrash,
	}
}

func setUpTrash(cmd *cobra.Command, typed []string) error {
	avoidDeadShares(cmd)
	pol, err := loadPolicy()
	if err != nil {
		return err
	}
	caller := account.Self()
	paths := make([]string, len(typed))
	for i := range typed {
		if paths[i], err = store.Physical(caller, typed[i]); err != nil {
			return fmt.Errorf("cannot find %s: %s", text.Quote(typed[i]), text.Cause(err))
		}
	}
	results := trashsetup.Run(cmd.Context(), caller, pol, paths)
	if len(results) == 0 && len(paths) > 0 {
		return fmt.Errorf("no rule protects a tree at %s", text.Line(typed))
	} else if len(results) == 0 {
		return errors.New("the policy protects no tree that is in reach; 'rmguard doctor' shows what each rule matches")
	}
	// Trees that share a store meet the same problem with it.
	reported := map[string]bool{}
	for _, r := range results {
		for _, line := range r.Done {
			fmt.Fprintln(cmd.OutOrStdout(), line)
		}
		for _, problem := range r.Problems {
			if !reported[problem.Error()] {
				warn(cmd, problem)
			}
			reported[problem.Error()] = true
		}
	}
	narrowed, problems := trash.NarrowExposed(cmd.Context(), store.Scope{Caller: caller, Policy: pol, Trees: paths, Deep: true})
	for _, path := range narrowed {
		fmt.Fprintf(cmd.OutOrStdout(), "closed what %s holds from folders that have been closed since\n", text.Word(path))
	}
	warn(cmd, problems...)
	return findingIf(len(reported)+len(problems) > 0 || metDeadShare.Load())
}
