package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/admin/policyfile"
	"github.com/rmguard/rmguard/internal/text"
)

func newPolicyCheckCommand() *cobra.Command {
	var asJSON, strict bool
	cmd := &cobra.Command{
		Use:   "check [FILE...]",
		Short: "Show every problem in a policy",
		Long: `Show every error and warning in the files; by default, in all that rm and mv read.
"-" is standard input. Errors make the exit code 1.`,
		RunE: func(cmd *cobra.Command, files []string) error {
			reports, err := policyReports(files)
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), policyProblemsJSON(reports))
			} else {
				printPolicyReports(cmd.OutOrStdout(), reports)
			}
			for _, r := range reports {
				if faults, warnings := r.Count(); err == nil && (faults > 0 || strict && warnings > 0) {
					err = errFinding
				}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the problems as a JSON array")
	cmd.Flags().BoolVar(&strict, "strict", false, "exit 1 for warnings too")
	return cmd
}

func policyReports(files []string) ([]policyfile.Report, error) {
	if len(files) == 0 {
		return policyfile.CheckSources(), nil
	}
	var reports []policyfile.Report
	for _, file := range files {
		data, err := policyfile.Read(file)
		if err != nil {
			return nil, err
		}
		reports = append(reports, policyfile.Check(file, data))
	}
	return reports, nil
}

func printPolicyReports(w io.Writer, reports []policyfile.Report) {
	for _, r := range reports {
		r.Print(w)
		fmt.Fprintln(w, r.Summary())
	}
	if len(reports) == 0 {
		fmt.Fprintf(w, "There is no policy file, so only the built-in rules apply.\nStart one with: rmguard policy init FOLDER --output %s\n", text.Word(policyfile.DefaultFile()))
	}
}

type policyProblem struct {
	File       text.Name `json:"file"`
	Line       int       `json:"line"`
	Column     int       `json:"column"`
	Severity   string    `json:"severity"`
	Message    string    `json:"message"`
	Suggestion string    `json:"suggestion"`
}

func policyProblemsJSON(reports []policyfile.Report) []policyProblem {
	all := []policyProblem{}
	for _, r := range reports {
		for _, p := range r.Problems {
			all = append(all, policyProblem{text.Name(p.File), p.Line, p.Column, policyfile.Severity(p), p.Message, p.Hint})
		}
	}
	return all
}
