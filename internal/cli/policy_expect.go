package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/admin/explain"
	"github.com/rmguard/rmguard/internal/admin/policyfile"
	"github.com/rmguard/rmguard/internal/text"
)

func newPolicyTestCommand() *cobra.Command {
	var policyFile string
	cmd := &cobra.Command{
		Use:   "test EXPECTATIONS...",
		Short: "Check a policy against the verdicts that you expect",
		Long: `Check a policy against files of expectations such as this one. Paths are judged by name,
so neither they nor the accounts need exist on this machine.

  version: 1
  policy: studio.yaml
  expect:
    - {path: /show/ts2/cache, verdict: free}
    - {path: /show/ts2/chars, user: artist, groups: [artists], verdict: denied}`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			total, failed := 0, 0
			for _, file := range files {
				data, err := policyfile.Read(file)
				if err != nil {
					return err
				}
				suite, problems := explain.ParseSuite(file, data)
				if len(problems) > 0 {
					policyfile.Report{File: file, Problems: problems, Content: data}.Print(cmd.ErrOrStderr())
					return fmt.Errorf("%s is not a valid file of expectations\nTry '%s --help'", text.Quote(file), cmd.CommandPath())
				}
				p, err := loadPolicyOrFile(cmp.Or(policyFile, suite.Policy))
				if err != nil {
					return err
				}
				for _, e := range suite.Expectations {
					total++
					if failure := e.Check(p); failure != "" {
						failed++
						fmt.Fprintln(cmd.OutOrStdout(), failure)
					}
				}
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%d of %s met\n", total-failed, text.Plural(int64(total), "expectation"))
			if failed > 0 {
				return errFinding
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&policyFile, "policy", "", "test this `file`, whichever the expectations name")
	return cmd
}
