package cli

import (
	"bufio"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rmguard/rmguard/internal/admin/policyfile"
)

func newPolicyEditCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "edit [FILE]",
		Short: "Edit a policy, and install it only if it is valid",
		Long: `Open a copy of the file in $VISUAL or $EDITOR, under a lock. When the editor ends, check
the copy, show what gains or loses protection, and put it in place in one step.

The default file is the one that $RMGUARD_POLICY names; without that, the machine's
for root, and your own for anyone else.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file := policyfile.DefaultFile()
			if len(args) == 1 {
				file = args[0]
			}
			editor := policyfile.Editor{Out: cmd.OutOrStdout(), Prompts: cmd.ErrOrStderr()}
			if term.IsTerminal(int(os.Stdin.Fd())) {
				editor.Answers = bufio.NewReader(os.Stdin)
			}
			err := editor.Edit(file)
			if errors.Is(err, policyfile.ErrNotInstalled) || errors.Is(err, policyfile.ErrBusy) {
				return refusal(err)
			}
			return err
		},
	}
}
