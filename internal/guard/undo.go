package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// Trash is the engine for what has been removed already. It finds, undoes and purges operations for the search's caller, and logs that.
type Trash struct {
	*trash.Search
	Job Job
	UI  UI
}

// An UnmetError explains why a sound request cannot be met, as opposed to a mistake or a fault.
type UnmetError struct{ error }

func (e UnmetError) Unwrap() error { return e.error }

func unmet(message string) error { return UnmetError{errors.New(message)} }

// ErrUndone is wrapped by the error for an operation that has been undone.
var ErrUndone = errors.New("has already been undone")

// Undo reverses an operation, or with dryRun says what would come of that.
func (t Trash) Undo(ctx context.Context, op *trash.Operation, dryRun bool) (result trash.Result, err error) {
	if dryRun {
		result, err = new(trash.Rehearsal).Undo(ctx, op)
	} else {
		result, err = op.Undo(ctx)
	}
	if err != nil && len(result.Restored) == 0 {
		return result, restoreError("cannot undo", op, err)
	}
	if !dryRun {
		clearScratchMark(t.Caller)
		t.logRestore(op, audit.Undone, result, err)
	}
	return result, nil
}

// Restore brings back part of an operation, as trash.Operation.Restore does.
func (t Trash) Restore(ctx context.Context, op *trash.Operation, paths []string, to string) (trash.Result, error) {
	result, err := op.Restore(ctx, paths, to)
	if err != nil && len(result.Restored) == 0 {
		return result, restoreError("cannot restore from", op, err)
	}
	t.logRestore(op, audit.Restored, result, err)
	return result, nil
}

func restoreError(what string, op *trash.Operation, err error) error {
	if errors.Is(err, trash.ErrNotFound) {
		return unmet(what + " " + op.ID + ": another command has just undone or purged it")
	}
	if errors.Is(err, trash.ErrReadOnly) {
		err = fmt.Errorf("%w\nCopy its files out with: rmguard trash restore --to DIR %s", err, op.ID)
	}
	return fmt.Errorf("%s %s: %w", what, op.ID, err)
}

func (t Trash) logRestore(op *trash.Operation, outcome audit.Outcome, r trash.Result, problem error) {
	if problem != nil {
		t.UI.Warn(problem)
	}
	e := t.newEvent(op, outcome)
	e.Files, e.Bytes, e.Remains = r.Files, r.Bytes, r.Remains
	for _, path := range r.Restored {
		e.Targets = append(e.Targets, audit.Target{Kind: "restore", Path: path})
	}
	if len(r.Conflicts) > 0 {
		e.Outcome, e.Reason = audit.Failed, text.Plural(int64(len(r.Conflicts)), "conflict")
	}
	t.log(op, e)
}

func (t Trash) newEvent(op *trash.Operation, outcome audit.Outcome) audit.Event {
	e := t.Job.NewEvent(t.Caller)
	e.Outcome, e.Operation, e.Copy = outcome, op.ID, op.Copy || op.PutBack
	return e
}

// log writes beside the operation's own event. A store with no log holds
// nothing but files, and must go with the last of them.
func (t Trash) log(op *trash.Operation, e audit.Event) {
	e.Trees = t.treesOf(op)
	err := store.WithGroupsFor(t.Caller, op.Stores(), func() error {
		return audit.Write(t.Caller, e, slices.DeleteFunc(op.Stores(), func(path string) bool { return !audit.HasLog(path) }))
	})
	if err != nil {
		t.UI.Warn(fmt.Errorf("this command could not be logged: %w", err))
	}
}

// treesOf returns the trees that held op's files. It goes by name too, since a tree may be gone.
func (t Trash) treesOf(op *trash.Operation) []string {
	disk := t.Policy.OnDisk()
	var hits []policy.Hit
	for _, path := range op.OnePathPerFolder() {
		hits = append(hits, slices.Concat(store.HitsAround(disk, path), t.Policy.Hits(path))...)
	}
	return append(audit.TreesOf(hits), op.Trees...)
}

// WarnOfProblems tells what the last search could not read.
func (t Trash) WarnOfProblems() {
	for _, problem := range t.Problems {
		t.UI.Warn(problem)
	}
}

// FindLatest returns the caller's latest operation. If the log knows a later
// command, that is the one they mean, and undoing this one would be a second accident.
func (t Trash) FindLatest(ctx context.Context) (*trash.Operation, error) {
	op, err := t.Latest(ctx)
	if err != nil && !errors.Is(err, trash.ErrNotFound) {
		return nil, err
	}
	// With nothing to undo, the log only words the refusal, so its latest events will do.
	q := audit.RecentQuery{Stores: t.Stores(ctx), Accounts: []uint32{t.Caller.UID, 0}, User: strconv.Itoa(int(t.Caller.UID)), Shallow: op == nil}
	if op != nil {
		q.Since = op.Time
	}
	later := t.explainLaterCommand(audit.Recent(t.Caller, q), op)
	if op == nil {
		t.WarnOfProblems()
		return nil, unmet("you have nothing to undo; " + cmp.Or(later, "'rmguard log' shows what was done"))
	}
	if line := scratchSince(t.Caller, op.Time); later == "" && line != "" {
		later = "your latest command, " + line + ", cannot be undone: scratch is not kept"
	}
	if later != "" {
		return nil, unmet(later + "\nBefore that you ran: " + audit.ShortLine(op.Argv) + "\nTo reverse that one instead: rmguard undo " + op.ID)
	}
	return op, nil
}

