package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/lint"
	"github.com/rmguard/rmguard/internal/lint/report"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

func newLintCommand() *cobra.Command {
	var policyFile, format string
	formats := strings.Join(report.Formats(), ", ")
	cmd := &cobra.Command{
		Use:   "lint [--policy FILE] [--format text|json|sarif|github] PATH...",
		Short: "Check cleanup scripts for what they could destroy",
		Long: `Follows every path through shell code and reports where rm, mv, find, rsync, shred or
git clean could destroy more than was meant, or something that the policy protects.
It runs nothing, and the paths need not exist on this machine.

In a folder it finds scripts, Makefiles, crontabs, and GitHub and GitLab CI files.
A PATH of - is the standard input. To silence a finding, write on or above its line:

  # rmguard: ignore=RULE reason

Exits 0 if there are only notes, 1 for an error or a warning, and 2 if a PATH cannot be read.`,
		Example: `  rmguard lint .
  rmguard lint --policy studio.yaml --format sarif tools/ > lint.sarif
  crontab -l | rmguard lint -`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if !slices.Contains(report.Formats(), format) {
				return fmt.Errorf("unknown format %s: use one of %s", text.Quote(format), formats)
			}
			if len(paths) == 0 {
				return errors.New("nothing to lint: name a file or a folder, or - for the standard input")
			}
			load := loadPolicy
			if cmd.Flags().Changed("policy") {
				load = func() (*policy.Policy, error) { return policy.LoadFile(policyFile) }
			}
			pol, err := load()
			if err != nil {
				return err
			}
			return runLint(cmd, lint.Linter{Policy: pol, Home: os.Getenv("HOME")}, format, paths)
		},
	}
	cmd.Flags().StringVar(&policyFile, "policy", "", "judge by `FILE` and the built-in rules, not by this machine's policy")
	cmd.Flags().StringVar(&format, "format", "text", "one of "+formats)
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(report.Formats(), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

func runLint(cmd *cobra.Command, linter lint.Linter, format string, paths []string) error {
	// Nearly all that a run allocates is dead by the next file, so collect late, up to a bound.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(256 << 20)
	result, unread := linter.Paths(cmd.Context(), paths, cmd.InOrStdin())
	if err := report.Write(cmd.OutOrStdout(), format, Version(), result.Findings); err != nil {
		return err
	}
	switch {
	case result.Files == 0 && unread != nil:
	case format == "text":
		fmt.Fprintln(cmd.OutOrStdout(), report.Summary(result))
	case result.Unchecked() > 0:
		fmt.Fprintln(cmd.ErrOrStderr(), "rmguard:", report.Summary(result))
	}
	if unread == nil && result.Failed() {
		return errFinding
	}
	return unread
}
