package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/admin/policyfile"
	"github.com/rmguard/rmguard/internal/text"
)

func newPolicyInitCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "init [FOLDER...]",
		Short: "Print a commented starter policy for the folders",
		Long:  "Print a commented policy with one rule for each folder or glob; by default, for the working directory.",
		Example: `  rmguard policy init ~/projects --output ~/.config/rmguard/policy.yaml
  sudo rmguard policy init '/show/*' /archive --output /etc/rmguard/policy.yaml`,
		RunE: func(cmd *cobra.Command, folders []string) error {
			if len(folders) == 0 {
				folders = []string{"."}
			}
			starter, err := policyfile.Starter(folders)
			if err != nil {
				return err
			}
			report := policyfile.Check("starter", []byte(starter))
			for _, p := range report.Problems {
				if !p.Warning {
					return fmt.Errorf("%s\n%s", p.Message, p.Hint)
				}
				fmt.Fprintln(cmd.ErrOrStderr(), "rmguard: warning:", p.Message)
			}
			if output == "" {
				_, err = io.WriteString(cmd.OutOrStdout(), starter)
			} else if err = policyfile.Create(output, starter); err == nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "rmguard: wrote", text.Word(output))
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write a new `file`, and its folder, instead of printing")
	return cmd
}
