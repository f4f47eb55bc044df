package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

var errUndone = errors.New("has already been undone")

// latestOperation returns the caller's latest operation. If the log knows a later
// command, that is the one they mean, and undoing this one would be a second accident.
func latestOperation(cmd *cobra.Command, search *trash.Search) (*trash.Operation, error) {
	op, err := search.Latest(cmd.Context())
	if err != nil && !errors.Is(err, trash.ErrNotFound) {
		return nil, err
	}
	q := audit.Query{Stores: search.Stores(cmd.Context()), User: strconv.Itoa(os.Getuid())}
	if op != nil {
		q.Since = op.Time
	}
	events, _ := audit.Read(cmd.Context(), q)
	later := latestBeyondUndo(events, op, search.EmptyRecords)
	if op != nil && later == "" {
		if line := guard.ScratchSince(op.Time); line != "" {
			later = "your latest command, " + line + ", cannot be undone: scratch is not kept"
		}
	}
	switch {
	case op != nil && later == "":
		return op, nil
	case op != nil:
		return nil, refusal(fmt.Errorf("%s\nBefore that you ran: %s\nTo reverse that one instead: rmguard undo %s", later, shortLine(op.Argv), op.ID))
	}
	warnAll(cmd, search.Problems)
	if later != "" {
		return nil, refusal(errors.New("you have nothing to undo; " + later))
	}
	return nil, refusal(errors.New("you have nothing to undo; 'rmguard log' shows what was done"))
}

// latestBeyondUndo explains the latest of the caller's commands that still stands
// and that their undo cannot reach, or returns "". op is the one that it can reach, if any.
func latestBeyondUndo(events []audit.Event, op *trash.Operation, blank []string) string {
	behind, _ := account.Self().InvokingUser()
	over := map[string]bool{}
	for _, e := range slices.Backward(events) {
		if e.Outcome == audit.Undone || e.Outcome == audit.Restored || e.Outcome == audit.Purged {
			over[e.Operation] = true
		}
		if over[e.ID] || (e.Outcome != audit.Done && e.Outcome != audit.Failed) {
			continue
		}
		mine := int(e.UID) == os.Getuid() && (e.Behind == nil && behind.Name == "" || e.Behind != nil && e.Behind.User == behind.Name)
		subject := "your latest command, " + shortLine(e.Argv) + ", "
		switch {
		case !mine && (e.UID != 0 || os.Getuid() == 0):
		case strings.HasPrefix(e.Reason, guard.IrreversiblePrefix):
			return subject + text.Safe(e.Reason)
		case len(e.Stores) == 0, op != nil && e.ID == op.ID:
		case slices.Contains(blank, e.ID):
			return subject + "cannot be undone: its record is damaged"
		case !mine:
			return subject + "ran as root. Reverse it with: sudo rmguard undo " + text.Word(e.ID)
		case !slices.ContainsFunc(text.Strings(e.Stores), fsys.Exists):
			return subject + "went to " + text.Quote(string(e.Stores[0])) + ", which is out of reach now"
		}
	}
	return ""
}

// findOperation returns the operation with this id, or else a copy of it. If it is gone, the log says why.
func findOperation(cmd *cobra.Command, search *trash.Search, id string) (*trash.Operation, error) {
	op, err := search.ByID(cmd.Context(), id)
	if !errors.Is(err, trash.ErrNotFound) {
		return op, err
	}
	unknown := fmt.Errorf("the trash holds no operation %s; 'rmguard trash list' shows those that it does", text.Quote(id))
	if metDeadShare.Load() {
		unknown = fmt.Errorf("no operation %s is in reach; it may be on the share that does not answer", text.Quote(id))
	}
	return nil, cmp.Or(whyGone(cmd, search, id), unknown)
}

// findOriginal is findOperation that takes no copy.
func findOriginal(cmd *cobra.Command, search *trash.Search, id string) (*trash.Operation, error) {
	op, err := findOperation(cmd, search, id)
	if err != nil || !op.Copy {
		return op, err
	}
	place := text.Word(op.Stores()[0])
	onlyCopy := fmt.Errorf("only a copy of %s is in reach, in %s\nRestore it into that copy's tree with: rmguard trash restore %[1]s\nor delete it with: rmguard trash purge --all %[2]s", op.ID, place)
	return nil, cmp.Or(whyGone(cmd, search, id), refusal(onlyCopy))
}

// whyGone returns what the log says has become of an operation, or nil.
func whyGone(cmd *cobra.Command, search *trash.Search, id string) error {
	warnAll(cmd, search.Problems)
	events, _ := audit.Read(cmd.Context(), audit.Query{Stores: allStores(cmd, search.Policy)})
	for _, e := range slices.Backward(events) {
		sequel, itself := trash.MatchesID(id, e.Operation) && !e.Remains, trash.MatchesID(id, e.ID)
		switch {
		case sequel && (e.Outcome == audit.Undone || e.Outcome == audit.Restored):
			return refusal(fmt.Errorf("%s %w, by %s", text.Word(id), errUndone, e.Who()))
		case sequel && e.Outcome == audit.Purged:
			return refusal(fmt.Errorf("%s was purged by %s; only a backup has its files now", text.Word(id), e.Who()))
		case !itself:
		case strings.HasPrefix(e.Reason, guard.IrreversiblePrefix):
			return refusal(fmt.Errorf("%s %s", text.Word(id), text.Safe(e.Reason)))
		case e.Outcome == audit.Refused || e.Outcome == audit.Cancelled:
			return refusal(fmt.Errorf("%s was %s, so it touched nothing", text.Word(id), e.Outcome))
		case len(e.Stores) == 0:
		case int(e.UID) != os.Geteuid() && os.Geteuid() != 0:
			return refusal(fmt.Errorf("%s is in the trash of %s, which only they and root can open", text.Word(id), e.Who()))
		default:
			if taker := search.Holding(cmd.Context(), string(e.Stores[0])); taker != nil {
				return refusal(fmt.Errorf("%s went to the trash with its tree; first run: rmguard undo %s", text.Word(id), taker.ID))
			}
		}
	}
	return nil
}
