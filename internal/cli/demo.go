package cli

import (
	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/admin/demo"
)

func init() { register(newDemoCommand) }

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Try the guard in a throwaway show",
		Long: `Builds a small show in a temporary folder, with a policy and a backup of its own,
and opens a shell there in which rm and mv are guarded. Leaving the shell deletes
the folder. Nothing is installed.

With no terminal it prints the preview of 'rm -r -f *' in that show.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), cmd.OutOrStdout()) },
	}
}
