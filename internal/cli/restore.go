package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// restoreOptions are the flags of restore.
type restoreOptions struct {
	// to is the physical path of the folder to restore into, or "" for the old place.
	to string
	// before leaves out what was removed at or after it, unless it is zero.
	before                   time.Time
	keepBoth, dryRun, asJSON bool
	// operation, if set, is the id of the only operation to restore from.
	operation    string
	fromSnapshot bool
}

func (o restoreOptions) forTrash() trash.RestoreOptions {
	return trash.RestoreOptions{To: o.to, Before: o.before, Operation: o.operation, KeepBoth: o.keepBoth, DryRun: o.dryRun}
}

func newRestoreCommand() *cobra.Command {
	var o restoreOptions
	var to, before string
	cmd := &cobra.Command{
		Use:   "restore [PATH...]",
		Short: "Bring back a removed file or folder by its path",
		Long: `Bring back the newest removed or overwritten version of each PATH, whoever removed it.
A PATH may lie deep in a removed folder, or under one that has been renamed. For a
folder that still exists, all that was removed from it comes back. Quote a glob.

Nothing is overwritten. If the trash does not have a PATH, the policy's snapshot
folders are searched, and then the log. With no PATH, on a terminal, browse the trash.`,
		Example: `  rmguard restore chars/hero/rig.ma
  rmguard restore 'shots/*/beauty.*.exr'
  rmguard restore --before 2d --keep-both notes.txt`,
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if err := checkRestoreUsage(cmd, paths, o); err != nil {
				return err
			}
			now := time.Now()
			if o.before, err = parseSince(before, now); err != nil {
				return fmt.Errorf("--before %s is no age or date; write 2h, 3d or %s", text.Quote(before), now.Format(time.DateOnly))
			}
			t := openTrash(cmd)
			if o.to, err = physicalDestination(t, to); err != nil {
				return err
			}
			if len(paths) == 0 {
				return browseTrash(cmd, t, o)
			}
			return restorePaths(cmd, t, paths, o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&to, "to", "", "restore into `DIR` instead of the old place")
	flags.StringVar(&before, "before", "", "only what was removed before `WHEN`: an age such as 2h, or a date")
	flags.StringVar(&o.operation, "operation", "", "only from the operation with this `ID`")
	flags.BoolVar(&o.keepBoth, "keep-both", false, "where a name is taken, restore beside it")
	flags.BoolVar(&o.fromSnapshot, "from-snapshot", false, "copy from the policy's snapshot folders instead, without asking")
	flags.BoolVarP(&o.dryRun, "dry-run", "n", false, "say what would come back, and change nothing")
	flags.BoolVar(&o.asJSON, "json", false, "print the result as JSON")
	return cmd
}

func checkRestoreUsage(cmd *cobra.Command, paths []string, o restoreOptions) error {
	if err := refuseEmptyFlags(cmd, "to", "before", "operation"); err != nil {
		return err
	}
	switch oneSource := o.fromSnapshot || o.operation != ""; {
	case o.fromSnapshot && o.operation != "":
		return errors.New("--operation and --from-snapshot name different sources; give one of them")
	case oneSource && len(paths) == 0:
		return errors.New("--operation and --from-snapshot need the PATH to restore")
	}
	return nil
}

// physicalDestination resolves the folder of --to, which need not exist. It leaves "" as it is.
func physicalDestination(t guard.Trash, typed string) (string, error) {
	if typed == "" {
		return "", nil
	}
	dir, err := t.Absolute(typed)
	if err != nil {
		return "", err
	}
	if dir, err = store.Physical(t.Caller, dir); err != nil {
		return "", fmt.Errorf("cannot restore into %s: %s", text.Quote(typed), text.Cause(err))
	}
	if st, err := fsys.Lstat(dir); err == nil && !st.IsDir() {
		return "", fmt.Errorf("cannot restore into %s: it is not a folder", text.Quote(typed))
	}
	if reserved.InPath(dir) {
		return "", fmt.Errorf("cannot restore into %s: it is inside a trash", text.Quote(typed))
	}
	return dir, nil
}

func restorePaths(cmd *cobra.Command, t guard.Trash, typed []string, o restoreOptions) (err error) {
	wanted := make([]trash.Wanted, len(typed))
	for i := range typed {
		if wanted[i], err = t.Want(typed[i]); err != nil {
			return err
		}
	}
	report, missing := newRestoreReport(o), wanted
	if !o.fromSnapshot {
		plan := t.PlanPaths(cmd.Context(), wanted, o.forTrash())
		t.WarnOfProblems()
		report.addPlan(plan, t.RestorePlan(cmd.Context(), plan))
		missing = plan.NotFound
		noteClosed(cmd, t)
	}
	if len(missing) > 0 {
		err = restoreMissing(cmd, t, missing, report)
	}
	if failure := report.print(cmd); err == nil {
		return failure
	}
	return err
}

// restoreEntries restores exactly these entries, prints the result, and returns the command's error.
func restoreEntries(cmd *cobra.Command, t guard.Trash, entries []trash.Entry, o restoreOptions) error {
	plan, report := t.PlanEntries(cmd.Context(), entries, o.forTrash()), newRestoreReport(o)
	report.addPlan(plan, t.RestorePlan(cmd.Context(), plan))
	return report.print(cmd)
}
