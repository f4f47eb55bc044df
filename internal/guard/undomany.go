package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/text"
)

// Undone is what came of undoing one operation among many.
type Undone struct {
	Op *trash.Operation
	trash.Result
}

// UndoAll reverses operations, which come oldest first, from the last to the first. One that fails stops only the earlier
// ones on its paths, and one with nothing left to undo is passed over. It calls report after each, and with dryRun changes nothing.
func (t Trash) UndoAll(ctx context.Context, ops []*trash.Operation, dryRun bool, report func(Undone)) {
	var rehearsal trash.Rehearsal
	var holdback trash.Holdback
	for _, op := range slices.Backward(ops) {
		if ctx.Err() != nil {
			return
		}
		var result trash.Result
		var err error
		switch waiting := holdback.Conflicts(op); {
		case len(waiting) > 0:
			holdback.Note(op, waiting)
			report(Undone{op, trash.Result{Restored: []text.Name{}, Conflicts: waiting}})
			continue
		case dryRun:
			result, err = rehearsal.Undo(ctx, op)
		default:
			result, err = op.UndoIfPending(ctx)
		}
		switch tried := len(result.Restored)+len(result.Conflicts) > 0; {
		case errors.Is(err, trash.ErrNotFound), err == nil && !tried:
			continue
		case !tried:
			result.Restored = []text.Name{}
			for _, it := range op.Items {
				result.Conflicts = append(result.Conflicts, trash.Conflict{Path: it.Path, Reason: whyNotRestored(err)})
			}
		case !dryRun:
			clearScratchMark(t.Caller)
			t.logRestore(op, audit.Undone, result, err)
		}
		holdback.Note(op, result.Conflicts)
		report(Undone{op, result})
	}
}

// JobOf returns the operations of op's job, oldest first. A job is one account's, whatever another's record claims.
func (t Trash) JobOf(ctx context.Context, op *trash.Operation) []*trash.Operation {
	if op.Job == "" {
		return []*trash.Operation{op}
	}
	ops := t.inJob(ctx, op.Job, op.UID)
	if !slices.ContainsFunc(ops, func(other *trash.Operation) bool { return other.ID == op.ID }) {
		ops = append(ops, op)
	}
	return ops
}

func (t Trash) inJob(ctx context.Context, job string, uid uint32) []*trash.Operation {
	t.Search.Job, t.Deep = job, t.Deep || uid != t.Caller.EUID
	defer func() { t.Search.Job = "" }()
	return slices.DeleteFunc(t.All(ctx), func(op *trash.Operation) bool { return op.Copy || op.Job != job || op.UID != uid })
}

// FindJob is JobOf for an id. If that operation is gone, the log tells its job.
func (t Trash) FindJob(ctx context.Context, id string) ([]*trash.Operation, error) {
	op, err := t.FindOriginal(ctx, id)
	if err == nil {
		return t.JobOf(ctx, op), nil
	}
	for e := range audit.Recent(t.Caller, audit.RecentQuery{Stores: t.Stores(ctx), Mentions: id, Since: audit.EarliestFor(id)}) {
		if !trash.MatchesID(id, e.ID) || e.Job == "" {
			continue
		}
		if ops := t.inJob(ctx, e.Job, e.UID); len(ops) > 0 {
			return ops, nil
		}
		break
	}
	if errors.Is(err, ErrUndone) {
		err = fmt.Errorf("%w, and nothing is left of its job", err)
	}
	return nil, err
}
