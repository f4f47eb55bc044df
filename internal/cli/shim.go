package cli

import (
	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/intercept/shim"
)

func init() {
	register(func() *cobra.Command { return newShimCommand("rm", "FILE...", "Remove files, with the guard") })
	register(func() *cobra.Command { return newShimCommand("mv", "SOURCE... DEST", "Move files, with the guard") })
}

// newShimCommand lists rm or mv in the help, the man pages and the completions.
// main runs them itself, to spare them the building of this tree.
func newShimCommand(tool, operands, short string) *cobra.Command {
	return &cobra.Command{
		Use:   tool + " [OPTION]... " + operands,
		Short: short,
		Long: short + ". It takes all the options of the system's " + tool + `, and is that command
outside protected trees. Inside one it shows what would be lost, asks twice, and
keeps what it takes for 'rmguard undo'.

It exits with 0, with 1 for an error, a refusal or a cancel, and with 130 for Ctrl-C.`,
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE: func(_ *cobra.Command, args []string) error {
			if shim.Run(tool, args) != 0 {
				return errFinding
			}
			return nil
		},
	}
}
