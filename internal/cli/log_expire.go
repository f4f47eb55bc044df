package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

type expireOptions struct {
	age    string
	dryRun bool
}

func expireLogs(cmd *cobra.Command, o expireOptions, paths []string, asJSON bool) error {
	for _, filter := range []string{"user", "since", "outcome", "abnormal"} {
		if cmd.Flags().Changed(filter) {
			return fmt.Errorf("--expire deletes whole months, so it cannot be combined with --%s", filter)
		}
	}
	age, ok := text.ParseDuration(o.age)
	if !ok || o.age == "" {
		return fmt.Errorf("--expire %s is no age; write 365d or '52 weeks'", text.Quote(o.age))
	}
	avoidDeadShares(cmd)
	pol, err := loadPolicy()
	if err != nil {
		return fmt.Errorf("nothing was deleted, because the policy says how long logs are needed, and it cannot be read:\n%w", err)
	}
	if least, why := shortestExpiry(pol); age < least {
		return fmt.Errorf("--expire %s is too short: %s; give at least %s", text.Word(o.age), why, text.Word(text.ExactDuration(least)))
	}
	caller := account.Self()
	expiry := audit.Expiry{Caller: caller, Before: audit.MonthOf(time.Now().Add(-age)), DryRun: o.dryRun}
	search := &trash.Search{Scope: store.Scope{Caller: caller, Policy: pol, Deep: true}, OwnOnly: true}
	stores, err := storesToExpire(cmd, &search.Scope, paths)
	if err != nil {
		return err
	}
	if err := checkTrashIsNewer(search.All(cmd.Context()), stores, expiry.Before); err != nil {
		return exitError{err, 1}
	}
	warn(cmd, search.Problems...)

	ctx, stop := interrupt.Context("rmguard")
	defer stop()
	report := expiryReport{out: cmd.OutOrStdout(), expiry: expiry, asJSON: asJSON}
	failed := len(search.Problems) > 0
	for _, path := range stores {
		if ctx.Err() != nil {
			break
		}
		removed, failures := expiry.Run(path)
		// Before printing, which a closed pipe would end.
		if err := logExpiry(expiry, path, removed); err != nil {
			failures = append(failures, err)
		}
		report.add(removed)
		warn(cmd, failures...)
		failed = failed || len(failures) > 0
	}
	if err := report.finish(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return exitError{errors.New("interrupted; run it again to finish"), interrupt.ExitCode}
	}
	return findingIf(failed || metDeadShare.Load())
}

// shortestExpiry returns for how long the policy needs the log, and why. Undo follows moves
// through it for as long as files are kept, and it shows what has spent a budget.
func shortestExpiry(pol *policy.Policy) (least time.Duration, why string) {
	least, why = policy.DefaultKeep, "removed files are kept for "+text.ExactDuration(policy.DefaultKeep)+" by default"
	for _, rule := range pol.Rules() {
		need := func(d time.Duration, what string) {
			if d > least {
				least, why = d, fmt.Sprintf("the rule at %s %s %s", text.Safe(rule.Source.String()), what, text.ExactDuration(d))
			}
		}
		need(rule.Keep, "keeps removed files for")
		if rule.Routine != nil {
			need(rule.Routine.Per, "counts a budget over")
		}
		if rule.Unattended != nil && rule.Unattended.Budget != nil {
			need(rule.Unattended.Budget.Per, "counts a budget over")
		}
	}
	return least, why
}

// storesToExpire returns the stores in and beneath the paths, to which it narrows the
// scope. With no path it returns all that are in reach, and the caller's state folder.
func storesToExpire(cmd *cobra.Command, scope *store.Scope, paths []string) ([]string, error) {
	for _, typed := range paths {
		path, err := store.Physical(scope.Caller, typed)
		if err != nil {
			return nil, fmt.Errorf("cannot find %s: %s", text.Quote(typed), text.Cause(err))
		}
		scope.Trees = append(scope.Trees, path)
	}
	stores := slices.DeleteFunc(audit.WithPersonalStores(scope.Caller, scope.Stores(cmd.Context())), reserved.InSnapshots)
	if len(paths) == 0 {
		if state, err := scope.Caller.StatePath(); err == nil {
			stores = append(stores, state)
		}
		return stores, nil
	}
	// A store above a path serves other trees too.
	for i, tree := range scope.Trees {
		if !slices.ContainsFunc(stores, func(path string) bool { return fsys.Within(path, tree) }) {
			return nil, fmt.Errorf("no log is stored in %s or beneath it; a tree's log is usually beside it, so name the folder above", text.Quote(paths[i]))
		}
	}
	return slices.DeleteFunc(stores, func(path string) bool {
		return !slices.ContainsFunc(scope.Trees, func(tree string) bool { return fsys.Within(path, tree) })
	}), nil
}

// checkTrashIsNewer fails if the stores still keep an operation from before the first month that stays.
func checkTrashIsNewer(oldestFirst []*trash.Operation, stores []string, before time.Time) error {
	for _, op := range oldestFirst {
		isOld := !op.Time.IsZero() && op.Time.Before(before)
		inStores := slices.ContainsFunc(op.Stores(), func(path string) bool { return slices.Contains(stores, path) })
		if isOld && inStores && !op.Copy {
			return fmt.Errorf("nothing was deleted: the trash still holds %s of %s, and its undo needs the log\nGive a longer age, or first run: rmguard trash purge %[1]s",
				text.Word(op.ID), op.Time.Local().Format(time.DateOnly))
		}
	}
	return nil
}

// logExpiry records in a store's own log which of its files have gone.
func logExpiry(x audit.Expiry, path string, removed []audit.OldFile) error {
	if x.DryRun || len(removed) == 0 {
		return nil
	}
	stores := []string{path}
	if state, _ := x.Caller.StatePath(); path == state {
		stores = nil
	}
	e := x.Describe(thisJob().NewEvent(x.Caller), removed)
	if err := store.WithGroupsFor(x.Caller, stores, func() error { return audit.Write(x.Caller, e, stores) }); err != nil {
		return fmt.Errorf("this command could not be logged: %w", err)
	}
	return nil
}

// An expiryReport names each file as it goes, and then gives the total.
type expiryReport struct {
	out          io.Writer
	expiry       audit.Expiry
	asJSON       bool
	files, bytes int64
	err          error
}

func (r *expiryReport) add(removed []audit.OldFile) {
	enc := json.NewEncoder(r.out)
	enc.SetEscapeHTML(false)
	for _, file := range removed {
		r.files, r.bytes = r.files+1, r.bytes+file.Bytes
		var err error
		if r.asJSON {
			err = enc.Encode(file)
		} else {
			_, err = fmt.Fprintf(r.out, "%s  (%s, %s)\n", text.Word(string(file.Path)), text.Plural(file.Events, "event"), text.Size(file.Bytes))
		}
		r.err = cmp.Or(r.err, err)
	}
}

func (r *expiryReport) finish() error {
	if r.asJSON || r.err != nil {
		return r.err
	}
	verb := "Deleted"
	if r.expiry.DryRun {
		verb = "Would delete"
	}
	_, err := fmt.Fprintf(r.out, "%s %s from before %s: %s\n", verb, text.Plural(r.files, "log file"), r.expiry.Before.Format(time.DateOnly), text.Size(r.bytes))
	return err
}
