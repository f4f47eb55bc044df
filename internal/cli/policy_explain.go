package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/admin/explain"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
)

func newPolicyExplainCommand() *cobra.Command {
	var user, file string
	var asJSON, sweep bool
	cmd := &cobra.Command{
		Use:   "explain PATH",
		Short: "Show the verdict on removing a path, and each rule behind it",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			who, known := account.Self().User(), true
			if user != "" {
				who, known = account.Lookup(user)
			}
			person := guard.Person(who)
			if !known {
				fmt.Fprintf(cmd.ErrOrStderr(), "rmguard: there is no user %s on this machine; taking them to be in no group\n", text.Quote(user))
				person = explain.Stranger(user)
			}
			p, err := loadPolicyOrFile(file)
			if err != nil {
				return err
			}
			x, err := explain.Path(p, args[0], person, sweep)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), x)
			}
			x.Print(cmd.OutOrStdout())
			return nil
		},
	}
	cmd.Flags().StringVar(&user, "user", "", "judge for this `name` or id instead of yourself")
	cmd.Flags().StringVar(&file, "policy", "", "use only this `file` and the built-in rules")
	cmd.Flags().BoolVar(&sweep, "sweep", false, "judge all the folder's visible entries, as in rm -r PATH/*")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object")
	return cmd
}
