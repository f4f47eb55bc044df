// Package cli holds rmguard's subcommands. They parse flags, call
// the package that does the job, and print. Errors become exit codes here alone.
package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/intercept/shim"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	"github.com/rmguard/rmguard/internal/sys/job"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// version is replaced by the linker when packaging/stage.sh is given RMGUARD_VERSION.
var version = "0.1.0"

// Version returns the version of this build.
func Version() string { return version }

// errFinding ends a command that has already printed what it found, with exit code 1.
var errFinding = errors.New("finding")

// exitError is an error with an exit code other than 2.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// refusal ends a command with err's message and exit code 1.
func refusal(err error) error { return exitError{err, 1} }

// stopCode returns the exit code of a command that the guard or the person has stopped.
func stopCode(err error) int {
	if errors.Is(err, guard.ErrInterrupted) {
		return interrupt.ExitCode
	}
	return 1
}

// thisJob describes this command to the guard and the log.
func thisJob() guard.Job {
	cwd, _ := fsys.Resolve(".")
	return guard.Job{Job: job.Of(account.Self()), Argv: append([]string{"rmguard"}, os.Args[1:]...), Cwd: cwd}
}

// Root returns the command tree.
func Root() *cobra.Command {
	root := &cobra.Command{
		Use:   "rmguard",
		Short: "A guard for rm and mv in shared production trees",
		Long: `rmguard stands in for rm and mv. In a protected tree it shows what would be lost,
asks twice, and keeps what was removed so that one command brings it back.

Try it safely with: rmguard demo`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nTry '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(
		newShimCommand("rm", "FILE...", "Remove files, with the guard"),
		newShimCommand("mv", "SOURCE... DEST", "Move files, with the guard"),
		newUndoCommand(), newRestoreCommand(), newTrashCommand(), newLogCommand(), newApproveCommand(), newCheckCommand(), newLintCommand(),
		newBackupCommand(), newReconcileCommand(), newPolicyCommand(), newDoctorCommand(), newDemoCommand(),
		newInitCommand(), newCompletionCommand(), newVersionCommand(),
	)
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if !cmd.Runnable() {
			cmd.RunE = needSubcommand
		}
		showUsageOnMiscount(cmd)
	}
	return root
}

// newShimCommand lists rm or mv in the help, the man pages and the completions.
// main runs them itself, to spare them the building of this tree.
func newShimCommand(tool, operands, short string) *cobra.Command {
	return &cobra.Command{
		Use:   tool + " [OPTION]... " + operands,
		Short: short,
		Long: short + ". It takes all the options of the system's " + tool + `, and is that command
outside protected trees. Inside one it shows what would be lost, asks twice, and
keeps what it takes for 'rmguard undo'.

It exits with 0, with 1 for an error, a refusal or a cancel, and with 130 for Ctrl-C.`,
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE: func(_ *cobra.Command, args []string) error {
			return findingIf(shim.Run(tool, args) != 0)
		},
	}
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "rmguard %s (%s, %s/%s)\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}

// showUsageOnMiscount replaces cobra's "accepts 1 arg(s)", which does not say what is wanted.
func showUsageOnMiscount(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		showUsageOnMiscount(sub)
	}
	if valid := cmd.Args; valid != nil && !cmd.HasSubCommands() {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if valid(cmd, args) != nil {
				return fmt.Errorf("wrong number of arguments\nUsage: %s", cmd.UseLine())
			}
			return nil
		}
	}
}

// needSubcommand makes a mistyped subcommand bad usage. Cobra would print help and exit 0.
func needSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	problem := "a subcommand is needed"
	if len(args) > 0 {
		problem = "unknown subcommand " + text.Quote(args[0])
	}
	return fmt.Errorf("%s: '%s' takes %s", problem, cmd.CommandPath(), strings.Join(names, ", "))
}

// Run runs a subcommand and returns its exit code.
func Run(args []string) int {
	go interrupt.KeepListening()
	root := Root()
	root.SetArgs(args)
	err := root.Execute()
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFinding):
		return 1
	}
	fmt.Fprintln(os.Stderr, "rmguard:", text.SafeLines(err.Error()))
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	if _, unmet := errors.AsType[guard.UnmetError](err); unmet {
		return stopCode(err)
	}
	return 2
}

// findingIf returns errFinding if something was found.
func findingIf(found bool) error {
	if found {
		return errFinding
	}
	return nil
}

// printJSON writes v as indented JSON.
func printJSON[T any](w io.Writer, v T) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}

// loadPolicy reads every source, as rm and mv do.
func loadPolicy() (*policy.Policy, error) { return policy.Load(os.Getenv) }

// loadPolicyWithoutOwn reads every source but the caller's own file.
func loadPolicyWithoutOwn() (*policy.Policy, error) {
	return policy.Load(func(name string) string {
		if name == "XDG_CONFIG_HOME" {
			return os.DevNull
		}
		return os.Getenv(name)
	})
}
