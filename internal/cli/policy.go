package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rmguard/rmguard/internal/admin/explain"
	"github.com/rmguard/rmguard/internal/admin/policyfile"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

func newPolicyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "policy", Short: "Start, check, edit, explain and test a policy"}
	cmd.AddCommand(newPolicyInitCommand(), newPolicyCheckCommand(), newPolicyEditCommand(),
		newPolicyExplainCommand(), newPolicyTestCommand(), newPolicySchemaCommand())
	return cmd
}

func newPolicyInitCommand() *cobra.Command {
	var output string
	var trial bool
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
			starter, err := policyfile.Starter(folders, trial)
			if err != nil {
				return err
			}
			for _, p := range policyfile.Check("starter", []byte(starter)).Problems {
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
	cmd.Flags().BoolVar(&trial, "trial", false, "ask nobody, but keep and log what is removed (require: none)")
	return cmd
}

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
			if !asJSON {
				printPolicyReports(cmd.OutOrStdout(), reports)
			} else if err := printJSON(cmd.OutOrStdout(), policyProblemsJSON(reports)); err != nil {
				return err
			}
			return findingIf(slices.ContainsFunc(reports, func(r policyfile.Report) bool {
				errs, warnings := r.Count()
				return errs > 0 || strict && warnings > 0
			}))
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
			person := guard.Person(account.Self(), who)
			if !known {
				fmt.Fprintf(cmd.ErrOrStderr(), "rmguard: there is no user %s on this machine; taking them to be in no group\n", text.Quote(user))
				person = explain.UnknownUser(user)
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
    - {path: /show/ts2/tmp, verdict: free}
    - {path: /show/ts2/a.ma, to: /show/ts2/b.ma, verdict: guarded, asks: nothing}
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
			return findingIf(failed > 0)
		},
	}
	cmd.Flags().StringVar(&policyFile, "policy", "", "test this `file`, whichever the expectations name")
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
