package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
)

func browseTrash(*cobra.Command, guard.Trash, restoreOptions) error {
	return errors.New("name the PATH to restore")
}
