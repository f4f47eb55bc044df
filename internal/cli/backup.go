package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/recovery/backup"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/timeout"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

const noBackups = "the policy declares no backups; add one under 'backups', with 'name', 'of', and 'snapshots' or 'restic'"

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "backup", Short: "Prove that backups restore"}
	cmd.AddCommand(newBackupVerifyCommand(), newBackupStatusCommand())
	return cmd
}

func newBackupVerifyCommand() *cobra.Command {
	var all, asJSON bool
	var limit string
	var o backup.Options
	cmd := &cobra.Command{
		Use:   "verify [NAME...]",
		Short: "Run a restore drill on each backup, or on those named",
		Long: `A drill checks that a backup is complete, intact, fresh and fast enough. It reads
files back and compares them with the live ones, and only ever reads the backup.
Its record feeds the Backups line of everyone's preview.

Exits 0 if every drill passed, and 1 if one failed.`,
		RunE: func(cmd *cobra.Command, names []string) error {
			var ok bool
			if o.Timeout, ok = text.ParseDuration(limit); !ok || o.Timeout <= 0 {
				return fmt.Errorf("--timeout %s is no length of time; write 30s or 10m", text.Quote(limit))
			}
			if o.Sample < 1 {
				return errors.New("--sample must be more than zero")
			}
			if all {
				o.Sample = 0
			}
			return runDrills(cmd, names, o, asJSON)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "read back every file, not a sample")
	cmd.Flags().IntVar(&o.Sample, "sample", 1000, "read back `N` files, drawn at random")
	cmd.Flags().StringVar(&limit, "timeout", "10m", "fail a drill that gets no answer for this `TIME`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the results as a JSON array")
	cmd.MarkFlagsMutuallyExclusive("all", "sample")
	return cmd
}

func runDrills(cmd *cobra.Command, names []string, o backup.Options, asJSON bool) error {
	pol, err := loadPolicy()
	if err != nil {
		return err
	}
	chosen, err := backupsNamed(pol.Backups(), names)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	var results []backup.Result
	for _, b := range chosen {
		o.Progress = new(backup.Progress)
		done := showStatusLine(func() string { return text.Safe(b.Name) + ": " + o.Progress.String() })
		res, err := backup.Verify(ctx, account.Self(), pol, b, o)
		done()
		if err != nil {
			return errors.New("interrupted; the last record of " + text.Safe(b.Name) + " still stands")
		}
		results = append(results, res)
		if !asJSON {
			res.Print(cmd.OutOrStdout())
		}
		if res.RecordError != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "rmguard: other people's previews will not see this drill of %s: %s\nRun it as another account, or name a folder under 'records' in %s.\n",
				text.Safe(b.Name), res.RecordError, text.Safe(b.Source.String()))
		}
		logDrill(ctx, b, res)
	}
	if asJSON {
		if err := printJSON(cmd.OutOrStdout(), results); err != nil {
			return err
		}
	}
	return findingIf(slices.ContainsFunc(results, func(r backup.Result) bool { return !r.Passed }))
}

func backupsNamed(declared []policy.Backup, names []string) ([]policy.Backup, error) {
	if len(declared) == 0 {
		return nil, errors.New(noBackups)
	}
	var known []string
	var chosen []policy.Backup
	for _, b := range declared {
		known = append(known, b.Name)
		if len(names) == 0 || slices.Contains(names, b.Name) {
			chosen = append(chosen, b)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no backup is called %s; the policy has %s", text.Quote(name), strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

// logDrill names only the checks that failed, since others may read the log.
func logDrill(ctx context.Context, b policy.Backup, res backup.Result) {
	caller := account.Self()
	e := thisJob().NewEvent(caller)
	e.Outcome, e.Files, e.Bytes = audit.Verified, res.Compared, res.ComparedBytes
	e.Targets = []audit.Target{{Kind: audit.Verify, Path: text.Name(b.Of)}}
	e.Reason = "backup " + b.Name + " passed its drill"
	if !res.Passed {
		e.Outcome, e.Reason = audit.Failed, "backup "+b.Name+" failed its drill: not "+strings.Join(res.Failed(), ", not ")
	}
	var stores []string
	if b.Records == "" && res.RecordError == "" {
		stores = []string{fsys.Join(b.Of, reserved.Store)}
	}
	// The live folder may be the mount that does not answer.
	if err, _ := timeout.Run(ctx, 10*time.Second, func() error { return audit.Write(caller, e, stores) }); err != nil {
		fmt.Fprintln(os.Stderr, "rmguard: cannot log the drill:", text.Cause(err))
	}
}

func newBackupStatusCommand() *cobra.Command {
	var strict, asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each backup's last drill, and the 3-2-1 rule for each tree",
		Long: `Reads the records that drills left, and touches no backup.

Exits 1 if no backup is declared, or one failed, is stale, is overdue for a drill
or was never verified.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			pol, err := loadPolicy()
			if err != nil {
				return err
			}
			report := backup.Status(cmd.Context(), account.Self(), pol)
			if !asJSON {
				report.Print(cmd.OutOrStdout(), time.Now())
			} else if err := printJSON(cmd.OutOrStdout(), report); err != nil {
				return err
			}
			if len(report.Backups) == 0 {
				return refusal(errors.New(noBackups))
			}
			unmet := slices.ContainsFunc(report.Trees, func(t backup.TreeStatus) bool { return !t.Met })
			return findingIf(!report.AllVerified() || strict && unmet)
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "also exit 1 if a tree does not meet the 3-2-1 rule")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as a JSON object")
	return cmd
}
