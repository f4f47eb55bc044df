package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/check"
	"github.com/rmguard/rmguard/internal/sys/account"
)

func newCheckCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [--json] LINE",
		Short: "Show what a shell line would destroy, without running it",
		Long: `Read LINE as bash would, here and now, and show the preview and the verdict that
its rm and mv commands would get. Nothing is run and nothing is written.

The verdict is free, guarded or denied, or unknown if some part of the line cannot
be judged without running it. The exit code is 0 for free and 1 for the others.`,
		Example: `  rmguard check 'cd /show/ts2 && rm -r -f *'
  rmguard check --json 'rm -rf "$SHOW/$SHOT"'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 && args[1] == "--json" {
				args, asJSON = args[:1], true
			}
			// Several words have been through the caller's shell, which has already expanded and unquoted them.
			if len(args) != 1 {
				return errors.New("check takes the whole line as one argument, in single quotes: rmguard check 'rm -r *'")
			}
			pol, err := loadPolicy()
			if err != nil {
				return err
			}
			report := check.Line(cmd.Context(), args[0], ".", account.Self(), pol)
			if asJSON {
				summary, err := report.Summarize(cmd.Context())
				if err = errors.Join(err, printJSON(cmd.OutOrStdout(), summary)); err != nil {
					return err
				}
			} else {
				report.Print(cmd.Context(), cmd.OutOrStdout())
			}
			return findingIf(report.Verdict != check.Free)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().SetInterspersed(false)
	return cmd
}
