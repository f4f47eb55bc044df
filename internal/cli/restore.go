package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store/trash"
)

// restoreOptions are the flags of restore.
type restoreOptions struct {
	// to is the physical path of the folder to restore into, or "" for the old place.
	to string
	// before leaves out what was removed at or after it, unless it is zero.
	before                   time.Time
	keepBoth, dryRun, asJSON bool
}

func newRestoreCommand() *cobra.Command {
	var o restoreOptions
	return &cobra.Command{
		Use:   "restore [PATH...]",
		Short: "Bring back a removed file or folder by its path",
		RunE: func(cmd *cobra.Command, paths []string) error {
			t := openTrash(cmd)
			if len(paths) == 0 {
				return browseTrash(cmd, t, o)
			}
			return restoreEntries(cmd, t, nil, o)
		},
	}
}

// restoreEntries restores exactly these entries, prints the result, and returns the command's error.
func restoreEntries(cmd *cobra.Command, t guard.Trash, entries []trash.Entry, o restoreOptions) (failures error) {
	for _, e := range entries {
		result, err := t.Restore(cmd.Context(), e.Op, []string{e.Path}, o.to)
		if err == nil {
			err = printRestored(cmd, e.Op, result, "run this again,", o.asJSON)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
