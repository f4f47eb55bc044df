package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/admin/doctor"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
)

func init() { register(newDoctorCommand) }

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
			if !report.OK {
				return errFinding
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	cmd.Flags().StringSliceVar(&skip, "skip", nil, "leave out these `TOPICS`, separated by commas")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 10*time.Second, "fail what has not answered in this `TIME`")
	return cmd
}
