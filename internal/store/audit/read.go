package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
)

// Query selects events. Its zero value selects all that the caller has logged.
type Query struct {
	// Paths keeps what concerns one of them, anything in it, or a folder that
	// held it. They are as typed, need not exist, and bring their own stores.
	Paths []string
	// Stores are read besides the caller's own log.
	Stores []string
	// Guarded, if set, says which paths lie in or above the trees in question. A store
	// outside them also serves other trees, whose events are then left out.
	Guarded func(path string) bool
	// User is a name or a uid, of the account or of the person behind it.
	User     string
	Since    time.Time
	Outcomes []Outcome
	Abnormal bool
}

func (q Query) keeps(e Event) bool {
	is := func(p Person) bool { return q.User == p.User || q.User == strconv.FormatUint(uint64(p.UID), 10) }
	return (q.User == "" || is(Person{e.User, e.UID}) || (e.Behind != nil && is(*e.Behind))) &&
		!e.Time.Before(q.Since) &&
		(len(q.Outcomes) == 0 || slices.Contains(q.Outcomes, e.Outcome)) &&
		(e.Abnormal || !q.Abnormal)
}

func (q Query) inTrees(s entry) bool {
	guarded := func(path text.Name) bool {
		return path != "" && (q.Guarded(string(path)) || s.localPath(path) != path && q.Guarded(string(s.localPath(path))))
	}
	return q.Guarded == nil || q.Guarded(s.store) ||
		slices.ContainsFunc(s.Targets, func(t Target) bool { return t.Kind == Verify || guarded(t.Path) || guarded(t.To) })
}

// identity is what the copies of one event share. The uid is part of it, so
// that nobody can hide a colleague's event by reusing its id.
type identity struct {
	id      string
	uid     uint32
	outcome Outcome
}

func (s entry) identity() identity { return identity{s.ID, s.claimedUID, s.Outcome} }

// isComplete reports whether s says all that its writer knew.
func (s entry) isComplete() bool { return s.claimedUID == s.UID && (s.private || !s.Shortened) }

// Read returns the events that q selects, once each and oldest first, and a
// line for each file that it skipped in whole or in part. It writes nothing.
func Read(ctx context.Context, q Query) (events []Event, skipped []string) {
	stores := withNeighbours(q.Stores)
	state, err := account.Self().StatePath()
	if err == nil {
		stores = append(stores, state)
	}
	var subject pathHistory
	if len(q.Paths) > 0 {
		subject, stores = followMoves(ctx, q.Paths, stores)
	}

	found := map[identity]entry{}
	followUps := map[identity]entry{} // undo, purge and the like, which name an operation
	concerned := map[string]bool{}
	unrelated := map[identity]bool{}
	src := reader{}
	if !q.Since.IsZero() && subject == nil {
		src.from = q.Since.UTC().Format(monthLayout)
	}
	src.each(distinct(stores), func(s entry) {
		into, wanted := found, q.keeps(s.Event)
		switch {
		case subject != nil && subject.concerns(s), subject == nil && (s.store == state || q.inTrees(s)):
			concerned[s.ID] = true
		case s.Operation != "" && len(s.Targets) == 0:
			into = followUps
		default:
			wanted = false
		}
		if old, ok := into[s.identity()]; wanted && (!ok || !old.isComplete()) {
			into[s.identity()] = s
		} else if !wanted && s.private {
			unrelated[s.identity()] = true
		}
	})
	maps.DeleteFunc(followUps, func(_ identity, s entry) bool { return !concerned[s.Operation] })
	maps.Copy(found, followUps)

	for id, s := range found {
		// A shortened copy matches everything in a closed folder; its whole twin knows better.
		if s.isComplete() || !unrelated[id] {
			s.LoggedIn = ""
			events = append(events, s.Event)
		}
	}
	slices.SortFunc(events, func(a, b Event) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID), cmp.Compare(a.UID, b.UID), cmp.Compare(a.Outcome, b.Outcome))
	})
	return events, src.skipped
}

func distinct(paths []string) []string { return slices.Compact(slices.Sorted(slices.Values(paths))) }
