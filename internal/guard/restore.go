package guard

import (
	"context"
	"errors"
	"slices"

	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/text"
)

// Restored is what one operation has given back.
type Restored struct {
	Op *trash.Operation
	trash.BatchResult
}

// RestorePlan carries out a plan, and logs each operation's share. An operation that fails as a whole
// has a conflict for each of its paths, and does not stop the others.
func (t Trash) RestorePlan(ctx context.Context, plan *trash.Plan) (results []Restored) {
	for _, batch := range plan.Batches {
		result, err := batch.Restore(ctx)
		switch tried := len(result.Restored)+len(result.Conflicts) > 0; {
		case err != nil && !tried:
			for _, path := range batch.Paths() {
				result.Conflicts = append(result.Conflicts, trash.Conflict{Path: text.Name(path), Reason: whyNotRestored(err)})
			}
		case tried && !plan.DryRun:
			t.logRestore(batch.Op, audit.Restored, result.Result, err)
		}
		results = append(results, Restored{batch.Op, result})
	}
	return results
}

func whyNotRestored(err error) string {
	switch {
	case errors.Is(err, trash.ErrNotFound):
		return "another command has just restored or purged it"
	case errors.Is(err, trash.ErrReadOnly):
		return err.Error() + "; copy it out with --to DIR"
	}
	return text.Cause(err)
}

// EventsAbout returns what the log has on the wanted paths, oldest first: the commands
// that went ahead there, and those that restored or purged what they took.
func (t Trash) EventsAbout(ctx context.Context, wanted []trash.Wanted) []audit.Event {
	q := audit.Query{Stores: audit.NamedStores(t.Caller, t.Policy)}
	onlyGlobs := true
	for _, w := range wanted {
		q.Paths = append(q.Paths, w.Start())
		onlyGlobs = onlyGlobs && w.Glob != nil
	}
	isMatched := func(target audit.Target) bool {
		return slices.ContainsFunc(wanted, func(w trash.Wanted) bool { return w.Glob.Concerns(string(target.Path)) })
	}
	events, _ := audit.Read(ctx, t.Caller, q) // 'rmguard log' names the files that it skips
	var kept []audit.Event
	operations := map[string]bool{}
	for _, e := range events {
		isRelevant := !onlyGlobs || slices.ContainsFunc(e.Targets, isMatched)
		changedFiles := e.Acted() || e.EndsOperation()
		if operations[e.Operation] || (isRelevant && changedFiles) {
			operations[e.ID], kept = true, append(kept, e)
		}
	}
	return kept
}
