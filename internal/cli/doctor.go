package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/admin/demo"
	"github.com/rmguard/rmguard/internal/admin/doctor"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
)

func newDoctorCommand() *cobra.Command {
	var (
		options doctor.Options
		skip    []string
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Am I protected?",
		Long: `Check that the guard is in force here, and give the fix for whatever is not.

  shell    which rm and mv this shell runs
  sudo     which rm and mv sudo runs
  policy   which files are loaded, and who can change them
  tree     whether each rule matches something, and has a trash
  trash    its size, and purges that are overdue
  backup   each backup's last restore drill

It changes nothing and asks for no password. It exits 1 if a check fails, but not
for a warning.`,
		Example: "  rmguard doctor\n  rmguard doctor --json --skip shell,sudo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range skip {
				if !slices.Contains(doctor.Topics(), doctor.Topic(name)) {
					return fmt.Errorf("cannot skip %s: the topics are %v", text.Quote(name), doctor.Topics())
				}
				options.Skip = append(options.Skip, doctor.Topic(name))
			}
			if options.Timeout <= 0 {
				return errors.New("--timeout must be more than zero")
			}
			report := doctor.Run(cmd.Context(), account.Self(), options)
			if !asJSON {
				report.Print(cmd.OutOrStdout())
			} else if err := printJSON(cmd.OutOrStdout(), report); err != nil {
				return err
			}
			return findingIf(!report.OK)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	cmd.Flags().StringSliceVar(&skip, "skip", nil, "leave out these `TOPICS`, separated by commas")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 10*time.Second, "fail what has not answered in this `TIME`")
	return cmd
}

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
