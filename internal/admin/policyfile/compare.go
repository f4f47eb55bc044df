package policyfile

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/admin/explain"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// A Direction says which way a change goes.
type Direction string

const (
	Gains   Direction = "gains"
	Loses   Direction = "loses"
	Changes Direction = "changes"
)

// A Change is one difference between two policies.
type Change struct {
	Direction     Direction
	Subject, What string
}

func (c Change) String() string {
	return text.Safe(fmt.Sprintf("%-8s %s: %s", c.Direction, c.Subject, c.What))
}

// Compare lists what gains or loses protection. Rules are paired by their paths.
func Compare(before, after *policy.Policy) []Change {
	var changes []Change
	was, now := before.OnDisk(), after.OnDisk()
	added := fileRules(after)
	var dropped []*policy.Rule
	// Equal rules pair first, so that reordering two rules of one path changes nothing.
	for _, old := range fileRules(before) {
		if i := slices.IndexFunc(added, func(r *policy.Rule) bool { return samePath(old, r) && compareRules(old, r) == nil }); i >= 0 {
			added = slices.Delete(added, i, i+1)
		} else {
			dropped = append(dropped, old)
		}
	}
	for _, old := range dropped {
		if i := slices.IndexFunc(added, func(r *policy.Rule) bool { return samePath(old, r) }); i >= 0 {
			changes = append(changes, compareRules(old, added[i])...)
			added = slices.Delete(added, i, i+1)
		} else {
			changes = append(changes, Change{Loses, old.Path, "the rule is gone" + listUnguarded(now, was.Roots(old), "; now free: ")})
		}
	}
	for _, r := range added {
		what := fmt.Sprintf("a new rule (%s, %s)", r.Scope, r.Require)
		changes = append(changes, Change{Gains, r.Path, what + listUnguarded(was, now.Roots(r), "; now guarded: ")})
	}
	return append(changes, compareBackups(before.Backups(), after.Backups())...)
}

func samePath(a, b *policy.Rule) bool {
	bare := func(r *policy.Rule) string { return strings.TrimRight(strings.TrimSuffix(r.Path, "/**"), "/") }
	return bare(a) == bare(b)
}

// listUnguarded lists those of the roots that no rule of the other policy guards from above.
func listUnguarded(other *policy.Disk, roots []string, label string) string {
	const shown = 8
	free := slices.DeleteFunc(roots, func(root string) bool {
		return slices.ContainsFunc(other.Hits(root), func(h policy.Hit) bool { return h.Relation != policy.Ancestor && !h.Rule.Builtin() })
	})
	switch {
	case len(free) == 0:
		return ""
	case len(free) > shown:
		return fmt.Sprintf("%s%s and %d more", label, text.Line(free[:shown]), len(free)-shown)
	}
	return label + text.Line(free)
}

func compareRules(a, b *policy.Rule) (changes []Change) {
	note := func(key, was, now string, direction Direction) {
		if was != now {
			changes = append(changes, Change{direction, b.Path, fmt.Sprintf("%s was %s, is now %s", key, cmp.Or(was, "not set"), cmp.Or(now, "not set"))})
		}
	}
	note("scope", a.Scope.String(), b.Scope.String(), lostIf(b.Scope == policy.Folder))
	note("require", a.Require.String(), b.Require.String(), lostIf(b.Require < a.Require))
	whoWidens := b.Who.Empty() || !a.Who.Empty() && morePeople(a.Who, b.Who)
	note("who", explain.DescribePeople(a.Who), explain.DescribePeople(b.Who), lostIf(whoWidens))
	note("scratch", sortedList(a.Scratch), sortedList(b.Scratch), lostIf(hasMore(a.Scratch, b.Scratch)))
	note("disposable", sortedList(a.Disposable), sortedList(b.Disposable), lostIf(hasMore(slices.Concat(a.Disposable, a.Scratch), b.Disposable)))
	note("allow", sortedList(a.Allow.Words()), sortedList(b.Allow.Words()), lostIf(hasMore(a.Allow.Words(), b.Allow.Words())))
	note("routine", explain.DescribeBudget(a.Routine), explain.DescribeBudget(b.Routine), lostIf(b.Routine != nil && (a.Routine == nil || looser(a.Routine, b.Routine))))
	was, now := cmp.Or(a.Unattended, &policy.Unattended{}), cmp.Or(b.Unattended, &policy.Unattended{})
	note("unattended", explain.DescribePeople(was.People), explain.DescribePeople(now.People), lostIf(morePeople(was.People, now.People)))
	if a.Unattended != nil && b.Unattended != nil {
		note("the unattended budget", explain.DescribeBudget(was.Budget), explain.DescribeBudget(now.Budget), lostIf(looser(was.Budget, now.Budget)))
	}
	note("keep", text.ExactDuration(a.Keep), text.ExactDuration(b.Keep), lostIf(b.Keep < a.Keep))
	note("trash", writtenTrash(a), writtenTrash(b), Changes)
	note("approvers", a.Approvers, b.Approvers, Changes)
	if a.Reason != b.Reason {
		changes = append(changes, Change{Changes, b.Path, "its reason"})
	}
	return changes
}

func writtenTrash(r *policy.Rule) string {
	if r.TrashInside {
		return "."
	}
	return r.Trash
}

func lostIf(lost bool) Direction {
	if lost {
		return Loses
	}
	return Gains
}

func sortedList(items []string) string {
	return strings.Join(slices.Sorted(slices.Values(items)), ", ")
}

func hasMore(was, now []string) bool {
	return slices.ContainsFunc(now, func(s string) bool { return !slices.Contains(was, s) })
}

func morePeople(was, now policy.People) bool {
	return hasMore(was.Users, now.Users) || hasMore(was.Groups, now.Groups)
}

// looser reports whether now lets more through in any way. A nil budget has no limit.
func looser(was, now *policy.Budget) bool {
	if was == nil || now == nil {
		return now == nil
	}
	more := func(was, now int64) bool { return was >= 0 && (now < 0 || now > was) }
	return more(was.Files, now.Files) || more(was.Bytes, now.Bytes) || now.Per < was.Per
}

func compareBackups(before, after []policy.Backup) (changes []Change) {
	find := func(in []policy.Backup, name string) int {
		return slices.IndexFunc(in, func(b policy.Backup) bool { return b.Name == name })
	}
	for _, old := range before {
		i := find(after, old.Name)
		if i < 0 {
			changes = append(changes, Change{Loses, old.Of, "the backup " + old.Name + " is no longer tested"})
			continue
		}
		now := after[i]
		old.Source = now.Source // moving within the file is no change
		if !reflect.DeepEqual(old, now) {
			changes = append(changes, Change{Changes, now.Of, "the backup " + now.Name})
		}
	}
	for _, b := range after {
		if find(before, b.Name) < 0 {
			changes = append(changes, Change{Gains, b.Of, "a new backup, " + b.Name})
		}
	}
	return changes
}
