package audit

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/store"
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

func (q Query) keeps(e *Event) bool {
	is := func(p Person) bool { return q.User == p.User || q.User == strconv.FormatUint(uint64(p.UID), 10) }
	isInvoker := e.Invoker != nil && is(*e.Invoker)
	switch {
	case e.Time.Before(q.Since), q.Abnormal && !e.Abnormal:
		return false
	case len(q.Outcomes) > 0 && !slices.Contains(q.Outcomes, e.Outcome):
		return false
	}
	return q.User == "" || is(Person{e.User, e.UID}) || isInvoker
}

// Read returns the events that q selects, once each and oldest first, and a
// line for each file that it skipped in whole or in part. It writes nothing.
func Read(ctx context.Context, c *account.Caller, q Query) (events []Event, skipped []string) {
	skipped = Each(ctx, c, q, func(e Event) bool {
		events = append(events, e)
		return true
	})
	return events, skipped
}

// Each is Read for any number of events: it holds few at a time, and hands each to visit until that returns false.
func Each(ctx context.Context, c *account.Caller, q Query, visit func(Event) bool) (skipped []string) {
	stores, state := withOwnLog(c, q.Stores)
	sel := &selection{Query: q, state: state, guardedStores: map[string]bool{}, followed: map[string]bool{}}
	// A path's older events decide which of the later undos and purges concern it.
	firstMonth := q.Since
	if len(q.Paths) > 0 {
		sel.subject, stores = followMoves(ctx, c, q.Paths, stores)
		firstMonth = time.Time{}
	}
	r := newReader(c.ActingUID() == 0)
	defer r.close()
	files := r.list(stores, firstMonth)
	spans := sel.index(r, files)
	sel.findFollowed(r, files)
	for group := range r.merge(spans, oldestFirst, notBefore(q.Since)) {
		for _, e := range distinctEvents(group, sel.roleOf) {
			if !visit(e) {
				return r.skipped
			}
		}
	}
	return r.skipped
}

// A role is what one copy of an event is to a query.
type role int

const (
	ignored role = iota
	selected
	// A followUp, such as an undo that names no path, is selected if the event of its operation is concerned.
	followUp
	// An unrelated copy is whole and not selected. It overrules a shortened twin, which matches everything in a closed folder.
	unrelated
)

// A selection applies a query.
type selection struct {
	Query
	state         string
	subject       pathHistory
	guardedStores map[string]bool
	// followed holds the operations that have follow-ups, and whether each is concerned.
	followed map[string]bool
}

// index returns the spans that hold what is selected and what can overrule that.
func (sel *selection) index(r *reader, files []*source) (spans spanIndex) {
	isRecent := notBefore(sel.Since)
	filter := isRecent
	if sel.subject != nil {
		paths := &pathFilter{reader: r, subject: sel.subject}
		filter = func(f *source, line []byte) bool { return isRecent(f, line) && paths.passes(f, line) }
	}
	incomplete := never
	r.scanAll(files, filter, func(f *source, s *entry) {
		role := sel.possibleRole(s)
		if role != selected && role != followUp {
			return
		}
		spans.add(f, s)
		if !s.isComplete() {
			incomplete = incomplete.with(instant(s.Time))
		}
		if role == followUp {
			sel.followed[strings.Clone(s.Operation)] = false
		}
	})
	if incomplete == never {
		return spans
	}
	// A line may so come to lie in two spans. It is then one more copy of its event.
	private := slices.DeleteFunc(slices.Clone(files), func(f *source) bool { return !f.isPrivate() })
	r.rescan(private, notBefore(time.UnixMicro(incomplete.first)), func(f *source, s *entry) {
		if incomplete.overlaps(instant(s.Time)) && sel.possibleRole(s) == unrelated {
			spans.add(f, s)
		}
	})
	return spans
}

// findFollowed finds out which of the operations with follow-ups are concerned.
func (sel *selection) findFollowed(r *reader, files []*source) {
	if len(sel.followed) == 0 {
		return
	}
	mayBeFollowed := func(_ *source, line []byte) bool {
		id, _, ok := peek(line)
		_, followed := sel.followed[string(id)]
		return !ok || followed || bytes.IndexByte(id, '\\') >= 0
	}
	r.rescan(files, mayBeFollowed, func(_ *source, s *entry) {
		if _, followed := sel.followed[s.ID]; followed && sel.concerns(s) {
			sel.followed[strings.Clone(s.ID)] = true
		}
	})
}

// possibleRole is roleOf before it is known which operations are concerned.
func (sel *selection) possibleRole(s *entry) role {
	kept := sel.keeps(&s.Event)
	namesOnlyOperation := s.Operation != "" && len(s.Targets) == 0
	switch {
	case kept && sel.concerns(s):
		return selected
	case kept && namesOnlyOperation:
		return followUp
	case s.private:
		return unrelated
	}
	return ignored
}

func (sel *selection) roleOf(s *entry) role {
	role := sel.possibleRole(s)
	if role == followUp && !sel.followed[s.Operation] {
		return ignored
	}
	return role
}

func (sel *selection) concerns(s *entry) bool {
	if sel.subject != nil {
		return sel.subject.concerns(s)
	}
	return s.store == sel.state || sel.Guarded == nil || sel.inTrees(s)
}

func (sel *selection) inTrees(s *entry) bool {
	storeIsGuarded, known := sel.guardedStores[s.store]
	if !known {
		storeIsGuarded = sel.Guarded(store.OriginalPath(s.store))
		sel.guardedStores[s.store] = storeIsGuarded
	}
	guarded := func(path text.Name) bool {
		return path != "" && (sel.Guarded(string(path)) || sel.Guarded(string(s.localPath(path))))
	}
	isAboutStore := storeIsGuarded || s.Outcome == Expired
	return isAboutStore || slices.ContainsFunc(s.Targets, func(t Target) bool { return t.Kind == Verify || guarded(t.Path) || guarded(t.To) })
}

// compareIdentity is 0 for the copies of one event. The uid counts, so
// that nobody can hide a colleague's event by reusing its id.
func compareIdentity(a, b *entry) int {
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.claimedUID, b.claimedUID), cmp.Compare(a.Outcome, b.Outcome))
}

// isComplete reports whether s says all that its writer knew.
func (s *entry) isComplete() bool { return s.claimedUID == s.UID && (s.private || !s.Shortened) }

// distinctEvents returns the selected events among copies of the same time, once each and in order.
func distinctEvents(group []*entry, roleOf func(*entry) role) (events []Event) {
	slices.SortStableFunc(group, compareIdentity)
	for len(group) > 0 {
		n := 1
		for n < len(group) && compareIdentity(group[0], group[n]) == 0 {
			n++
		}
		if s := bestCopy(group[:n], roleOf); s != nil {
			s.LoggedIn, s.LoggedTrees = "", nil
			events = append(events, s.Event)
		}
		group = group[n:]
	}
	slices.SortStableFunc(events, func(a, b Event) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.UID, b.UID), cmp.Compare(a.Outcome, b.Outcome))
	})
	return events
}

// bestCopy returns the copy of an event to show, or nil.
func bestCopy(copies []*entry, roleOf func(*entry) role) *entry {
	var byRole [unrelated + 1]*entry
	for _, s := range copies {
		if best := &byRole[roleOf(s)]; *best == nil || !(*best).isComplete() {
			*best = s
		}
	}
	best := cmp.Or(byRole[followUp], byRole[selected])
	if best == nil || (byRole[unrelated] != nil && !best.isComplete()) {
		return nil
	}
	return best
}

func distinct(paths []string) []string { return slices.Compact(slices.Sorted(slices.Values(paths))) }
