package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/admin/policyfile"
	"github.com/rmguard/rmguard/policy"
)

func init() { register(newPolicyCommand) }

func newPolicyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "policy", Short: "Start, check, edit, explain and test a policy"}
	cmd.AddCommand(newPolicyInitCommand(), newPolicyCheckCommand(), newPolicyEditCommand(),
		newPolicyExplainCommand(), newPolicyTestCommand(), newPolicySchemaCommand())
	return cmd
}

func newPolicySchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the policy's JSON Schema, for editors",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), policyfile.Schema)
			return err
		},
	}
}

// loadPolicyOrFile reads only the given file, or with none, every source.
func loadPolicyOrFile(file string) (*policy.Policy, error) {
	if file == "" {
		return loadPolicy()
	}
	return policy.LoadFile(file)
}
