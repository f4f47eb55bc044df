package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// maxSkipped is how many unusable log files are named.
const maxSkipped = 10

func newLogCommand() *cobra.Command {
	var q audit.Query
	var asJSON bool
	var since string
	var outcomes []string
	var expiry expireOptions
	cmd := &cobra.Command{
		Use:   "log [PATH...]",
		Short: "Show who removed, moved or tried to",
		Long: `Show guarded commands, oldest first.

With a PATH, show what happened to it, to anything in it, and to any folder that
held it. It need not exist any more. Without one, show your own commands and all
that you may read in the policy's trees.

With --expire, delete the logs of the months that ended at least AGE ago: your
own, or as root everyone's. A PATH limits that to the stores in and beneath it.`,
		Example: `  rmguard log /show/ts2/chars/hero/rig.ma
  rmguard log --since 2d --outcome refused /show
  rmguard log --expire 365d --dry-run`,
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if slices.Contains(paths, "") {
				return errors.New("a PATH is empty; leave it out to see everything")
			}
			if cmd.Flags().Changed("expire") {
				return expireLogs(cmd, expiry, paths, asJSON)
			} else if expiry.dryRun {
				return errors.New("--dry-run needs --expire; without it, nothing is changed anyway")
			}
			if q.Outcomes, err = parseOutcomes(outcomes); err != nil {
				return err
			}
			if q.Since, err = parseSince(since, time.Now()); err != nil {
				return err
			}
			q.Paths = paths
			return showLog(cmd, q, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&asJSON, "json", false, "print one JSON object a line")
	flags.StringVar(&q.User, "user", "", "only this `NAME` or uid, also behind sudo")
	flags.StringVar(&since, "since", "", "only since `WHEN`: an age such as 2h or 3d, or a date")
	flags.StringSliceVar(&outcomes, "outcome", nil, "only these `OUTCOMES`: "+strings.Join(outcomeWords(), ", "))
	flags.BoolVar(&q.Abnormal, "abnormal", false, "only commands that went past a budget")
	flags.StringVar(&expiry.age, "expire", "", "delete the logs of the months that ended at least `AGE` ago")
	flags.BoolVarP(&expiry.dryRun, "dry-run", "n", false, "with --expire, list what would be deleted, and delete nothing")
	return cmd
}

func showLog(cmd *cobra.Command, q audit.Query, asJSON bool) error {
	avoidDeadShares(cmd)
	caller := account.Self()
	// A broken policy must not hide the log, which may be what explains it.
	switch pol, err := loadPolicy(); {
	case err != nil:
		fmt.Fprintf(cmd.ErrOrStderr(), "rmguard: events may be missing, because the policy cannot be read:\n%s\n", text.SafeLines(err.Error()))
	case len(q.Paths) == 0:
		q.Stores, q.Guarded = allStores(cmd, pol), guardedBy(pol)
	default:
		q.Stores = audit.NamedStores(caller, pol)
	}
	out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
	show := eventWriter(out, caller, q.Paths, asJSON)
	var matched bool
	var skipped []string
	if err := store.WithGroupsFor(caller, slices.Concat(q.Stores, absolute(q.Paths)), func() (err error) {
		skipped = audit.Each(cmd.Context(), caller, q, func(e audit.Event) bool {
			matched, err = true, show(e)
			return err == nil
		})
		return err
	}); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	for _, problem := range skipped[:min(len(skipped), maxSkipped)] {
		fmt.Fprintln(cmd.ErrOrStderr(), "rmguard: skipped", problem)
	}
	if more := len(skipped) - maxSkipped; more > 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "rmguard: skipped", text.Plural(int64(more), "more file"))
	}
	if !matched && !asJSON {
		fmt.Fprintln(cmd.ErrOrStderr(), "rmguard: no guarded command matches; what is removed without rmguard is not logged")
	}
	return nil
}

func absolute(paths []string) (all []string) {
	for _, path := range paths {
		if path, err := filepath.Abs(path); err == nil {
			all = append(all, path)
		}
	}
	return all
}

// guardedBy goes by name as well as by the disk, since a tree that was removed is no longer there.
func guardedBy(pol *policy.Policy) func(path string) bool {
	disk := pol.OnDiskExpiring(time.Second) // or it would remember every folder in the log
	return func(path string) bool { return len(pol.Hits(path)) > 0 || len(disk.Hits(path)) > 0 }
}

// eventWriter returns a function that writes one event after another.
func eventWriter(out *bufio.Writer, c *account.Caller, paths []string, asJSON bool) func(audit.Event) error {
	if asJSON {
		enc := json.NewEncoder(out)
		enc.SetEscapeHTML(false)
		return func(e audit.Event) error { return enc.Encode(e) }
	}
	printer := audit.NewPrinter(out, c, paths)
	return func(e audit.Event) error {
		printer.Print(e)
		_, err := out.Write(nil) // a bufio.Writer keeps its first error
		return err
	}
}

func outcomeWords() (words []string) {
	for _, o := range audit.Outcomes() {
		words = append(words, string(o))
	}
	return words
}

func parseOutcomes(words []string) ([]audit.Outcome, error) {
	var outcomes []audit.Outcome
	for _, word := range words {
		o := audit.Outcome(strings.ToLower(strings.TrimSpace(word)))
		if !slices.Contains(audit.Outcomes(), o) {
			return nil, fmt.Errorf("%s is not an outcome; choose from %s", text.Quote(word), strings.Join(outcomeWords(), ", "))
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

// parseSince reads an age, or a time in the local zone. Nothing at all is the beginning of time.
func parseSince(s string, now time.Time) (time.Time, error) {
	if s == "" {
		return time.Time{}, nil
	}
	if age, ok := text.ParseDuration(strings.TrimSuffix(s, " ago")); ok {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.DateOnly, timeLayout, time.DateTime, time.RFC3339} {
		if t, err := time.ParseInLocation(layout, s, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("--since %s is no age or date; write 2h, 3d or %s", text.Quote(s), now.Format(time.DateOnly))
}

// allStores walks the policy's trees for their stores, and says which do not answer.
func allStores(cmd *cobra.Command, pol *policy.Policy) []string {
	scope := store.Scope{Caller: account.Self(), Policy: pol, Deep: true}
	stores := scope.Stores(cmd.Context())
	warn(cmd, scope.Problems...)
	return stores
}