// explainLaterCommand explains the latest of the caller's commands that still stands
// and that their undo cannot reach, or returns "". op is the one that it can reach, if any.
func (t Trash) explainLaterCommand(newestFirst iter.Seq[audit.Event], op *trash.Operation) string {
	invoker, _ := t.Caller.InvokingUser()
	ended := map[string]bool{}
	for e := range newestFirst {
		if e.EndsOperation() {
			ended[e.Operation] = true
		}
		if ended[e.ID] || !e.Acted() {
			continue
		}
		mine := e.UID == t.Caller.UID && cmp.Or(e.Invoker, &audit.Person{}).User == invoker.Name
		underSudo := e.UID == 0 && t.Caller.UID != 0
		subject := "your latest command, " + audit.ShortLine(e.Argv) + ", "
		switch {
		case !mine && !underSudo:
		case e.BypassedTrash():
			return subject + text.Safe(e.Reason)
		case len(e.Stores) == 0, op != nil && e.ID == op.ID:
		case t.HasLostRecord(e.ID):
			return subject + "cannot be undone: its record is damaged"
		case underSudo:
			return subject + "ran as root. Reverse it with: sudo rmguard undo " + text.Word(e.ID)
		case !slices.ContainsFunc(text.Strings(e.Stores), fsys.Exists):
			return subject + "went to " + text.Quote(string(e.Stores[0])) + ", which is out of reach now"
		}
	}
	return ""
}

// Find returns the operation with this id, or else a copy of it. If it is
// gone, the error is what the log says, or else trash.ErrNotFound.
func (t Trash) Find(ctx context.Context, id string) (*trash.Operation, error) {
	op, err := t.ByID(ctx, id)
	if errors.Is(err, trash.ErrNotFound) {
		return nil, cmp.Or(t.whyGone(ctx, id), err)
	}
	return op, err
}

// FindOriginal is Find that takes no copy.
func (t Trash) FindOriginal(ctx context.Context, id string) (*trash.Operation, error) {
	op, err := t.Find(ctx, id)
	if err != nil || !op.Copy {
		return op, err
	}
	return nil, cmp.Or(t.whyGone(ctx, id), unmet(fmt.Sprintf(
		"only a copy of %s is in reach, in %s\nRestore it into that copy's tree with: rmguard trash restore %[1]s\nor delete it with: rmguard trash purge --all %[2]s",
		op.ID, text.Word(op.Stores()[0]))))
}

// whyGone returns what the log says has become of an operation, or nil.
func (t Trash) whyGone(ctx context.Context, id string) error {
	t.WarnOfProblems()
	everywhere := store.Scope{Caller: t.Caller, Policy: t.Policy, Deep: true}
	q := audit.RecentQuery{Stores: everywhere.Stores(ctx), Mentions: id, Since: audit.EarliestFor(id)}
	for _, problem := range everywhere.Problems {
		t.UI.Warn(problem)
	}
	name := text.Word(id)
	for e := range audit.Recent(t.Caller, q) {
		endedIt := e.EndsOperation() && trash.MatchesID(id, e.Operation) && !e.Remains
		switch {
		case endedIt && e.Outcome == audit.Purged:
			return unmet(name + " was purged by " + e.Who() + "; only a backup has its files now")
		case endedIt:
			return UnmetError{fmt.Errorf("%s %w, by %s", name, ErrUndone, e.Who())}
		case !trash.MatchesID(id, e.ID):
		case e.BypassedTrash():
			return unmet(name + " " + text.Safe(e.Reason))
		case e.Outcome == audit.Refused, e.Outcome == audit.Cancelled:
			return unmet(name + " was " + string(e.Outcome) + ", so it touched nothing")
		case len(e.Stores) == 0:
		case e.UID != t.Caller.EUID && t.Caller.EUID != 0 && t.OwnOnly:
			return unmet(name + " is in the trash of " + e.Who() + ", and only they or root can purge it")
		case e.UID != t.Caller.EUID && t.Caller.EUID != 0:
			return unmet(name + " is in the trash of " + e.Who() + ", where it is closed to you; ask them, or an admin")
		default:
			if holder := t.Holding(ctx, string(e.Stores[0])); holder != nil {
				return unmet(name + " went to the trash with its tree; first run: rmguard undo " + holder.ID)
			}
		}
	}
	return nil
}
